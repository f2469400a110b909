"""One metric against one field of a sweep: a figure, and its numbers as CSV and LaTeX."""

import collections
import math
from typing import Any, NamedTuple

from tabulate import tabulate

from ff_jax import files
from ff_jax.plots.comparisons import against_field
from ff_jax.plots.style import MOST_LINES
from ff_jax.report.page import Page
from ff_jax.sweep import naming
from ff_jax.sweep.summary import Setting, plus_minus


class _Point(NamedTuple):
    line: str
    value: Any
    setting: Setting

    @property
    def order(self) -> tuple[Any, ...]:
        is_ordered = isinstance(self.value, int | float | tuple)
        return self.line, not is_ordered, self.value if is_ordered else str(self.value)


def add(page: Page, settings: list[Setting], x: str, line: str | None, metric: str) -> None:
    points = sorted(_points(settings, x, line), key=lambda point: point.order)
    _write_numbers(page, points, x, metric)
    lines: dict[str, dict[Any, list[float]]] = collections.defaultdict(dict)
    for label, value, setting in points:
        if results := setting.values(metric):
            lines[label][value] = results
    if lines:
        figure = against_field(dict(list(lines.items())[:MOST_LINES]), x, metric)
        caption = "Mean ± standard deviation over seeds. The numbers are in metric.csv and .tex."
        page.figure("metric", f"{metric} against {x}", caption, figure)


def _points(settings: list[Setting], x: str, line: str | None) -> list[_Point]:
    """Settings are never pooled: whatever else differs between them gets a line of its own."""
    settings = [setting for setting in settings if x in setting.fields]
    others = [{k: v for k, v in setting.fields.items() if k != x} for setting in settings]
    points = []
    for setting, distinction in zip(settings, naming.distinctions(others), strict=True):
        leading = {line: setting.fields.get(line)} if line and line != x else {}
        points.append(_Point(naming.label(leading | distinction), setting.fields[x], setting))
    return points


def _write_numbers(page: Page, points: list[_Point], x: str, metric: str) -> None:
    exact, rounded = [], []
    for label, value, setting in points:
        row = {"line": label, x: value, **{s: setting.count(s) for s in ("finished", "failed")}}
        mean, std = setting.spread(metric)
        figures = {f"{metric}_mean": mean, f"{metric}_std": std}
        exact.append(row | {name: "" if math.isnan(v) else v for name, v in figures.items()})
        rounded.append(row | {x: str(value), metric: plus_minus(metric, mean, std)})
    files.write_csv(page.folder / "metric.csv", exact)
    latex = tabulate(rounded, "keys", "latex_booktabs", disable_numparse=True)
    files.write_text(page.folder / "metric.tex", latex.replace("±", r"$\pm$") + "\n")
