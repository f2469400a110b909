"""`model.npz`: the weights and all else that prediction needs, in plain NumPy arrays."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ff_jax import files
from ff_jax.config import sections, stored
from ff_jax.config.schema import Config
from ff_jax.data.dataset import Task
from ff_jax.errors import InputError
from ff_jax.runs import arrays
from ff_jax.training import preflight
from ff_jax.training.step import Learner, TrainState

_SCALING = ("mean", "std", "target_mean", "target_std")


class SavedModel(NamedTuple):
    config: Config
    state: TrainState  # With no optimiser state.
    epochs: float  # How many it has trained for.


def write(path: Path, model: SavedModel, task: Task) -> None:
    description = {
        "format_version": files.FORMAT_VERSION,
        "epochs_trained": model.epochs,
        "config": sections.to_tree(model.config),
        "task": {name: value for name, value in vars(task).items() if name not in _SCALING},
    }
    named = {
        # NumPy cannot read bfloat16 back, and float32 holds it exactly.
        name: array.astype(np.float32) if array.dtype.kind == "V" else array
        for name, array in arrays.by_name(arrays.weights(model.state)).items()
    }
    named |= arrays.by_name({"scaling": {name: getattr(task, name) for name in _SCALING}})
    with files.replacing(path) as file:
        np.savez(file, allow_pickle=False, description=json.dumps(description), **named)


def read(path: Path) -> SavedModel:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            description = json.loads(saved["description"].item())
            files.check_version(path, description["format_version"])
            config = sections.from_tree(stored.current(description["config"]))
            plain = {
                k: tuple(v) if isinstance(v, list) else v for k, v in description["task"].items()
            }
            task = Task(**plain, **{name: saved.get(f"scaling/{name}") for name in _SCALING})  # type: ignore[arg-type]
            shapes = preflight.state_shapes(Learner.of(config, task, config.batch_size))
            weights = arrays.fill(arrays.weights(shapes), saved)
            state = shapes._replace(**weights, optimizer_states={})
            return SavedModel(config, state, description["epochs_trained"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole ff_jax model ({error!r:.100}). Use a run's model.npz."
        ) from None
