"""Reads arrays under Keras's keys, from an `.npz` file or from Python."""

import functools
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ff_jax.data.examples import SPLIT_NAMES, Examples, Parts, check_size
from ff_jax.errors import InputError

# (x, y); or ((x, y), (x, y)) for training and test, as Keras's loaders give; or Keras's keys.
Arrays = Sequence[Any] | Mapping[str, Any]


def from_python(arrays: Arrays) -> Parts:
    if not isinstance(arrays, Mapping):
        if len(arrays) != 2:
            raise InputError("data is not (x, y), ((x, y), (x, y)) or a dictionary with x_train.")
        is_nested = all(isinstance(part, tuple) and len(part) == 2 for part in arrays)
        pairs = zip(("train", "test"), arrays if is_nested else [arrays], strict=False)
        arrays = {
            f"{k}_{split}": v for split, pair in pairs for k, v in zip("xy", pair, strict=True)
        }
    return _parts("data", list(arrays), arrays.__getitem__)


def from_file(path: Path) -> Parts:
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
    return _parts(str(path), keys, load)


def _parts(origin: str, keys: list[str], load: Any) -> Parts:
    by_lower_case = {key.lower(): key for key in keys}

    def read(suffix: str) -> Examples:
        x, y = (by_lower_case.get(letter + suffix) for letter in "xy")
        try:
            inputs, targets = np.asarray(load(x)), np.atleast_1d(load(y)) if y else None
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{origin} has ragged rows in {x} or {y}: {error}") from None
        return Examples(f"{x} in {origin}", inputs, targets)

    suffixes = [("train", "")] + [(s, f"_{n}") for s, names in SPLIT_NAMES.items() for n in names]
    parts: Parts = {
        split: functools.partial(read, suffix)
        for split, suffix in suffixes
        if f"x{suffix}" in by_lower_case
    }
    if not parts:
        raise InputError(
            f"{origin} has the keys {keys[:8]}, and no x_train or x_test. Rename them."
        )
    return parts
