"""From a table to the numbers to fit: which columns, and which rows."""

from argparse import Namespace
from typing import NamedTuple

import numpy as np

from minigrad.cli.errors import FitError, listing, name_lines, quote
from minigrad.cli.table.columns import Column, read_columns
from minigrad.cli.table.reader import Table, normalize
from minigrad.cli.table.rows import check_one_table, find_summaries


class Samples(NamedTuple):
    """The finite numbers to fit, with notes on how they were read and what was left out."""

    features: list[str]
    target: str
    x: np.ndarray
    y: np.ndarray
    notes: list[str]
    dropped_lines: list[int]


def select(table: Table, options: Namespace) -> Samples:
    """Choose the target, the features and the rows, by the options of the command."""
    columns = read_columns(table, options.decimal)
    *features, target = used = _choose(columns, table.width, options)
    notes = table.notes + [n for c in columns if not c.is_padding and (n := _note(c, c in used))]
    if not features:
        raise FitError(". ".join(["a fit needs two columns of numbers", *notes]))

    numeric = [column.index for column in columns if not column.flaw or column in used]
    values = np.column_stack([columns[j].values for j in numeric])
    check_one_table(table.cells[:, numeric], values, table.lines)
    labels = [column.cells.tolist() for column in columns if column.is_text]
    keep = ~find_summaries(values, labels) | (options.totals == "keep")
    if totals := table.lines[~keep].tolist():
        if options.totals != "drop":
            fix = f"leave out {name_lines(totals)} with --totals drop, or use --totals keep"
            raise FitError(f"line {totals[0]} holds the totals or means of other rows; {fix}")
        notes.append(f"Left out the totals or means on {name_lines(totals)}")
    gaps = {quote(c.name): c.missing for c in used if c.missing[keep].any() and not c.is_text}
    if options.drop_missing and gaps:
        missing = keep & np.any(list(gaps.values()), axis=0)
        count, lines = f"{missing.sum():,} of {keep.sum():,} rows", table.lines[missing].tolist()
        notes.append(f"Left out {count} for gaps in {listing([*gaps])}: {name_lines(lines)}")
        keep &= ~missing
    if (rows := keep.sum()) < len(used):
        raise FitError(". ".join([f"too few rows: {rows}, where a fit needs {len(used)}", *notes]))

    values, name = np.column_stack([column.values for column in used]), target.name
    if options.log_target:
        values[:, -1], name = np.log(target.values), f"ln({name})"
    if (unusable := ~np.isfinite(values) & keep[:, None]).any():
        i, j = np.argwhere(unusable)[0]  # The one nearest the top.
        raise FitError(f"{used[j].describe(i)} {used[j].explain(i)}")
    x, y = values[keep, :-1], values[keep, -1]
    return Samples([c.name for c in features], name, x, y, notes, table.lines[~keep].tolist())


def _choose(columns: list[Column], width: int, options: Namespace) -> list[Column]:
    """The features in column order, and then the target."""
    names, numeric = [c.name for c in columns], [c.index for c in columns if not c.flaw]
    # A last column that has lost its values is an error: passing it over would fit another target.
    emptied = [c.index for c in columns[:width] if c.missing.all() and not c.is_padding]
    last = _find(options.target, names) if options.target else max(numeric + emptied, default=0)
    listed = (n for f in options.features or [] for n in ([f] if f in names else f.split(",")))
    chosen = sorted({_find(name, names) for name in listed}) or [j for j in numeric if j != last]
    if last in chosen:
        raise FitError(f"{quote(names[last])} is both target and feature; set another --target")
    return [columns[j] for j in [*chosen, last]]


def _find(name: str, names: list[str]) -> int:
    """A column by its name, by its name in another case, or by its position from 1."""
    name, positions = normalize(name), [str(j + 1) for j in range(len(names))]
    folded = [other.casefold() for other in names]
    for keys, key in (names, name), (folded, name.casefold()), (positions, name):
        if keys.count(key) == 1:
            return keys.index(key)
    raise FitError(f"no column {quote(name)}; the columns are {listing([*map(quote, names)])}")


def _note(column: Column, used: bool) -> str | None:
    """What the user should know of a column, if anything."""
    name, values = quote(column.name), column.values[np.isfinite(column.values)]
    if used and column.unit:
        return f"Read {name} in units of {quote(column.unit)}"
    # Consecutive years are a time axis, which is meant to be fitted.
    if used and len(values) > 2 and (np.diff(values) == 1).all() and not 1800 < values[0] < 2100:
        return f"Column {name} merely counts the rows; if it is an ID, leave it out with --features"
    return f"Left out {name}: it {column.flaw}" if column.flaw and not used else None
