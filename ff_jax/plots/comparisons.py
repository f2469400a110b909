"""A sweep's settings side by side: mean and standard deviation over seeds."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ff_jax.plots.style import COLORS, label_of, line_style, panels, plain
from ff_jax.training.metrics import deviation


def dots(labels: Sequence[str], by_metric: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    """A line per setting, with a tick for each run."""
    wrapped = [textwrap.fill(plain(label, 190), 50) for label in labels]
    lines = max(label.count("\n") + 1 for label in wrapped)
    height = 1.3 + (0.15 + 0.17 * lines) * len(labels)
    figure, all_axes = panels(len(by_metric), 3 + 4 / len(by_metric), height)
    for axes, (metric, settings) in zip(all_axes, by_metric.items(), strict=True):
        for y, values in enumerate(settings):
            if values:
                axes.plot(values, np.full(len(values), y), "|", color="0.6", markersize=9)
                axes.errorbar(np.mean(values), y, xerr=deviation(values), fmt="o", color=COLORS[0])
        axes.set_yticks(range(len(labels)), wrapped if axes is all_axes[0] else [""] * len(labels))
        axes.set(xlabel=label_of(metric), ylim=(len(labels) - 0.5, -0.5))
    figure.suptitle("Mean ± standard deviation over seeds, and a tick per run", fontsize=10)
    return figure


def against_field(
    lines: Mapping[str, Mapping[Any, list[float]]], field: str, metric: str
) -> Figure:
    """`lines` holds, by label, the runs' results at each value of `field`."""
    figure, (axes,) = panels(1, width=5.6, height=3.4 + 0.2 * len(lines))
    values = list(dict.fromkeys(value for line in lines.values() for value in line))
    numbers = [
        value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in values
    ]
    is_numeric = all(type(number) in (int, float) for number in numbers)
    places = dict(zip(values, numbers if is_numeric else range(len(values)), strict=True))
    for i, (label, line) in enumerate(lines.items()):
        order = sorted(line, key=places.__getitem__)
        means, spreads = [np.mean(line[v]) for v in order], [deviation(line[v]) for v in order]
        axes.errorbar(
            [places[v] for v in order],
            means,
            spreads,
            marker="o",
            capsize=3,
            label=plain(label, 75),
            **line_style(i),
        )
    if is_numeric and min(numbers) > 0 and max(numbers) > 8 * min(numbers):
        axes.set_xscale("log")
    if len(values) <= 8 or not is_numeric:
        ticks = [f"{n:g}" for n in numbers] if is_numeric else [plain(v, 20) for v in values]
        axes.set_xticks(list(places.values()), ticks)
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.set(xlabel=plain(field), ylabel=label_of(metric))
    if any(lines):
        figure.legend(loc="outside lower center", frameon=False, fontsize=9)
    return figure
