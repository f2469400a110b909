"""Finds a table's separator and header, and the line that each row came from."""

import collections
import csv
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ff_jax.errors import InputError

_SEPARATORS = "\t;|,"
_ROWS_TO_LOOK_AT = 50
_LONGEST_ROW = 2**28

# A row's line, from 1 as an editor or a spreadsheet counts, and its cells.
Record = tuple[int, list[str]]


class Layout(NamedTuple):
    path: Path
    separator: str
    header_line: int
    columns: list[str]

    def rows(self) -> Iterator[Record]:
        """The data rows. Too slow for reading, but they can place an error."""
        return (row for row in _records(self.path, self.separator) if row[0] > self.header_line)

    def regular_rows(self) -> bytes:
        """The data rows written out again, with no blank ones. Refuses a ragged one."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator)
        for line, cells in self.rows():
            if len(cells) != len(self.columns):
                raise InputError(
                    f"{self.path}, line {line}, has {len(cells)} cell(s), but the header has "
                    f"{len(self.columns)}. Mend or remove the row."
                )
            writer.writerow(cells)
        return text.getvalue().encode()

    def line_of(self, index: int) -> int:
        return next(itertools.islice(self.rows(), index, None))[0]


def find_layout(path: Path) -> Layout:
    """The separator is the one that cuts most rows into the same number of cells."""
    csv.field_size_limit(_LONGEST_ROW)  # Under a wrong separator, a whole row is one cell.
    heads = {s: list(itertools.islice(_records(path, s), _ROWS_TO_LOOK_AT)) for s in _SEPARATORS}

    def evenness(separator: str) -> int:
        widths = collections.Counter(len(cells) for _, cells in heads[separator] if len(cells) > 1)
        return max(widths.values(), default=0)

    separator = max(_SEPARATORS, key=evenness)
    rows = heads[separator]
    if len(rows) < 2:
        raise InputError(f"{path} has no rows under a header. Add some.")
    # Titles and notes come first, and fill fewer cells than the rows of the table do.
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    usual = max(collections.Counter(filled).items(), key=lambda item: item[::-1])[0]
    start = next(i for i, count in enumerate(filled) if count >= min(usual, max(usual - 1, 2)))
    # A note can be as wide as the table, but then the header, all words, is still to come.
    words = itertools.takewhile(lambda row: not any(map(_is_number, row[1])), rows[start:])
    heading = list(words)
    line, cells = heading[-1] if 0 < len(heading) < len(rows) - start else rows[start]
    numbers = [cell.strip() for cell in cells if _is_number(cell)]
    if numbers and 2 * len(numbers) >= len(cells) and not _is_counting(numbers):
        raise InputError(
            f"{path} has no header above line {line}. Add a row that names the columns."
        )
    return Layout(path, separator, line, [cell.strip() for cell in cells])


def _records(path: Path, separator: str) -> Iterator[Record]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator)
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield reader.line_num, cells
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise InputError(f"Cannot read {path} ({error}). Look for an unclosed quote.") from None


def _is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and not cell.strip(" +-.,eE0123456789")


def _is_counting(numbers: list[str]) -> bool:
    """Whether a row is a header such as 0,1,2,label, as pandas writes for unnamed columns."""
    runs = ([str(first + i) for i in range(len(numbers))] for first in (0, 1))
    return len(numbers) > 1 and numbers in runs
