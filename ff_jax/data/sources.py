"""Picks the reader for a source."""

import os
from pathlib import Path

import numpy as np

from ff_jax import files
from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import WHOLE, Examples, Source
from ff_jax.data.readers import cifar, idx, npz
from ff_jax.data.section import Data
from ff_jax.errors import InputError

# The source of a run that was given its examples in Python.
ARRAYS = "arrays"

_TABLES = (".csv", ".tsv", ".txt", ".data", ".dat", ".tab", ".train", ".test")


def absolute(source: str) -> str:
    """A source in a form that holds in any working folder."""
    is_name = source in ("mnist", "xor", ARRAYS, "") or source.startswith("tfds:")
    return source if is_name else os.path.abspath(files.local_path(source))


def open_source(
    source: str, data: Data, field: str = "data.source", like: Encoder | None = None
) -> Source:
    """`like` says which columns to take from a table, and as what. `field` is for messages."""
    if source == "mnist":
        return idx.from_folder(Path(__file__).parent / "mnist")
    if source == "xor":
        table = Examples("xor", np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]))
        return Source({"train": lambda: table, "test": lambda: table})
    if source == ARRAYS:
        raise InputError(f"{field}=arrays needs the arrays. Pass them in Python, as `data=`.")
    path = Path(source)
    if path.is_file() and path.suffix.lower() == ".npz":
        return npz.from_file(path, data, like)
    if source and (found := idx.find(path) or cifar.find(path)):
        return found

    # These take time to import, which a run on MNIST should not pay.
    from ff_jax.data.readers import image_files, image_folders, tfds

    if source.startswith("tfds:"):
        return tfds.read(source.removeprefix("tfds:"), data, like)
    if source and path.is_dir():
        return image_folders.from_folder(path, data.resize)
    if path.is_file() and path.suffix.lower() in image_files.SUFFIXES:
        return image_files.from_file(path, data.resize)
    if path.is_file() and path.suffix.lower() in _TABLES:
        from ff_jax.data.readers.table import read

        return Source({WHOLE: lambda: read(path, data, like)})
    raise InputError(
        f"{field}={source} {'is of no known kind' if path.is_file() else 'does not exist'}. Give "
        "mnist, xor, tfds:NAME, an .npz, .csv or .tsv, or a folder of images, IDX or CIFAR files."
    )
