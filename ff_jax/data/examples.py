"""Examples as a reader found them, before they are split and encoded."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ff_jax.errors import InputError

MAX_BYTES = 2**33

# For each column of a table: its values if it holds text, or None if it holds numbers.
Categories = tuple[tuple[str, ...] | None, ...]


@dataclasses.dataclass(frozen=True)
class Examples:
    origin: str  # The file or folder, for messages.
    inputs: np.ndarray  # In a table, a gap is NaN and text is its place among `categories`.
    targets: np.ndarray | None = None
    features: tuple[str, ...] | None = None  # A table's column names.
    categories: Categories | None = None
    label_columns: tuple[str, ...] | None = None
    headless_width: int | None = None  # How many columns a table with no header has.
    files: Sequence[str] | None = None  # An image file per example.
    text_labels: bool = False  # Whether a label such as "7" may stand for a number.
    has_classes: bool = False  # Whether the format itself says that labels are classes.
    empty_classes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    misread_in_version_1: tuple[str, ...] = ()


# The name of the only part of a source that does not say what its examples are for.
WHOLE = "whole"

SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val"),
    "test": ("test", "testing"),
}


class Source(NamedTuple):
    parts: dict[str, Callable[[], Examples]]  # Each is read only when it is called.
    unlabelled: Sequence[str] = ()  # The parts that are known to have no labels.
    skipped: Sequence[str] = ()
    misread_in_version_1: Sequence[str] = ()


def listed(names: Iterable[object], most: int = 8) -> str:
    """A user's names for a message, however many and long they are."""
    texts = [f"{name!s:.60}" for name in names]
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)


def check_size(origin: object, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(
            f"{origin} needs {size / 2**30:,.1f} GiB, above the limit of {limit >> 30} GiB. "
            "Use fewer or smaller examples."
        )


def check_finite(array: np.ndarray, origin: str) -> None:
    if not (is_finite := np.isfinite(array)).all():
        row, *place = map(int, np.unravel_index(is_finite.argmin(), array.shape))
        raise InputError(
            f"{origin} has NaN or infinity in row {row}{f', at {place}' if place else ''}, "
            "counting from 0. Mend or drop that example."
        )


def check_form(examples: Examples) -> None:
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


def is_narrow(least: np.ndarray, greatest: np.ndarray) -> np.ndarray:
    """Whether values are so close for their size, as times are, that float32 may merge them."""
    size = np.abs(least)
    return (size / 256 > greatest - least) & ((greatest > least) | (size >= 2**24))
