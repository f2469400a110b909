"""The one file from which a run resumes."""

import json
from pathlib import Path
from typing import NamedTuple

from flax import serialization

from ff_jax import files
from ff_jax.errors import InputError
from ff_jax.runs import arrays
from ff_jax.training.loop import Progress
from ff_jax.training.metrics import Row


class Checkpoint(NamedTuple):
    """It holds the metrics too, so that they can never disagree with the weights."""

    progress: Progress
    rows: list[Row]
    seconds: float


def write(path: Path, checkpoint: Checkpoint) -> None:
    progress = checkpoint.progress
    contents = {
        "format_version": files.FORMAT_VERSION,
        "arrays": arrays.by_name(_changing(progress)),
        "rows": json.dumps(checkpoint.rows),
        "seconds": checkpoint.seconds,
    }
    with files.replacing(path) as file:
        file.write(serialization.msgpack_serialize(contents, in_place=True))


def read(path: Path, shapes: Progress) -> Checkpoint:
    """`shapes` is the run's first progress, which needs only the shapes of its state."""
    try:
        contents = serialization.msgpack_restore(path.read_bytes())
        files.check_version(path, contents["format_version"])
        saved = arrays.fill(_changing(shapes), contents["arrays"])
        rows, seconds = json.loads(contents["rows"]), contents["seconds"]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error!r:.100}). Restore it, or delete it to train from the start."
        ) from None
    state = saved.state._replace(learner=shapes.state.learner)
    progress = saved._replace(state=state, seed=shapes.seed, order=shapes.order)
    return Checkpoint(progress, rows, seconds)


def _changing(progress: Progress) -> Progress:
    """Leaves out what follows from the config."""
    state = progress.state._replace(learner=None)  # type: ignore[arg-type]
    return progress._replace(state=state, seed=None, order=None)
