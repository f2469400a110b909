"""Turns the cells of a table, from a file or from memory, into numbers and categories."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import Examples, listed
from ff_jax.data.readers.columns import Header, identifies_rows
from ff_jax.data.section import Data
from ff_jax.errors import InputError

GAPS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
THOUSANDS = r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+$"

_GAPS_AMONG_NUMBERS = ("-", "--", ".", "na", "n.a.", "none", "missing", "nan", "null", "n/a")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# A number in a dress that is not read, such as $1,200 or 15%, is no category either.
_LIKE_A_NUMBER = r"^[-+(\x{2212}]?\p{Sc}?\s?-?[\d.,][\d.,'\x{2019}\pZ]*[%)\p{Sc}]?$"
_MANY_NUMBERS = r"^\[?\s*([-+.\deE]+[\s,;]+){3,}[-+.\deE]+\s*\]?$"
_ISO_TIME = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$"
_MOST_AMONG_NUMBERS = 20

Values = tuple[str, ...] | None


@dataclasses.dataclass(frozen=True)
class Cells:
    header: Header
    columns: Mapping[int, pa.ChunkedArray]  # Each holds numbers or text.
    place_of: Callable[[int], str]  # Says where a row is, for messages.
    separator: str = ""
    marks_are_decimal: bool = False

    def examples(
        self, features: list[int], labels: list[int], data: Data, like: Encoder | None
    ) -> Examples:
        names, origin = self.header.names, self.header.origin
        targets = self._targets(labels, data)
        if like and like.features:
            kinds = zip(features, like.categories or [None] * len(features), strict=True)
            read = {i: self._feature(i, is_text=known is not None) for i, known in kinds}
            identifiers, empty = [], []
        else:
            read = {i: self._feature(i, self._holds_text(i)) for i in features}
            empty = [i for i in features if np.isnan(read[i][0]).all()]
            identifiers = self._identifiers({i: read[i] for i in read if i not in empty}, data)
            read = {i: read[i] for i in features if i not in empty + identifiers}
            if not read:
                raise InputError(f"Every column of features in {origin} is empty. Fill them in.")
        self._check_one_decimal_mark([i for i, (_, values) in read.items() if values is None])
        arrays, categories = zip(*read.values(), strict=True)
        ids = listed(names[i] for i in identifiers)
        skipped = [f"column {ids}, which only identifies rows (see data.keep_columns)"] * bool(ids)
        skipped += [f"the empty column {listed(names[i] for i in empty)}"] * bool(empty)
        return Examples(
            origin,
            np.stack(arrays).T,
            targets,
            features=tuple(names[i] for i in read),
            categories=categories if any(each is not None for each in categories) else None,
            label_columns=tuple(names[i] for i in labels) or None,
            text_labels=True,
            skipped=tuple(skipped),
            misread_in_version_1=(f"it took the column {ids} for a feature",) * bool(ids),
        )

    def _identifiers(self, read: dict[int, tuple[np.ndarray, Values]], data: Data) -> list[int]:
        kept = self.header.find(data.keep_columns or (), "data.keep_columns")
        found = [
            i
            for i, (array, values) in read.items()
            if i not in kept and identifies_rows(self.header.names[i], array, values is not None)
        ]
        return found if len(found) < len(read) else []

    def _text(self, index: int) -> pa.ChunkedArray:
        """A column as trimmed text, in which gaps are null."""
        text = pc.utf8_trim_whitespace(self.columns[index].cast(pa.string()))
        return pc.if_else(pc.is_in(text, pa.array(GAPS)), None, text)

    def _holds_text(self, index: int) -> bool:
        """Not if it is numbers with a slip or two, which must be mended and not made one-hot."""
        if not pa.types.is_string(self.columns[index].type):
            return False
        if _matches(self.columns[index][:1], _MANY_NUMBERS).all():
            raise self._error(0, index, "holds many numbers in one cell. Give each its own column")
        if _matches(self.columns[index], _LIKE_A_NUMBER).all():
            return False
        text = _without_words_for_numbers(self._text(index)).drop_null()
        distinct, numeric = text.unique(), f"{_NUMBER}|{_LIKE_A_NUMBER}|{_ISO_TIME}"
        if _matches(distinct, numeric).sum() * 2 < len(distinct):
            return True
        # Such as the doors of a car: 2, 3, 4 and 5more.
        words = np.sum(~_matches(text, numeric))
        return bool(words > 1 and len(distinct) <= min(_MOST_AMONG_NUMBERS, len(text) / 2))

    def _feature(self, index: int, is_text: bool) -> tuple[np.ndarray, Values]:
        if not is_text:
            return self._numbers(index), None
        text = pc.utf8_normalize(self._text(index), "NFC")
        values = text.unique().drop_null().sort()
        codes = pc.index_in(text, values).cast(pa.float32(), safe=False)
        return codes.to_numpy(), tuple(values.to_pylist())

    def _numbers(self, index: int) -> np.ndarray:
        """With NaN for gaps."""
        column = self.columns[index]
        if (
            pa.types.is_string(column.type)
            and _matches(self._text(index).drop_null()[:1], _ISO_TIME).any()
        ):
            column = self._seconds(index)
        elif pa.types.is_string(column.type):
            text = _without_words_for_numbers(self._text(index))
            self._check_thousands(index, text)
            if self._has_decimal_commas(text):
                text = pc.replace_substring(text, ",", ".")
            column = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "inf")
            column = column.cast(pa.float64())
        elif column.type not in (pa.float32(), pa.uint8()):
            column = column.cast(pa.float64(), safe=False)
        values: np.ndarray = column.to_numpy()
        if (is_bad := np.abs(values) > np.finfo(np.float32).max).any():
            cell = str(self.columns[index][row := int(is_bad.argmax())].as_py())
            raise self._error(
                row,
                index,
                f"holds {cell[:40]!r}, not a finite number. Write it as -1234.5 or 2020-01-31, "
                "with no unit, or name the column in data.ignore_columns or data.label_column",
            )
        return values

    def _seconds(self, index: int) -> pa.ChunkedArray:
        """Dates and times as seconds since 1970."""
        text = _without_words_for_numbers(self._text(index))
        zone = "UTC" if _matches(text, r":\d\d[\d.]*[-+Z]").any() else None
        try:
            # Nanoseconds would not reach before 1678.
            text = pc.replace_substring_regex(text, r"(\.\d{6})\d+", r"\1")
            ticks = text.cast(pa.timestamp("us", zone)).cast(pa.int64())
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{self.header.origin}, column {self.header.names[index]}, is not all dates "
                f"({error!s:.100}). Write each as 2020-01-31, with or without 23:59:00."
            ) from None
        return pc.divide(ticks.cast(pa.float64(), safe=False), 1e6)

    def _has_decimal_commas(self, text: pa.ChunkedArray) -> bool:
        """Not if a point appears too, or if every comma could as well be marking thousands."""
        with_comma = text.filter(pc.match_substring(text, ","))
        if not len(with_comma) or pc.any(pc.match_substring(text, ".")).as_py():
            return False
        return self.separator == ";" or not _matches(with_comma, THOUSANDS).all()

    def _check_thousands(self, index: int, text: pa.ChunkedArray) -> None:
        """Whoever writes three decimals every time writes them for whole numbers too."""
        marked = text.filter(_matches(text, "[.,]"))
        if self.marks_are_decimal or not len(marked) or not _matches(marked, THOUSANDS).all():
            return
        mark, name = (",", "comma") if "," in str(marked[0]) else (".", "point")
        whole = text.filter(_matches(text, r"^[1-9]\d{0,2}$"))
        least = least_unmarked(self.separator, mark)
        if len(whole := whole.filter(whole.cast(pa.int16()).to_numpy() >= least)):
            raise self._error(
                pc.index(text, marked[0]).as_py(),
                index,
                f"holds {marked[0]} beside {whole[0]}, so its {name} may mark thousands. "
                f"Remove such marks or, if it is a decimal {name}, write {whole[0]}{mark}0",
            )

    def _check_one_decimal_mark(self, columns: list[int]) -> None:
        """Beside decimal commas, 1.941 may well be a thousand and more."""

        def has(index: int, mark: str) -> bool:
            column = self.columns[index]
            if pa.types.is_string(column.type):
                return bool(_matches(column, rf"^[^:]*\d[{mark}]\d").any())
            return mark == "." and bool((column.to_numpy() % 1 > 0).any())

        with_commas = [i for i in columns if has(i, ",")]
        if with_commas and (pointed := [i for i in columns if has(i, ".")]):
            raise InputError(
                f"{self.header.origin} has decimal commas in column "
                f"{self.header.names[with_commas[0]]}, but points in column "
                f"{self.header.names[pointed[0]]}. Save all numbers with one decimal mark."
            )

    def _targets(self, labels: list[int], data: Data) -> np.ndarray | None:
        texts = [self._text(i) for i in labels]
        if all(text.null_count == len(text) for text in texts):
            return None
        if data.targets != "real" and len(labels) == 1:
            self._refuse_gaps(texts[0].is_null().to_numpy(), labels[0])
            dotted = pc.replace_substring(texts[0], ",", ".")
            if data.targets or not (_matches(dotted, "[.]").any() and _are_numbers(dotted)):
                return np.asarray(texts[0].to_numpy().astype(str))
        targets = np.stack([self._numbers(i) for i in labels], axis=1).astype(np.float32)
        for column, index in zip(targets.T, labels, strict=True):
            self._refuse_gaps(np.isnan(column), index)
        return targets

    def _refuse_gaps(self, is_gap: np.ndarray, index: int) -> None:
        if is_gap.any():
            raise self._error(int(is_gap.argmax()), index, "has no label. Fill it in")

    def _error(self, row: int, column: int, problem: str) -> InputError:
        where = f"{self.header.origin}, {self.place_of(row)}, column {self.header.names[column]}"
        return InputError(f"{where}, {problem}.")


def least_unmarked(separator: str, mark: str = ".") -> int:
    """The least whole number that casts doubt on 1.133. Semicolons go with decimal commas."""
    return 1 if (separator, mark) == (";", ".") else 100


def _matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _are_numbers(text: pa.ChunkedArray) -> bool:
    return bool(_matches(_without_words_for_numbers(text).drop_null(), _NUMBER).all())


def _without_words_for_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """True and false as 1 and 0, and null for a dash or a word that stands for no number."""
    lower = pc.ascii_lower(text)
    words = pa.array(["false", "true", *_GAPS_AMONG_NUMBERS])
    meanings = pa.array(["0", "1", *[None] * len(_GAPS_AMONG_NUMBERS)])
    places = pc.index_in(lower, words)
    return pc.if_else(places.is_valid(), pc.take(meanings, places), text)
