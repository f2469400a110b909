"""The page for several runs, and a sweep's metric against one of its fields."""

import collections
import csv
import io
import math
from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from ff_jax import files
from ff_jax.config.sections import suggest
from ff_jax.errors import InputError
from ff_jax.plots import curves, settings
from ff_jax.reports.page import Page
from ff_jax.store.run_folder import RunFolder
from ff_jax.sweeps import naming
from ff_jax.sweeps.summary import Entry, Setting, Summary, plus_minus

_MOST_LINES = 16


def fill(
    page: Page, folders: Sequence[RunFolder], x: str | None, line: str | None, metric: str | None
) -> None:
    summary = Summary({folder: Entry.recorded(folder) for folder in folders})
    varied = naming.varied([setting.fields for setting in summary.settings])
    measured = [name for row in summary.rows for name in row if name.endswith(("error", "percent"))]
    choices = {
        "x": (x, varied),
        "line": (line, varied),
        "metric": (metric, ["loss", "seconds", *measured]),
    }
    for flag, (chosen, known) in choices.items():
        if chosen and chosen not in known:
            hint = suggest(chosen, dict.fromkeys(known)) if known else "Only the seed varies."
            raise InputError(f"--{flag}={chosen} is not to be had in these runs. {hint}")

    page.text(summary.verdict)
    page.table("Results: mean ± standard deviation over seeds", *summary.table())
    logs = {
        setting.label: runs
        for setting in summary.settings[:_MOST_LINES]
        if (runs := [rows for f in setting.folders if f.status != "failed" and (rows := f.rows())])
    }
    if logs:
        caption = "Mean ± standard deviation over the seeds that did not diverge."
        caption += f" The first {_MOST_LINES} settings." * (len(summary.settings) > _MOST_LINES)
        page.figure("curves", "Learning curves", caption, curves.bands(logs))
    numeric_first = sorted(varied, key=lambda path: path == "name" or path == line)
    if varied and summary.metrics:
        _add_metric(
            page, summary.settings, x or numeric_first[0], line, metric or summary.metrics[0]
        )
    if varied:
        lines = [
            [path, *(str(s.fields.get(path, "")) for s in summary.settings)] for path in varied
        ]
        if len(summary.settings) > len(varied):  # Keep the table taller than it is wide.
            page.table("Fields that differ", varied, list(zip(*lines, strict=True))[1:])
        else:
            page.table("Fields that differ", ["Field", *(s.label for s in summary.settings)], lines)


def _add_metric(page: Page, found: list[Setting], x: str, line: str | None, metric: str) -> None:
    """Settings are never pooled: whatever else differs between them gets a line of its own."""
    found = [setting for setting in found if x in setting.fields]
    others = [{k: v for k, v in setting.fields.items() if k != x} for setting in found]
    lines: dict[str, dict[Any, list[float]]] = collections.defaultdict(dict)
    numbers = []
    for setting, distinction in zip(found, naming.distinctions(others), strict=True):
        leading = {line: setting.fields.get(line)} if line and line != x else {}
        label, value = naming.label(leading | distinction), setting.fields[x]
        if values := setting.values(metric):
            lines[label][value] = values
        numbers.append(
            (label, value, len(values), setting.count("failed"), *setting.spread(metric))
        )
    numbers.sort(
        key=lambda row: (
            row[0],
            not _is_ordered(row[1]),
            row[1] if _is_ordered(row[1]) else str(row[1]),
        )
    )

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["line", x, "finished", "failed", f"{metric}_mean", f"{metric}_std"])
    writer.writerows([_cell(value) for value in row] for row in numbers)
    files.write_text(page.folder / "metric.csv", text.getvalue())
    rows = [
        [label, str(value), n, failed, plus_minus(metric, *s)]
        for label, value, n, failed, *s in numbers
    ]
    latex = tabulate(
        rows, ["", x, "Runs", "Failed", metric], "latex_booktabs", disable_numparse=True
    )
    files.write_text(page.folder / "metric.tex", latex.replace("±", r"$\pm$") + "\n")
    if lines:
        shown = dict(sorted(lines.items())[:_MOST_LINES])
        caption = (
            "Mean ± standard deviation over seeds. All the numbers are in metric.csv and .tex."
        )
        page.figure(
            "metric", f"{metric} against {x}", caption, settings.against_field(shown, x, metric)
        )


def _is_ordered(value: Any) -> bool:
    return isinstance(value, int | float | tuple)


def _cell(value: Any) -> Any:
    return "" if isinstance(value, float) and math.isnan(value) else files.spreadsheet_text(value)
