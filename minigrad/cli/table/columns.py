"""A table's columns as numbers, each with its name, its unit and its decimal mark."""

from collections import Counter
from itertools import filterfalse, islice

import numpy as np

from minigrad.cli.errors import quote
from minigrad.cli.table.numbers import MISSING, parse, readings, unit
from minigrad.cli.table.reader import Table

_SAMPLE = 1_000  # Cells that settle a column's style. A later cell in another style is an error.


def read_columns(table: Table, decimal: str | None) -> list["Column"]:
    """Convert every column. One that does not show its decimal mark follows those that do."""
    names = [name or f"column {j}" for j, name in enumerate(table.header, 1)]
    while len(set(names)) < len(names):
        names = [n + f" (column {j})" * (names.count(n) > 1) for j, n in enumerate(names, 1)]
    shown = [decimal or _shown_decimal(*_strip_unit(cells.tolist())) for cells in table.cells.T]
    agreed = set(filter(None, shown))
    default = agreed.pop() if len(agreed) == 1 else None
    return [Column(table, j, name, shown[j] or default) for j, name in enumerate(names)]


class Column:
    """One column read as numbers, with NaN for each cell that is none or can be read two ways."""

    def __init__(self, table: Table, index: int, name: str, decimal: str | None) -> None:
        self.table, self.index, self.name, self.cells = table, index, name, table.cells[:, index]
        cells, self.unit = _strip_unit(self.cells.tolist())
        self.decimal = decimal or _usual_decimal(cells, table.separator)
        self.values = np.array([parse(cell, self.decimal or ".") for cell in cells])
        in_doubt = [not self.decimal and ("." in cell or "," in cell) for cell in cells]
        self.values[np.isinf(self.values) | in_doubt] = np.nan
        self.missing = np.isnan(self.values)
        self.missing[self.missing] = [bool(MISSING.fullmatch(c)) for c in self.cells[self.missing]]

        self.is_padding = not table.header[index] and not any(self.cells)
        self.is_text = np.isnan(self.values).all() and not any(map(readings, cells[:_SAMPLE]))
        # pandas gives its index no name, and calls it "Unnamed: 0" once it has read it back.
        unnamed = index == 0 and not table.header[0] and any(table.header)
        is_index = name.startswith("Unnamed: 0") or (unnamed and not (self.values % 1 > 0).any())
        self.flaw = "holds no numbers" if self.is_text else "is a row index" if is_index else ""

    def describe(self, i: int) -> str:
        """Where a cell is and what it holds."""
        name = quote(self.name) if self.table.header[self.index] else self.index + 1
        content = quote(self.cells[i]) if self.cells[i] else "an empty cell"
        return f"line {self.table.lines[i]}, column {name}: {content}"

    def explain(self, i: int) -> str:
        """Why the cell in row `i` cannot be fitted, and what the user can do."""
        if self.values[i] <= 0:
            return "has no logarithm; --log-target needs positive values"
        marks = readings(self.cells[i].replace(self.unit, "")) if self.unit in self.cells[i] else {}
        if len(marks) == 2:
            return "can be read two ways; name the decimal mark: --decimal '.' or ','"
        if self.missing[i] and not self.is_text:
            return "is not a number; fill it in, or leave such rows out with --drop-missing"
        style = f" in {quote(self.unit)} like the rest" if self.unit else ""
        style = f" with the decimal mark {self.decimal!r}" if marks else style
        cure = "correct it, delete the line, or choose other columns with --target and --features"
        hint = " (if the header was missed, give its line with --header)" if i == 0 else ""
        return f"is not a number{style}; {cure}{hint}"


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
    sample = [cell.strip("- ") for cell in islice(filterfalse(MISSING.fullmatch, cells), _SAMPLE)]
    if separator == ";":  # Semicolons are there because the comma is taken: 1,459 and 1,512.
        return "," if all("," in c for c in sample) and any(c[-1] != "0" for c in sample) else None
    # Beside 800, 1.200 is more likely a thousand than a fraction. Tabs and bars tell nothing.
    doubtful = any("," in cell or (len(cell) == 3 and cell.isdigit()) for cell in sample)
    return None if doubtful or separator in "\t|" else "."
