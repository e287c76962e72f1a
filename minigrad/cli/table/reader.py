"""A file as named columns of text."""

import io
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from minigrad.cli.errors import FitError, name_lines
from minigrad.cli.table import layout
from minigrad.cli.table.numbers import is_number

MAX_BYTES, MAX_CELLS, MAX_COLUMNS = 600_000_000, 30_000_000, 1_000
_HEAD = 200  # Rows that settle the layout.
# A table has few letters to go by: given a wider choice, "année" is taken for Cyrillic.
_KNOWN = ["utf_8", "utf_16_le", "utf_16_be", "cp1252", "gb2312"]
# Behind a byte-order mark, valid UTF-8 is always taken for UTF-8; without one, "t,°C" passes for
# Chinese. These eight bytes are also a whole line in each other encoding, and so rule out none.
_BOM = "\ufeff\ufeffx\n".encode()


class Table(NamedTuple):
    """The data rows of a file, still as text. `width` is the number of cells in a data row."""

    header: list[str]  # Empty strings where the file has none.
    cells: np.ndarray
    lines: np.ndarray
    width: int
    separator: str
    notes: list[str]


def normalize(name: str) -> str:
    """A column's name as a user will type it: with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_file(path: Path, encoding: str | None = None, header_line: int | None = None) -> Table:
    """The table in a text file, which is in `encoding` or else in a usual one."""
    with path.open("rb") as file:  # A pipe has no size until it is read.
        if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise FitError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; use fewer rows")
    try:
        # Beside prose a table is all mess, so the threshold rules out only control characters.
        name = encoding or from_bytes(_BOM + data, threshold=3, cp_isolation=_KNOWN)[0].encoding
        data = data.decode(name).encode()
    except (LookupError, UnicodeError):
        fix = "save it as CSV (UTF-8), or name its encoding, as in --encoding cp1251"
        raise FitError(f"{path} is not text in {encoding or 'a usual encoding'}; {fix}") from None
    table = read_table(data, header_line)
    if not encoding and name != "utf_8":
        table.notes.append(f"Read the file as {name}; if names look wrong, set --encoding")
    return table


def read_table(data: bytes, header_line: int | None = None) -> Table:
    """Split UTF-8 text into a table. `header_line` overrules the search for a header; 0 is none."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=None).readlines()
    separator = layout.find_separator(text)
    if not (head := list(islice(layout.split(text, separator), _HEAD))):
        raise FitError("the file is empty")
    width = mode(len(cells) for _, cells in [r for r in head if r[1][0][:1] != "#"][::-1] or head)
    if width > MAX_COLUMNS or width * len(text) > MAX_CELLS:
        raise FitError(f"the limit is {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; use fewer")

    rows = layout.split(text, separator, width)
    top = list(islice(rows, _HEAD))
    if not any(is_number(cell) for _, cells in top for cell in cells):
        raise FitError("found no rows of numbers near the top of the file")
    if header_line and (header_line not in dict(head) or header_line >= top[-1][0]):
        raise FitError(f"--header {header_line}: that line is blank, last, or not near the top")
    start, header = layout.find_start(top, text) if header_line is None else (header_line,) * 2
    body = [row for row in top if row[0] >= start and row[0] != header]

    above = {n: text[n - 1].strip(separator + " \n") for n, _ in head if n < body[0][0]}
    # Names may also stand in a comment, as NumPy writes them, or be parted in a way of their own.
    cuts = {n: layout.cut_names(line, body, separator) for n, line in above.items()}
    header = header or max((n for n in above if above[n][:1] == "#" and cuts[n]), default=0)
    names = layout.align_names(dict(top).get(header, []), body, text, separator) or cuts.get(header)
    if above.pop(header, None) and not names:
        raise FitError(f"line {header} has more column names than any row below it has cells")
    names = [normalize(name) for name in names or [""] * width]

    # NumPy's strings take a third of the room of Python's.
    flat = np.fromiter(_flatten(chain(body, rows), len(names)), np.dtypes.StringDType())
    table, width = flat.reshape(-1, 1 + len(names)), max(len(cells) for _, cells in body)
    # Any remark has spaces, so it looks like names only if the header is a comment too.
    if separator != " " or (header and text[header - 1][0] == "#"):
        _check_comments(text[: int(table[-1, 0]) - 1], body, names, separator)
    notes = [f"Skipped {name_lines([*above])} above the table"] if above else []
    return Table(names, table[:, 1:], table[:, 0].astype(int), width, separator, notes)


def _check_comments(text: list[str], body: list[layout.Row], names: list[str], sep: str) -> None:
    """Refuse a comment among the rows that has other column names, as a second table would."""
    for n, line in enumerate(text[body[0][0] :], body[0][0] + 1):
        if line[0] == "#" and sep in line:
            other = layout.cut_names(line.strip(), body, sep)
            if other and [*map(normalize, other)] != names:
                fix = "give each table its own file, or if it is a remark, delete it"
                raise FitError(f"line {n} may be the header of a second table; {fix}")


def _flatten(rows: Iterator[layout.Row], width: int) -> Iterator[str]:
    """For each row, its line number and then exactly `width` cells."""
    for line, cells in rows:
        if any(cells[width:]):
            fix = "name every column, and put quotes round a cell that holds the separator"
            raise FitError(f"line {line} has {len(cells)} cells for {width} columns; {fix}")
        yield from [str(line), *cells[:width], *[""] * (width - len(cells))]
