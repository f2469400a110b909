"""Reads arrays by their keys, from an `.npz` file or from Python."""

import dataclasses
import functools
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import SPLIT_NAMES, WHOLE, Examples, Source, check_size, listed
from ff_jax.data.section import Data
from ff_jax.errors import InputError

# (x, y); or ((x, y), (x, y)) for training and test, as Keras's loaders give; or Keras's keys.
Arrays = Sequence[Any] | Mapping[str, Any]

_INPUT_KEYS = ("x", "images", "image", "inputs", "features", "data")
_TARGET_KEYS = ("y", "labels", "label", "targets", "target")


def from_python(arrays: Arrays, data: Data, like: Encoder | None) -> Source:
    if is_frame(arrays):
        from ff_jax.data.readers import frame

        return Source({WHOLE: lambda: frame.read("data", arrays, data, like, has_labels=True)})
    if not isinstance(arrays, Mapping):
        if len(arrays) != 2:
            raise InputError("data is not (x, y), ((x, y), (x, y)) or a dictionary with x_train.")
        is_nested = all(isinstance(part, tuple) and len(part) == 2 for part in arrays)
        pairs = zip(("train", "test"), arrays if is_nested else [arrays], strict=False)
        arrays = {
            f"{k}_{split}": v for split, pair in pairs for k, v in zip("xy", pair, strict=True)
        }
    keys = [key for key, value in arrays.items() if value is not None]
    return _source("data", keys, arrays.__getitem__, data, like)


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def examples_of(origin: str, x: Any, y: Any, data: Data, like: Encoder | None) -> Examples:
    """`x` and `y`, which may be None, as arrays, lists or DataFrames."""
    try:
        inputs = x if is_frame(x) else np.asarray(x)
        targets = None if y is None else np.atleast_1d(np.asarray(y))
    except ValueError as error:
        raise InputError(f"{origin} has ragged rows: {error}") from None
    if is_frame(x) or _is_table(inputs, like):
        from ff_jax.data.readers import frame

        examples = frame.read(origin, inputs, data, like)
    else:
        examples = Examples(origin, inputs)
    names = y.columns if is_frame(y) else [getattr(y, "name", None)]
    label_columns = tuple(name for name in names if isinstance(name, str)) or None
    for name in set(label_columns or ()) & set(examples.features or ()):
        if is_frame(x) and name in x and np.array_equal(x[name], y[name] if is_frame(y) else y):
            raise InputError(f"{origin} has its own label among the features. Drop column {name}.")
    return dataclasses.replace(examples, targets=targets, label_columns=label_columns)


def _is_table(inputs: np.ndarray, like: Encoder | None) -> bool:
    """Whether plain rows are the columns of the table that `like` was fitted to."""
    if not like or not like.features or inputs.shape[1:] != (len(like.features),):
        return False
    return bool(like.categories) or inputs.dtype.kind in "OU"


def from_file(path: Path, data: Data, like: Encoder | None) -> Source:
    def load(key: str) -> np.ndarray:
        try:
            with np.load(path, allow_pickle=False) as archive:
                check_size(f"{key} in {path}", archive.zip.getinfo(f"{key}.npy").file_size)
                return np.asarray(archive[key])
        except InputError:
            raise
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"Cannot read {key} in {path} ({error}). Save plain arrays of numbers or strings."
            ) from None

    try:
        with zipfile.ZipFile(path) as archive:
            keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole .npz file. Save it with numpy.savez.") from None
    return _source(str(path), keys, load, data, like)


def _source(
    origin: str, keys: list[str], load: Callable[[str], Any], data: Data, like: Encoder | None
) -> Source:
    def read(x: str, y: str | None) -> Examples:
        return examples_of(f"{x} in {origin}", load(x), load(y) if y else None, data, like)

    pairs = {split: _pair(keys, names[::-1]) for split, names in SPLIT_NAMES.items()}
    found = {split: pair for split, pair in pairs.items() if pair}
    if "train" not in found and (bare := _pair(keys, [""])):
        found["train" if found else WHOLE] = bare
    if not found:
        raise InputError(
            f"{origin} has the keys {keys[:8]}, and no x_train or x_test. Rename them."
        )
    unused = [key for key in keys if not any(key in pair for pair in found.values())]
    return Source(
        {split: functools.partial(read, *pair) for split, pair in found.items()},
        [split for split in ("validation", "test") if split in found and not found[split][1]],
        [f"{listed(unused)} in {origin}"] if unused else [],
        [f"it ignored {x}" for x, _ in found.values() if not re.fullmatch("(?i)x(_.*)?", x)],
    )


def _pair(keys: list[str], parts: Sequence[str]) -> tuple[str, str | None] | None:
    """The keys of a part's inputs and labels, spelled as x_train, train_images or trainX."""
    by_letters = {re.sub(r"[\W_]", "", str(key)).lower(): key for key in keys}

    def first(kinds: Sequence[str]) -> str | None:
        spellings = (s for kind in kinds for part in parts for s in (kind + part, part + kind))
        return next((by_letters[each] for each in spellings if each in by_letters), None)

    return (x, first(_TARGET_KEYS)) if (x := first(_INPUT_KEYS)) else None
