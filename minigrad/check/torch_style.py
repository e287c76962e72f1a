"""`autograd.gradcheck` and `gradgradcheck`, with PyTorch's arguments and tolerances."""

from collections.abc import Callable
from typing import Any

from minigrad.check.api import run_check
from minigrad.check.compare import Settings
from minigrad.check.report import GradcheckError

__tracebackhide__ = True  # pytest leaves these frames out, so that the report comes first

# These choose how PyTorch checks, or turn on checks of features that minigrad does not have.
IGNORED = ("check_", "nondet_tol", "fast_mode", "masked", "gen_non_contig_grad_outputs")


def gradcheck(func: Callable[..., Any], inputs: Any, **options: Any) -> bool:
    """True if the gradient of `func(*inputs)` is within `atol` and `rtol` of finite differences.

    Otherwise it raises, unless `raise_exception` is false. `eps` is accepted, but the check finds
    its own steps. `minigrad.gradcheck` needs no tolerances, and returns a report.
    """
    return passes(func, inputs, 1, **options)


def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    """Like `gradcheck`, for first and second derivatives. It draws its own `grad_outputs`."""
    return passes(func, inputs, 2, **options)


def passes(
    func: Callable[..., Any],
    inputs: Any,
    order: int,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    **others: Any,
) -> bool:
    if unknown := [name for name in others if not name.startswith(IGNORED)]:
        raise TypeError(f"gradcheck has no argument {', '.join(unknown)}")
    report = run_check(func, inputs, Settings(atol=atol, rtol=rtol), order)
    if raise_exception and not report:
        raise GradcheckError(report)
    return bool(report)
