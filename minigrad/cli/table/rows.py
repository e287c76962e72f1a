"""Rows of numbers that are not data: column names, totals and means."""

import re
from decimal import Decimal

import numpy as np
from numpy import ndarray as Array

from minigrad.cli.errors import FitError

_LONGEST_GROUP = 1_000  # Rows under one subtotal. A total of the whole table has no limit.
_LABEL = re.compile(r"(?i)\W*((\w+ |sub-?)?totals?|sum|mean|average|median)\W*")


def may_be_names(cells: Array, row: Array, below: Array, has_header: bool) -> bool:
    """Whether a row of numbers is unlike the rows below it, as years or doses used as names are.

    `cells` is the same row as written, which tells 5 from 5.0.
    """
    if len(set(row)) < max(2, len(row)) or len(below) < 2:
        return False
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    outside, spread = np.maximum(low - row, row - high), high - low
    years = all(np.isin(row, range(1900, 2100)) & ((low < 1900) | (high >= 2100)))
    if has_header or years:  # Under a header, only a second one of years is looked for.
        return years and (not has_header or all(outside > spread))
    # Among few rows, one may lie far out by chance. But 0, 1, 2 are pandas' default names.
    times = 1 if all(row == range(len(row))) else max(2, 150 / len(below) ** 2)
    far = (outside > times * spread) & (spread > 0)
    above_fractions = len(below) > 3 and np.mean(below % 1 > 0) > 0.75
    is_odd = far.mean() >= 0.5 or above_fractions or _is_off_the_line(row, below, 2 * times + 2)
    return all(far) or ("".join(cells).isdecimal() and bool(is_odd))


def check_one_table(cells: Array, values: Array, lines: Array) -> None:
    """Refuse a row that follows a blank one and may be the column names of a second table."""
    rows = np.flatnonzero(np.isfinite(values).any(axis=1))
    for i in rows[1:][(steps := np.diff(lines[rows])) > steps.min(initial=2)]:
        around = np.r_[values[max(0, i - 100) : i], values[i + 1 : i + 100]]
        if may_be_names(cells[i], values[i], around, has_header=False):
            fix = "give each table its own file, or if it is data, delete the blank line above it"
            raise FitError(f"line {lines[i]} may be the header of a second table; {fix}")


def _is_off_the_line(row: Array, others: Array, times: float) -> bool:
    """Whether the line through the other rows misses this one `times` further than any of them."""
    rows = np.insert(np.vstack([row, others[np.isfinite(others).all(axis=1)]]), 0, 1, axis=1)
    misses = abs(rows[:, :-1] @ np.linalg.lstsq(rows[1:, :-1], rows[1:, -1])[0] - rows[:, -1])
    return len(rows) > len(row) + 3 and misses[0] > times * misses[1:].max() + 1e-6 * abs(row[-1])


def find_summaries(values: Array, labels: list[list[str]]) -> Array:
    """Mark the rows that hold the sums or the means of others. `labels` are the text columns."""
    found = np.zeros(len(values), bool)
    # The total under an excerpt does not add up, so only its label gives it away.
    for cells in labels:
        # "Average" on several rows is a grade, and "Total" in the middle may be a company. But
        # not if the first one is the sum of the rows above it.
        marked = [i for i, cell in enumerate(cells) if _LABEL.fullmatch(cell)]
        ends = [cells[i] for i in marked if i in (0, len(cells) - 1)]
        adds_up = marked and np.allclose(values[: marked[0]].sum(axis=0), values[marked[0]], 0.01)
        if adds_up or any("total" in label.lower() or cells.count(label) == 1 for label in ends):
            found[marked] = True
    rest = np.flatnonzero(~found & np.isfinite(values).any(axis=1))
    # Columns in proportion add up together, by chance or not, and their totals lie on the line.
    if not np.allclose(parts := values / values.sum(axis=0), parts[:, :1], atol=0):
        found[_group_ends(values, rest) or _group_ends(values, rest[::-1])] = True
    return found


def _group_ends(values: Array, order: Array) -> list[int]:
    """Cut the rows in `order`, from the bottom up, into groups that each end in their summary.

    Some rows add up by chance, as 1, 2, 3 do. So the groups must reach the top, and together be
    100 to 1 against chance. Each row that fits no group divides those odds by 10.
    """
    sums = np.nancumsum(np.insert(rows := values[order], 0, 0, axis=0), axis=0)
    found, log_odds, end = [], 0.0, len(rows) - 1
    while end >= 0 and log_odds > -4:
        starts = np.r_[end - 1 : max(0, end - _LONGEST_GROUP) : -1, 0]
        gains = _log_odds(rows[end], rows[starts], sums[end] - sums[starts], end - starts[:, None])
        start = starts[gains.argmax()] if gains.max() > -1 else end
        # A row with no group is a grand total or a mistyped one if it is at the foot, or stands out
        # from the row before it. For the top row, that is the last subtotal.
        if start < end or log_odds <= 0 or all(abs(rows[end]) > 1.2 * abs(rows[end - 1])):
            found.append(order[end])
        log_odds, end = log_odds + max(gains.max(), -1), start - 1
    return found if log_odds >= 2 else []


def _log_odds(row: Array, firsts: Array, totals: Array, sizes: Array) -> Array:
    """For ever longer groups above `row`, the log10 of the odds that it is their summary.

    Each group is given by its first row, its column totals and its size.
    """
    # The unit in the last place that is not 0, since round numbers add up more easily by chance.
    places = [Decimal(f"{v:.9g}").normalize().as_tuple().exponent for v in np.nan_to_num(row)]
    ulp = 10.0 ** np.array(places)
    # Cells may have been rounded after they were added. But 16 is no rounded sum of 1, 2, 4 and 8.
    slack = np.fmin(np.fmin(ulp, 1) * np.sqrt(sizes - 1), np.fmin(abs(firsts) / 2, abs(row) / 50))
    is_sum = np.isclose(totals, row, rtol=1e-9, atol=slack)
    is_mean = np.isclose(totals / sizes, row, rtol=1e-9, atol=np.fmin(ulp, 1) / 2)
    # A match is as surprising as the cell is far from repeating or continuing the rows before it.
    jump = np.fmin(abs(row - firsts[0]), abs(row - 2 * firsts[0] + firsts[:2][-1]))
    odds = jump * np.where(is_sum, sizes / (ulp + abs(totals - row)), is_mean / ulp)
    misses = (np.isfinite(row) & ~is_sum & ~is_mean).sum(axis=1)
    gains = np.log10(np.fmax(odds, 1)).sum(axis=1) - misses / 2
    # Many sizes were tried. But a group is expected to start at the top, or under a total there.
    gains[:-2] -= np.log10(2 * sizes[:-2, 0])
    return np.where((misses > 0) & (gains < 1), -np.inf, gains)
