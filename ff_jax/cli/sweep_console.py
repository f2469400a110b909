"""Shows a sweep on the screen: a line per run as it ends, then a table."""

import math
from collections.abc import Sequence

from tabulate import tabulate

from ff_jax.cli.console import Console, describe
from ff_jax.store.checkpoint import Row
from ff_jax.store.run_folder import RunFolder
from ff_jax.sweeps.summary import Summary


class SweepConsole(Console):
    def rows(self, folder: RunFolder, rows: Sequence[Row]) -> None:
        """Each run's own metrics.jsonl has them."""

    def ended(self, folder: RunFolder) -> None:
        if folder.status == "failed":
            self.note(f"{folder.path.name}: failed, as {folder.read('failure')['reason']}")
        else:
            self.note(f"{folder.path.name}: {describe(folder.read('result'))}")


def table(summary: Summary) -> str:
    statuses = ["finished", "failed", *(["pending"] if summary.counts["pending"] else [])]
    lines = [
        [setting.label, *map(setting.count, statuses)]
        + [_plus_minus(metric, *setting.spread(metric)) for metric in summary.metrics]
        for setting in summary.settings
    ]
    return tabulate(lines, ["setting", *statuses, *summary.metrics], disable_numparse=True)


def verdict(summary: Summary) -> str:
    if summary.winner:
        return f"Best by validation error: {summary.winner.label}"
    unfinished = (
        "runs are pending" if summary.counts["pending"] else "each setting has a failed run"
    )
    return f"No winner: {summary.unranked_because or unfinished}."


def _plus_minus(metric: str, mean: float, deviation: float) -> str:
    style = ".2f" if metric.endswith("_percent") else ".4g"
    return " ± ".join(format(value, style) for value in (mean, deviation) if not math.isnan(value))
