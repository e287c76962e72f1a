"""`autograd.gradcheck` and `gradgradcheck`, with PyTorch's arguments and tolerances."""

from typing import Any

from minigrad.check.api import run_check
from minigrad.check.compare import Settings
from minigrad.check.report import GradcheckError

__tracebackhide__ = True  # pytest leaves these frames out, so that the report comes first

# These choose how PyTorch checks, or turn on checks of features that minigrad does not have.
IGNORED = "eps", "check_", "nondet_tol", "fast_mode", "masked", "gen_non_contig_grad_outputs"


def gradcheck(func: Any, inputs: Any, **options: Any) -> bool:
    """True if the gradient of `func(*inputs)` is close to its finite differences.

    Close means within `atol=1e-5` plus `rtol=1e-3` of the numerical gradient. Otherwise it raises,
    unless `raise_exception=False`. `eps` is accepted, but the check finds its own steps.
    `minigrad.gradcheck` needs no tolerances, and returns a report.
    """
    return passes(func, inputs, 1, **options)


def gradgradcheck(func: Any, inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """Like `gradcheck`, for first and second derivatives. It draws its own `grad_outputs`."""
    return passes(func, inputs, 2, **options)


def passes(func: Any, inputs: Any, order: int, raise_exception: bool = True, **given: Any) -> bool:
    settings = Settings(order, atol=given.pop("atol", 1e-5), rtol=given.pop("rtol", 1e-3))
    if unknown := [name for name in given if not name.startswith(IGNORED)]:
        raise TypeError(f"gradcheck has no argument {', '.join(unknown)}")
    if not (report := run_check(func, inputs, settings, None)) and raise_exception:
        raise GradcheckError(report)
    return bool(report)
