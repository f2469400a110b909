"""Trains a finished run again, and compares."""

import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from ff_jax.config import user_code
from ff_jax.config.resolve import resolve
from ff_jax.data.readers.npz import Arrays
from ff_jax.devices.batching import Batching
from ff_jax.errors import Diverged, InputError
from ff_jax.runs import api, provenance
from ff_jax.runs.folder import RunFolder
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
    original = RunFolder(Path(workdir))
    if not original.holds_run or original.status != "finished":
        raise InputError(f"{workdir} is not a finished run. Name a folder that has a result.json.")
    config = resolve(original / "config.json", {"data.source": source} if source else None)
    record, result = original.read("provenance"), original.read("result")
    if api.load_dataset(config, data).checksum != record["data_checksum"]:
        raise InputError(
            f"data.source={config.data.source} is not the data that this run was trained on. "
            "Point --config.data.source at the original."
        )
    if user_code.fingerprints(config) != record["user_parts"]:
        parts = ", ".join(record["user_parts"])
        raise InputError(f"The source of {parts} has changed since this run. Restore it.")
    if load(workdir).weights_sha256 != result["weights_sha256"]:
        return Verdict("different", "model.npz does not have the weights_sha256 in result.json.")
    rows = original.rows()
    if rows[-1:] != [{name: value for name, value in result.items() if name != "weights_sha256"}]:
        return Verdict("different", _disagreement(rows, result))

    changes = environment_changes(original)
    context = f" The environment differs: {'; '.join(changes)}." if changes else ""
    with tempfile.TemporaryDirectory(prefix="ff_jax-verify-") as scratch:
        try:
            rerun = api.train(config, scratch, data=data, monitor=monitor)
        except Diverged:
            return Verdict("different", f"The rerun diverged.{context}")
        new_rows, digest = rerun.metrics, rerun.result["weights_sha256"]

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


def _disagreement(rows: list[Row], result: Row) -> str:
    gap = _first_gap(rows[-1:], [result], _is_equal)
    return f"result.json is not the last row of metrics.jsonl. {gap or ''}".strip()


def _first_gap(
    rows: list[Row], new_rows: list[Row], agree: Callable[[str, float, float], bool]
) -> str | None:
    # A run that was extended, or resumed with other logging, can have other rows than its rerun.
    new_by_epoch = {row["epoch"]: row for row in new_rows}
    for row in rows:
        new = new_by_epoch.get(row["epoch"], row)
        for name, value in row.items():
            if name != "seconds" and not agree(name, value, new.get(name, math.nan)):
                return f"At epoch {row['epoch']}, {name} was {value}, now {new.get(name)}."
    return None


def _is_equal(name: str, then: float, now: float) -> bool:
    return then == now


def _is_close(name: str, then: float, now: float) -> bool:
    if "/" in name:
        return True  # Per-layer figures, such as a count of dead units, are too jumpy to bound.
    absolute = _POINTS if name.endswith("_percent") else _ABSOLUTE
    return math.isclose(then, now, rel_tol=_RELATIVE, abs_tol=absolute)
