"""The page for several runs."""

from collections.abc import Sequence

from ff_jax.config.sections import suggest
from ff_jax.errors import InputError
from ff_jax.plots import curves
from ff_jax.plots.style import MOST_LINES
from ff_jax.report import field_effect
from ff_jax.report.page import Page
from ff_jax.runs.folder import RunFolder
from ff_jax.sweep import naming
from ff_jax.sweep.entry import Entry
from ff_jax.sweep.summary import Setting, Summary


def fill(
    page: Page, folders: Sequence[RunFolder], x: str | None, line: str | None, metric: str | None
) -> None:
    summary = Summary({folder: Entry.recorded(folder) for folder in folders})
    fields = [setting.fields for setting in summary.settings]
    varied = naming.varied(fields)
    errors = [name for row in summary.rows for name in row if name.endswith(("error", "percent"))]
    _check_choice("x", x, varied)
    _check_choice("line", line, varied)
    _check_choice("metric", metric, ["loss", "seconds", *dict.fromkeys(errors)])

    page.text(summary.verdict)
    page.table("Results: mean ± standard deviation over seeds", *summary.table())
    _add_curves(page, summary.settings)
    # By default, a field that was swept: not one that merely differs between two methods.
    swept = (path for each in naming.distinctions(fields) for path in each)
    x = x or next((path for path in swept if path in varied and path not in ("name", line)), None)
    if x and summary.metrics:
        field_effect.add(page, summary.settings, x, line, metric or summary.metrics[0])
    if varied:
        _add_differences(page, summary.settings, varied)


def _check_choice(flag: str, chosen: str | None, known: list[str]) -> None:
    if chosen and chosen not in known:
        hint = suggest(chosen, known) if known else "Only the seed varies."
        raise InputError(f"--{flag}={chosen} is not to be had in these runs. {hint}")


def _add_curves(page: Page, settings: list[Setting]) -> None:
    logs = {}
    for setting in settings[:MOST_LINES]:
        runs = [folder.rows() for folder in setting.folders if folder.status != "failed"]
        if any(runs):
            logs[setting.label] = [rows for rows in runs if rows]
    if logs:
        caption = "Mean ± standard deviation over the seeds that did not diverge."
        if len(settings) > MOST_LINES:
            caption += f" Only the first {MOST_LINES} settings are drawn."
        page.figure("curves", "Learning curves", caption, curves.bands(logs))


def _add_differences(page: Page, settings: list[Setting], varied: list[str]) -> None:
    table = [["", *varied]]
    table += [[s.label, *(str(s.fields.get(path, "")) for path in varied)] for s in settings]
    if len(varied) > len(settings):  # Keep the table taller than it is wide.
        table = [list(column) for column in zip(*table, strict=True)]
    page.table("Fields that differ", table[0], table[1:])
