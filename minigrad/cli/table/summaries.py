"""Rows of totals and means, found by their arithmetic and so in any language."""

import re
from decimal import Decimal

import numpy as np

from minigrad.cli.table.columns import Column
from minigrad.cli.table.numbers import Array

_LONGEST_GROUP = 1_000  # Rows under one subtotal. A total of the whole table has no limit.
_LABEL = re.compile(r"(?i)\W*((\w+ |sub-?)?totals?|sum|mean|average|median)\W*")


@np.errstate(all="ignore")
def find_summaries(columns: list[Column]) -> list[int]:
    """The rows that hold the sums or the means of groups of rows, above them or below."""
    numeric = [column.values for column in columns if not column.is_index and not column.is_text]
    values = np.column_stack(numeric)
    found = _chain(values) or [len(values) - 1 - i for i in _chain(values[::-1])]
    # Columns in proportion add up together, by chance or not, and their totals lie on the line.
    if found and np.allclose(ratios := values / values[:, :1], ratios[0], atol=0):
        found = []
    # The total under an excerpt does not add up, so only its label gives it away.
    for cells in (column.table.column(column.index) for column in columns if column.is_text):
        # "Average" on several rows is a grade, and "Total" in the middle alone may be a company.
        ends = filter(_LABEL.fullmatch, (cells[0], cells[-1]))
        if any("total" in label.lower() or cells.count(label) == 1 for label in ends):
            found += [i for i, cell in enumerate(cells) if _LABEL.fullmatch(cell)]
    return sorted(set(found))


def _chain(rows: Array) -> list[int]:
    """Split the rows, from the bottom up, into groups that each end in a summary, if they do.

    Some rows add up by chance, as 1, 2, 3 do. So the groups must reach the top, and their evidence,
    which is the log10 of the odds against chance, must come to 2.
    """
    sums = np.nan_to_num(np.insert(rows, 0, 0, axis=0), copy=False)
    sums.cumsum(axis=0, out=sums)
    found, evidence, end = [], 0.0, len(rows) - 1
    while end > 0 and evidence > -5:
        start, gain = _group_above(rows, sums, end)
        # A row with no group of its own is a grand total if it is at the foot, or stands out.
        if start < end or evidence <= 0 or (abs(rows[end]) > 1.2 * abs(rows[end - 1])).all():
            found.append(end)
        evidence, end = evidence + gain, start - 1
    return found if end < 0 and evidence >= 2 else []


def _group_above(rows: Array, sums: Array, end: int) -> tuple[int, float]:
    """Where the group starts that row `end` most likely summarises, and the evidence for that.

    Where none fits, the group is empty and counts against the others.
    """
    row, starts = rows[end], np.r_[end - 1 : max(0, end - _LONGEST_GROUP) : -1, 0]
    size, total = (end - starts)[:, None], sums[end] - sums[starts]
    largest = np.fmax.accumulate(abs(rows[starts]))
    # Among 10, 20 and 30, a sum has only to hit a multiple of 10.
    steps = np.diff(np.sort([row, *rows[starts]], axis=0), axis=0)
    spacing = np.where(steps > 0, steps, np.inf).min(axis=0)
    # Cells are rounded to their last digit. But 16 is no rounded sum of 1, 2, 4 and 8.
    places = [Decimal(str(v)).normalize().as_tuple().exponent for v in np.nan_to_num(row)]
    digit = np.maximum(10.0 ** np.minimum(np.array(places), 0), 1e-9 * abs(row))
    rounding = np.fmin(digit * np.sqrt(size), np.fmin(abs(rows[starts]) / 2, abs(row) / 50))
    is_sum = abs(total - row) <= rounding + 1e-9 * abs(row)
    is_mean = abs(total / size - row) <= np.minimum(0.501 * digit, abs(row) / 20)
    misses = (np.isfinite(row) & ~is_sum & ~is_mean).sum(axis=1)

    # The further a cell is from merely repeating one of the group, the less likely is a match.
    odds = is_sum * abs(total * (abs(total) / largest - 1)) / np.maximum(rounding, spacing / 2)
    # Data is often near its mean, so that counts only where every column matches.
    odds = np.fmax(odds, (misses[:, None] == 0) * is_mean * abs(rows[starts] - row) / (10 * digit))
    evidence = np.log10(np.fmax(odds, 1)).sum(axis=1) - misses / 2
    evidence[:-1] -= np.log10(2 * size[:-1, 0])  # Many starts were tried, but the top is a given.
    evidence[(misses > 0) & (evidence < 1)] = -np.inf
    best = int(np.argmax(evidence))
    return (starts[best], evidence[best]) if evidence[best] > -1 else (end, -1)
