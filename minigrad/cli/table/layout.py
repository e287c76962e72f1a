"""The shape of a text table: its separator, its rows, and where its data begins."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from minigrad.cli.errors import FitError, quote
from minigrad.cli.table.numbers import MISSING, YEAR, is_number, readings, unit


class Row(NamedTuple):
    """A row that is not blank, and the line of the file on which it starts."""

    line: int
    cells: list[str]


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows of a table. A quoted cell may span lines, but not swallow a row."""
    reader = _reader(lines, separator)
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
        rows = [next(_reader([line], separator)) for line in lines]
        if separator == " ":  # Not the spaces in "1, 2", or in a cell such as "31 Jan 2024 12:00".
            rows = [r for r in rows if all(is_number(c) and c[-1] != "," for c in r if "," in c)]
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

    def rank(i: int) -> tuple[int, bool, bool, bool]:
        """Of several rows of words, the header names most columns, and no more than there are."""
        unnamed = sum(not cell for j, cell in zip(numeric, table[i]) if j)  # An index has no name.
        return unnamed, any(rows[i].cells[max(map(len, body)) :]), stands_apart(i), not table[i][0]

    headers = [i for i in range(first) if _is_header(table[i], table[first])]
    header = min(headers, key=rank, default=None)
    if rows[0].cells == ["", *map(str, range(len(body[0]) - 1))] and rows[first].cells[0] == "0":
        return 0, True  # How pandas saves an array.
    if _may_be_names(table[first], table[first + 1 :], has_header=header is not None):
        line, above = rows[first].line, 0 if header is None else rows[header].line
        cure = f"add --header {line} for names, or --header {above} for data"
        raise FitError(f"line {line}: {quote(data.strip())} may be column names or data; {cure}")
    if header is not None:
        return header, True
    # With no header, a title has to be words, and to stand apart from the data.
    words = takewhile(lambda i: _is_name(rows[i].cells[0]) and not _numbers(table[i]), range(first))
    return max((i + 1 for i in words if stands_apart(i)), default=0), False


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":  # Columns that are aligned by eye may have tabs among their spaces.
        lines = (line.replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _is_name(cell: str) -> bool:
    """Whether a cell is words: no mark of a missing value, nor a mangled number such as 39a43."""
    mostly_digits = sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))
    return not MISSING.fullmatch(cell) and (cell[0].isalpha() or not mostly_digits)


def _is_header(cells: list[str], data: list[str]) -> bool:
    """Whether cells name the numbers `data`. Above 6 kg, 5 kg is a number, but 2theta is a name."""
    numbers = any(readings(cell.replace(unit(below), "")) for cell, below in zip(cells, data))
    unnamed_index = len(cells) > 1 and not cells[0]
    return not numbers and len(set(filter(_is_name, cells))) >= min(2, len(cells) - unnamed_index)


def _may_be_names(cells: list[str], below: list[list[str]], has_header: bool) -> bool:
    """Whether a row of numbers is unlike the rows below it, as years or doses used as names are."""
    if len(set(cells)) < max(2, len(cells)) or len(below) < 2:
        return False
    columns, whole = list(zip(cells, *below)), all(map(str.isdecimal, cells))
    years = all(YEAR.fullmatch(c[0]) and not all(map(YEAR.fullmatch, c)) for c in columns)
    # Years, and the 0, 1, 2 of pandas' unnamed columns, are suspect already, so less will do.
    suspect = years or cells == [str(j) for j in range(len(cells))]
    far = sum(_starts_with_outlier(column, suspect) for column in columns) / len(columns)
    if has_header:
        return years and far == 1
    close_years = years and int(max(cells)) - int(min(cells)) < 20 * len(cells)
    fractions = (suspect or len(below) > 4) and not any(c.isdigit() for row in below for c in row)
    return close_years or far == 1 or (whole and (far >= 0.5 or fractions))


def _starts_with_outlier(column: tuple[str, ...], suspect: bool) -> bool:
    """Whether the first number is several times as far from the rest as those are apart."""
    values = [max(found.values()) for cell in column if (found := readings(cell))]
    # A sorted column starts with its extreme, and a short one may do so by chance.
    if len(values) < 3 or (not suspect and sorted(values) in (values, values[::-1])):
        return False
    low, high, times = min(values[1:]), max(values[1:]), max(3, 200 / len(values) ** 2)
    return 0 < (1 if suspect else times) * (high - low) < max(low - values[0], values[0] - high)
