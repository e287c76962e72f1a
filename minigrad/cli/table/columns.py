"""A table's columns as numbers, each with its unit and its decimal mark."""

import re
from collections import Counter
from itertools import filterfalse, islice

import numpy as np

from minigrad.cli.errors import quote
from minigrad.cli.table.numbers import MISSING, parse, readings, unit
from minigrad.cli.table.reader import Table

_SAMPLE = 1_000  # Cells that settle a column's style. A later cell in another style is an error.
_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")  # What pandas calls its index once it has read it back.


def read_columns(table: Table, decimal: str | None) -> list["Column"]:
    """Convert every column. One that does not show its decimal mark follows those that do."""
    columns = map(table.column, range(len(table.names)))
    shown = [decimal or _shown_decimal(*_strip_unit(cells)) for cells in columns]
    agreed = set(filter(None, shown))
    default = agreed.pop() if len(agreed) == 1 else None
    return [Column(table, j, mark or default) for j, mark in enumerate(shown)]


class Column:
    """One column read as numbers, with NaN for each cell that is none or can be read two ways."""

    def __init__(self, table: Table, index: int, decimal: str | None) -> None:
        self.table, self.index, self.name = table, index, table.names[index]
        written = table.column(index)
        cells, self.unit = _strip_unit(written)
        self.decimal = decimal or _usual_decimal(cells, table.separator)
        self.values = np.array([parse(cell, self.decimal or ".") for cell in cells])
        if not self.decimal:
            self.values[["." in cell or "," in cell for cell in cells]] = np.nan
        self.missing = ~np.isfinite(self.values)
        self.values[self.missing] = np.nan
        for i in np.flatnonzero(self.missing):
            self.missing[i] = bool(MISSING.fullmatch(written[i].strip()))

        heading = table.header[index] if table.header else None
        self.is_padding = not heading and not any(map(str.strip, written))
        self.is_text = np.isnan(self.values).all() and not any(map(readings, cells[:_SAMPLE]))
        unnamed = index == 0 and heading == "" and not (self.values % 1 > 0).any()
        self.is_index = not self.is_text and (unnamed or bool(_INDEX.fullmatch(heading or "")))

    def explain(self, i: int) -> str:
        """Why row `i` has no value, and what the user can do."""
        cell = self.table.column(self.index)[i]
        marks = readings(cell.replace(self.unit, "")) if self.unit in cell else {}
        cure = "correct it, delete the line, or choose other columns with --target and --features"
        problem = "is not a number"
        if len(marks) == 2:
            problem, cure = "can be read two ways", "name the decimal mark: --decimal '.' or ','"
        elif marks:
            problem += f" with the decimal mark {self.decimal!r}"
        elif self.missing[i] and not self.is_text:
            cure = "fill it in, or leave such rows out with --drop-missing"
        else:
            problem += f" in {quote(self.unit)} like the rest" * bool(self.unit)
            cure += " (if the header was missed, give its line with --header)" * (i == 0)
        return f"{self.table.describe(i, self.index)} {problem}; {cure}"


def _strip_unit(cells: list[str]) -> tuple[list[str], str]:
    """A column without the unit that most of its cells carry, and that unit."""
    units = [unit(cell) for cell in islice(filterfalse(MISSING.fullmatch, cells), _SAMPLE)]
    shared = next((name for name, n in Counter(units).items() if 2 * n > len(units)), "")
    # A cell that lacks the unit is blanked, and so refused: think of 900 among 1.2k and 1.5k.
    return [cell.replace(shared, "", 1) if shared in cell else "" for cell in cells], shared


def _shown_decimal(cells: list[str], currency: str) -> str | None:
    """The decimal mark that a column shows: 1,5 and $1,125 do, but 1,125 does not."""
    marked = list(islice((cell for cell in cells if "." in cell or "," in cell), _SAMPLE))
    if votes := Counter(min(marks) for marks in map(readings, marked) if len(marks) == 1):
        return votes.most_common(1)[0][0]
    # Pesos are written $1.200, so the sign settles only what a comma means.
    return "." if currency in ("$", "£", "¥", "￥") and "." not in "".join(marked) else None


def _usual_decimal(cells: list[str], separator: str) -> str | None:
    """The decimal mark that goes with a separator, unless the cells look like thousands."""
    sample = [cell.strip() for cell in islice(filterfalse(MISSING.fullmatch, cells), _SAMPLE)]
    if separator == ";":  # Semicolons are there because the comma is taken: 1,459 and 1,512.
        doubtful = any("," not in c for c in sample) or all(c[-1] == "0" for c in sample)
        return None if doubtful else ","
    # Beside 800, 1.200 is more likely a thousand than a fraction. Tabs and bars tell nothing.
    doubtful = any("," in cell or re.fullmatch(r"-?\d{3}", cell) for cell in sample)
    return None if doubtful or separator in "\t|" else "."
