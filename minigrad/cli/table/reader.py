"""A file as named columns of text."""

import io
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from minigrad.cli.errors import FitError, quote
from minigrad.cli.table.layout import Row, find_separator, find_start, split

MAX_BYTES = 600_000_000
MAX_CELLS = 30_000_000
MAX_COLUMNS = 1_000
_HEAD = 200  # Rows that settle the layout.
_BLOCK = 2_000  # Rows held as Python strings at a time; NumPy's strings take a third of the room.
# A table has few letters to go by: given a wider choice, "année" is taken for Cyrillic.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "gb2312"]


@dataclass
class Table:
    """The data rows of a file, still as text. Names are unique."""

    names: list[str]
    header: list[str] | None  # As written, where the file has one.
    lines: Sequence[int]
    separator: str
    notes: list[str]
    blocks: list[np.ndarray[Any, Any]]

    def column(self, j: int) -> list[str]:
        """The cells of one column."""
        return list(chain.from_iterable(block[:, j].tolist() for block in self.blocks))

    def describe(self, i: int, j: int) -> str:
        """Where a cell is and what it holds."""
        cell = self.column(j)[i].strip()
        name = quote(self.names[j]) if self.header and self.header[j] else j + 1
        return f"line {self.lines[i]}, column {name}: {quote(cell) if cell else 'an empty cell'}"


def normalize(name: str) -> str:
    """A column's name as a user will type it: with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def read_file(path: Path, encoding: str | None = None) -> tuple[bytes, str]:
    """A text file as UTF-8, and the encoding that it was read in: `encoding`, or a guess."""
    with path.open("rb") as file:  # A pipe has no size until it is read.
        if path.stat().st_size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise FitError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; use fewer rows")
    encoding = encoding or _guess_encoding(data)
    try:
        return data.decode(encoding).encode(), encoding
    except UnicodeError:
        cure = "save it as CSV (UTF-8), or name its encoding with --encoding"
        raise FitError(f"{path} is not text in {encoding}; {cure}") from None


def read_table(data: bytes, header_line: int | None = None) -> Table:
    """Split UTF-8 text into a table. `header_line` overrules the search for a header; 0 is none."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=None)
    top = list(islice(stream, 5 * _HEAD))
    separator = find_separator([line[:2000] for line in top if line.strip()][:_HEAD])
    rows = split(chain(top, stream), separator)
    head = list(islice(rows, _HEAD))
    if not head:
        raise FitError("the file is empty")
    width = Counter(len(row.cells) for row in reversed(head)).most_common(1)[0][0]
    height = max(data.count(b"\n"), data.count(b"\r"))
    if width > MAX_COLUMNS or width * height > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        raise FitError(f"the table is over the limit of {limits}; use a part of it")

    if header_line is None:
        titles, has_header = find_start([row for row in head if row.line <= len(top)], top)
    else:
        titles, has_header = sum(row.line < header_line for row in head), header_line > 0
        if has_header and header_line not in (row.line for row in head):
            raise FitError(f"--header {header_line}: that line is blank or not near the top")
    notes = [
        f"Skipped line {line} above the table: {quote(separator.join(cells).strip(separator))}"
        for line, cells in head[:titles]
    ]
    body = head[titles + has_header :]
    if not body:
        raise FitError("found no rows of numbers")
    header = None
    if has_header:
        line, cells = head[titles]
        header = [normalize(cell) for cell in cells]
        header[0] = header[0].removeprefix("# ")  # How NumPy saves a header.
        if separator == " " and header[0] == "#" and len(header) > len(body[0].cells):
            del header[0]
        if any(header[max(len(row.cells) for row in body) :]):
            raise FitError(f"line {line} has more column names than any row below it has cells")
        width = len(header)

    lines, blocks = array("q"), []
    even = _pad(chain(body, rows), width, lines)
    while block := list(islice(even, _BLOCK)):
        blocks.append(np.array(block, dtype=np.dtypes.StringDType()))
    return Table(_unique(header or [""] * width), header, lines, separator, notes, blocks)


def _guess_encoding(data: bytes) -> str:
    # Beside prose a table is all mess, so the threshold is out of reach and the least messy wins.
    found = from_bytes(data, threshold=20, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    # Accented text is valid UTF-8 by design and hardly ever by chance, however messy it looks.
    # No setting makes `best()` heed that: it takes a short table with "°C" for Chinese.
    best = max(found, key=lambda m: m.encoding == "utf_8" and m.multi_byte_usage > 0, default=None)
    return best.encoding if best else "utf_8"


def _pad(rows: Iterator[Row], width: int, lines: "array[int]") -> Iterator[list[str]]:
    """Give each row `width` cells, and note its line in `lines`."""
    for line, cells in rows:
        if len(cells) != width:
            if extra := next(filter(str.strip, cells[width:]), None):
                raise FitError(
                    f"line {line} has {len(cells)} cells, but the table has {width} columns, so "
                    f"{quote(extra)} is left over; put quotes round a cell that holds the separator"
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        yield cells


def _unique(header: list[str]) -> list[str]:
    names = [name or f"column {j}" for j, name in enumerate(header, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [n + f" (column {j})" * (counts[n] > 1) for j, n in enumerate(names, 1)]
    return names
