"""The `data` section of a config, and the sources that it can name."""

from pathlib import Path

import numpy as np

from ff_jax.data import idx
from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.part import Natural, Part, Positive

# The source of a run that was given its examples in Python.
ARRAYS = "arrays"
NAMED_SOURCES = ("mnist", "xor", ARRAYS)


class Data(Part):
    """Where the examples come from, and how they are split and scaled.

    A rule sees (x - mean) / std, where bytes are first divided by 255. A `mean` or `std` of None
    is measured on the training part, per channel or feature.
    """

    source: str = "mnist"
    validation: Natural = 0
    mean: float | None = None
    std: Positive | None = None


def read_source(source: str) -> tuple[Batch, Batch]:
    """Returns the training and the test examples, as the source has them."""
    if source == "mnist":
        return idx.read_folder(Path(__file__).parent / "mnist")
    if source == "xor":
        table = Batch(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]))
        return table, table
    if source == ARRAYS:
        raise InputError("data.source=arrays needs the arrays. Pass them in Python, as `data=`.")
    folder = Path(source)
    if not folder.is_dir():
        raise InputError(f"data.source={source} is not mnist, xor or a folder of IDX files.")
    return idx.read_folder(folder)
