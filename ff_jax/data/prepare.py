"""Checks examples, holds some out for validation, and fits the scaling."""

from typing import Any

import numpy as np

from ff_jax.data.dataset import Batch, Dataset, Task
from ff_jax.data.sources import Data, read_source
from ff_jax.errors import InputError

# ((train inputs, train targets), (test inputs, test targets)), as Keras's loaders return them.
Arrays = tuple[tuple[Any, Any], tuple[Any, Any]]

_ROWS_AT_ONCE = 1024


def load_dataset(data: Data, arrays: Arrays | None = None) -> Dataset:
    """Builds the data set that `data` describes, from `arrays` if they are given.

    Float targets are real values. Targets of any other type are class labels.
    """
    given_train, given_test = read_source(data.source) if arrays is None else arrays
    train, test = _checked("training", *given_train), _checked("test", *given_test)
    for kind, ours, theirs in zip(Batch._fields, train, test, strict=True):
        if ours.shape[1:] != theirs.shape[1:] or (ours.dtype.kind != theirs.dtype.kind):
            raise InputError(
                f"The training {kind} are {ours.dtype} of shape {ours.shape[1:]}, but the test "
                f"{kind} are {theirs.dtype} of shape {theirs.shape[1:]}. Make them alike."
            )
    classes = None
    if train.targets.ndim == 1:
        classes, train, test = _number_classes(train, test)
    splits = {**_hold_out(train, data.validation), "test": test}
    outputs = len(classes) if classes else train.targets.shape[1]
    scaling = _fit_scaling(data, splits["train"].inputs)
    inputs = train.inputs
    return Dataset(splits, Task(inputs.shape[1:], inputs.dtype.name, classes, outputs, *scaling))


def _checked(name: str, inputs: Any, targets: Any) -> Batch:
    inputs, targets = np.asarray(inputs), np.atleast_1d(targets)
    if inputs.dtype.kind not in "buif" or not 2 <= inputs.ndim <= 4 or not inputs.size:
        raise InputError(
            f"The {name} inputs are {inputs.dtype} of shape {inputs.shape}. Give at least one "
            "example, as numbers of shape [n, features] or [n, height, width(, channels)]."
        )
    if len(inputs) != len(targets):
        raise InputError(f"There are {len(inputs)} {name} inputs, but {len(targets)} targets.")
    if inputs.ndim == 3:
        inputs = inputs[..., None]
    if inputs.dtype != np.uint8:
        inputs = inputs.astype(np.float32, copy=False)
    targets = targets.reshape(len(targets), -1)
    if targets.dtype.kind == "f":
        targets = targets.astype(np.float32, copy=False)
    elif targets.shape[1] == 1:
        targets = targets[:, 0].astype(int if targets.dtype.kind in "ui" else str)
    else:
        raise InputError(
            f"The {name} labels have {targets.shape[1]} columns. Give one label an example, "
            "or floats for real targets."
        )
    for array in (inputs, targets):
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise InputError(f"The {name} example at index {row} is not finite. Mend or drop it.")
    return Batch(inputs, targets)


def _number_classes(train: Batch, test: Batch) -> tuple[tuple[int | str, ...], Batch, Batch]:
    labels = np.unique(train.targets)
    if len(labels) < 2:
        raise InputError(f"Every training label is {labels[0]}. Give at least two classes.")
    if len(unseen := np.setdiff1d(test.targets, labels)):
        raise InputError(
            f"The test label {unseen[0]} is not among the training labels. "
            "Check that both parts come from the same data set."
        )
    train, test = (
        Batch(inputs, np.searchsorted(labels, targets).astype(np.int32))
        for inputs, targets in (train, test)
    )
    return tuple(labels.tolist()), train, test


def _hold_out(train: Batch, count: int) -> dict[str, Batch]:
    size = len(train.targets)
    if count >= size:
        raise InputError(
            f"data.validation={count} leaves none of the {size} training examples. Hold out fewer."
        )
    if not count:
        return {"train": train}
    # NumPy guarantees RandomState's stream for ever, so the split never moves.
    held = np.random.RandomState(0).permutation(size) < count
    return {"train": train.take(~held), "validation": train.take(held)}


def _fit_scaling(data: Data, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Returns `Task`'s mean, std, low and high."""
    channels = inputs.shape[-1]
    unit = 255 if inputs.dtype == np.uint8 else 1
    if data.mean is None or data.std is None:
        mean, std = _moments(inputs)
    if data.mean is not None:
        mean = np.full(channels, data.mean * unit)
    if data.std is not None:
        std = np.full(channels, data.std * unit)
    columns = inputs.reshape(-1, channels)
    low, high = ((columns.min(0) - mean) / std).min(), ((columns.max(0) - mean) / std).max()
    return mean.astype(np.float32), std.astype(np.float32), float(low), float(high)


def _moments(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of each channel, with no float copy of the whole set."""
    channels = inputs.shape[-1]
    origin = inputs.reshape(-1, channels)[0].astype(np.float64)  # Guards against cancellation.
    sums, squares = np.zeros(channels), np.zeros(channels)
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        offsets = inputs[start : start + _ROWS_AT_ONCE].reshape(-1, channels) - origin
        sums += offsets.sum(0)
        squares += np.einsum("nc,nc->c", offsets, offsets)
    count = inputs.size // channels
    variance = squares / count - (sums / count) ** 2
    return origin + sums / count, np.sqrt(np.where(variance > 0, variance, 1))
