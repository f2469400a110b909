"""The one file from which a run resumes."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from flax import serialization

from ff_jax import files
from ff_jax.config import compare, sections, stored
from ff_jax.config.schema import Config
from ff_jax.runs import arrays, records, version_1
from ff_jax.training.epoch import Progress
from ff_jax.training.metrics import Row

_REMEDY = "Restore it, or delete it to train from the start"


class Checkpoint(NamedTuple):
    """It holds the metrics too, so that they can never disagree with the weights."""

    progress: Progress
    rows: list[Row]
    seconds: float


def write(path: Path, checkpoint: Checkpoint, config: Config) -> None:
    contents = {
        "format_version": files.FORMAT_VERSION,
        "config": json.dumps(sections.to_tree(config)),
        "arrays": arrays.by_name(_changing(checkpoint.progress)),
        "rows": json.dumps(checkpoint.rows),
        "seconds": checkpoint.seconds,
        "crc32": bytes(4),  # The file's last bytes, which are replaced by the sum of all others.
    }
    packed = serialization.msgpack_serialize(contents, in_place=True)
    with files.replacing(path) as file:
        file.writelines([memoryview(packed)[:-4], _checksum(packed)])


def read(path: Path, shapes: Progress, config: Config) -> Checkpoint:
    """`shapes` is the run's first progress, which needs only the shapes of its state."""
    contents = _unpack(path)
    try:
        if "config" in contents:  # It may have been copied here, or config.json edited.
            then = stored.current(json.loads(contents["config"]))
            if changes := compare.changes_but_epochs(then, sections.to_tree(config)):
                raise ValueError(f"it is of another run: {changes}")
        saved = arrays.fill(_changing(shapes), contents["arrays"])
        if contents["format_version"] == 1:
            version_1.check_checkpoint(path, contents, shapes.state.learner)
        seconds = float(contents["seconds"])
    except (ValueError, KeyError, TypeError) as error:
        raise files.damaged(path, error, _REMEDY) from None
    state = saved.state._replace(learner=shapes.state.learner)
    progress = saved._replace(state=state, seed=shapes.seed, order=shapes.order)
    return Checkpoint(progress, contents["rows"], seconds)


def rows_in(path: Path) -> list[Row]:
    rows: list[Row] = _unpack(path)["rows"]
    return rows


def _unpack(path: Path) -> dict[str, Any]:
    packed = path.read_bytes()
    try:
        contents: dict[str, Any] = serialization.msgpack_restore(packed)
        version = contents["format_version"]
        if version in range(1, files.FORMAT_VERSION + 1):
            if (version > 1 or "crc32" in contents) and packed[-4:] != _checksum(packed):
                raise ValueError("it does not match its checksum")
            contents["rows"] = records.checked_rows(json.loads(contents["rows"]))
    except Exception as error:  # Damaged bytes can make the decoder raise anything.
        raise files.damaged(path, error, _REMEDY) from None
    files.check_version(path, version)
    return contents


def _checksum(packed: bytes) -> bytes:
    return zlib.crc32(memoryview(packed)[:-4]).to_bytes(4)


def _changing(progress: Progress) -> Progress:
    """Leaves out what follows from the config."""
    state = progress.state._replace(learner=None)  # type: ignore[arg-type]
    return progress._replace(state=state, seed=None, order=None)
