"""The shape of a text table: its separator, its rows, and where its data begins."""

import csv
from collections.abc import Iterable, Iterator
from itertools import takewhile, zip_longest

import numpy as np

from minigrad.cli.errors import FitError, quote
from minigrad.cli.table.numbers import MISSING, readings, unit, value
from minigrad.cli.table.rows import may_be_names

Row = tuple[int, list[str]]  # The line of the file on which a row starts, and its cells.


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are not blank. A quoted cell may span lines, but not swallow a row."""
    if separator == " ":  # Columns that are aligned by eye may have tabs among their spaces.
        lines = (line.replace("\t", " ") for line in lines)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > start:
                inner = (part.split(separator) for cell in cells for part in cell.splitlines())
                if any(len(row) >= len(cells) and _numbers(row) > 1 for row in inner):
                    raise csv.Error
            if any(stripped := [cell.strip() for cell in cells]):
                yield start, stripped
            start = reader.line_num + 1
    except csv.Error:  # The reader's own is for a cell of over 128 KB, from the same cause.
        raise FitError(f'line {start}: a cell runs on; close or remove its quote (")') from None


def find_separator(lines: list[str]) -> str:
    """The separator that finds numbers side by side in the first lines of a file."""
    # Each line is judged alone, so an unpaired quote must not hide the rest of it.
    lines = [line.replace('"', "", line.count('"') % 2) for line in lines]

    def score(separator: str) -> float:
        rows = [cells for line in lines for _, cells in split([line], separator)]
        if separator == " ":  # Not the spaces in "1, 2", or in a cell such as "31 Jan 2024 12:00".
            rows = [r for r in rows if all(_numbers([c]) and c[-1] != "," for c in r if "," in c)]
        # Splitting a line at all counts a little, so that a table with no numbers has columns.
        return sum((_numbers(row) > 1) + 1e-4 * (len(row) > 1) for row in rows)

    # The comma also splits 1,5;2,5 into numbers, so it comes late and has to win by a wide margin.
    scores = {separator: score(separator) for separator in "\t;| ,，"}
    return next(separator for separator in scores if 2 * scores[separator] >= max(scores.values()))


def find_start(head: list[Row], lines: list[str]) -> tuple[int, bool]:
    """The line on which the table starts, below any titles, and whether that is a header.

    A row in doubt counts as data, so that a damaged one is reported and never skipped.
    """
    starts, rows = zip(*head)
    table = np.array(list(zip_longest(*rows, fillvalue="")), object).T
    values = np.vectorize(value)(table)
    if not (counts := np.isfinite(values).sum(axis=0)).any():
        raise FitError("found no rows of numbers near the top of the file")
    # Only the columns that are mostly numbers can tell names from data.
    numeric = np.flatnonzero(2 * counts > counts.max())
    table, values = table[:, numeric], values[:, numeric]
    first = int(np.isfinite(values).sum(axis=1).argmax())
    line, width = starts[first], max(map(len, rows[first:]))
    data = lines[line - 1]

    def is_apart(i: int) -> bool:
        """Whether a row is a comment, has the commas of prose, or is above a blank line."""
        text, blanks = lines[starts[i] - 1], line - starts[i] > first - i
        return blanks or text.startswith(("# ", "sep=")) or (", " in text and ", " not in data)

    def rank(i: int) -> tuple[int, bool, bool, bool]:
        """Of several rows of words, the header names most columns, and no more than there are."""
        # Column 0 counts last, since an index has no name.
        return sum(table[i, numeric > 0] == ""), any(rows[i][width:]), is_apart(i), not table[i, 0]

    if rows[0] == ["", *map(str, range(width - 1))] and rows[first][0] == "0":
        return starts[0], True  # How pandas saves an array.
    headers = [i for i in range(first) if _are_names(list(table[i]), table[first])]
    header = starts[min(headers, key=rank)] if headers else 0
    if may_be_names(table[first], values[first], values[first + 1 :], has_header=header > 0):
        cure = f"add --header {line} for names, or --header {header} for data"
        raise FitError(f"line {line}: {quote(data.strip())} may be column names or data; {cure}")
    # With no header, a title has to be words, and to stand apart from the data.
    words = takewhile(lambda i: _is_name(rows[i][0]) and np.isnan(values[i]).all(), range(first))
    return header or max((starts[i + 1] for i in words if is_apart(i)), default=0), header > 0


def _numbers(cells: list[str]) -> int:
    return sum(np.isfinite(value(cell)) for cell in cells)


def _is_name(cell: str) -> bool:
    """Whether a cell is words: no mark of a missing value, nor a mangled number such as 39a43."""
    mostly_digits = sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))
    return not MISSING.fullmatch(cell) and (cell[0].isalpha() or not mostly_digits)


def _are_names(cells: list[str], data: Iterable[str]) -> bool:
    """Whether cells name the numbers `data`. Above 6 kg, 5 kg is a number, but 2theta is a name."""
    numbers = any(readings(cell.replace(unit(below), "")) for cell, below in zip(cells, data))
    unnamed_index = len(cells) > 1 and not cells[0]
    return not numbers and len(set(filter(_is_name, cells))) >= min(2, len(cells) - unnamed_index)
