"""The shape of a text table: its separator, its rows, and where its data begins."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile, zip_longest

import numpy as np

from minigrad.cli.errors import FitError, quote
from minigrad.cli.table.numbers import MISSING, is_number, readings, unit, value
from minigrad.cli.table.rows import may_be_names

Row = tuple[int, list[str]]  # The line of the file on which a row starts, and its cells.

_COMMENT = re.compile(r"\s*#+ ")
# What may part names that do not follow the file's separator: a sign or a wide gap, or else any
# space that does not lead to a unit, as in "t (s)" and "r / mm".
_GAPS = r"\s*[#,;|\t][#\s]*|\s\s+", r"(?<!/)\s+(?![\s(\[/])"


def split(lines: list[str], separator: str, width: int = 0) -> Iterator[Row]:
    """The rows that are not blank. A quoted cell may span lines, but not swallow a row.

    Given the `width` of a row, it also skips comments. A whole row may start with #, as `#,x,y`
    and `#N/A,5` do, unless a space follows the sign.
    """
    if separator == " ":  # Columns that are aligned by eye may have tabs among their spaces.
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > start:
                inner = (part.split(separator) for cell in cells for part in cell.splitlines())
                if any(len(row) >= len(cells) and sum(map(is_number, row)) > 1 for row in inner):
                    raise csv.Error
            line, stripped = lines[start - 1], [cell.strip() for cell in cells]
            is_text = _COMMENT.match(line) or len(cells) < width or any(stripped[width:])
            if any(stripped) and not (width and is_text and line.lstrip()[0] == "#"):
                yield start, stripped
            start = reader.line_num + 1
    except csv.Error:  # The reader's own is for a cell of over 128 KB, from the same cause.
        raise FitError(f'line {start}: a cell runs on; close or remove its quote (")') from None


def find_separator(text: list[str]) -> str:
    """The separator that finds numbers side by side in the first lines of a file."""
    first = islice((line[:2000] for line in text if line.strip() and not _COMMENT.match(line)), 200)
    # Each line is judged alone, so an unpaired quote must not hide the rest of it.
    lines = [line.replace('"', "", line.count('"') % 2) for line in first]

    def score(separator: str) -> float:
        rows = [cells for line in lines for _, cells in split([line], separator)]
        if separator == " ":  # Not the spaces in "1, 2", or in a cell such as "31 Jan 2024 12:00".
            rows = [r for r in rows if all(c[-1] != "," and is_number(c) for c in r if "," in c)]
        # Splitting a line at all counts a little, so that a table with no numbers has columns.
        return sum((sum(map(is_number, row)) > 1) + 1e-4 * (len(row) > 1) for row in rows)

    # The comma also splits 1,5;2,5 into numbers, so it comes late and has to win by a wide margin.
    scores = {separator: score(separator) for separator in "\t;| ,，"}
    return next(separator for separator in scores if 2 * scores[separator] >= max(scores.values()))


def find_start(head: list[Row], text: list[str]) -> tuple[int, int]:
    """The line on which the table starts, below any titles, and the line of its header or 0.

    A row in doubt counts as data, so that a damaged one is reported and never skipped.
    """
    starts, rows = zip(*head)
    table = np.array(list(zip_longest(*rows, fillvalue="")), object).T
    values = np.vectorize(value)(table)
    # Rows of a word and its values are an instrument's settings, if a row of words ends them.
    lead = next((i for i, row in enumerate(rows) if not _is_name(row[0])), 0)
    values[: lead * np.isnan(values[lead - 1]).all()] = np.nan
    # Only the columns that are mostly numbers can tell names from data.
    numeric = np.flatnonzero(2 * (counts := np.isfinite(values).sum(axis=0)) > counts.max())
    table, values = table[:, numeric], values[:, numeric]
    first = int(np.isfinite(values).sum(axis=1).argmax())
    line, data, width = starts[first], text[starts[first] - 1], max(map(len, rows[first:]))

    def is_apart(i: int) -> bool:
        """Whether a row has the commas of prose, or a blank line or a title below it."""
        parted = line - starts[i] > first - i or any(not any(r[1:]) for r in rows[i + 1 : first])
        return parted or (", " in text[starts[i] - 1] and ", " not in data)

    def rank(i: int) -> tuple[int, bool, bool, bool]:
        """Of several rows of words, the header names most columns, and no more than there are."""
        # Column 0 counts last, since an index has no name.
        return sum(table[i, numeric > 0] == ""), is_apart(i), any(rows[i][width:]), not table[i, 0]

    if rows[0] == ["", *map(str, range(width - 1))] and rows[first][0] == "0":
        return starts[0], starts[0]  # How pandas saves an array.
    headers = [i for i in range(first) if _are_names(list(table[i]), table[first])]
    if first and len(rows[first - 1]) == width - 1 > 1 and all(map(_is_name, rows[first - 1])):
        headers.append(first - 1)  # R writes no name above its row names.
    header = starts[min(headers, key=rank)] if headers else 0
    if may_be_names(table[first], values[first], values[first + 1 :], has_header=header > 0):
        fix = f"add --header {line} for names, or --header {header} for data"
        raise FitError(f"line {line}: {quote(data.strip())} may be column names or data; {fix}")
    # With no header, a title has to be words, and to stand apart from the data.
    words = takewhile(lambda i: _is_name(rows[i][0]) and np.isnan(values[i]).all(), range(first))
    return header or max((starts[i + 1] for i in words if is_apart(i)), default=0), header


def align_names(names: list[str], body: list[Row], text: list[str], separator: str) -> list[str]:
    """Each name above its column, or none. The first column may lack a name, the last cells."""
    if names and all(len(cells) == len(names) + 1 and cells[-1] for _, cells in body):
        # Row names are words or count the rows. Quotes settle it, since without them a whole
        # number after a comma on every row may be the end of a decimal.
        labels = all(row[0] == str(i) or _is_name(row[0]) for i, (_, row) in enumerate(body, 1))
        cut = separator == "," and all(any(map(str.isdigit, cells[1:])) for _, cells in body)
        quoted = all(re.match(r'"(?!-?\d+[.,]\d+")', text[n - 1]) for n, _ in body)
        return ["", *names] if quoted or (labels and not cut) else names
    # Between spaces, one name too many is more likely half of another.
    most = max(len(cells) for _, cells in body) + (separator != " ")
    return [] if any(names[most:]) else names


def cut_names(line: str, body: list[Row], separator: str) -> list[str]:
    """A line of words cut into one name for each column, or none if no way to cut it fits."""
    width = max(j for _, cells in body for j, cell in enumerate(cells, 1) if cell)
    gaps = _GAPS if separator == " " else [re.escape(separator), *_GAPS]
    cuts = ([name.strip(' "') for name in re.split(gap, line.strip("# \t"))] for gap in gaps)
    return next((cut for cut in cuts if len(cut) == width and not any(map(is_number, cut))), [])


def _is_name(cell: str) -> bool:
    """Whether a cell is words: no mark of a missing value, nor a mangled number such as 39a43."""
    mostly_digits = sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))
    return not MISSING.fullmatch(cell) and (cell[0].isalpha() or not mostly_digits)


def _are_names(cells: list[str], data: Iterable[str]) -> bool:
    """Whether cells name the numbers `data`. Above 6 kg, 5 kg is a number, but 2theta is a name."""
    numbers = any(readings(cell.replace(unit(below), "")) for cell, below in zip(cells, data))
    unnamed_index = len(cells) > 1 and not cells[0]
    return not numbers and len(set(filter(_is_name, cells))) >= min(2, len(cells) - unnamed_index)
