"""Decides whether targets are classes or real values, and numbers the classes."""

import collections
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ff_jax.data.examples import Examples, check_finite, listed
from ff_jax.data.section import Data
from ff_jax.errors import InputError

MAX_CLASSES = 10_000
_FEW_CLASSES = 20
_MISSING_OBJECTS = ("None", "nan", "<NA>", "NaT")

Classes = tuple[int | str, ...]


def find_classes(train: Examples, data: Data) -> Classes | None:
    """None if the targets are real."""
    array, origin = columns_of(train), train.origin
    if data.targets == "real" or (data.targets is None and _look_real(array)):
        return None
    if train.empty_classes:
        raise InputError(
            f"{origin} has no images of the class {listed(train.empty_classes)}. "
            "Add some, or remove the folder."
        )
    if train.files and data.targets is None:
        _refuse_parts_as_classes(train.files, origin)
    distinct, counts = np.unique(class_names(array, origin), return_counts=True)
    names = distinct.tolist()
    _check_class_count(names, len(array), origin, data)
    if data.targets is None and (pair := spelled_alike(names)):
        raise InputError(
            f"{origin} has the labels {pair}. Spell them alike or, if they are two classes, "
            "set data.targets=classes."
        )
    if array.dtype == bool and array.shape[1] == 1:
        return (False, True)
    is_text = array.dtype.kind not in "buif" and not train.text_labels
    if is_text or not all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names):
        return tuple(names)
    numbers = sorted(map(int, names))
    if data.targets is None and array.shape[1] == 1 and _may_be_amounts(train, numbers, counts):
        raise InputError(
            f"The labels of {origin} are {len(numbers):,} whole numbers from {numbers[0]} to "
            f"{numbers[-1]}. Set data.targets=real if they are amounts, or data.targets=classes."
        )
    return tuple(numbers)


def columns_of(examples: Examples) -> np.ndarray:
    """The targets as [n, k]."""
    if examples.targets is None:
        remedy = "Give y beside each x."
        if examples.label_columns:
            remedy = f"Column {listed(examples.label_columns)} is empty. Check data.label_column."
        elif examples.headless_width:
            remedy = (
                "It has no header, so set data.label_column to a position: 0 is the first column "
                "and -1 the last."
            )
        elif examples.features:
            remedy = f"Set data.label_column to one of {listed(examples.features, 20)}."
        elif examples.files:
            remedy = "Put the images in a sub-folder per class."
        raise InputError(f"{examples.origin} has no labels. {remedy}")
    array = examples.targets.reshape(len(examples.targets), -1)
    if array.dtype.kind == "O":
        is_gap = [not isinstance(v, str) and str(v) in _MISSING_OBJECTS for v in array.flat]
        check_finite(np.where(is_gap, np.nan, 0).reshape(array.shape), f"y for {examples.origin}")
        array = np.array(array.tolist())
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


def _may_be_amounts(train: Examples, numbers: list[int], counts: np.ndarray) -> bool:
    """Many classes are numbered from 0 or 1. In a table they are also even, or called classes."""
    if train.has_classes or len(numbers) <= _FEW_CLASSES // 2:
        return False
    name = (train.label_columns or ["label"])[0].lower()
    is_named_so = train.headless_width or re.search("label|class|categor", name)
    if len(numbers) <= _FEW_CLASSES:
        return numbers[0] > 1 and not is_named_so
    is_numbering = numbers[0] in (0, 1) and len(numbers) >= 0.9 * numbers[-1]
    return not (is_numbering and (is_named_so or counts.max() <= 2 * counts.min()))


def _refuse_parts_as_classes(files: Sequence[str], origin: str) -> None:
    """Folders such as fold1 and fold2, which hold the same sub-folders, may be parts."""
    inside: dict[str, list[str]] = collections.defaultdict(list)
    for outer, *inner in sorted({tuple(name.split("/")[:-1][:2]) for name in files}):
        inside[outer] += inner
    for outer, inner in inside.items():
        if len(inner) > 1 and ("train" in inner or list(inside.values()).count(inner) > 1):
            raise InputError(
                f"{origin}/{outer} holds {listed(inner, 4)}, so it may be no class. Name the "
                "folders that hold the classes in data.source and data.test_source or, if "
                f"{listed(inside, 4)} are the classes, set data.targets=classes."
            )


def _check_class_count(names: list[str], examples: int, origin: str, data: Data) -> None:
    if len(names) < 2:
        raise InputError(f"Every label for {origin} is {names[0]}. Give at least two classes.")
    is_doubtful = data.targets is None and len(names) > max(examples / 4, _FEW_CLASSES)
    if is_doubtful or len(names) > MAX_CLASSES:
        raise InputError(
            f"{origin} has {len(names):,} different labels in {examples:,} examples. Set "
            f"data.targets to real, or to classes (at most {MAX_CLASSES:,}), or check the labels."
        )


def spelled_alike(names: Sequence[str]) -> str | None:
    """Two names that differ only by letter case or a full stop, if there are any."""
    seen: dict[str, str] = {}
    for name in names:
        gist = unicodedata.normalize("NFKC", name).casefold().strip().removesuffix(".")
        if seen.setdefault(gist, name) != name:
            return f"{seen[gist]} and {name}"
    return None
