"""Examples as a reader found them, before they are checked, split and scaled."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from ff_jax.errors import InputError

MAX_BYTES = 2**33


@dataclasses.dataclass(frozen=True)
class Examples:
    origin: str  # The file or folder, for messages.
    inputs: np.ndarray
    targets: np.ndarray | None = None
    features: tuple[str, ...] | None = None  # A table's column names.
    label_columns: tuple[str, ...] | None = None
    files: Sequence[str] | None = None  # An image file per example.
    text_labels: bool = False  # Whether a label such as "7" may stand for a number.


# Each part that a source has (`train`, `validation`, `test`), read only when it is called.
Parts = dict[str, Callable[[], Examples]]

SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val"),
    "test": ("test", "testing"),
}


def check_size(origin: object, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(
            f"{origin} needs {size / 2**30:,.1f} GiB, above the limit of {limit >> 30} GiB. "
            "Use fewer or smaller examples."
        )
