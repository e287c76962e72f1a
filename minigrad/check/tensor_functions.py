"""Check a function of minigrad's or PyTorch's tensors, to first or second order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigrad.check.arguments import floats_in, named_leaves, substitute
from minigrad.check.compare import Settings, random_weights
from minigrad.check.culprit import blame
from minigrad.check.flat_function import Array, real_array
from minigrad.check.report import USAGE, Report, nothing_to_check
from minigrad.check.sandbox import Sandbox
from minigrad.check.verdict import check_arrays
from minigrad.trees import leaves

INSIDE = "Compute it inside the function, or .detach() it if it is a constant."


@dataclass
class TensorFunction:
    """A function that reads its `targets` for itself, and the values to check them at."""

    function: Callable[[], object]
    targets: list[Any]
    point: dict[str, Array]
    sandbox: Sandbox

    def run(self, *arrays: Array) -> Any:
        """The function's result at these values, or at the point. Several are laid end to end."""
        box = self.sandbox
        box.load(self.targets, arrays or self.point.values())
        results = [
            x if isinstance(x, box.tensor_type) else box.tensor(real_array(x, "the result"))
            for x in leaves(self.function())
            if x is not None
        ]
        if not (floats := [x for x in results if box.array(x).dtype.kind in "fc"]):
            raise nothing_to_check("the function returns no floating-point numbers")
        return floats[0] if len(floats) == 1 else box.cat([x.flatten() for x in floats])

    def vjp(self, out: Any, upstream: Any, create_graph: bool = False) -> Any:
        """The gradient of each target, given that of `out`."""
        if not out.requires_grad:
            return [self.sandbox.tensor(np.zeros(x.shape)) for x in self.targets]
        options = {"retain_graph": True, "create_graph": create_graph, "materialize_grads": True}
        return self.sandbox.grad(out, self.targets, [upstream], **options)

    def backward(self, xs: list[Array], upstreams: list[Array]) -> Any:
        box, out = self.sandbox, self.run(*xs)
        for g in upstreams:
            yield [box.array(x) for x in self.vjp(out, box.tensor(g))]
            out = out if box.is_minigrad else self.run(*xs)  # PyTorch can spoil what was saved

    def check(self, settings: Settings) -> Report:
        """Check the first derivatives, and then the second if `settings` asks for them."""
        box, point = self.sandbox, self.point
        first = check_arrays(lambda *xs: box.array(self.run(*xs)), self.backward, point, settings)
        if not first or settings.order == 1:
            return replace(first, source=box.source)
        # Backward is a function in its own right, of the inputs and of its upstream gradient.
        weights = random_weights(np.random.default_rng(0), tuple(self.run().shape))
        upstream = box.tensor(weights).requires_grad_()

        def gradient() -> Any:
            return self.vjp(self.run(*map(box.array, self.targets)), upstream, True)

        point = {**point, "upstream gradient": weights}
        second = TensorFunction(gradient, [*self.targets, upstream], point, box)
        try:
            second.run()
        except (TypeError, RuntimeError) as error:  # it ran unrecorded, so recording is at fault
            note = f"backward cannot be differentiated. Write it with tensor ops alone: {error}"
            return Report("fail", notes=(note,), order=2)
        report = second.check(replace(settings, order=1))
        return replace(report, order=2, evaluations=first.evaluations + report.evaluations)


def check_tensors(fn: Any, args: Any, params: Any, sandbox: Sandbox, settings: Settings) -> Report:
    """Check the tensors in `args` and `params` that require grad."""
    inputs = {n: x for n, x in named_leaves(args).items() if isinstance(x, sandbox.tensor_type)}
    weights, new = name_params(params, sandbox), {}
    # PyTorch's inputs must be leaves. If none requires grad, all the floats are checked.
    every = not weights and not any(x.requires_grad for x in inputs.values())
    for name, x in inputs.items():
        if not sandbox.is_minigrad and (not x.is_leaf or (every and x.is_floating_point())):
            inputs[name] = new[name] = x.detach().clone().requires_grad_()

    def run() -> Any:
        clones = {name: x.clone() for name, x in new.items()}  # it may write to these
        return fn(*(substitute(name, arg, clones) for name, arg in args.items()))

    targets: dict[str, Any] = {}
    for name, x in [*((own_name(x) or name, x) for name, x in inputs.items()), *weights]:
        if x.requires_grad and x.numel() and id(x) not in map(id, targets.values()):
            targets[f"{name} #{len(targets)}" if name in targets else name] = x
    if not targets:
        raise nothing_to_check(f"no tensor requires grad, and no gradient is given.{USAGE}")

    point = {name: real_array(sandbox.array(x), name).astype(float) for name, x in targets.items()}
    stale = sandbox.stale({name: x for name, x in weights if x.requires_grad})
    with sandbox.open():
        function = TensorFunction(run, list(targets.values()), point, sandbox)
        graph = sandbox.graph(out := function.run())
        if sandbox.is_minigrad and sandbox.node(out).released:
            raise nothing_to_check("the function calls backward() itself. Only compute the loss.")
        if early := ", ".join(name for node, name in stale.items() if node in graph):
            raise nothing_to_check(f"a tensor was computed from {early} beforehand. {INSIDE}")
        is_used = not graph.isdisjoint(map(sandbox.node, function.targets))
        report = function.check(settings)
        if report and not is_used:
            raise nothing_to_check(f"the result does not depend on {', '.join(targets)}. {INSIDE}")
        if isinstance(fn, sandbox.module_type) and not weights and list(fn.parameters()):
            report = report.add("To check the module's parameters, give it as params= too.")
        unchecked = floats_in(named_leaves(args) | inputs | dict(weights), targets.values())
        report = replace(report, unchecked=unchecked)
        return blame(function, report, settings) if report.verdict == "fail" else report


def own_name(tensor: Any) -> str | None:
    return name if isinstance(name := getattr(tensor, "name", None), str) else None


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
