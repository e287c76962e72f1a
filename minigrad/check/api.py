"""`gradcheck`: sort out what the caller wants checked, and have it checked."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.check.culprit import blame
from minigrad.check.graphs import Program
from minigrad.check.judge import Settings
from minigrad.check.numerical import Method, fixed_step
from minigrad.check.plain import check_plain
from minigrad.check.report import GradcheckError, Report
from minigrad.check.sandbox import Sandbox, reachable
from minigrad.core.graph import ancestors
from minigrad.core.mode import enable_grad
from minigrad.core.tensors import Tensor
from minigrad.core.trees import leaves
from minigrad.nn.module import Module


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any = (),
    *,
    params: Any = None,
    grad: Callable[..., Any] | None = None,
    vjp: Callable[..., Any] | None = None,
    order: int = 1,
    method: Method = "adaptive",
    step: float | None = None,
    raise_exception: bool = True,
) -> Report:
    """Compare the gradient of `fn(*inputs)` with slopes measured from its values.

    It checks the `inputs` and the `params` (a module, or tensors that `fn` uses) that require
    grad. For a NumPy function, give its gradient as `grad(x)` or `vjp(x, g)`. `order=2` checks
    second derivatives as well; `method` and `step` are those of `numerical_grad`.

    Any verdict but "pass" raises `GradcheckError`, unless `raise_exception` is false.
    """
    if not callable(fn):
        raise TypeError("gradcheck needs a function to run again, as in lambda: loss(model(x), y)")
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    settings = Settings(fixed_step(method, step), method == "central")
    with np.errstate(all="ignore"), enable_grad():  # steps may overflow, or leave the domain
        if grad is None and vjp is None:
            report = check_tensors(fn, inputs, params, order, settings)
        elif (grad is not None and vjp is not None) or params is not None or order != 1:
            raise ValueError("give one of grad= and vjp=, with neither params= nor order=2")
        else:
            report = check_plain(fn, inputs, grad, vjp, settings)
    if raise_exception and not report:
        raise GradcheckError(report)
    return report


def check_tensors(
    fn: Callable[..., Any], inputs: Any, params: Any, order: int, settings: Settings
) -> Report:
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    named = [(getattr(x, "name", None) or f"input {i}", x) for i, x in enumerate(leaves(args))]
    weights = [] if params is None else name_params(params, fn)
    named += weights
    targets: dict[str, Tensor] = {}
    for name, x in named:
        wanted = isinstance(x, Tensor) and x.requires_grad and x.numel()
        if wanted and not any(x is other for other in targets.values()):
            targets[f"{name} #{len(targets)}" if name in targets else name] = x
    if not targets:
        raise ValueError(
            "nothing to check: give a tensor with requires_grad=True, or params=model. "
            "For a NumPy function, give its gradient as grad= or vjp=."
        )

    point = {name: np.asarray(x._read(), float) for name, x in targets.items()}
    stale = {x._trace(): name for name, x in weights if x.requires_grad}
    with Sandbox(reachable(fn, args, params, targets)) as sandbox:
        program = Program(lambda: fn(*args), list(targets.values()), point, sandbox)
        graph = set(ancestors(program.run()._trace()))
        nodes = [x._node for x in program.targets]
        # In the sandbox a parameter has a new node, so its old one marks an earlier result.
        if early := [name for node, name in stale.items() if node in graph]:
            raise ValueError(
                f"nothing to check in a tensor that was computed from {', '.join(early)} "
                "beforehand. Compute it inside the function, or .detach() it if it is a constant."
            )
        report = program.check(settings)
        if report and graph.isdisjoint(nodes):
            raise ValueError(
                f"nothing to check: the result does not depend on {', '.join(targets)}. "
                "Compute it inside the function, from these very tensors."
            )
        if report and order == 2:
            second = program.check_second_order(settings)
            report = replace(second, evaluations=report.evaluations + second.evaluations)
        return blame(program, report) if report.verdict == "fail" else report


def name_params(params: Any, fn: object) -> list[tuple[str, Tensor]]:
    if isinstance(params, Module):
        return list(params.named_parameters())
    if isinstance(params, Mapping):
        params = params.items()
    # A bare tensor goes by its full name in the module that `fn` uses, if there is one.
    pairs = [p for m in reachable(fn) if isinstance(m, Module) for p in m.named_parameters()]
    known = {id(x): name for name, x in sorted(pairs, key=lambda pair: len(pair[0]))}
    named = []
    for i, item in enumerate([params] if isinstance(params, Tensor) else params):
        name, x = item if isinstance(item, tuple) else (None, item)
        if not isinstance(x, Tensor):
            raise TypeError(f"params must be a module or tensors, but holds {type(x).__name__}")
        named.append((str(name or x.name or known.get(id(x), f"param {i}")), x))
    return named
