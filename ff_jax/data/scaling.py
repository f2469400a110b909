"""Measures the training part, to scale inputs and real targets by."""

import dataclasses

import numpy as np

from ff_jax.data.dataset import Batch, Task
from ff_jax.data.encoder import Encoder
from ff_jax.data.likeness import Profile
from ff_jax.data.section import Data


def fit(data: Data, train: Batch, encoder: Encoder) -> Task:
    channels = train.inputs.shape[-1]
    unit = np.iinfo(train.inputs.dtype).max if train.inputs.dtype.kind == "u" else 1
    if data.mean is None or data.std is None:
        mean, std = _moments(train.inputs)
    if data.mean is not None:
        mean = np.full(channels, data.mean * unit, np.float32)
    if data.std is not None:
        std = np.full(channels, data.std * unit, np.float32)
    least, greatest = train.inputs.min(0), train.inputs.max(0)
    target_mean, target_std = _moments(train.targets) if train.targets.ndim == 2 else (None, None)
    return Task(
        dataclasses.replace(encoder, profile=Profile.of(train.inputs, least, greatest)),
        mean,
        std,
        target_mean,
        target_std,
        low=float(((least - mean) / std).min()),
        high=float(((greatest - mean) / std).max()),
        blank_prefix=int((least != greatest).argmax()),
    )


def _moments(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation along the last axis, with no float copy of the whole array."""
    rows = array.reshape(-1, array.shape[-1])
    # Bytes are summed sooner as integers, in pieces too small to overflow.
    kind, at_once = (np.int32, 2**15) if array.dtype == np.uint8 else (np.float64, 2**19)
    origin: np.ndarray = rows[0].astype(kind)  # Measuring from here guards against cancellation.
    sums, squares = np.zeros((2, len(origin)))
    for piece in np.array_split(rows, 1 + rows.size // at_once):
        offsets = piece - origin
        sums += np.einsum("nc->c", offsets)
        squares += np.einsum("nc,nc->c", offsets, offsets)
    variance = squares / len(rows) - (sums / len(rows)) ** 2
    std = np.sqrt(np.where(variance > 0, variance, 1))
    return (origin + sums / len(rows)).astype(np.float32), std.astype(np.float32)
