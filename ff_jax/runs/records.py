"""Reads a run's JSON files, and refuses those that lack what their readers rely on."""

import contextlib
import hashlib
import itertools
import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import numpy as np

from ff_jax import files
from ff_jax.config import stored
from ff_jax.config.resolve import read_json
from ff_jax.training.metrics import Row, error_names

Name = Literal["config", "provenance", "result", "failure"]


class _Config(TypedDict):
    name: str
    seed: int
    epochs: int
    data: dict[str, Any]
    model: dict[str, Any]
    rule: dict[str, Any]


class _Environment(TypedDict):
    source_sha256: str


class _Start(TypedDict):
    from_epoch: int
    environment: _Environment


class _Provenance(TypedDict):
    data_checksum: str
    examples: dict[str, int]
    parameters: int
    user_parts: dict[str, str]
    notes: list[str]
    starts: Annotated[list[_Start], msgspec.Meta(min_length=1)]


class _Row(TypedDict):
    epoch: Annotated[int, msgspec.Meta(ge=1)]
    seconds: float
    loss: float


class _Result(_Row):
    weights_sha256: str


class _Failure(TypedDict):
    reason: str
    last_good_epoch: int


_SHAPES = {"config": _Config, "provenance": _Provenance, "result": _Result, "failure": _Failure}


def read(path: Path, name: Name) -> dict[str, Any]:
    contents = read_json(path)
    if name == "provenance":
        if "format_version" not in contents:
            raise files.damaged(path, "or this is not a run folder", "Restore it, or use another")
        files.check_version(path, contents["format_version"])
    try:
        msgspec.convert(contents, _SHAPES[name])
        if name == "result":
            checked_rows([_metrics_of(contents)])
    except (ValueError, msgspec.ValidationError) as error:
        raise files.damaged(path, error) from None
    return stored.current(contents) if name == "config" else contents


def read_rows(path: Path) -> list[Row]:
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return checked_rows([json.loads(line) for line in lines])
    except (ValueError, msgspec.ValidationError) as error:
        raise files.damaged(path, error) from None


def checked_rows(rows: list[Row]) -> list[Row]:
    msgspec.convert(rows, list[dict[str, float]])
    msgspec.convert(rows, list[_Row])
    errors = error_names(rows[0]) if rows else []
    for last, row in itertools.pairwise([{"epoch": 0}, *rows]):
        if row["epoch"] <= last["epoch"]:
            raise ValueError(f"epoch {row['epoch']} follows epoch {last['epoch']}")
        if not errors or error_names(row) != errors:
            raise ValueError(f"a held-out error is missing at or before epoch {row['epoch']}")
    return rows


def disagreement(rows: list[Row], result: dict[str, Any]) -> str | None:
    last, expected = rows[-1] if rows else {}, _metrics_of(result)
    names = [name for name in expected | last if last.get(name) != expected.get(name)]
    return f"its last row and result.json differ in {names[0]}" if names else None


def rows_sha256(rows: list[Row]) -> str:
    """Of the values, so that it survives a change of line endings."""
    return hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()


def read_model(path: Path, whole: bool = False) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A model's description, and its arrays if `whole`. Both are empty if it is lost or damaged."""
    with (
        contextlib.suppress(Exception),  # Stray bytes can upset a zip in any way.
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file, allow_pickle=False) as model,
    ):
        return json.loads(model["description"].item()), dict(model) if whole else {}
    return {}, {}


def _metrics_of(result: dict[str, Any]) -> Row:
    return {name: value for name, value in result.items() if name != "weights_sha256"}
