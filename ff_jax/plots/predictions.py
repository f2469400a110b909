"""How a model does on the test examples."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from ff_jax.data.dataset import Batch, Task
from ff_jax.plots.style import COLORS, bottom_up, label_of, panels, plain

_MOST_NAMED_CLASSES, _MOST_MISTAKES, _GRID = 20, 20, 160
_FILLED: dict[str, Any] = {"histtype": "stepfilled", "alpha": 0.6}


def goodness(layer_scores: Mapping[str, np.ndarray], targets: np.ndarray) -> Figure:
    figure, layers = _layer_panels(layer_scores, targets)
    for axes, right, wrong in layers:
        sides = {"Right label": right, "Wrong labels": wrong.ravel()}
        ends = np.concatenate([np.quantile(side, (0.001, 0.999)) for side in sides.values()])
        bins = np.histogram_bin_edges(ends, _bin_count(targets)).tolist()
        for color, (label, side) in zip(COLORS, sides.items(), strict=False):
            axes.hist(side, bins, density=True, color=color, label=label, **_FILLED)
        axes.set(xlabel="Goodness", ylabel="Density")
    handles, labels = layers[0][0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def margins(layer_scores: Mapping[str, np.ndarray], targets: np.ndarray) -> Figure:
    """Goodness can overlap between examples and still rank each one's labels well."""
    figure, layers = _layer_panels(layer_scores, targets)
    for axes, right, wrong in layers:
        axes.hist(right - wrong.max(1), _bin_count(targets), color=COLORS[2], **_FILLED)
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.set(xlabel="Right label minus best wrong one", ylabel="Examples")
    return figure


def _layer_panels(
    layer_scores: Mapping[str, np.ndarray], targets: np.ndarray
) -> tuple[Figure, list[tuple[Axes, np.ndarray, np.ndarray]]]:
    """For each layer: titled axes, the right label's scores [n], and the others' [n, k - 1]."""
    figure, all_axes = panels(len(layer_scores), width=3.4, height=2.8)
    layers = []
    for axes, layer in zip(all_axes, bottom_up(layer_scores), strict=True):
        scores = layer_scores[layer]
        is_right = np.arange(scores.shape[1]) == targets[:, None]
        axes.set_title(label_of(layer), fontsize=10)
        layers.append((axes, scores[is_right], scores[~is_right].reshape(len(scores), -1)))
    return figure, layers


def _bin_count(targets: np.ndarray) -> int:
    return int(np.clip(len(targets) ** 0.5, 10, 60))


def confusion(scores: np.ndarray, targets: np.ndarray, task: Task) -> Figure:
    size = task.outputs
    counts = np.zeros((size, size), np.int32)
    np.add.at(counts, (targets, scores.argmax(1)), 1)
    side = np.clip(2.6 + 0.3 * size, 3.4, 8)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="Predicted class", ylabel="True class")
    # The root keeps a few mistakes visible beside a full diagonal.
    image = axes.imshow(counts, cmap="Blues", norm=PowerNorm(0.5, vmin=0))
    if size > _MOST_NAMED_CLASSES:
        figure.colorbar(image, label="Examples", shrink=0.7)
        return figure
    names = [plain(name, 16) for name in task.classes or ()]
    slant = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(size), names, **slant)  # type: ignore[arg-type]
    axes.set_yticks(range(size), names)
    for row, column in np.argwhere(counts).tolist():
        color = "white" if counts[row, column] > counts.max() / 3 else "black"
        axes.text(
            column, row, str(counts[row, column]), ha="center", va="center", color=color, size=8
        )
    return figure


def mistakes(scores: np.ndarray, test: Batch, task: Task) -> Figure | None:
    """The examples whose wrong class beats the true one by most."""
    margins = scores.max(1) - scores[np.arange(len(scores)), test.targets]
    wrong = np.flatnonzero(scores.argmax(1) != test.targets)
    worst = wrong[np.argsort(-margins[wrong], kind="stable")[:_MOST_MISTAKES]]
    if not len(worst):
        return None
    names = [plain(name, 12) for name in task.classes or ()]
    pairs = [(names[test.targets[i]], names[scores[i].argmax()]) for i in worst]
    if not task.has_images:
        figure, (axes,) = panels(1, width=6, height=1 + 0.25 * len(worst))
        labels = [f"Test row {i + 1}: {a} → {b}" for i, (a, b) in zip(worst, pairs, strict=True)]
        axes.barh(labels, margins[worst], color=COLORS[0])
        axes.set(
            xlabel="Predicted class's score minus the true class's", ylim=(len(worst) - 0.4, -0.6)
        )
        return figure
    columns = min(len(worst), 10)
    rows, gap = -(-len(worst) // columns), " " if max(map(len, names)) < 4 else "\n"
    figure = Figure(figsize=(0.85 * columns, 1.2 * rows), layout="constrained")
    images = test.inputs[worst].astype(float)
    images = (images - images.min()) / (np.ptp(images) or 1)
    for place, (image, (true, guess)) in enumerate(zip(images, pairs, strict=True), 1):
        axes = figure.add_subplot(rows, columns, place, xticks=[], yticks=[])
        shown = image if image.shape[2] == 3 else image.mean(-1)
        axes.imshow(shown, cmap="gray", vmin=0, vmax=1, interpolation="none")
        axes.set_title(f"{true}{gap}→ {guess}", fontsize=9 if gap == " " else 7)
    return figure


def fit(outputs: np.ndarray, targets: np.ndarray, task: Task) -> Figure:
    """Predicted against true, for the first few real outputs."""
    figure, all_axes = panels(min(task.outputs, 8), width=3.4, height=3.3)
    columns = task.encoder.label_columns
    for i, axes in enumerate(all_axes):
        axes.scatter(targets[:, i], outputs[:, i], s=8, alpha=0.5, color=COLORS[0], rasterized=True)
        axes.axline((targets[0, i],) * 2, slope=1, color="0.4", linewidth=0.8)
        name = plain(columns[i], 25) if columns else f"output {i}"
        axes.set(xlabel=f"True {name}", ylabel=f"Predicted {name}")
    return figure


def decision_surface(score: Callable[[np.ndarray], np.ndarray], test: Batch, task: Task) -> Figure:
    """The prediction over the plane of two features, under the test examples."""
    low, high = test.inputs.min(0).astype(float), test.inputs.max(0).astype(float)
    margin = 0.15 * np.where(high > low, high - low, 1)
    xs, ys = np.meshgrid(*np.linspace(low - margin, high + margin, _GRID).T)
    grid = task.encoder.marked(np.stack([xs.ravel(), ys.ravel()], 1))
    scores = score(grid).reshape(_GRID, _GRID, -1)
    figure, (axes,) = panels(1, width=5.2, height=4)
    axes.grid(False)
    if task.classes:
        dots: dict[str, Any] = {"s": 70 if len(test.inputs) < 20 else 18, "ec": "white", "lw": 0.5}
        for i, name in enumerate(task.classes[:_MOST_NAMED_CLASSES]):
            color = COLORS[i % len(COLORS)]
            lead = scores[..., i] - np.delete(scores, i, axis=-1).max(-1)
            if lead.max() > 0:
                axes.contourf(xs, ys, lead, (0, lead.max()), colors=[color], alpha=0.25)
            x, y = test.inputs[test.targets == i][:500].T
            axes.scatter(x, y, color=color, zorder=2, label=plain(name, 20), **dots)
        figure.legend(loc="outside right upper", title="Class", frameon=False)
    else:
        figure.colorbar(axes.contourf(xs, ys, scores[..., 0], 20), label="Prediction")
    names, origins = task.features or ("Feature 0", "Feature 1"), task.encoder.origins or (0, 0)
    for axis, name, origin in zip((axes.xaxis, axes.yaxis), names, origins, strict=True):
        axis.set_label_text(plain(name) + f" minus {origin:.15g}" * bool(origin))
    return figure
