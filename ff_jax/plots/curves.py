"""Metrics against the epoch."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ff_jax.plots.style import against_epochs, bottom_up, label_of, line_style, panels, plain
from ff_jax.training.metrics import Row, deviation, error_names


def curves(rows: Sequence[Row]) -> Figure:
    figure, (loss, error) = panels(2)
    _draw(loss, rows, {"loss": "Loss"}, "Training loss per example")
    names = error_names(rows[-1])
    if len(names) == 1:
        _draw(error, rows, {names[0]: ""}, label_of(names[0]))
    else:
        splits = {name: name.partition("_")[0].capitalize() for name in names}
        _draw(error, rows, splits, label_of(names[0].partition("_")[2]))
    return figure


def layer_errors(rows: Sequence[Row]) -> Figure | None:
    if not (layers := _layers_with(rows, "error_percent")):
        return None
    figure, (axes,) = panels(1, width=5)
    names = {f"{layer}/error_percent": label_of(layer) for layer in layers}
    _draw(axes, rows, names, "Error of each layer alone (%)")
    return figure


def goodness_curves(rows: Sequence[Row]) -> Figure | None:
    if not (layers := _layers_with(rows, "goodness_right")):
        return None
    figure, all_axes = panels(len(layers), width=3.4, height=2.8)
    for axes, layer in zip(all_axes, layers, strict=True):
        names = {f"{layer}/goodness_right": "Positive", f"{layer}/goodness_wrong": "Negative"}
        _draw(axes, rows, names, "Mean goodness")
        axes.set_title(label_of(layer), fontsize=10)
    return figure


def bands(settings: Mapping[str, Sequence[Sequence[Row]]]) -> Figure:
    """For each setting, the mean of its runs and a band of one standard deviation."""
    firsts = (rows[0] for runs in settings.values() for rows in runs)
    metrics = ["loss", *dict.fromkeys(name for row in firsts for name in error_names(row))]
    figure, all_axes = panels(len(metrics), height=3.1 + 0.22 * len(settings))
    for axes, metric in zip(all_axes, metrics, strict=True):
        drawn: list[float] = []
        for i, runs in enumerate(settings.values()):
            by_epoch = collections.defaultdict(list)
            for row in (row for rows in runs for row in rows if metric in row):
                by_epoch[row["epoch"]].append(row[metric])
            epochs, style = sorted(by_epoch), line_style(i)
            mean = np.array([np.mean(by_epoch[epoch]) for epoch in epochs])
            spread = np.array([deviation(by_epoch[epoch]) for epoch in epochs])
            axes.plot(epochs, mean, marker="." if len(epochs) < 30 else "", **style)
            axes.fill_between(
                epochs, mean - spread, mean + spread, color=style["color"], alpha=0.2, lw=0
            )
            drawn.extend(mean)
        axes.set_ylabel(label_of(metric))
        against_epochs(axes, drawn)
    labels = [f"{plain(label, 100)} (n = {len(runs)})" for label, runs in settings.items()]
    figure.legend(all_axes[0].lines, labels, loc="outside lower center", frameon=False, fontsize=9)
    return figure


def _layers_with(rows: Sequence[Row], figure: str) -> list[str]:
    layers = {name.partition("/")[0] for row in rows for name in row if name.endswith(f"/{figure}")}
    return bottom_up(layers)


def _draw(axes: Axes, rows: Sequence[Row], labels: Mapping[str, str], y_label: str) -> None:
    drawn: list[float] = []
    for i, (name, label) in enumerate(labels.items()):
        epochs, values = zip(*((r["epoch"], r[name]) for r in rows if name in r), strict=True)
        axes.plot(
            epochs, values, marker="." if len(rows) < 30 else "", label=label, **line_style(i)
        )
        drawn.extend(values)
    axes.set_ylabel(y_label)
    against_epochs(axes, drawn)
    if len(labels) > 1:
        axes.legend(frameon=False, fontsize=9)
