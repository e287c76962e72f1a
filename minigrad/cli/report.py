"""What `minigrad fit` prints: a report, or JSON."""

import json
import math

from rich import box
from rich.console import Console
from rich.table import Column, Table

from minigrad.cli.errors import printable
from minigrad.cli.training import CHECKED_ROWS, Fit


def equation(fit: Fit, digits: int = 10, gap: str = " ") -> str:
    """The line, as in `salary = 28216.86821 + 9020.635599 * years`."""
    pairs = zip(fit.data.features, fit.coefficients)
    terms = [f"{'-' if w < 0 else '+'} {abs(w):.{digits}g} * {name}" for name, w in pairs]
    return gap.join(map(printable, [f"{fit.data.target} = {fit.intercept:.{digits}g}", *terms]))


def print_json(fit: Fit) -> None:
    """Print the result as one JSON object, with null for a figure that has no finite value."""
    result = {
        "target": fit.data.target,
        "intercept": fit.intercept,
        "coefficients": dict(zip(fit.data.features, fit.coefficients.tolist())),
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
    data = fit.data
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
    gradients = zip(["(intercept)", *data.features], fit.autograd, fit.forward_difference)
    cells = [[name, f"{a:.8f}", f"{b:.8f}", f"{b - a:.1e}"] for name, a, b in gradients]
    console.print(_table(["parameter", "autograd", "forward difference", "gap"], cells), "")

    # Show as many features as fit, rather than break numbers in two.
    roomy = console.options.update(max_width=10_000)
    for shown in range(min(len(data.features), console.width // 4), -1, -1):
        table = _rows(fit, shown)
        if console.measure(table, options=roomy).maximum <= console.width:
            break
    console.print(table)


def _rows(fit: Fit, shown: int) -> Table:
    """The first and last rows with their predictions, and with the first `shown` features."""
    data, gap = fit.data, ["..."] * (shown < len(fit.data.features))
    header = ["row", *data.features[:shown], *gap, data.target, "prediction", "squared error"]

    def cells(i: int) -> list[str]:
        x, y, guess = [f"{value:.10g}" for value in data.x[i, :shown]], data.y[i], fit.predict(i)
        return [str(i + 1), *x, *gap, f"{y:.10g}", f"{guess:.10g}", f"{(guess - y) ** 2:.8g}"]

    count, dots = len(data.y), ["..."] * len(header)
    rows = [cells(i) for i in [*range(count)[:10], *range(10, count)[-10:]]]
    return _table(header, [*rows[:10], dots, *rows[10:]] if len(rows) < count else rows)


def _table(header: list[str], rows: list[list[str]]) -> Table:
    columns = (Column(printable(name), justify="right", overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*map(printable, row))
    return table
