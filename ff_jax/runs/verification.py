"""Trains a finished run again, and compares."""

import itertools
import math
import os
import tempfile
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ff_jax.config import user_code
from ff_jax.config.resolve import resolve
from ff_jax.config.schema import Config
from ff_jax.data.readers.npz import Arrays
from ff_jax.devices.batching import Batching
from ff_jax.errors import Diverged, InputError
from ff_jax.runs import api, checkpoint, provenance
from ff_jax.runs.folder import CHECKPOINT, RunFolder
from ff_jax.runs.job import prepare
from ff_jax.runs.model import load
from ff_jax.runs.monitor import Monitor
from ff_jax.training.metrics import Row

# Rounding differences grow as training goes on, up to about the gap between two seeds.
_RELATIVE, _ABSOLUTE, _POINTS = 0.05, 1e-4, 0.5
TOLERANCE = f"{_RELATIVE:.0%}, or {_ABSOLUTE:g} of a loss, or {_POINTS} points of an error rate"


class Verdict(NamedTuple):
    outcome: Literal["identical", "within tolerance", "different"]
    detail: str


def verify(
    workdir: str | os.PathLike[str],
    *,
    source: str | None = None,
    data: Arrays | None = None,
    monitor: Monitor | None = None,
) -> Verdict:
    """Reruns a finished run in a scratch folder. `source` says where its data has moved to."""
    original = RunFolder.at(workdir)
    if not original.holds_run or original.status != "finished":
        raise InputError(f"{workdir} is not a finished run. Name a folder that has a result.json.")
    record, result = original.read("provenance"), original.read("result")
    original.read("config")  # `resolve` would fill a damaged one with defaults.
    config = resolve(original / "config.json", {"data.source": source} if source else None)
    if parts := user_code.edited(config, record["user_parts"]):
        raise InputError(
            f"The source of {', '.join(parts)} has changed since this run. Restore it."
        )
    try:
        rows = original.rows(checksum=False)  # The rerun can say which value is wrong.
    except InputError as damage:
        return Verdict("different", str(damage))
    # A run that was extended, or resumed with other logging, has rows between the usual ones.
    every = math.gcd(config.log.every, *(row["epoch"] for row in rows[:-1]))
    (job,) = prepare([config.replace(log=config.log.replace(every=every))], data)
    original.refuse_if_misread(record, job.dataset)
    if job.dataset.checksum != record["data_checksum"]:
        raise InputError(
            f"data.source={config.data.source} is not the data that this run was trained on. "
            "Point --config.data.source at the original."
        )
    if load(original.path).weights_sha256 != result["weights_sha256"]:
        return Verdict("different", "model.npz does not have the weights_sha256 in result.json.")
    if gap := _gap_in_log(original, rows, config, record["starts"][-1]["from_epoch"]):
        return Verdict("different", gap)

    changes = environment_changes(original)
    context = f" The environment differs: {'; '.join(changes)}." if changes else ""
    with tempfile.TemporaryDirectory(prefix="ff_jax-verify-") as scratch:
        rerun = RunFolder.at(scratch)
        try:
            api.lead(job, rerun, Batching(), monitor or Monitor())
        except Diverged:
            return Verdict("different", f"The rerun diverged.{context}")
        new_rows, digest = rerun.rows(), rerun.read("result")["weights_sha256"]

    if gap := _lacking_name(rows, new_rows, record["starts"]):
        return Verdict("different", gap)
    exact = _first_gap(rows, new_rows, _is_equal)
    if not exact and digest == result["weights_sha256"]:
        return Verdict("identical", f"weights_sha256 is {digest}, and every metric agrees.")
    if not changes:
        return Verdict("different", exact or f"weights_sha256 is now {digest}.")
    if gap := _first_gap(rows, new_rows, _is_close):
        return Verdict("different", f"{gap} That is beyond {TOLERANCE}.{context}")
    return Verdict("within tolerance", f"Every epoch agrees to {TOLERANCE}.{context}")


def environment_changes(folder: RunFolder) -> list[str]:
    """How a run started alone, here and now, differs from each of the folder's starts."""
    return provenance.changes(
        folder.read("provenance")["starts"], provenance.environment(Batching())
    )


def _gap_in_log(folder: RunFolder, rows: list[Row], config: Config, last_start: int) -> str | None:
    """Finds rows that were added or removed. Only the last start is sure to have had `config`."""
    logged = {row["epoch"] for row in rows if row["epoch"] > last_start}
    due = {*range(0, config.epochs, config.log.every), config.epochs}
    if odd := logged ^ {epoch for epoch in due if epoch > last_start}:
        has = "an extra" if min(odd) in logged else "no"
        return f"metrics.jsonl has {has} row for epoch {min(odd)}."
    if (folder / CHECKPOINT).exists():
        for row, saved in itertools.zip_longest(rows, checkpoint.rows_in(folder / CHECKPOINT)):
            if not (row and saved and (row["epoch"], row.keys()) == (saved["epoch"], saved.keys())):
                epoch = (saved or row)["epoch"]
                return f"At epoch {epoch}, metrics.jsonl has other rows or names than {CHECKPOINT}."
    return None


def _lacking_name(rows: list[Row], new_rows: list[Row], starts: list[Any]) -> str | None:
    """Rows may lack a metric only if other code wrote them, and never logged it."""
    is_same_code = provenance.sources(starts) == [provenance.source_sha256()]
    first_end = starts[1]["from_epoch"] if starts[1:] else math.inf
    known = {name for row in rows if row["epoch"] <= first_end for name in row}
    new_by_epoch = {row["epoch"]: row for row in new_rows}
    for row in rows:
        for name in new_by_epoch.get(row["epoch"], ()):
            if name not in row and (is_same_code or name in known):
                return f"At epoch {row['epoch']}, metrics.jsonl lacks {name}."
    return None


def _first_gap(
    rows: list[Row], new_rows: list[Row], agree: Callable[[str, float, float], bool]
) -> str | None:
    new_by_epoch = {row["epoch"]: row for row in new_rows}
    for row in rows:
        new = new_by_epoch.get(row["epoch"], {})
        for name, value in row.items():
            if name != "seconds" and not agree(name, value, new.get(name, math.nan)):
                return f"At epoch {row['epoch']}, {name} was {value}, now {new.get(name)}."
    return None


def _is_equal(name: str, then: float, now: float) -> bool:
    return then == now


def _is_close(name: str, then: float, now: float) -> bool:
    if "/" in name or "balanced" in name:
        return True  # A count of dead units, or a rare class's error, is too jumpy to bound.
    absolute = _POINTS if name.endswith("_percent") else _ABSOLUTE
    return math.isclose(then, now, rel_tol=_RELATIVE, abs_tol=absolute)
