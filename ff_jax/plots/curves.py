"""A run's loss and error against the epoch."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ff_jax.plots.style import label_of, save, tidy
from ff_jax.store.checkpoint import Row


def draw_curves(rows: Sequence[Row], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    loss_axes, error_axes = figure.subplots(1, 2)
    errors = [name for name in rows[-1] if name.startswith(("validation_", "test_"))]
    epochs = [row["epoch"] for row in rows]
    for axes, names in ((loss_axes, ["loss"]), (error_axes, errors)):
        for name in names:
            values = [row[name] for row in rows]
            axes.plot(epochs, values, marker="." if len(rows) < 30 else "", label=label_of(name))
        axes.set_xlabel("Epoch")
        axes.xaxis.get_major_locator().set_params(integer=True)
        tidy(axes, [row[name] for row in rows for name in names])
    loss_axes.set_ylabel("Training loss per example")
    error_axes.set_ylabel(label_of(errors[0]) if len(errors) == 1 else "Error")
    if len(errors) > 1:
        error_axes.legend(frameon=False)
    save(figure, path)
