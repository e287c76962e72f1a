"""A table's columns as numbers, each with its name, its unit and its decimal mark."""

import re
from collections import Counter
from itertools import filterfalse, islice

import numpy as np

from minigrad.cli.errors import quote
from minigrad.cli.table.numbers import CURRENCY, MISSING, parse, readings, unit
from minigrad.cli.table.reader import Table

_SAMPLE = 1_000  # Cells that settle a column's style. A later cell in another style is an error.


def read_columns(table: Table, decimal: str | None) -> list["Column"]:
    """Convert every column, by the one decimal mark of the file: `decimal`, or the one it shows."""
    names = [name or f"column {j}" for j, name in enumerate(table.header, 1)]
    while len(set(names)) < len(names):
        names = [n + f" (column {j})" * (names.count(n) > 1) for j, n in enumerate(names, 1)]
    shown = {_shown_decimal(*_strip_unit(cells.tolist())) for cells in table.cells.T}
    # Beside decimal commas, a point belongs to a date or a label. The reverse holds in a CSV file.
    mark = next(filter(shown.__contains__, ".," if table.separator == "," else ",."), None)
    return [Column(table, j, name, decimal or mark, bool(decimal)) for j, name in enumerate(names)]


class Column:
    """One column read as numbers, with NaN for each cell that is none or can be read two ways."""

    def __init__(self, table: Table, index: int, name: str, mark: str | None, given: bool) -> None:
        self.table, self.index, self.name, self.cells = table, index, name, table.cells[:, index]
        cells, self.unit = _strip_unit(self.cells.tolist())
        self.decimal = mark if given else _infer_decimal(cells, self.unit, mark, table.separator)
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
        """Where the cell in row `i` is, and what it holds."""
        name = quote(self.name) if self.table.header[self.index] else self.index + 1
        content = quote(self.cells[i]) if self.cells[i] else "an empty cell"
        return f"line {self.table.lines[i]}, column {name}: {content}"

    def explain(self, i: int) -> str:
        """Why the cell in row `i` cannot be fitted, and what the user can do."""
        if self.values[i] <= 0:
            return "has no logarithm; --log-target needs positive values"
        marks = readings(self.cells[i].replace(self.unit, "")) if self.unit in self.cells[i] else {}
        hint = " (delete a row of units; name a missed header with --header)" * int(i == 0)
        others = "choose other columns with --target and --features"
        if marks and not self.decimal:
            doubt = "can be read two ways" if len(marks) == 2 else "may be a date or a time"
            return f"{doubt}; name the decimal mark with --decimal '.' or ',', or {others}"
        if self.missing[i] and not self.is_text:
            return f"is not a number; fill it in, or leave such rows out with --drop-missing{hint}"
        style = f" in {quote(self.unit)} like the rest" if self.unit else ""
        style = f" with the decimal mark {self.decimal!r} (--decimal sets it)" if marks else style
        return f"is not a number{style}; correct it, delete the line, or {others}{hint}"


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


def _infer_decimal(cells: list[str], unit: str, shown: str | None, separator: str) -> str | None:
    """A column's decimal mark: the one that the file shows or its separator implies, if safe."""
    sample = [cell.strip("- ") for cell in islice(filterfalse(MISSING.fullmatch, cells), _SAMPLE)]
    is_round = all(cell.endswith("0") for cell in sample)
    # Programs write points in any country, so those elsewhere do not settle 212.500€ or 1.250 km.
    is_amount = re.fullmatch(CURRENCY, unit) or (unit and is_round)
    if shown != "," and is_amount and not _shown_decimal(cells, unit) and "." in "".join(sample):
        return None
    if shown:  # Numbers are seldom padded as the day 01.02 and the time 08.30 are.
        return None if any(re.fullmatch(r"0\d\.\d\d", cell) for cell in sample) else shown
    if separator == ";":  # Semicolons are there because the comma is taken: 1,459 and 1,512.
        return "," if all("," in cell for cell in sample) and not is_round else None
    # Beside 800, 1.200 is more likely a thousand than a fraction. Tabs and bars tell nothing.
    doubtful = any("," in cell or (len(cell) == 3 and cell.isdigit()) for cell in sample)
    return None if doubtful or separator in "\t|" else "."
