"""`gradcheck`: sort out what the caller wants checked, and in whose library."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.check.arguments import bind, named_leaves
from minigrad.check.compare import Settings
from minigrad.check.hand_written import HandWritten
from minigrad.check.numerical import Method, fixed_step
from minigrad.check.report import USAGE, GradcheckError, Report
from minigrad.check.sandbox import Sandbox
from minigrad.check.tensor_functions import check_tensors

NARROW = (
    "The function does not run in float64, so it was checked in its own types, such as float32."
)


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any = (),
    *,
    params: Any = None,
    grad: Any = None,
    vjp: Callable[..., Any] | None = None,
    backward: Callable[..., Any] | None = None,
    order: int = 1,
    method: Method = "adaptive",
    step: float | None = None,
    raise_exception: bool = True,
) -> Report:
    """Compare the gradient of `fn(*inputs)` with slopes measured from its values.

    Given tensors of minigrad or PyTorch, or JAX arrays, it checks that library's gradient of the
    `inputs` and the `params` (a module, or tensors that `fn` uses). `order=2` checks second
    derivatives as well. A hand-written gradient is given as one of:

    - `grad(*inputs)`; the gradient itself; or `grad=True`, if `fn` returns `(value, gradient)`
    - `vjp(*inputs, g)`, for the upstream gradient `g`
    - `backward(g, cache)`, if `fn` returns `(out, cache)`

    `method` and `step` are those of `numerical_grad`. Any verdict but "pass" raises
    `GradcheckError`, unless `raise_exception` is false.
    """
    grad = None if grad is False else grad
    settings = Settings(fixed_step(method, step), method == "central")
    return run_check(fn, inputs, settings, order, raise_exception, params, (grad, vjp, backward))


def run_check(
    fn: Any,
    inputs: Any,
    settings: Settings,
    order: int,
    raise_exception: bool,
    params: Any = None,
    by_hand: tuple[Any, Any, Any] = (None, None, None),
) -> Report:
    """The report on one call. `by_hand` holds its `grad`, `vjp` and `backward`."""
    if isinstance(fn, type) and hasattr(fn, "apply"):  # a `Function`
        fn = fn.apply
    if not callable(fn):
        raise TypeError(f"gradcheck needs a function to run again, not its result.{USAGE}")
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    given = sum(form is not None for form in by_hand)
    if given > 1 or (given and order != 1):
        raise ValueError(f"give one of grad=, vjp= and backward=, without order=2.{USAGE}")
    if not given and not isinstance(params, Mapping):
        is_one = callable(params) or hasattr(params, "shape") or not isinstance(params, Iterable)
        params = [] if params is None else [params] if is_one else list(params)
    library = find_library(fn, inputs, params)
    args = bind(fn, inputs, spread_lists=not given and library != "jax")
    layer = getattr(fn, "__self__", None)  # the object of a method, such as `layer.forward`
    layer = None if isinstance(layer, type) else layer

    def check(settings: Settings) -> Report:
        wide = not settings.float32
        roots = (fn, by_hand), (args, params, layer)
        if library == "torch":
            from minigrad.check.torch_sandbox import TorchSandbox

            sandbox: Sandbox = TorchSandbox(*roots, wide)
        else:
            sandbox = Sandbox(*roots)
        if library != "jax":
            if given:
                return HandWritten(fn, args, params, *by_hand, sandbox).check(settings)
            return check_tensors(fn, args, params, order, sandbox, settings)

        from minigrad.check.jax_functions import check_jax, jitted, jnp, precision

        if params:
            raise TypeError(f"JAX takes parameters as an argument, not as params=.{USAGE}")
        with precision(wide):
            if given:  # `jit` would turn the plain numbers in a layer's cache into arrays
                fast = fn if by_hand[2] else jitted(fn)
                return HandWritten(fast, args, None, *by_hand, sandbox, jnp.array).check(settings)
            with sandbox.open():
                return check_jax(fn, args, order, wide, settings)

    with np.errstate(all="ignore"), closing(settings.progress):  # steps may leave the domain
        try:
            report = check(settings)
        except (TypeError, ValueError, RuntimeError, AssertionError) as error:
            # PyTorch and JAX refuse to mix float32 and float64 in many ops.
            if not library or not re.search(r"(?i)float\d|double|dtype|^$", str(error)):
                raise
            report = check(replace(settings, float32=True)).add(NARROW)
    if raise_exception and not report:
        raise GradcheckError(report)
    return report


def find_library(fn: Any, inputs: Any, params: Any) -> str | None:
    """Whether the caller's objects are PyTorch's or JAX's. Neither is imported to find out."""
    found = list(named_leaves({"inputs": inputs, "params": params}).values())
    if jax := sys.modules.get("jax"):  # it can look into types that are registered with it
        found += [leaf for item in found for leaf in jax.tree_util.tree_leaves(item)]
    kinds = {kind for item in (fn, *found) for kind in type(item).__mro__}
    packages = {str(kind.__module__).partition(".")[0] for kind in kinds}
    return "torch" if "torch" in packages else "jax" if packages & {"jax", "jaxlib"} else None
