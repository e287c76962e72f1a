"""`gradcheck` and `numerical_grad`: sort out what the caller wants, and in whose library."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from inspect import getmodule
from typing import Any, Literal, Never

import numpy as np
from numpy.typing import ArrayLike

from minigrad.check.arguments import bind, named_leaves
from minigrad.check.compare import SHORT_STEP, Settings
from minigrad.check.differences import numerical_jacobian
from minigrad.check.flat_function import Array, FlatFunction, real_array
from minigrad.check.hand_written import HandWritten
from minigrad.check.own_engine import OwnEngine, is_value, named_values
from minigrad.check.report import USAGE, GradcheckError, Report
from minigrad.check.sandbox import Sandbox, TorchSandbox
from minigrad.check.tensor_functions import check_tensors
from minigrad.check.verdict import RANDOM
from minigrad.state.snapshot import Snapshot
from minigrad.tensors import Tensor

__tracebackhide__ = True  # pytest leaves these frames out, so that the report comes first

Method = Literal["adaptive", "central", "forward"]

OLDEST = {"torch": ("PyTorch 2.3", 2, 3), "jax": ("JAX 0.8", 0, 8)}
NARROW = "The function refuses float64, so it was checked in its own types, such as float32."
STRICT = "With strict=True, every float input needs a gradient. Close over any that is a constant."


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any = (),
    *misplaced: Never,
    params: Any = None,
    grad: Any = None,
    vjp: Callable[..., Any] | None = None,
    backward: Callable[..., Any] | None = None,
    order: int = 1,
    method: Method = "adaptive",
    step: float | None = None,
    strict: bool = False,
    raise_exception: bool = True,
) -> Report:
    """Compare the gradient of `fn(*inputs)` with finite differences, and return a report.

    Each entry of the gradient is set against `(f(x + h) - f(x - h)) / 2h`, in float64. The check
    chooses `h` and estimates the error of that quotient, so there is no tolerance to set.

    Args:
        fn: The function. It may return a number, an array, or several of them.
        inputs: Its argument, or a tuple of them. If they are tensors of minigrad or PyTorch, JAX
            arrays, or objects with `.data`, `.grad` and `.backward()` as in micrograd, the
            gradient comes from their library. For NumPy, give `grad`, `vjp` or `backward`.
        params: What `fn` reads for itself: a module, or a list or dict of its parameters.
        grad: A function `grad(*inputs)`, or the gradient itself, or `True` if `fn` returns
            `(value, gradient)`. Each gradient has the shape of its input; several are a tuple.
        vjp: A function `vjp(*inputs, g)`, where the upstream gradient `g` has the result's shape.
        backward: A function `backward(g, cache)`, if `fn` returns `(out, cache)`.
        order: With 2, second derivatives are checked too.
        method: As for `numerical_grad`.
        step: As for `numerical_grad`.
        strict: Fail if any float input is left without a gradient.
        raise_exception: Raise `GradcheckError` for any verdict but "pass".

    >>> x = mg.randn(3, requires_grad=True)
    >>> mg.gradcheck(lambda x: x.tanh().sum(), x).verdict
    'pass'

    The derivative of x³ is 3x², so this gradient is a third of what it should be:

    >>> x = np.array([1.0, 2.0])
    >>> mg.gradcheck(lambda x: np.sum(x**3), x, grad=lambda x: x**2, raise_exception=False)
    gradcheck: fail (... evaluations)
      input  worst entry  hand-written  numerical  wrong entries
      x      [1]          4             12 ± ...   2 of 2
      x: off by a constant factor: the gradient is 0.333333 times the numerical gradient.
    """
    if misplaced:
        raise TypeError(f"give the inputs as one tuple, and a gradient by keyword.{USAGE}")
    settings = Settings(order, fixed_step(method, step), method == "central", strict=strict)
    report = run_check(fn, inputs, settings, params, None if grad is False else grad, vjp, backward)
    if strict and report.unchecked:
        report = report.add(STRICT, verdict="fail")
    if raise_exception and not report:
        raise GradcheckError(report)
    return report


def run_check(fn: Any, inputs: Any, settings: Settings, params: Any, *by_hand: Any) -> Report:
    """The report on one call. `by_hand` is its `grad`, `vjp` and `backward`."""
    fn = fn.apply if isinstance(fn, type) and hasattr(fn, "apply") else fn  # a `Function`
    given = sum(form is not None for form in by_hand)
    if not callable(fn):
        raise TypeError(f"gradcheck needs a function to run again, not its result.{USAGE}")
    if settings.order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {settings.order!r}")
    if given > 1 or (given and settings.order != 1):
        raise ValueError(f"give one of grad=, vjp= and backward=, without order=2.{USAGE}")
    if not given and not isinstance(params, Mapping):
        is_one = callable(params) or hasattr(params, "shape") or not isinstance(params, Iterable)
        params = [] if params is None else [params] if is_one else list(params)
    library = find_library(fn, inputs, params)
    args = bind(fn, inputs, spread_lists=not given and library != "jax")
    # The object of a method such as `layer.forward` is restored, like the arguments.
    roots = (fn, by_hand), (args, params, fn, by_hand)

    def check(settings: Settings) -> Report:
        sandbox = TorchSandbox(*roots, settings.float32) if library == "torch" else Sandbox(*roots)
        if library == "jax":
            from minigrad.check.jax_functions import check_jax

            if params:
                raise TypeError(f"JAX takes parameters as an argument, not as params=.{USAGE}")
            return check_jax(fn, args, sandbox, settings, *by_hand)
        if given:
            return HandWritten(fn, args, params, sandbox, np.array, *by_hand).check(settings)
        return check_tensors(fn, args, params, sandbox, settings)

    with np.errstate(all="ignore"), closing(settings.progress):  # steps may leave the domain
        leaves = {} if given or library else named_values(args, params)
        if any(map(is_value, leaves.values())):
            return OwnEngine(partial(fn, *args.values()), leaves).check(settings)
        if leaves and not any(isinstance(x, Tensor) for x in leaves.values()):
            # Plain numbers do not say whose the function is. The modules that its code uses do.
            code = Snapshot(fn)
            names = map(sys.modules.get, code.code_names)  # as imported inside a function
            library = find_library(*map(getmodule, code.found), *names)
        try:
            return check(settings)
        except (TypeError, ValueError, RuntimeError, AssertionError) as error:
            # PyTorch and JAX refuse to mix float32 and float64 in many ops.
            if not library or not re.search(r"(?i)float\d|double|dtype|^$", str(error)):
                raise
            return check(replace(settings, float32=True)).add(NARROW)


def find_library(*objects: Any) -> str | None:
    """Whether the caller's objects are PyTorch's or JAX's. Neither is imported to find out."""
    found = list(named_leaves({"": objects}).values())
    if jax := sys.modules.get("jax"):  # it can look into types that are registered with it
        found += [leaf for item in found for leaf in jax.tree_util.tree_leaves(item)]
    homes = [getmodule(kind) for x in found for kind in (x, *type(x).__mro__)]
    packages = {home.__name__.partition(".")[0] for home in homes if home}
    library = "torch" if "torch" in packages else "jax" if packages & {"jax", "jaxlib"} else None
    if library:
        (name, *oldest), version = OLDEST[library], sys.modules[library].__version__
        if list(map(int, version.split(".")[:2])) < oldest:
            raise ImportError(f"gradcheck needs {name} or later, not {version}. Please upgrade.")
    return library


def numerical_grad(
    f: Callable[[Any], Any], x: ArrayLike, method: Method = "adaptive", step: float | None = None
) -> Array:
    """The gradient of `f` at `x` by finite differences, in float64.

    Args:
        f: A function from one NumPy array to a number or an array. Any tensor, module or random
            generator that it changes is put back, as by `gradcheck`.
        x: The point.
        method: `"forward"` is `(f(x + h) - f(x)) / h`, whose error shrinks like `h`. `"central"`
            is `(f(x + h) - f(x - h)) / 2h`, whose error shrinks like `h²`. `"adaptive"` tries
            about 35 steps for each entry, up to a tenth of its size, and takes the best. An array
            too near 0 for that may move away from 0 by up to 0.01.
        step: The step `h` of the first two methods: 1e-5 unless given.

    Returns:
        An array of shape `f(x).shape + x.shape`: the gradient of a number, or a Jacobian.

    >>> mg.numerical_grad(lambda x: np.sum(x**2), [1.0, 2.0]).round(9)
    array([2., 4.])
    >>> mg.numerical_grad(lambda x: np.sum(x**2), [1.0, 2.0], method="forward", step=0.1)
    array([2.1, 4.1])
    """

    def afresh(x: Array) -> Any:
        snapshot.rewind()
        return f(x)

    step, point = fixed_step(method, step), real_array(x, "x")
    with np.errstate(all="ignore"), Sandbox(f, (f, x)) as snapshot:  # steps may overflow
        flat = FlatFunction(afresh, {"x": point})
        jacobian = numerical_jacobian(flat, step, central=method == "central")
        if not flat.is_repeatable():
            raise ValueError(RANDOM)
    return jacobian.reshape(flat.output_shape + point.shape)


def fixed_step(method: str, step: float | None) -> float | None:
    """The step that `method` takes, or None if it finds its own."""
    if method not in ("adaptive", "central", "forward"):
        raise ValueError(f"method must be 'adaptive', 'central' or 'forward', not {method!r}")
    if step is None:
        return None if method == "adaptive" else SHORT_STEP
    if method == "adaptive":
        raise ValueError("the adaptive method finds its own steps: to set one, pass method= too")
    if not 0 < step < np.inf:
        raise ValueError(f"step must be a positive number, such as 1e-5, not {step!r}")
    return step
