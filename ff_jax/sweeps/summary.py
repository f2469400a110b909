"""A sweep's results: a row per run, and a line per setting over its seeds."""

import collections
import csv
import dataclasses
import io
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from ff_jax.config.compare import identity
from ff_jax.store.checkpoint import Row
from ff_jax.store.run_folder import RunFolder
from ff_jax.sweeps import naming
from ff_jax.sweeps.naming import Fields

LAST_FEW = 5


@dataclasses.dataclass(frozen=True)
class Entry:
    """What is known of a run before it has trained."""

    fields: Fields
    parameters: int
    examples: Mapping[str, int]
    data_checksum: str


@dataclasses.dataclass(frozen=True)
class Setting:
    """Runs that differ in nothing but their seed."""

    label: str
    rows: list[Row]

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    def values(self, metric: str) -> list[float]:
        return [row[metric] for row in self.rows if metric in row]

    def spread(self, metric: str) -> tuple[float, float]:
        """The mean over finished runs and the sample standard deviation, or NaN for too few."""
        values = self.values(metric)
        deviation = statistics.stdev(values) if len(values) > 1 else math.nan
        return statistics.fmean(values) if values else math.nan, deviation


class Summary:
    def __init__(self, entries: Mapping[RunFolder, Entry]) -> None:
        runs = [entry.fields for entry in entries.values()]
        columns = list(dict.fromkeys([*naming.varied(runs), "seed"]))
        self.rows = [_row(folder, entry, columns) for folder, entry in entries.items()]
        self.metrics = sorted(
            {name for row in self.rows for name in row if _is_last_error(name)}, reverse=True
        )
        self.unranked_because = unranked_because(list(entries.values()))

        unseeded = [{path: v for path, v in fields.items() if path != "seed"} for fields in runs]
        settings: dict[str, Setting] = {}
        for fields, distinction, row in zip(
            unseeded, naming.distinctions(unseeded), self.rows, strict=True
        ):
            label = naming.label(distinction) or fields["name"]
            settings.setdefault(identity(fields), Setting(label, [])).rows.append(row)
        self.settings = list(settings.values())
        if self.metrics and not self.unranked_because:
            self.settings.sort(key=self._rank)

    @property
    def counts(self) -> collections.Counter[str]:
        return collections.Counter(row["status"] for row in self.rows)

    @property
    def winner(self) -> Setting | None:
        """The lowest mean validation error, among settings whose every run finished."""
        best = self.settings[0]
        undecided = self.unranked_because or self.counts["pending"] or best.count("failed")
        return None if undecided else best

    def to_csv(self) -> str:
        columns = dict.fromkeys(name for row in self.rows for name in row)
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: _as_text(v) for name, v in row.items()} for row in self.rows)
        return text.getvalue()

    def _rank(self, setting: Setting) -> tuple[bool, float]:
        mean, _ = setting.spread(self.metrics[0])  # Validation sorts before test.
        return setting.count("failed") > 0, math.inf if math.isnan(mean) else mean


def unranked_because(entries: Sequence[Entry]) -> str | None:
    if not all("validation" in entry.examples for entry in entries):
        return "no validation data is held out. To rank settings, set data.validation"
    if len({entry.data_checksum for entry in entries}) > 1:
        return "the runs are validated on different data"
    return None


def _row(folder: RunFolder, entry: Entry, columns: list[str]) -> Row:
    status = folder.status
    row = {
        "run": folder.path.name,
        "status": status,
        **{path: entry.fields.get(path) for path in columns},
        "parameters": entry.parameters,
        **{f"{s}_examples": entry.examples.get(s, 0) for s in ("train", "validation", "test")},
    }
    if status == "failed":
        return row | {"failure": folder.read("failure")["reason"]}
    return row | _results(folder.rows()) if status == "finished" else row


def _results(metrics: list[Row]) -> Row:
    if not metrics:
        return {}
    last = metrics[-1]
    errors = [name for name in last if name.startswith(("validation_", "test_"))]
    results = {name: last[name] for name in ("epoch", "seconds", "loss", *errors)}
    for name in errors:
        mean = statistics.fmean(row[name] for row in metrics[-LAST_FEW:])
        results[f"mean_last_{LAST_FEW}_{name}"] = float(f"{mean:.7g}")
    if len(errors) == 2:
        test, validation = sorted(errors)
        best = min(metrics, key=lambda row: row[validation])
        results |= {"best_validation_epoch": best["epoch"], f"best_epoch_{test}": best[test]}
    return results


def _is_last_error(column: str) -> bool:
    return column.startswith(("validation_", "test_")) and not column.endswith("_examples")


def _as_text(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
