"""The look that all figures share."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ff_jax.store import files


def label_of(metric: str) -> str:
    return metric.replace("_percent", " (%)").replace("_", " ").capitalize()


def tidy(axes: Axes, values: Sequence[float]) -> None:
    """Light grid, no box, and a logarithmic y axis if the values span a wide range."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if values and min(values) > 0 and (span := max(values) / min(values)) > 5:
        axes.set_yscale("log")
        if span < 1000:
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(ticker.NullFormatter())


def save(figure: Figure, path: Path) -> None:
    with files.replacing(path) as file:
        figure.savefig(file, format="png", dpi=150)
