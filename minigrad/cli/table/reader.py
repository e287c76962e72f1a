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

from minigrad.cli.errors import FitError, quote
from minigrad.cli.table.layout import Row, find_separator, find_start, split

MAX_BYTES, MAX_CELLS, MAX_COLUMNS = 600_000_000, 30_000_000, 1_000
_HEAD = 200  # Rows that settle the layout.
# A table has few letters to go by: given a wider choice, "année" is taken for Cyrillic.
_KNOWN = ["utf_8", "utf_16_le", "utf_16_be", "cp1252", "gb2312"]
# Behind a byte-order mark, valid UTF-8 is always taken for UTF-8; without one, "t,°C" passes for
# Chinese. These eight bytes are also a whole line in each other encoding, and so rule out none.
_BOM = "\ufeff\ufeffx\n".encode()


class Table(NamedTuple):
    """The data rows of a file, still as text."""

    header: list[str]  # Empty strings where the file has none.
    cells: np.ndarray
    lines: np.ndarray
    separator: str
    notes: list[str]


def normalize(name: str) -> str:
    """A column's name as a user will type it: with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_file(path: Path, encoding: str | None = None) -> tuple[bytes, str]:
    """A text file as UTF-8, and the encoding that it was read in: `encoding`, or a guess."""
    with path.open("rb") as file:  # A pipe has no size until it is read.
        if path.stat().st_size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise FitError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; use fewer rows")
    try:
        # Beside prose a table is all mess, so the threshold rules out only control characters.
        encoding = encoding or from_bytes(_BOM + data, threshold=3, cp_isolation=_KNOWN)[0].encoding
        return data.decode(encoding).encode(), encoding
    except (IndexError, UnicodeError):
        cure = "save it as CSV (UTF-8), or name its encoding with --encoding"
        raise FitError(f"{path} is not text in {encoding or 'a usual encoding'}; {cure}") from None


def read_table(data: bytes, header_line: int | None = None) -> Table:
    """Split UTF-8 text into a table. `header_line` overrules the search for a header; 0 is none."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=None)
    top = list(islice(stream, 5 * _HEAD))
    separator = find_separator([line[:2000] for line in top if line.strip()][:_HEAD])
    rows = split(chain(top, stream), separator)
    if not (head := list(islice(rows, _HEAD))) or head[0][0] > len(top):
        raise FitError("the file is empty")
    width = mode(len(cells) for _, cells in reversed(head))
    if width > MAX_COLUMNS or width * max(map(data.count, b"\r\n")) > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        raise FitError(f"the table is over the limit of {limits}; use a part of it")

    start, has_header = header_line or 0, bool(header_line)
    if header_line is None:
        start, has_header = find_start([row for row in head if row[0] <= len(top)], top)
    elif has_header and start not in dict(head[:-1]):
        raise FitError(f"--header {start}: that line is blank, last, or not near the top")
    titles = {n: separator.join(cells).strip(separator) for n, cells in head if n < start}
    notes = [f"Skipped line {n} above the table: {quote(text)}" for n, text in titles.items()]
    body = head[len(titles) + has_header :]
    header = _header(*head[len(titles)], body, separator) if has_header else [""] * width

    # NumPy's strings take a third of the room of Python's.
    flat = np.fromiter(_flatten(chain(body, rows), len(header)), np.dtypes.StringDType())
    table = flat.reshape(-1, 1 + len(header))
    return Table(header, table[:, 1:], table[:, 0].astype(int), separator, notes)


def _header(line: int, cells: list[str], body: list[Row], separator: str) -> list[str]:
    """The column names in a row."""
    names, width = list(map(normalize, cells)), max(len(cells) for _, cells in body)
    # NumPy saves a header as a comment, whose sign spaces make a cell of its own.
    if separator == " " and names[0] == "#" and len(names) > width:
        del names[0]
    if any(names[width:]):
        raise FitError(f"line {line} has more column names than any row below it has cells")
    return [names[0].removeprefix("# "), *names[1:]]


def _flatten(rows: Iterator[Row], width: int) -> Iterator[str]:
    """For each row, its line number and then exactly `width` cells."""
    for line, cells in rows:
        if any(cells[width:]):
            cure = "put quotes round a cell that holds the separator"
            raise FitError(f"line {line} has {len(cells)} cells for {width} columns; {cure}")
        yield from [str(line), *cells[:width], *[""] * (width - len(cells))]
