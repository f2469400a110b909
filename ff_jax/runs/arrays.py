"""Pytrees as arrays by name, such as `params/layer_0/kernel`."""

import hashlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from ff_jax.training.step import TrainState


def by_name(tree: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def fill(shapes: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `by_name`. Raises `KeyError` or `ValueError` if the arrays do not fit."""

    def take(path: Any, expected: Any) -> np.ndarray:
        array = np.asarray(arrays[_name(path)])
        if array.shape != expected.shape:
            raise ValueError(f"{_name(path)} has shape {array.shape}, not {expected.shape}")
        return array.astype(expected.dtype, copy=False)

    return jax.tree.map_with_path(take, shapes)


def weights(state: TrainState) -> dict[str, Any]:
    """All of a state that prediction depends on."""
    return {"params": state.params, "running": state.running, "statistics": state.statistics}


def weights_sha256(named: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(named.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
