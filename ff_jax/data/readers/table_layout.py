"""Finds a table's separator and header, and the line that each row came from."""

import collections
import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ff_jax.data.examples import listed
from ff_jax.data.readers.cells import GAPS
from ff_jax.data.readers.columns import key
from ff_jax.errors import InputError

_SEPARATORS = "\t;|,"
_ROWS_TO_LOOK_AT = 50
_LONGEST_ROW = 2**28


class Record(NamedTuple):
    line: int  # Where it starts, from 1 as an editor counts.
    cells: list[str]


class Layout(NamedTuple):
    path: Path
    separator: str
    names: list[str] | None  # None if there is no header.
    head: list[Record]  # The first rows of data.
    skipped: tuple[str, ...]

    @property
    def first_line(self) -> int:
        return self.head[0].line

    @property
    def width(self) -> int:
        return len(self.names or self.head[0].cells)

    def head_of(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.head if column < len(cells)]

    def rows(self) -> Iterator[Record]:
        """The data rows. Too slow for reading, but they can place an error."""
        first = self.first_line
        return (row for row in _records(self.path, self.separator) if row.line >= first)

    def regular_rows(self) -> bytes:
        """The data rows written out again, with no blank ones. Refuses a ragged one."""
        text, width = io.StringIO(), self.width
        writer = csv.writer(text, delimiter=self.separator)
        for line, cells in self.rows():
            if len(cells) != width:
                raise InputError(
                    f"{self.path}, line {line}, has {len(cells)} cell(s), but the "
                    f"{'header' if self.names else 'first row'} has {width}. Mend or remove it."
                )
            writer.writerow(cells)
        return text.getvalue().encode()

    def line_of(self, index: int) -> int:
        return next(itertools.islice(self.rows(), index, None)).line


def find_layout(path: Path, known_names: Sequence[str], is_headless: bool) -> Layout:
    """`known_names` help to tell the header from notes, units and data."""
    separator, rows = _separate(path)
    known = set(map(key, known_names))

    def names_in(row: Record) -> int:
        return len(known & set(map(key, row.cells)))

    # Titles and notes come first, and fill fewer cells than the rows of the table do.
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = max(collections.Counter(filled).items(), key=lambda item: item[::-1], default=[0])[0]
    least = min(usual, max(usual - 1, 2))
    fits = (
        i
        for i, row in enumerate(rows)
        if filled[i] >= least or (names_in(row) and len(row.cells) == len(rows[-1].cells))
    )
    start = end = next(fits, 0)
    while end < len(rows) and not is_headless:
        if not _is_heading(rows[end].cells, rows[end + 1 :], known, is_first=end == start):
            break
        end += 1
    if end == len(rows):
        raise InputError(f"{path} has no rows under a header. Add some.")
    while 0 < start == end and len(rows[end - 1].cells) == len(rows[end].cells):
        start = end = end - 1  # With no header to come, a row with many gaps is no title.
    # A note above the header can be as wide as it, and so can a row of units below.
    header = max(
        rows[start:end],
        key=lambda row: (names_in(row), len(set(row.cells) - {""}), row.line),
        default=None,
    )
    lines = listed(row.line for row in rows[:end] if row is not header)
    skipped = (f"line {lines} of {path.name}, above the data",) if lines else ()
    return Layout(path, separator, header.cells if header else None, rows[end:], skipped)


def _separate(path: Path) -> tuple[str, list[Record]]:
    """The separator that cuts most rows into the same number of cells, and the first rows."""
    csv.field_size_limit(_LONGEST_ROW)  # Under a wrong separator, a whole row is one cell.
    heads = {
        s: list(itertools.islice(_records(path, s), _ROWS_TO_LOOK_AT)) for s in f"{_SEPARATORS} "
    }

    def evenness(separator: str) -> int:
        widths = collections.Counter(len(cells) for _, cells in heads[separator] if len(cells) > 1)
        return max(widths.values(), default=0)

    separator = max(_SEPARATORS, key=evenness)
    # Text holds spaces too, so they separate cells only where nothing else does.
    if evenness(separator) <= len(heads[" "]) / 2 < evenness(" "):
        separator = " "
    rows = [Record(line, [cell.strip() for cell in cells]) for line, cells in heads[separator]]
    return separator, rows


def _is_heading(cells: list[str], below: list[Record], known: set[str], is_first: bool) -> bool:
    """Whether a row is unlike those below: words over numbers, or words that never recur."""
    words = [
        (cell, [row.cells[i] for row in below if i < len(row.cells)])
        for i, cell in enumerate(cells)
        if cell not in GAPS and not _is_number(cell)
    ]
    numbers = [cell for cell in cells if _is_number(cell)]
    has_name = any(key(word) in known and column.count(word) < 2 for word, column in words)
    over_numbers = any(_mostly_numbers(column) for _, column in words)
    if has_name and (over_numbers or (is_first and len(set(cells)) == len(cells))):
        return True
    recurring = sum(word in column for word, column in words)
    if recurring and (2 * recurring >= len(words) or not over_numbers):
        return False
    if not is_first:
        return over_numbers and not numbers
    return over_numbers or not numbers or _is_counting(numbers)


def _records(path: Path, separator: str) -> Iterator[Record]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            is_aligned = separator == " "
            # NumPy puts "# " before a header.
            aligned = (line.removeprefix("# ").strip().expandtabs(1) for line in file)
            lines = aligned if is_aligned else file
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_aligned)
            start = 1
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield Record(start, cells)
                start = reader.line_num + 1
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise InputError(f"Cannot read {path} ({error}). Look for an unclosed quote.") from None


def _is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and not cell.strip(" +-.,eE0123456789")


def _mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell not in GAPS]
    return 2 * sum(map(_is_number, filled)) > len(filled)


def _is_counting(numbers: list[str]) -> bool:
    """Whether a row is a header such as 0,1,2,label, as pandas writes for unnamed columns."""
    runs = ([str(first + i) for i in range(len(numbers))] for first in (0, 1))
    return len(numbers) > 1 and numbers in runs
