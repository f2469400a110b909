"""Decides which columns of a table are its labels and its features."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import listed
from ff_jax.data.section import Column, Data
from ff_jax.errors import InputError

USUAL_LABELS = ("label", "class", "target", "y")
_ID_NAME = (
    r"(.* )?(id|uuid|guid|no|nr)|#|index|idx|key|number|level 0|unnamed: \d+|"
    r"(row|rec|record|sample|serial|case|instance|obs|observation|patient|user|customer|seq)"
    r" ?(id|index|idx|no|num|number|names?)?"
)
_TIME_NAME = r"time|date|\b(year|month|week|day|hour|minute|second|sec|age)s?\b"
_FEWEST_ROWS = 10  # In fewer, any feature may happen to count up.


def key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def named_labels(data: Data, like: Encoder | None) -> Sequence[Column]:
    if like and like.label_columns:
        return like.label_columns
    given = data.label_column
    return given if isinstance(given, tuple) else () if given is None else (given,)


class Header(NamedTuple):
    origin: str
    names: list[str]

    def find(self, columns: Sequence[Column], named_by: str) -> list[int]:
        """Letter case, and spaces for underscores, matter only between columns that need them."""
        places, found = collections.defaultdict(list), []
        for i, name in enumerate(self.names):
            places[key(name)].append(i)
        for column in columns:
            alike = places[key(str(column))]
            matches = [i for i in alike if self.names[i] == str(column)] or alike
            if isinstance(column, int) and -len(self.names) <= column < len(self.names):
                position = column % len(self.names)
                if matches not in ([], [position]) and not _is_id_name(self.names[position]):
                    raise InputError(
                        f"{named_by}={column} is both a position and another column's name in "
                        f"{self.origin}. Give a name as text, as in {named_by}=\"'{column}'\"."
                    )
                matches = matches or [position]
            if len(matches) != 1:
                raise InputError(
                    f"{self.origin} has {len(matches) or 'no'} columns named {column}, which "
                    f"{named_by} names. Its columns are {listed(self.names, 20)}."
                )
            found += matches
        return found

    def labels(self, data: Data, like: Encoder | None) -> list[int]:
        """Empty if the table is unlabelled, which only training minds."""
        keys = list(map(key, self.names))
        if wanted := named_labels(data, like):
            if like and not any(
                key(c) in keys if isinstance(c, str) else self._is_wider(like) for c in wanted
            ):
                return []
            return self.find(wanted, "data.label_column")
        ignored = self._ignored(data, like)
        features = set(map(key, like.features or ())) if like else ()
        places = [i for i, name in enumerate(keys) if name and i not in ignored]
        places = [i for i in places if not _is_id_name(self.names[i])]
        usual = [i for i in places if keys[i] in USUAL_LABELS and keys[i] not in features]
        # Beside a label, y is a coordinate. Among the features, a class is often one too.
        named = [i for i in usual if keys[i] != "y"] or usual
        sure = [i for i in named if keys[i] in ("label", "target") or i in (places[0], places[-1])]
        return sure if len(sure) == 1 else []

    def features(self, data: Data, like: Encoder | None, labels: list[int]) -> list[int]:
        """Those that `like` names, or else all but the labels and the ignored ones."""
        if like and like.features:
            return self.find(like.features, "the training data")
        left_out = {*labels, *self._ignored(data, like)}
        # A column with no name is a row index, or what a trailing separator leaves.
        places = [i for i, name in enumerate(self.names) if name and i not in left_out]
        if not places:
            raise InputError(f"{self.origin} has no column of features. Check its separators.")
        return self.find([self.names[i] for i in places], "the header")

    def _ignored(self, data: Data, like: Encoder | None) -> set[int]:
        if like and like.features:
            return set()
        return set(self.find(data.ignore_columns, "data.ignore_columns"))

    def _is_wider(self, like: Encoder) -> bool:
        return len(self.names) > len(like.features or range(np.prod(like.input_shape)))


def identifies_rows(name: str, values: np.ndarray, is_text: bool) -> bool:
    """Whether a column counts the rows, or is named as an identifier and tells them apart."""
    if re.fullmatch(r"Unnamed: \d+(\.\d+)?", name):  # What pandas calls a column with no name.
        return True
    values = values[~np.isnan(values)]
    if (values % 1 != 0).any():
        return False
    count, least, span = len(values), float(values.min()), float(np.ptp(values.astype(float)))
    if _is_id_name(name):  # A plain id is one even if whole rows are repeated.
        distinct = len(np.unique(values))
        return distinct > 0.9 * count or (key(name) in ("id", "index") and distinct >= _FEWEST_ROWS)
    if is_text or count < _FEWEST_ROWS or least >= 10**9 or re.search(_TIME_NAME, _words(name)):
        return False
    if span == count - 1:  # Perhaps shuffled.
        return len(np.unique(values)) == count
    return span < 2 * count and bool((values[1:] > values[:-1]).all())  # Some rows were dropped.


def _is_id_name(name: str) -> bool:
    return bool(re.fullmatch(_ID_NAME, _words(name)))


def _words(name: str) -> str:
    return key(re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", " ", name))
