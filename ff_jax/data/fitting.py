"""Fits an `Encoder` to the training part."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from ff_jax.data import targets
from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import Examples, check_form, is_narrow, listed
from ff_jax.data.section import Data
from ff_jax.errors import InputError

_MOST_CATEGORIES = 256


def outline(train: Examples, data: Data) -> Encoder:
    """An encoder with the layout and the classes, which must be known before any split."""
    check_form(train)
    classes = targets.find_classes(train, data)
    _refuse_free_text(train)
    shape, channels_first = _layout(train, data)
    return Encoder(
        shape,
        train.inputs.dtype.name if train.files else "float32",
        classes,
        len(classes) if classes else targets.columns_of(train).shape[1],
        train.label_columns,
        train.features,
        train.headless_width,
        channels_first=channels_first,
    )


def with_columns(encoder: Encoder, train: Examples, is_training: np.ndarray) -> Encoder:
    """Adds what the rows that `is_training` marks say of each column."""
    table = train.inputs.reshape(len(train.inputs), -1)
    if len(encoder.input_shape) == 1:
        encoder = dataclasses.replace(encoder, origins=_origins(table))
    if not train.features:
        return encoder
    fills: list[float] = []
    categories: list[tuple[str, ...] | None] = []
    for i, column in enumerate(table.T):
        filled, values = (
            column[is_training & ~np.isnan(column)],
            train.categories and train.categories[i],
        )
        if not (encoder.origins and encoder.origins[i]):
            filled = filled.astype(np.float32, copy=False)  # However the column was parsed.
        if values is None:
            fills.append(float(filled.mean(dtype=float)) if len(filled) else 0.0)
            categories.append(None)
        else:
            seen, counts = np.unique(filled.astype(int), return_counts=True)
            # Where the only value is a tick, a gap is the lack of one.
            fills.append(int(counts.argmax()) if len(seen) > 1 else -1)
            categories.append(tuple(values[code] for code in seen))
    encoder = dataclasses.replace(encoder, fills=tuple(fills))
    if not train.categories:
        return encoder
    width = sum(1 if values is None else len(values) for values in categories)
    return dataclasses.replace(encoder, categories=tuple(categories), input_shape=(width,))


def with_type(encoder: Encoder, parts: Iterable[np.ndarray]) -> Encoder:
    """Keeps arranged inputs as bytes if every part holds bytes."""
    if encoder.input_type == "uint16":
        return encoder
    are_bytes = all(map(_holds_bytes, parts))
    return dataclasses.replace(encoder, input_type="uint8" if are_bytes else "float32")


def _refuse_free_text(train: Examples) -> None:
    columns = zip(train.features or (), train.categories or (), train.inputs.T, strict=False)
    free = {
        name: values[0]
        for name, values, codes in columns
        if values and len(values) > np.clip(np.isfinite(codes).sum() / 2, 5, _MOST_CATEGORIES)
    }
    if free:
        raise InputError(
            f"{train.origin} has free text in column {listed(free)}, such as "
            f"{next(iter(free.values()))[:40]!r}: too many different values to be categories. "
            "Write it as numbers, or as dates like 2020-01-31, or add it to "
            f'data.ignore_columns="{tuple(free)!r:.200}".'
        )


def _holds_bytes(inputs: np.ndarray) -> bool:
    if inputs.dtype == np.uint8 or inputs.ndim == 2:
        return bool(inputs.dtype == np.uint8)
    if not (inputs.min() >= 0 and 1 < inputs.max() <= 255):
        return False
    return np.array_equal(inputs.astype(np.uint8), inputs.astype(np.float32, copy=False))


def _layout(train: Examples, data: Data) -> tuple[tuple[int, ...], bool]:
    """The shape of an input, and whether its channels are stored first."""
    stored = train.inputs.shape[1:] or (1,)
    shape = data.image_shape or stored
    if data.image_shape and train.categories:
        raise InputError(
            f"data.image_shape is set, but {train.origin} has columns of text. "
            "Name them in data.ignore_columns."
        )
    if math.prod(shape) != math.prod(stored):
        raise InputError(
            f"data.image_shape={shape} needs {math.prod(shape)} values an example, but "
            f"{train.origin} has {math.prod(stored)}. Mend it, or use data.ignore_columns."
        )
    if data.channels and (len(shape) != 3 or train.files):
        raise InputError(f"data.channels={data.channels} is for arrays of three axes. Use None.")
    if len(stored) == 3 and stored != shape == (*stored[1:], stored[0]):
        return shape, True
    sides = [[side for side in each if side > 1] for each in (stored, shape)]
    if len(sides[0]) > 1 and sides[0] != sides[1]:
        raise InputError(
            f"data.image_shape={shape} would scramble {train.origin}, whose examples have shape "
            f"{stored}. Use None."
        )
    if len(shape) < 3 or train.files:
        return (*shape, 1) if len(shape) == 2 else shape, False
    first, middle, last = shape
    is_first = first in (1, 3) and last > 4
    if not data.channels and not is_first and last > 4 and (first < 5 or first < middle == last):
        raise InputError(
            f"The examples of {train.origin} have shape {shape}, in which either end may be the "
            "channels. Set data.channels to first or last."
        )
    if data.channels == "first" and len(stored) == 1 and last <= 4 < first:
        return shape, True  # Flat rows hold a plane after another, and the shape is the image's.
    if data.channels == "first" or (is_first and not data.channels):
        return (middle, last, first), True
    return shape, False


def _origins(table: np.ndarray) -> tuple[float, ...] | None:
    """The least value of each column whose values float32 would merge, and 0 for the others."""
    if np.can_cast(table.dtype, np.float32):
        return None
    least, greatest = (f.reduce(table).astype(float) for f in (np.fmin, np.fmax))
    origins = np.zeros_like(least)
    with np.errstate(invalid="ignore", over="ignore"):  # Infinities are refused later.
        for i in np.flatnonzero(is_narrow(least, greatest)):
            distinct = np.unique(table[:, i])
            origins[i] = least[i] * (len(np.unique(distinct.astype(np.float32))) < len(distinct))
    return tuple(origins.tolist()) if origins.any() else None
