"""`model.npz`: the weights and all else that prediction needs, in plain NumPy arrays."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ff_jax import files
from ff_jax.config import sections, stored, user_code
from ff_jax.config.resolve import read_json
from ff_jax.config.schema import Config
from ff_jax.data.dataset import Task
from ff_jax.data.encoder import Encoder
from ff_jax.data.likeness import Profile
from ff_jax.errors import InputError
from ff_jax.runs import arrays
from ff_jax.training import preflight
from ff_jax.training.step import Learner, TrainState

_SCALING = ("mean", "std", "target_mean", "target_std")

Arrays = dict[str, np.ndarray]


class SavedModel(NamedTuple):
    config: Config
    state: TrainState  # With no optimiser state.
    epochs: float  # How many it has trained for.
    data_checksum: str | None = None


class EditedPart(InputError):
    """A user's part is no longer the code that the weights were trained with."""


def write(path: Path, model: SavedModel, task: Task) -> None:
    description = {
        "format_version": files.FORMAT_VERSION,
        "epochs_trained": model.epochs,
        "config": sections.to_tree(model.config),
        "user_parts": user_code.fingerprints(model.config),
        "data_checksum": model.data_checksum,
        "encoder": vars(task.encoder),
        "task": {k: v for k, v in vars(task).items() if k not in ("encoder", *_SCALING)},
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
    saved = _read_arrays(path)
    try:
        description = json.loads(saved["description"].item())
        files.check_version(path, description["format_version"])
        config = sections.from_tree(stored.current(description["config"]))
        if "encoder" not in description:
            description = _from_version_1(description, saved, config) | _run_record(path)
        if edited := user_code.edited(config, description["user_parts"]):
            raise EditedPart(
                f"The source of {', '.join(edited)} has changed since {path} was trained. "
                "Restore it, or train again."
            )
        task = _task(description, saved)
        shapes = preflight.state_shapes(Learner.of(config, task, config.batch_size))
        weights = arrays.fill(arrays.weights(shapes), saved)
        state = shapes._replace(**weights, optimizer_states={})
        checksum = description["data_checksum"] or _run_record(path)["data_checksum"]
        return SavedModel(config, state, description["epochs_trained"], checksum)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(path, error) from None


def _read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                if saved.zip and (name := saved.zip.testzip()):
                    raise ValueError(f"{name} fails its checksum")
                return dict(saved)
        except Exception as error:  # Stray bytes can upset a zip or its arrays in any way.
            raise _damaged(path, error) from None


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged, or not a whole ff_jax model ({error!r:.100}). "
        "Restore it from a copy, or use another run's model.npz."
    )


def _task(description: dict[str, Any], saved: Arrays) -> Task:
    encoder = Encoder(**{name: _tuples(value) for name, value in description["encoder"].items()})
    encoder = dataclasses.replace(encoder, profile=Profile(*description["encoder"]["profile"]))
    needed = _SCALING[:2] if encoder.classes else _SCALING
    scaling: Any = {name: saved[f"scaling/{name}"] if name in needed else None for name in _SCALING}
    return Task(encoder, **description["task"], **scaling)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _run_record(path: Path) -> dict[str, Any]:
    """What the run's folder knows of a model, if the model is still in it."""
    beside = path.with_name("provenance.json")
    record = read_json(beside) if beside.is_file() else {}
    return {
        "user_parts": record.get("user_parts", {}),
        "data_checksum": record.get("data_checksum"),
    }


def _from_version_1(description: dict[str, Any], saved: Arrays, config: Config) -> dict[str, Any]:
    """Gives a model of ff_jax 0.1.0 the encoder that reads data as it did then."""
    encoder = dict(description["task"])
    task = {name: encoder.pop(name) for name in ("low", "high", "blank_prefix")}
    mean, std = saved["scaling/mean"], saved["scaling/std"]
    least, greatest = mean + task["low"] * std, mean + task["high"] * std
    # No backgrounds were measured, but few lie a deviation away from the data's own mean.
    is_measured = config.data.source == "mnist" or config.data.mean is config.data.std is None
    usual = np.clip([mean - std, mean + std], least, greatest) if is_measured else [least, greatest]
    profile = least.tolist(), greatest.tolist(), [float(np.min(usual)), float(np.max(usual))]
    encoder |= {"is_version_1": True, "profile": profile}
    return description | {"encoder": encoder, "task": task}
