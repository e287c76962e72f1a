"""What a check hands back, and how it reads in a terminal and in a notebook."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

Verdict = Literal["pass", "fail", "inconclusive"]

# The most rows that a report shows.
ROWS = 20
# The end of an error about a call that cannot be checked.
USAGE = """ These calls work:
  gradcheck(f, (x, w))                     tensors, JAX arrays, or micrograd-style Values
  gradcheck(lambda: loss(model(x), y), params=model)
  gradcheck(f, (x, w), grad=df)            NumPy: df(x, w) returns (dx, dw), or None to skip one
  gradcheck(f, (x, w), grad=True)          f returns (value, (dx, dw))
  gradcheck(f, (x, w), vjp=vjp)            vjp(x, w, g) returns (dx, dw)
  gradcheck(f, (x, w), backward=backward)  f returns (out, cache), for backward(g, cache)"""


def nothing_to_check(reason: str) -> ValueError:
    return ValueError(f"nothing to check: {reason}")


@dataclass(frozen=True)
class InputReport:
    """How one input fared, with its worst entry."""

    name: str
    failed: bool
    size: int
    checked: int  # entries checked one by one
    off: int  # those of them that are wrong
    index: tuple[int, ...] | None  # None if several entries were moved together
    output: str  # the output, or the sum of outputs, whose derivative this is; empty for a scalar
    pattern: str | None
    claimed: float
    measured: float
    spread: float  # at a kink, any value this far from `measured` is right
    uncertainty: float

    def cells(self) -> tuple[str, ...]:
        entry = "several" if self.index is None else str(list(self.index) or "scalar")
        low, high = self.measured - self.spread, self.measured + self.spread
        measured = f"{low:.9g} to {high:.9g}" if self.spread else f"{self.measured:.9g}"
        entry += f", {self.output}" if self.output else ""
        count = f"{self.off:,} of {self.checked:,}" + " sampled" * (self.checked < self.size)
        numbers = f"{self.claimed:.9g}", f"{measured} ± {self.uncertainty:.1g}"
        return self.name, entry, *numbers, count


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `gradcheck`. Only a pass is truthy; print it for the details."""

    verdict: Verdict
    inputs: tuple[InputReport, ...] = ()
    notes: tuple[str, ...] = ()
    accuracy: float | None = None
    """The largest gap or uncertainty, relative to the largest derivative of the same input."""
    evaluations: int = 0
    culprit: str | None = None
    """The op or `Function` whose rule is wrong. If none is, it describes another cause."""
    culprit_calls: tuple[int, ...] = ()
    """Which calls of that op were wrong, counted from 0 in the order they ran."""
    order: int = 1
    """The highest order of derivative that was checked."""
    source: str = "autograd"
    """Where the gradient came from, which heads its column."""
    unchecked: tuple[str, ...] = ()
    """The float inputs that had no gradient to check."""

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def add(self, *notes: str, **changes: Any) -> "Report":
        """A copy with more notes, and with any other `changes`."""
        return replace(self, notes=(*self.notes, *notes), **changes)

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n  ".join([self._headline(), *table, *self._remarks()])

    def _repr_html_(self) -> str:
        def tags(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        rows = (f"<tr>{tags('td' if i else 'th', row)}</tr>" for i, row in enumerate(self._rows()))
        headline, remarks = tags("b", [self._headline()]), tags("li", self._remarks())
        return f"<div>{headline}<table>{''.join(rows)}</table><ul>{remarks}</ul></div>"

    def _headline(self) -> str:
        parts = [
            f"gradcheck: {self.verdict}",
            self.order == 2 and ("first and second derivatives" if self else "second derivatives"),
            self and self.accuracy is not None and f"relative accuracy {self.accuracy:.0e}",
            self.culprit and f"culprit: {self.culprit}",
            self.unchecked and f"not checked: {', '.join(self.unchecked)}",
        ]
        return f"{', '.join(str(x) for x in parts if x)} ({self.evaluations:,} evaluations)"

    def _rows(self) -> list[tuple[str, ...]]:
        header = ("input", "worst entry", self.source, "numerical", "wrong entries")
        # A model of scalars has hundreds of inputs. The failed ones matter most.
        shown = sorted(self.inputs, key=lambda item: not item.failed)[:ROWS]
        rows = [header, *(item.cells() for item in self.inputs if id(item) in map(id, shown))]
        if (more := len(self.inputs) - ROWS) > 0:
            rows.append((f"and {more:,} more", "", "", "", ""))
        return rows if self.inputs else []

    def _remarks(self) -> list[str]:
        patterns: dict[str, list[str]] = {}
        for item in self.inputs:
            if item.pattern:
                patterns.setdefault(item.pattern, []).append(item.name)
        return [*(f"{', '.join(names)}: {p}." for p, names in patterns.items()), *self.notes]


class GradcheckError(AssertionError, RuntimeError):
    """A check failed or was inconclusive. `report` has the details.

    Test runners expect an `AssertionError`, and code written for PyTorch a `RuntimeError`.
    """

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
