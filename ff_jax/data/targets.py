"""Decides whether targets are classes or real values, and numbers the classes."""

import re
import unicodedata

import numpy as np

from ff_jax.data.examples import Examples
from ff_jax.data.section import Data
from ff_jax.data.sources import check_finite
from ff_jax.errors import InputError

MAX_CLASSES = 10_000

Classes = tuple[int | str, ...]


def encode(parts: dict[str, Examples], data: Data) -> tuple[Classes | None, dict[str, np.ndarray]]:
    """Returns the classes, if any, and each part's class indices [n] or real targets [n, k]."""
    targets = {split: columns_of(examples, data) for split, examples in parts.items()}
    train, origin = targets["train"], parts["train"].origin
    if data.targets == "real" or (data.targets is None and _look_real(train)):
        for split, array in targets.items():
            if array.dtype.kind not in "buif" or array.shape[1:] != train.shape[1:]:
                raise InputError(
                    f"The targets for {parts[split].origin} are not {train.shape[1]} number(s) "
                    "an example. Mend them, or set data.targets=classes."
                )
        return None, {split: array.astype(np.float32) for split, array in targets.items()}

    labels = {split: class_names(targets[split], parts[split].origin) for split in parts}
    names = np.unique(labels["train"]).tolist()
    _check_class_count(names, len(train), origin, data)
    if data.targets is None:
        _check_spelling(names, origin)
    is_text = train.dtype.kind not in "buif" and not parts["train"].text_labels
    are_integers = not is_text and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names)
    classes = tuple(sorted(map(int, names)) if are_integers else names)
    if train.dtype == bool and train.shape[1] == 1:
        classes = (False, True)
    indices = {split: index_of(labels[split], classes) for split in parts}
    for split, found in indices.items():
        if (found < 0).any():
            row = int(found.argmin())
            raise InputError(
                f"Example {row + 1} of {parts[split].origin} has the label {labels[split][row]}, "
                f"which no training example has. Remove it, or add that class to {origin}."
            )
    return classes, indices


def columns_of(examples: Examples, data: Data) -> np.ndarray:
    """The targets as [n, k]."""
    if examples.targets is None:
        remedy = "Give y beside each x."
        if examples.features:
            wanted = f"{data.label_column} is missing or empty" if data.label_column else "name one"
            remedy = f"Set data.label_column ({wanted}) among {', '.join(examples.features):.200}."
        elif examples.files:
            remedy = "Put the images in a sub-folder per class."
        raise InputError(f"{examples.origin} has no labels. {remedy}")
    array = examples.targets.reshape(len(examples.targets), -1)
    if array.dtype.kind == "O":
        array = np.array([[np.nan if value is None else value for value in row] for row in array])
        if array.dtype.kind == "U":  # A missing label among strings, as pandas marks it.
            check_finite(np.where(array == "nan", np.nan, 0), f"y for {examples.origin}")
    if array.dtype.kind == "f":
        check_finite(array, f"y for {examples.origin}")
    return array


def class_names(array: np.ndarray, origin: str) -> np.ndarray:
    """A label [n] as text for each row of `array`, so that 1, 1.0 and a one-hot row agree."""
    if array.shape[1] > 1:
        if not _is_one_hot(array):
            raise InputError(
                f"The labels for {origin} have {array.shape[1]} columns, and are not "
                "one-hot. Give one label an example, or set data.targets=real."
            )
        array = array.argmax(1)
    distinct, places = np.unique(array.ravel(), return_inverse=True)
    names = [value.decode() if isinstance(value, bytes) else value for value in distinct.tolist()]
    whole = [int(name) if isinstance(name, float) and name.is_integer() else name for name in names]
    return np.array([unicodedata.normalize("NFC", str(name)) for name in whole])[places]


def index_of(labels: np.ndarray, classes: Classes) -> np.ndarray:
    """Each label's place among `classes`, or -1."""
    distinct, places = np.unique(labels, return_inverse=True)
    known = {str(name): i for i, name in enumerate(classes)}
    return np.array([known.get(label, -1) for label in distinct.tolist()], np.int32)[places]


def _is_one_hot(array: np.ndarray) -> bool:
    are_bits = array.dtype.kind in "buif" and np.isin(array, (0, 1)).all()
    return bool(are_bits and (array.sum(1) == 1).all())


def _look_real(array: np.ndarray) -> bool:
    if array.shape[1] > 1:
        return array.dtype.kind in "buif" and not _is_one_hot(array)
    return array.dtype.kind == "f" and bool((array % 1).any())


def _check_class_count(names: list[str], examples: int, origin: str, data: Data) -> None:
    if len(names) < 2:
        raise InputError(f"Every label for {origin} is {names[0]}. Give at least two classes.")
    is_doubtful = data.targets is None and len(names) > max(examples / 4, 20)
    if is_doubtful or len(names) > MAX_CLASSES:
        raise InputError(
            f"{origin} has {len(names):,} different labels in {examples:,} examples. Set "
            f"data.targets to real, or to classes (at most {MAX_CLASSES:,}), or check the labels."
        )


def _check_spelling(names: list[str], origin: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        gist = unicodedata.normalize("NFKC", name).casefold().strip().removesuffix(".")
        if seen.setdefault(gist, name) != name:
            raise InputError(
                f"{origin} has the labels {seen[gist]} and {name}. Spell them alike or, if they "
                "are two classes, set data.targets=classes."
            )
