"""The shape of a text table: its separator, its rows, and where its data begins."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from minigrad.cli.cells import MISSING, is_number, marks, parse, unit
from minigrad.cli.errors import FitError, quote


class Row(NamedTuple):
    """A row that is not blank, and the line of the file on which it starts."""

    line: int
    cells: list[str]


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows of a table. A quoted cell may span lines, but not swallow a row."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):  # A cell of over 128 KB, which also comes of an open quote.
        for cells in reader:
            if reader.line_num > line:
                inner = (part.split(separator) for cell in cells for part in cell.splitlines())
                if any(len(row) >= len(cells) and _numbers(row) > 1 for row in inner):
                    break
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
        else:
            return
    raise FitError(f'line {line}: a cell runs on and on; close or remove its opening quote (")')


def find_separator(lines: list[str]) -> str:
    """The separator that finds numbers side by side in the first lines of a file."""

    def score(separator: str) -> float:
        dialect = csv.reader([], delimiter=separator, skipinitialspace=True).dialect
        rows = [next(csv.reader([line], dialect)) for line in lines]
        if separator == " ":  # Not the spaces in a cell such as "31 Jan 2024 12:00".
            rows = [row for row in rows if all(is_number(cell) for cell in row if "," in cell)]
        # Splitting a line at all counts a little, so that a table with no numbers has columns.
        return sum((_numbers(row) > 1) + 1e-4 * (len(row) > 1) for row in rows)

    # The comma also splits 1,5;2,5 into numbers, so it comes late and has to win by a wide margin.
    scores = {separator: score(separator) for separator in "\t;| ,，"}
    return next(separator for separator in scores if 2 * scores[separator] >= max(scores.values()))


def find_start(rows: list[Row], lines: list[str]) -> tuple[int, bool]:
    """How many of the first rows are titles, and whether the next one is a header.

    A row in doubt counts as data, so that a damaged one is reported and never skipped.
    """
    # The rows of numbers tell which columns are numeric; `table` is those columns of every row.
    body = [row.cells for row in rows if _numbers(row.cells) > 1]
    body = body or [row.cells for row in rows if _numbers(row.cells)]
    if not body:
        raise FitError("found no rows of numbers near the top of the file")
    counts = Counter(j for cells in body for j, cell in enumerate(cells) if is_number(cell))
    numeric = [j for j in sorted(counts) if 2 * counts[j] > len(body)] or sorted(counts)
    table = [[(row.cells[j : j + 1] or [""])[0].strip() for j in numeric] for row in rows]
    first = next((i for i, cells in enumerate(table) if all(map(is_number, cells))), len(rows) - 1)
    data = lines[rows[first].line - 1]

    def stands_apart(i: int) -> bool:
        """Whether a row is a comment, has the commas of prose, or is above a blank line."""
        text, *below = lines[rows[i].line - 1 : rows[first].line]
        prose = text.startswith(("# ", "sep=")) or (", " in text and ", " not in data)
        return prose or not all(line.strip("\t;|, \n") for line in below)

    def rank(i: int) -> tuple[int, bool, bool]:
        """Of several rows of words, the header names most columns, and no more than there are."""
        unnamed = sum(not cell for j, cell in zip(numeric, table[i]) if j)  # An index has no name.
        return unnamed, any(rows[i].cells[max(map(len, body)) :]), stands_apart(i)

    if headers := [i for i in range(first) if _is_header(table[i], table[first])]:
        return min(headers, key=rank), True
    if rows[0].cells == ["", *map(str, range(len(body[0]) - 1))] and rows[first].cells[0] == "0":
        return 0, True  # How pandas saves an array.
    if _are_labels(table[first], table[first + 1 :]):
        raise FitError(
            f"line {rows[first].line}: {quote(data.strip())} may be column names or data; "
            f"add --header {rows[first].line} for names, or --header 0 for data"
        )
    # With no header, a title has to be words, and to stand apart from the data.
    words = takewhile(lambda i: _is_name(rows[i].cells[0]) and not _numbers(table[i]), range(first))
    return max((i + 1 for i in words if stands_apart(i)), default=0), False


def _numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _is_name(cell: str) -> bool:
    """Whether a cell is words: no mark of a missing value, nor a mangled number such as 39a43."""
    mostly_digits = sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))
    return not MISSING.fullmatch(cell) and (cell[0].isalpha() or not mostly_digits)


def _is_header(cells: list[str], data: list[str]) -> bool:
    """Whether cells name the numbers `data`. Above 6 kg, 5 kg is a number, but 2theta is a name."""
    numbers = any(marks(cell.replace(unit(below), "")) for cell, below in zip(cells, data))
    return not numbers and len(set(filter(_is_name, cells))) >= min(2, len(cells))


def _are_labels(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row is rising years, or pandas' 0, 1, 2, and unlike the numbers below it."""
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells) and cells == sorted(
        set(cells)
    )
    if len(below) < 3 or not (years or cells == [str(j) for j in range(len(cells))]):
        return False
    columns = [[parse(cell, ".") for cell in column] for column in zip(*below)]
    labels = zip(map(int, cells), columns)
    far = any(v < 2 * min(c) - max(c) or v > 2 * max(c) - min(c) for v, c in labels)
    return far or not any(cell.isdigit() for row in below for cell in row)
