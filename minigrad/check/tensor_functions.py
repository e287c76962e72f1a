"""Check a function of minigrad's or PyTorch's tensors: choose which, and explain a failure."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from minigrad.check.arguments import floats_in, named_leaves, substitute
from minigrad.check.compare import Settings
from minigrad.check.culprit import blame
from minigrad.check.flat_function import real_array
from minigrad.check.graphs import TensorFunction
from minigrad.check.report import USAGE, Report
from minigrad.check.sandbox import Sandbox


def check_tensors(
    fn: Callable[..., Any],
    args: dict[str, Any],
    params: Any,
    order: int,
    sandbox: Sandbox,
    settings: Settings,
) -> Report:
    """Check the tensors in `args` and `params` that require grad."""
    inputs = {n: x for n, x in named_leaves(args).items() if isinstance(x, sandbox.tensor_type)}
    weights = name_params(params, sandbox)
    new = {}
    if not sandbox.is_minigrad:
        # PyTorch's inputs must be leaves. If none requires grad, all the floats are checked.
        every = not weights and not any(x.requires_grad for x in inputs.values())
        for name, x in inputs.items():
            if not x.is_leaf or (every and x.is_floating_point()):
                inputs[name] = new[name] = x.detach().clone().requires_grad_()

    def run() -> Any:
        clones = {name: x.clone() for name, x in new.items()}  # it may write to these
        return fn(*(substitute(name, arg, clones) for name, arg in args.items()))

    targets: dict[str, Any] = {}
    for name, x in [*((own_name(x) or name, x) for name, x in inputs.items()), *weights]:
        if x.requires_grad and x.numel() and not any(x is other for other in targets.values()):
            targets[f"{name} #{len(targets)}" if name in targets else name] = x
    if not targets:
        raise ValueError(
            f"nothing to check: no tensor requires grad, and no gradient is given.{USAGE}"
        )

    point = {name: real_array(sandbox.array(x), name).astype(float) for name, x in targets.items()}
    stale = sandbox.stale({name: x for name, x in weights if x.requires_grad})
    with sandbox.open():
        program = TensorFunction(run, list(targets.values()), point, sandbox)
        out = program.run()
        if sandbox.is_minigrad and sandbox.node(out).released:
            raise ValueError(
                "nothing to check: the function calls backward() itself, as a training step does, "
                f"which frees the graph. Give one that only computes the loss.{USAGE}"
            )
        graph = sandbox.graph(out)
        is_used = not graph.isdisjoint(map(sandbox.node, program.targets))
        if early := [name for node, name in stale.items() if node in graph]:
            raise ValueError(
                f"nothing to check in a tensor that was computed from {', '.join(early)} "
                "beforehand. Compute it inside the function, or .detach() it if it is a constant."
            )
        report = program.check(settings)
        if report and not is_used:
            raise ValueError(
                f"nothing to check: the result does not depend on {', '.join(targets)}. "
                "Compute it inside the function, from these very tensors."
            )
        if report and order == 2:
            second = program.check_second_order(settings)
            report = replace(second, evaluations=report.evaluations + second.evaluations)
        checked = set(map(id, targets.values()))
        rest = named_leaves(args) | inputs | dict(weights)
        unchecked = floats_in({name: x for name, x in rest.items() if id(x) not in checked})
        report = replace(report, unchecked=unchecked)
        if isinstance(fn, sandbox.module_type) and not weights and list(fn.parameters()):
            report = report.add("To check the module's parameters, give it as params= too.")
        return blame(program, report, settings) if report.verdict == "fail" else report


def own_name(tensor: Any) -> str | None:
    name = getattr(tensor, "name", None)
    return name if isinstance(name, str) else None


def name_params(params: Any, sandbox: Sandbox) -> list[tuple[str, Any]]:
    """The tensors in `params`. A bare one goes by its full name in a module that was found."""
    modules = sandbox.of_type(sandbox.module_type)
    pairs = [pair for module in modules for pair in module.named_parameters()]
    known = {id(x): name for name, x in sorted(pairs, key=lambda pair: len(pair[0]))}
    named = []
    for i, item in enumerate(params.items() if isinstance(params, Mapping) else params):
        name, x = item if isinstance(item, tuple) else (None, item)
        if isinstance(x, sandbox.module_type):
            prefix = "" if len(params) == 1 and name is None else f"{name or i}."
            named += [(prefix + key, weight) for key, weight in x.named_parameters()]
        elif isinstance(x, sandbox.tensor_type):
            named.append((str(name or own_name(x) or known.get(id(x), f"params[{i}]")), x))
        else:
            raise TypeError(f"params must be modules or tensors, not {type(x).__name__}.{USAGE}")
    return named
