"""Reads a table that is in memory: a DataFrame, or the rows of one."""

from typing import Any

import numpy as np
import pyarrow as pa

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import Examples
from ff_jax.data.readers.cells import Cells
from ff_jax.data.readers.columns import Header
from ff_jax.data.section import Data
from ff_jax.errors import InputError


def read(
    origin: str, frame: Any, data: Data, like: Encoder | None, has_labels: bool = False
) -> Examples:
    """`frame` may also be a dictionary of columns, or an array with the columns of `like`."""
    if isinstance(frame, np.ndarray):
        names, columns = list(range(frame.shape[1])), list(frame.T)
    elif hasattr(frame, "items"):
        names, columns = list(frame.keys()), [column for _, column in frame.items()]
    else:
        table = pa.table(frame)
        names, columns = table.column_names, table.columns
    if not columns or not len(columns[0]):
        raise InputError(f"{origin} is empty. Give at least one example.")
    header = Header(origin, [str(name).strip() for name in names])
    if like and like.features and names == list(range(len(like.features))):
        header = Header(origin, list(like.features))  # Columns that were never named.
    labels = header.labels(data, like) if has_labels else []
    features = header.features(data, like, labels)
    used = {i: _numbers_or_text(columns[i]) for i in labels + features}
    cells = Cells(header, used, "row {} (from 0)".format)
    return cells.examples(features, labels, data, like)


def _numbers_or_text(column: Any) -> pa.ChunkedArray:
    try:
        array = (
            column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
        )
        if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
            array = array.cast(pa.string())
    except pa.ArrowException:  # Objects of several types.
        array = pa.array(["" if cell is None else str(cell) for cell in column])
    return pa.chunked_array(array if isinstance(array, pa.ChunkedArray) else [array])
