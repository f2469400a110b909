"""A sweep's settings side by side: mean and standard deviation over seeds."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ff_jax.plots.style import label_of, save, tidy
from ff_jax.sweeps.summary import Setting, Summary

_MOST_SETTINGS = 40


def draw_settings(summary: Summary, path: Path) -> None:
    settings = summary.settings[:_MOST_SETTINGS]
    labels = [_label(setting) for setting in settings]
    lines = max(label.count("\n") + 1 for label in labels)
    size = (4 + 3 * len(summary.metrics), 1.3 + (0.15 + 0.17 * lines) * len(settings))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(summary.metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, summary.metrics, strict=True):
        for y, setting in enumerate(settings):
            values = setting.values(metric)
            axes.plot(values, np.full(len(values), y), "|", color="0.6", markersize=9)
        means, deviations = np.transpose([setting.spread(metric) for setting in settings])
        axes.errorbar(means, range(len(settings)), xerr=np.nan_to_num(deviations), fmt="o")
        axes.set_xlabel(label_of(metric))
        tidy(axes, [])
    panels[0].set_yticks(range(len(settings)), labels, parse_math=False, fontsize=9)
    panels[0].set_ylim(len(settings) - 0.5, -0.5)
    cut = f" (first {len(settings)} settings)" if len(settings) < len(summary.settings) else ""
    figure.suptitle(f"Mean ± standard deviation over seeds; a tick per run{cut}", fontsize=10)
    save(figure, path)


def _label(setting: Setting) -> str:
    unfinished = [
        f"{n} {status}" for status in ("failed", "pending") if (n := setting.count(status))
    ]
    note = f" ({', '.join(unfinished)} of {len(setting.rows)})" if unfinished else ""
    return textwrap.fill(setting.label, 50, max_lines=4) + note
