"""The look that all figures share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ff_jax import files

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MOST_LINES = 16
_DASHES = ("-", "--", ":", "-.")


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % 8], "linestyle": _DASHES[index // 8 % len(_DASHES)]}


def label_of(metric: str) -> str:
    return metric.replace("_percent", " (%)").replace("_", " ").capitalize()


def bottom_up(groups: Iterable[str]) -> list[str]:
    return sorted(groups, key=lambda name: (not name.startswith("layer"), len(name), name))


def plain(text: object, longest: int = 60) -> str:
    """A user's text, cut to fit, which Matplotlib must not read as a formula."""
    whole = str(text)
    return (whole if len(whole) <= longest else f"{whole[: longest - 1]}…").replace("$", r"\$")


def panels(count: int, width: float = 4.2, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """A figure of `count` light axes, up to four in a row."""
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows))
    figure.set_layout_engine("constrained", w_pad=0.1)
    all_axes = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, all_axes


def against_epochs(axes: Axes, values: Sequence[float]) -> None:
    """Whole epochs along x, and a logarithmic y if the values span a wide range."""
    axes.set_xlabel("Epoch")
    axes.xaxis.set_major_locator(
        ticker.MaxNLocator("auto", integer=True, steps=(1, 2, 5, 10), min_n_ticks=1)
    )
    if len(values) and np.min(values) > 0 and (span := np.max(values) / np.min(values)) > 5:
        axes.set_yscale("log")
        if span < 1000:
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(ticker.NullFormatter())


def save(figure: Figure, path: Path) -> None:
    # Journals refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}), files.replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=160)
