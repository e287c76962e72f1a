"""What `minigrad fit` prints: a report, JSON, or the course of the training."""

import json
import math
import sys
from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

from minigrad.cli.dataset import Dataset
from minigrad.cli.errors import printable
from minigrad.cli.table.rows import Array
from minigrad.cli.training import CHECKED_ROWS, Fit

_ROWS_AT_EACH_END = 10


def progress_bar(wanted: bool) -> Progress:
    """A bar that shows only on a terminal, and leaves nothing behind."""
    hidden = not (wanted and sys.stderr.isatty())
    return Progress(console=Console(stderr=True, quiet=hidden), transient=True, disable=hidden)


def equation(fit: Fit, digits: int = 10, gap: str = " ") -> str:
    """The line, as in `salary = 28216.86821 + 9020.635599 * years`."""
    intercept, coefficients = fit.line()
    terms = [f"{fit.data.target} = {intercept:.{digits}g}"]
    for name, value in zip(fit.data.features, coefficients):
        terms.append(f"{'-' if value < 0 else '+'} {abs(value):.{digits}g} * {name}")
    return gap.join(map(printable, terms))


def print_epoch(fit: Fit, log: TextIO) -> None:
    """Print the loss and the line as they stand."""
    print(f"epoch {fit.epochs:<6} MSE {fit.losses[-1]:<16.10g} {equation(fit)}", file=log)
    log.flush()


def print_json(fit: Fit) -> None:
    """Print the result as one JSON object, with null for a figure that has no finite value."""
    intercept, coefficients = fit.line()
    result = {
        "target": fit.data.target,
        "intercept": intercept,
        "coefficients": dict(zip(fit.data.features, coefficients.tolist())),
        "mse": fit.losses[-1] if math.isfinite(fit.losses[-1]) else None,
        "r2": fit.r2 if math.isfinite(fit.r2) else None,
        "epochs": fit.epochs,
        "converged": fit.converged,
        "rows": len(fit.data.y),
        "autograd": fit.autograd.tolist(),
        "forward_difference": fit.forward_difference.tolist(),
        "gradcheck": fit.verdict,
        "dropped_lines": fit.data.dropped_lines,
        "notes": fit.data.notes,
    }
    print(json.dumps(result, indent=2, allow_nan=False), flush=True)


def print_report(fit: Fit) -> None:
    """Print the line, the gradient at the start and the rows."""
    data, predictions = fit.data, fit.predict()
    # Column names are the user's text, so nothing in them is markup.
    console = Console(markup=False, emoji=False, highlight=False)
    r2 = "undefined, as the target is constant" if math.isnan(fit.r2) else f"{fit.r2:.10g}"
    state = "Converged in" if fit.converged else "Not converged after"
    gap = " " if len(equation(fit)) <= console.width else "\n  "
    console.print(equation(fit, gap=gap), style="bold", soft_wrap=True)
    print(f"MSE {fit.losses[-1]:.10g}   {'R^2' if console.options.ascii_only else 'R²'} {r2}")
    print(f"{state} {fit.epochs:,} epoch{'s' * (fit.epochs != 1)} on {len(data.y):,} rows")
    print(*map(printable, data.notes), "", sep="\n")

    scope = f"first {CHECKED_ROWS:,} rows" if len(data.y) > CHECKED_ROWS else "columns"
    print(f"Gradient at the start, on the scaled {scope} (gradcheck: {fit.verdict})")
    slopes = zip(["(intercept)", *data.features], fit.autograd, fit.forward_difference)
    cells = ([name, f"{a:.8f}", f"{b:.8f}", f"{b - a:.1e}"] for name, a, b in slopes)
    console.print(_table(["parameter", "autograd", "forward difference", "gap"], cells), "")

    # Show as many features as fit, rather than break numbers in two.
    roomy = console.options.update(max_width=10_000)
    for shown in range(min(len(data.features), console.width // 4), -1, -1):
        table = _rows(data, predictions, shown)
        if console.measure(table, options=roomy).maximum <= console.width:
            break
    console.print(table)


def _rows(data: Dataset, predictions: Array, shown: int) -> Table:
    gap = ["..."] * (shown < len(data.features))
    header = ["row", *data.features[:shown], *gap, data.target, "prediction", "squared error"]

    def cells(i: int) -> list[str]:
        x, y, guess = [f"{value:.10g}" for value in data.x[i, :shown]], data.y[i], predictions[i]
        return [str(i + 1), *x, *gap, f"{y:.10g}", f"{guess:.10g}", f"{(guess - y) ** 2:.8g}"]

    rows, end = range(len(data.y)), _ROWS_AT_EACH_END
    if len(rows) <= 2 * end + 1:
        return _table(header, map(cells, rows))
    dots = ["..."] * len(header)
    return _table(header, [*map(cells, rows[:end]), dots, *map(cells, rows[-end:])])


def _table(header: list[str], rows: Iterable[list[str]]) -> Table:
    columns = (Column(printable(name), justify="right", overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*map(printable, row))
    return table
