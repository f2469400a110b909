"""Picks the reader for a source, and brings what it reads into one form."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ff_jax.data.examples import Examples, Parts
from ff_jax.data.readers import idx, npz
from ff_jax.data.section import Data
from ff_jax.errors import InputError

# The source of a run that was given its examples in Python.
ARRAYS = "arrays"

_TABLES = (".csv", ".tsv", ".txt", ".data")


def absolute(source: str) -> str:
    """A source in a form that holds in any working folder."""
    is_name = source in ("mnist", "xor", ARRAYS, "") or source.startswith("tfds:")
    return source if is_name else os.path.abspath(os.path.expanduser(source))


def open_source(
    source: str, data: Data, field: str = "data.source", features: Sequence[str] | None = None
) -> Parts:
    """`features` names the columns to take from a table. `field` is for messages."""
    if source == "mnist":
        return idx.from_folder(Path(__file__).parent / "mnist")
    if source == "xor":
        table = Examples("xor", np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]))
        return {"train": lambda: table, "test": lambda: table}
    if source == ARRAYS:
        raise InputError(f"{field}=arrays needs the arrays. Pass them in Python, as `data=`.")
    path = Path(source)
    if path.is_file() and path.suffix.lower() == ".npz":
        return npz.from_file(path)
    if source and path.is_dir() and idx.is_in(path):
        return idx.from_folder(path)

    # These take time to import, which a run on MNIST should not pay.
    from ff_jax.data.readers import image_files, tfds

    if source.startswith("tfds:"):
        return tfds.read(source.removeprefix("tfds:"))
    if source and path.is_dir():
        return image_files.from_folder(path, data.resize)
    if path.is_file() and path.suffix.lower() in image_files.SUFFIXES:
        return image_files.from_file(path, data.resize)
    if path.is_file() and path.suffix.lower() in _TABLES:
        from ff_jax.data.readers.table import read

        return {"train": lambda: read(path, data, features)}
    raise InputError(
        f"{field}={source} {'is of no known kind' if path.is_file() else 'does not exist'}. "
        "Give mnist, xor, tfds:NAME, an .npz, .csv or .tsv, or a folder of images or IDX files."
    )


def read_part(parts: Parts, split: str) -> Examples:
    """The wanted part of a source, or its only one."""
    return parts.get(split, next(iter(parts.values())))()


def tidy(examples: Examples, image_shape: tuple[int, ...] | None) -> Examples:
    """Inputs as [n, features] or [n, height, width, channels], in float32 or, if exact, bytes."""
    inputs, origin = examples.inputs, examples.origin
    if inputs.dtype.kind not in "buif" or not 1 <= inputs.ndim <= 4 or not inputs.size:
        raise InputError(
            f"{origin} is {inputs.dtype} of shape {inputs.shape}. Give at least one example, as "
            "numbers of shape [n, features] or [n, height, width(, channels)]."
        )
    if examples.targets is not None and len(inputs) != len(examples.targets):
        raise InputError(
            f"{origin} has {len(inputs)} examples, but there are {len(examples.targets)} labels. "
            "Give one each."
        )
    if image_shape and math.prod(image_shape) != math.prod(inputs.shape[1:]):
        raise InputError(
            f"data.image_shape={image_shape} needs {math.prod(image_shape)} values an example, but "
            f"{origin} has {math.prod(inputs.shape[1:])}. Mend it, or use data.ignore_columns."
        )
    if inputs.dtype != np.uint8:
        with np.errstate(over="ignore"):
            inputs = inputs.astype(np.float32, copy=False)
        check_finite(inputs, origin)
    shape = image_shape or inputs.shape[1:] or (1,)
    if len(shape) > 1 and inputs.dtype != np.uint8 and 0 <= inputs.min() <= inputs.max() <= 255:
        as_bytes = inputs.astype(np.uint8)
        inputs = as_bytes if as_bytes.max() > 1 and np.array_equal(as_bytes, inputs) else inputs
    inputs = np.ascontiguousarray(inputs).reshape(len(inputs), *shape, *[1] * (len(shape) == 2))
    return dataclasses.replace(examples, inputs=inputs)


def check_finite(array: np.ndarray, origin: str) -> None:
    if not (is_finite := np.isfinite(array)).all():
        row, *place = map(int, np.unravel_index(is_finite.argmin(), array.shape))
        raise InputError(
            f"{origin} has NaN or infinity in row {row}{f', at {place}' if place else ''}, "
            "counting from 0. Mend or drop that example."
        )
