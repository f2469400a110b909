"""Reads a CSV or TSV table: a row per example."""

import collections
import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ff_jax.data.examples import Examples, check_size
from ff_jax.data.readers.table_layout import Layout, find_layout
from ff_jax.data.section import Data
from ff_jax.errors import InputError

_MAX_BYTES = 2**31  # Parsing takes several times the file's size in memory.
_USUAL_LABELS = ("label", "class", "target", "y")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def read(path: Path, data: Data, features: Sequence[str] | None = None) -> Examples:
    """Takes the columns named `features`, or else all but the labels and the ignored ones."""
    check_size(path, path.stat().st_size, _MAX_BYTES)
    layout = find_layout(path)
    labels = _label_columns(layout, data, optional=features is not None)
    if features is None:
        left_out = {*labels, *_find(layout, data.ignore_columns, "data.ignore_columns")}
        # A column with no name is a row index, or what a trailing separator leaves.
        columns = [i for i, name in enumerate(layout.columns) if name and i not in left_out]
        _find(layout, [layout.columns[i] for i in columns], "the header")
    else:
        columns = _find(layout, features, "the training data")
    if not columns:
        raise InputError(f"{path} has no column of features. Separate cells by commas or tabs.")
    table = _parse(layout, labels, columns)
    inputs = np.empty((len(columns), len(table)), np.float32)
    for row, column in zip(inputs, columns, strict=True):
        row[:] = _numbers(layout, table, column)
    _check_one_decimal_mark(layout, table, columns)
    return Examples(
        str(path),
        inputs.T,
        _targets(layout, table, labels, data),
        features=tuple(layout.columns[i] for i in columns),
        label_columns=tuple(layout.columns[i] for i in labels) or None,
        text_labels=True,
    )


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def _places(layout: Layout) -> dict[str, list[int]]:
    places = collections.defaultdict(list)
    for i, name in enumerate(layout.columns):
        places[_key(name)].append(i)
    return places


def _find(layout: Layout, names: Sequence[str], named_by: str) -> list[int]:
    """Letter case, and spaces for underscores, matter only between columns that need them to."""
    places, found = _places(layout), []
    for name in names:
        alike = places[_key(name)]
        matches = [i for i in alike if layout.columns[i] == name] or alike
        if len(matches) != 1:
            raise InputError(
                f"{layout.path} has {len(matches) or 'no'} columns named {name}, which "
                f"{named_by} names. Its columns are {', '.join(layout.columns):.200}."
            )
        found += matches
    return found


def _label_columns(layout: Layout, data: Data, optional: bool) -> list[int]:
    """Empty if the table is unlabelled, which only training minds."""
    places = _places(layout)
    names = (data.label_column,) if isinstance(data.label_column, str) else data.label_column
    if not names:
        usual = [i for name in _USUAL_LABELS for i in places[name]]
        # Beside a label, a column named y is a coordinate.
        named = [i for i in usual if _key(layout.columns[i]) != "y"] or usual
        return named if len(named) == 1 else []
    is_absent = not any(places[_key(name)] for name in names)
    return [] if is_absent and optional else _find(layout, names, "data.label_column")


def _parse(layout: Layout, labels: list[int], features: list[int]) -> pa.Table:
    def parse(source: Any, floats: Sequence[int] = (), **options: Any) -> pa.Table:
        names = [str(i) for i in range(len(layout.columns))]
        types = {str(i): pa.float32() for i in floats} | {str(i): pa.string() for i in labels}
        return csv.read_csv(
            source,
            csv.ReadOptions(column_names=names, block_size=1 << 24, **options),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )

    # Inferring the types takes twice the memory, so it is left to tables that are not plain.
    for floats in (features, []):
        with contextlib.suppress(pa.ArrowInvalid):
            return _filled_rows(parse(layout.path, floats, skip_rows=layout.header_line))
    # Not Arrow's `invalid_row_handler`, which can abort the interpreter as it exits.
    return parse(pa.BufferReader(layout.regular_rows()), use_threads=False)


def _filled_rows(table: pa.Table) -> pa.Table:
    is_filled = np.zeros(len(table), bool)
    for column in table.columns:
        if pa.types.is_string(column.type):
            column = pc.if_else(pc.utf8_is_space(column), None, column)
        is_filled |= column.is_valid().to_numpy()
        if is_filled.all():
            return table
    return table.filter(is_filled)


def _numbers(layout: Layout, table: pa.Table, index: int) -> np.ndarray:
    column = table.column(index)
    if pa.types.is_binary(column.type):
        raise InputError(f"{layout.path} is not UTF-8 text. Save it as CSV UTF-8.")
    is_plain = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    if not any(test(column.type) for test in is_plain):
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        if _has_decimal_commas(layout, text):
            text = pc.replace_substring(text, ",", ".")
        column = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
    values = column.cast(pa.float32(), safe=False).to_numpy()
    if not (is_finite := np.isfinite(values)).all():
        row = int(is_finite.argmin())
        cell = table.column(index)[row].as_py()
        problem = "is empty" if cell is None else f"holds {str(cell)[:40]!r}, not a finite number"
        remedy = "Mend it, or name the column in data.ignore_columns or data.label_column"
        raise _cell_error(layout, row, index, f"{problem}. {remedy}")
    return np.asarray(values)


def _has_decimal_commas(layout: Layout, text: pa.ChunkedArray) -> bool:
    """Not if a point appears too, or if every comma could as well be marking thousands."""
    with_comma = text.filter(pc.match_substring(text, ","))
    could_be_thousands = pc.all(pc.match_substring_regex(with_comma, _THOUSANDS)).as_py()
    has_points = pc.any(pc.match_substring(text, ".")).as_py()
    return not has_points and (layout.separator == ";" or not could_be_thousands)


def _check_one_decimal_mark(layout: Layout, table: pa.Table, columns: list[int]) -> None:
    """Beside decimal commas, 1.941 may well be a thousand and more."""
    pointed = [i for i in columns if pa.types.is_floating(table.column(i).type)]
    texts = [i for i in columns if pa.types.is_string(table.column(i).type)]
    with_commas = [i for i in texts if pc.any(pc.match_substring(table.column(i), ",")).as_py()]
    if pointed and with_commas:
        raise InputError(
            f"{layout.path} has decimal commas in column {layout.columns[with_commas[0]]}, but "
            f"points in column {layout.columns[pointed[0]]}. "
            "Save all numbers with one decimal mark."
        )


def _targets(layout: Layout, table: pa.Table, labels: list[int], data: Data) -> np.ndarray | None:
    if not labels:
        return None
    if data.targets == "real" or len(labels) > 1:
        return np.stack([_numbers(layout, table, i) for i in labels], axis=1)
    column = pc.utf8_trim_whitespace(table.column(labels[0])).fill_null("")
    text = column.to_numpy().astype(str)
    is_missing = np.isin(text, ("", "nan", "NaN", "NA", "N/A", "#N/A", "NULL", "null"))
    if is_missing.all():
        return None
    if is_missing.any():
        raise _cell_error(layout, int(is_missing.argmax()), labels[0], "has no label. Fill it in")
    dotted = pc.replace_substring(column, ",", ".")
    are_numbers = pc.all(pc.match_substring_regex(dotted, _NUMBER)).as_py()
    has_fractions = pc.any(pc.match_substring_regex(dotted, "[.]")).as_py()
    if are_numbers and has_fractions and data.targets is None:
        return _numbers(layout, table, labels[0])
    return np.asarray(text)


def _cell_error(layout: Layout, row: int, column: int, problem: str) -> InputError:
    where = f"{layout.path}, line {layout.line_of(row)}, column {layout.columns[column]}"
    return InputError(f"{where}, {problem}.")
