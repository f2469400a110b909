"""Reads a table from a text file: a row per example."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import Examples, check_size, is_narrow, listed
from ff_jax.data.readers import columns
from ff_jax.data.readers.cells import GAPS, THOUSANDS, Cells, least_unmarked
from ff_jax.data.readers.table_layout import Layout, find_layout
from ff_jax.data.section import Data
from ff_jax.errors import InputError

_MAX_BYTES = 2**31  # Parsing takes several times the file's size in memory.
_PLAIN_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"


def read(path: Path, data: Data, like: Encoder | None = None) -> Examples:
    """Takes the columns that `like` names, or else all but the labels and the ignored ones."""
    check_size(path, path.stat().st_size, _MAX_BYTES)
    known = [*(columns.named_labels(data, like) or columns.USUAL_LABELS)]
    known += like.features or () if like else ()
    is_headless = bool(like and like.headless_width)
    layout = find_layout(path, [name for name in known if isinstance(name, str)], is_headless)
    header = columns.Header(str(path), layout.names or _positions(layout, like))
    labels = header.labels(data, like)
    features = header.features(data, like, labels)

    # Reading as text takes several times as long, so it is left to columns that are not plain.
    plain = [i for i in features if all(map(_is_plain, layout.head_of(i)))]
    if like and like.features:
        for needs_text in (like.origins, [each is not None for each in like.categories or ()]):
            unplain = {i for i, needs in zip(features, needs_text or (), strict=False) if needs}
            plain = [i for i in plain if i not in unplain]
    table = _parse(layout, plain)
    if doubtful := {i for i in plain if _needs_its_text(layout, table.column(i), i)}:
        table = _parse(layout, [i for i in plain if i not in doubtful])

    cells = Cells(
        header,
        dict(enumerate(table.columns)),
        lambda row: f"line {layout.line_of(row)}",
        layout.separator,
        bool(like and like.is_version_1),
    )
    examples = cells.examples(features, labels, data, like)
    nameless = [i for i, name in enumerate(header.names) if not name and any(layout.head_of(i))]
    skipped = [f"column {listed(nameless)}, which has no name"] * bool(nameless)
    return dataclasses.replace(
        examples,
        headless_width=None if layout.names else layout.width,
        skipped=(*layout.skipped, *skipped, *examples.skipped),
    )


def _positions(layout: Layout, like: Encoder | None) -> list[str]:
    """Names the columns by their places in the training table, whose labels may be left out."""
    if not like or not like.features:
        return [str(i) for i in range(layout.width)]
    if not like.headless_width:
        raise InputError(f"{layout.path} has no header. Name its columns as for training.")
    every = [str(i) for i in range(like.headless_width)]
    for names in (every, [n for n in every if n not in (like.label_columns or ())], like.features):
        if len(names) == layout.width:
            return list(names)
    raise InputError(
        f"{layout.path} has {layout.width} columns, but the training table has {len(every)}. "
        "Give the same ones, with or without the label."
    )


def _is_plain(cell: str) -> bool:
    return cell in GAPS or bool(re.fullmatch(_PLAIN_NUMBER, cell))


def _needs_its_text(layout: Layout, column: pa.ChunkedArray, index: int) -> bool:
    """Whether float32 may have merged its values, or its points may mark thousands."""
    if column.type != pa.float32():
        return False
    values = column.to_numpy()
    least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isinf([least, greatest]).any() or is_narrow(np.float64(least), np.float64(greatest)):
        return True
    pointed = [cell for cell in layout.head_of(index) if "." in cell]
    if greatest >= 1000 or not all(re.match(THOUSANDS, cell) for cell in pointed):
        return False
    is_whole = values == np.rint(values)
    has_fractions = bool(pointed) or not (is_whole | np.isnan(values)).all()
    has_unmarked = (np.abs(values[is_whole]) >= least_unmarked(layout.separator)).any()
    return bool(has_fractions and has_unmarked)


def _parse(layout: Layout, floats: Sequence[int]) -> pa.Table:
    """The columns in `floats` as float32 if they all allow it, and the others as text."""
    names = [str(i) for i in range(layout.width)]

    def parse(source: Any, floats: Sequence[int], **options: Any) -> pa.Table:
        types = dict.fromkeys(names, pa.string()) | {str(i): pa.float32() for i in floats}
        return csv.read_csv(
            source,
            csv.ReadOptions(column_names=names, block_size=1 << 24, **options),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=types, null_values=GAPS),
        )

    for attempt in (floats, []):
        with contextlib.suppress(pa.ArrowInvalid):
            table = parse(layout.path, attempt, skip_rows=layout.first_line - 1)
            if not _may_have_blank_rows(table):
                return table
            break
    # Not Arrow's `invalid_row_handler`, which can abort the interpreter as it exits.
    rows = layout.regular_rows()
    with contextlib.suppress(pa.ArrowInvalid):
        return parse(pa.BufferReader(rows), floats, use_threads=False)
    return parse(pa.BufferReader(rows), [], use_threads=False)


def _may_have_blank_rows(table: pa.Table) -> bool:
    is_filled = np.zeros(len(table), bool)
    for column in table.columns:
        is_text = pa.types.is_string(column.type)
        filled = pc.not_equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_valid()
        is_filled |= filled.to_numpy()
        if is_filled.all():
            return False
    return True
