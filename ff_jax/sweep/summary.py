"""A sweep's results: a row per run, and a line per setting over its seeds."""

import collections
import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence

from ff_jax.config import compare
from ff_jax.runs.folder import RunFolder
from ff_jax.sweep import naming
from ff_jax.sweep.entry import Entry, told_apart
from ff_jax.sweep.naming import Fields
from ff_jax.training.metrics import Row, deviation, error_names

LAST_FEW = 5


@dataclasses.dataclass(frozen=True)
class Setting:
    """Runs that differ in nothing but their seed: not in their code or data either."""

    label: str
    fields: Fields
    folders: list[RunFolder] = dataclasses.field(default_factory=list)
    rows: list[Row] = dataclasses.field(default_factory=list)

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    def values(self, metric: str) -> list[float]:
        return [row[metric] for row in self.rows if metric in row]

    def spread(self, metric: str) -> tuple[float, float]:
        """The mean over finished runs and the sample standard deviation, or NaN for too few."""
        values = self.values(metric)
        return statistics.fmean(values) if values else math.nan, deviation(values)


class Summary:
    def __init__(self, entries: Mapping[RunFolder, Entry]) -> None:
        runs = told_apart(list(entries.values()))
        columns = list(dict.fromkeys([*naming.varied(runs), "seed"]))
        self.rows = [
            _row(folder, entry, {path: fields.get(path) for path in columns})
            for (folder, entry), fields in zip(entries.items(), runs, strict=True)
        ]
        self.metrics = error_names({name for row in self.rows for name in row})
        self.unranked_because = unranked_because(list(entries.values()))

        unseeded = [{path: v for path, v in fields.items() if path != "seed"} for fields in runs]
        settings: dict[str, Setting] = {}
        for fields, distinction, folder, row in zip(
            unseeded, naming.distinctions(unseeded), entries, self.rows, strict=True
        ):
            new = Setting(naming.label(distinction) or fields["name"], fields)
            setting = settings.setdefault(compare.identity(fields), new)
            setting.folders.append(folder)
            setting.rows.append(row)
        self.settings = list(settings.values())
        if self.metrics and not self.unranked_because:
            self.settings.sort(key=self._rank)

    @property
    def counts(self) -> collections.Counter[str]:
        return collections.Counter(row["status"] for row in self.rows)

    @property
    def verdict(self) -> str:
        """Names the lowest mean validation error among settings whose every run finished."""
        if self.unranked_because:
            return f"No winner: {self.unranked_because}."
        if self.counts["pending"]:
            return "No winner yet: runs are pending."
        if self.settings[0].count("failed"):
            return "No winner: each setting has a failed run."
        return f"Best by validation error: {self.settings[0].label}"

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Headers, and a line per setting."""
        statuses = ["finished", "failed", *(["pending"] if self.counts["pending"] else [])]
        lines = [
            [setting.label, *(str(setting.count(status)) for status in statuses)]
            + [plus_minus(metric, *setting.spread(metric)) for metric in self.metrics]
            for setting in self.settings
        ]
        return ["setting", *statuses, *self.metrics], lines

    def _rank(self, setting: Setting) -> tuple[bool, float]:
        mean, _ = setting.spread(self.metrics[0])  # Validation sorts before test.
        return setting.count("failed") > 0, math.inf if math.isnan(mean) else mean


def plus_minus(metric: str, mean: float, spread: float) -> str:
    style = ".2f" if metric.endswith("_percent") else ".4g"
    return " ± ".join(format(value, style) for value in (mean, spread) if not math.isnan(value))


def unranked_because(entries: Sequence[Entry]) -> str | None:
    if not all("validation" in entry.examples for entry in entries):
        return "no validation data is held out. To rank settings, set data.validation"
    if len({entry.data_checksum for entry in entries}) > 1:
        return "the runs are validated on different data"
    return None


def _row(folder: RunFolder, entry: Entry, fields: Fields) -> Row:
    trained = folder.towards(entry.fields["epochs"])
    status = trained.status
    row = {
        "run": folder.path.name,
        "status": status,
        **fields,
        "parameters": entry.parameters,
        **{f"{s}_examples": entry.examples.get(s, 0) for s in ("train", "validation", "test")},
    }
    if status == "failed":
        return row | {"failure": trained.read("failure")["reason"]}
    return row | _results(folder.rows()) if status == "finished" else row


def _results(metrics: list[Row]) -> Row:
    last = metrics[-1]
    errors = error_names(last)
    results = {name: last[name] for name in ("epoch", "seconds", "loss", *errors)}
    results |= {name: last[name] for name in last if name.startswith(("validation_", "test_"))}
    for name in errors:
        mean = statistics.fmean(row[name] for row in metrics[-LAST_FEW:])
        results[f"mean_last_{LAST_FEW}_{name}"] = float(f"{mean:.7g}")
    if len(errors) == 2:
        validation, test = errors
        best = min(metrics, key=lambda row: row[validation])
        results |= {"best_validation_epoch": best["epoch"], f"best_epoch_{test}": best[test]}
    return results
