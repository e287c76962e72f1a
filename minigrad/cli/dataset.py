"""From a table to the numbers to fit: which columns, and which rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minigrad.cli.errors import FitError, listing, quote
from minigrad.cli.table.columns import Column, read_columns
from minigrad.cli.table.numbers import Array
from minigrad.cli.table.reader import Table, normalize
from minigrad.cli.table.summaries import find_summaries

SALARIES = (
    b"years,salary 1.1,39343 1.3,46205 1.5,37731 2,43525 2.2,39891 "
    b"2.9,56642 3,60150 3.2,54445 3.2,64445 3.7,57189"
).replace(b" ", b"\n")


@dataclass
class Dataset:
    """The finite numbers to fit, with notes on how they were read and what was left out."""

    features: list[str]
    target: str
    x: Array
    y: Array
    notes: list[str]
    dropped_lines: Sequence[int] = ()


def select(
    table: Table,
    target: str | None = None,
    features: Sequence[str] = (),
    log_target: bool = False,
    decimal: str | None = None,
    drop_missing: bool = False,
    totals: str | None = None,
) -> Dataset:
    """Choose the target, the features and the rows. The options are those of the command."""
    columns, notes, lines = read_columns(table, decimal), list(table.notes), np.array(table.lines)
    numeric = [column for column in columns if not column.is_text and not column.is_index]
    used = _choose(columns, numeric, target, features)
    notes += filter(None, (_note(column, column in used) for column in columns))
    if len(used) < 2:
        raise FitError(". ".join(["a fit needs two columns of numbers", *notes]))

    keep = np.ones(len(lines), bool)
    if totals != "keep" and numeric and (summaries := find_summaries(columns)):
        keep[summaries] = False
        if totals != "drop":
            first, *more = lines[summaries]
            also = f" (also {_lines(more)})" if more else ""
            cure = "leave such rows out with --totals drop, or fit them with --totals keep"
            raise FitError(f"line {first} holds the totals or means of other rows{also}; {cure}")
        notes.append(f"Left out the totals or means on {_lines(lines[summaries])}")
    gaps = [column for column in used if (column.missing & keep).any() and not column.is_text]
    if drop_missing and gaps:
        missing = keep & np.any([column.missing for column in gaps], axis=0)
        count = f"{missing.sum():,} of {keep.sum():,}"
        names = listing([quote(column.name) for column in gaps])
        notes.append(f"Left out {count} rows for gaps in {names}: {_lines(lines[missing])}")
        keep &= ~missing

    if (rows := keep.sum()) < len(used):
        shortage = f"too few rows: {rows}, where this fit needs at least {len(used)}"
        raise FitError(". ".join([shortage, *notes]))
    # Of several bad cells, name the one nearest the top.
    if (invalid := np.column_stack([np.isnan(column.values) & keep for column in used])).any():
        i, j = divmod(int(np.argmax(invalid)), len(used))
        raise FitError(used[j].explain(i))

    x = np.column_stack([column.values for column in used[:-1]])
    x, y, name = x if keep.all() else x[keep], used[-1].values[keep], used[-1].name
    if log_target:
        if (y <= 0).any():
            where = table.describe(np.flatnonzero(keep)[np.argmax(y <= 0)], used[-1].index)
            raise FitError(f"{where} has no logarithm; --log-target needs positive values")
        y, name = np.log(y), f"ln({name})"
    return Dataset([c.name for c in used[:-1]], name, x, y, notes, lines[~keep].tolist())


def _choose(
    columns: list[Column], numeric: list[Column], target: str | None, features: Sequence[str]
) -> list[Column]:
    """The features in column order, and then the target."""
    names = [column.name for column in columns]
    # A last column that has lost its values is an error: passing it over would fit another target.
    emptied = [column for column in columns if column.missing.all() and not column.is_padding]
    last = (
        max((c.index for c in numeric + emptied), default=0)
        if target is None
        else _find(target, names)
    )
    listed = (name for item in features for name in ([item] if item in names else item.split(",")))
    chosen = sorted({_find(name, names) for name in listed})
    if last in chosen:
        raise FitError(f"{quote(names[last])} is both target and feature; set another --target")
    chosen = chosen or [column.index for column in numeric if column.index != last]
    return [columns[j] for j in [*chosen, last]]


def _find(name: str, names: list[str]) -> int:
    """A column by its name, by its name in another case, or by its position from 1."""
    name, positions = normalize(name), [str(j + 1) for j in range(len(names))]
    folded = [other.casefold() for other in names]
    for keys, key in (names, name), (folded, name.casefold()), (positions, name):
        if keys.count(key) == 1:
            return keys.index(key)
    known = listing([quote(other) for other in names])
    raise FitError(f"there is no column {quote(name)}; the columns are {known}")


def _note(column: Column, used: bool) -> str | None:
    """What the user should know of a column, if anything."""
    name, values = quote(column.name), column.values[np.isfinite(column.values)]
    if used and column.unit:
        return f"Read {name} in units of {quote(column.unit)}"
    # Consecutive years are a time axis, which is meant to be fitted.
    if used and len(values) > 2 and (np.diff(values) == 1).all() and not 1800 < values[0] < 2100:
        return f"Column {name} merely counts the rows; if it is an ID, leave it out with --features"
    if not used and not column.is_padding and (column.is_text or column.is_index):
        return f"Left out {name}: it {'holds no numbers' if column.is_text else 'is a row index'}"
    return None


def _lines(numbers: Sequence[int] | NDArray[np.int64]) -> str:
    return f"line{'s' * (len(numbers) > 1)} {listing(list(numbers))}"
