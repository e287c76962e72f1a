"""From a table of text to the numbers to fit: which columns, read how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minigrad.cli.cells import MISSING, SAMPLE, marks, parse, shown_decimal, strip_unit
from minigrad.cli.errors import FitError, quote
from minigrad.cli.table import Table, tidy

Array = NDArray[np.float64]

SALARIES = (
    b"years,salary 1.1,39343 1.3,46205 1.5,37731 2,43525 2.2,39891 "
    b"2.9,56642 3,60150 3.2,54445 3.2,64445 3.7,57189"
).replace(b" ", b"\n")

# Semicolons are there because the comma is taken. Tabs and bars tell nothing.
_USUAL_DECIMAL = {",": ".", "，": ".", " ": ".", ";": ","}
_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")  # What pandas calls its index once it has read it back.
_SUMMARY = re.compile(
    r"(?i)\W*((\w+ |sub-?)?tota(l|ls|le|al|ux)( general| général)?|sum(me|a|ma)?|(ins)?gesamt\w*"
    r"|somme|итого|всего|[合总總小][计計]|합계|mean|average|avg|median|mittelwert|moyenne|平均值?)\W*"
)


@dataclass
class Dataset:
    """Finite numbers for every row of the table, with notes on what was left out."""

    features: list[str]
    target: str
    x: Array
    y: Array
    notes: list[str]


def select(
    table: Table, target: str | None, features: Sequence[str], log_target: bool, decimal: str | None
) -> Dataset:
    """Choose the target and the features, and refuse any cell of theirs that is not a number."""
    names, notes = table.names, list(table.notes)
    shown = [decimal or shown_decimal(*strip_unit(table.column(j))) for j in range(len(names))]
    # A column that does not give its decimal mark away follows the others, if they agree.
    agreed = set(filter(None, shown))
    default = agreed.pop() if len(agreed) == 1 else None
    columns = [_Column(table, j, mark or default) for j, mark in enumerate(shown)]

    usable = [j for j, column in enumerate(columns) if not column.unusable]
    # A last column that has lost its values is an error: passing it over would fit another target.
    last = max((c.j for c in columns if not c.unusable or c.lost), default=0)
    goal = last if target is None else _find(target, names)
    listed = (name for item in features for name in ([item] if item in names else item.split(",")))
    chosen = sorted({_find(name, names) for name in listed}) or [j for j in usable if j != goal]
    if goal in chosen:
        raise FitError(f"{quote(names[goal])} is both target and feature; set another --target")
    used = [columns[j] for j in [*chosen, goal]]
    for name, column in zip(names, columns):
        if column in used and column.unit:
            notes.append(f"Read {quote(name)} in units of {quote(column.unit)}")
        elif column not in used and column.unusable and not column.padding:
            notes.append(f"Left out {quote(name)}: {column.unusable}")
    if not chosen:
        raise FitError(". ".join(["a fit needs two columns of numbers", *notes]))

    if (count := len(table.lines)) < len(used):
        raise FitError(f"too few rows: {count}, where this fit needs at least {len(used)}")
    _refuse_totals(table, columns)
    # Of several bad cells, name the one nearest the top.
    if faults := [fault for column in used if (fault := column.fault())]:
        raise FitError(min(faults)[1])

    x, y, name = np.column_stack([c.values for c in used[:-1]]), used[-1].values, names[goal]
    if log_target:
        if (y <= 0).any():
            where = table.describe(int(np.argmax(y <= 0)), goal)
            raise FitError(f"{where} has no logarithm; --log-target needs positive values")
        y, name = np.log(y), f"ln({name})"
    return Dataset([names[j] for j in chosen], name, x, y, notes)


class _Column:
    """One column read as numbers, with NaN for each cell that is none or may be either of two."""

    def __init__(self, table: Table, j: int, decimal: str | None) -> None:
        cells, self.unit = strip_unit(table.column(j))
        usual = _USUAL_DECIMAL.get(table.separator, "")
        self.table, self.j, self.decimal = table, j, decimal or usual or "."
        self.values = np.array([parse(cell, self.decimal) for cell in cells])
        # With no mark to go by, a number with any but the usual one can be read two ways.
        for mark in set() if decimal else {".", ","} - {usual}:
            self.values[[mark in cell for cell in cells]] = np.nan

        written = table.header[j] if table.header else None
        self.padding = not written and not any(map(str.strip, cells))
        self.lost = not self.padding and all(MISSING.fullmatch(cell.strip()) for cell in cells)
        self.unusable = ""
        if not np.isfinite(self.values).any() and not any(map(marks, cells[:SAMPLE])):
            self.unusable = "it holds no numbers"
        elif _INDEX.fullmatch(written or "") or (
            j == 0 and written == "" and not (self.values % 1 > 0).any()
        ):
            self.unusable = "it is a row index"

    def fault(self) -> tuple[int, str] | None:
        """The first row that cannot be read, and what to tell the user."""
        if (finite := np.isfinite(self.values)).all():
            return None
        i = int(np.argmin(finite))
        readings = marks(strip_unit(self.table.column(self.j))[0][i])
        cure = "correct it, delete the line, or choose other columns with --target and --features"
        if len(readings) == 2:
            problem, cure = "can be read two ways", "name the decimal mark: --decimal '.' or ','"
        elif readings:
            problem = f"is not a number with the decimal mark {quote(self.decimal)}"
        else:
            problem = "is not a number" + f" in {quote(self.unit)} like the rest" * bool(self.unit)
            cure += " (if the header was missed, give its line with --header)" * (i == 0)
        return i, f"{self.table.describe(i, self.j)} {problem}; {cure}"


def _find(name: str, names: list[str]) -> int:
    """A column by its name, by its name in another case, or by its position from 1."""
    name, positions = tidy(name), [str(j + 1) for j in range(len(names))]
    folded = [other.casefold() for other in names]
    for keys, key in (names, name), (folded, name.casefold()), (positions, name):
        if keys.count(key) == 1:
            return keys.index(key)
    listing = ", ".join(map(quote, names[:20])) + (", ..." if names[20:] else "")
    raise FitError(f"there is no column {quote(name)}; the columns are {listing}")


def _refuse_totals(table: Table, columns: list[_Column]) -> None:
    """Stop at a row that sums up the others: fitted as data, it would outweigh them all."""
    last = len(table.lines) - 1
    for j in (column.j for column in columns if column.unusable and last > 1):
        cells = table.column(j)
        for i in 0, last - 2, last - 1, last:
            # "Average" on several rows is a grade, not a summary.
            if _SUMMARY.fullmatch(cells[i]) and cells.count(cells[i]) == 1:
                cure = "delete the line, or reword the cell if it is data"
                raise FitError(f"{table.describe(i, j)} marks a summary row; {cure}")
    numbers = [(c.values[:-1], c.values[-1]) for c in columns if not c.unusable]
    sums = sum(np.isclose(v.sum(), end, 1e-9, 0) and abs(end) > max(abs(v)) for v, end in numbers)
    if last > 3 and sums >= max(2, len(numbers) / 2):  # In fewer rows it may be chance: 1, 2, 3.
        cure = "delete it, or move it up if it is data"
        raise FitError(f"line {table.lines[last]} holds the totals of the rows above; {cure}")
