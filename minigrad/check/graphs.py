"""Check the gradients of a recorded graph, minigrad's or PyTorch's, to first or second order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigrad.check.compare import Settings, random_weights
from minigrad.check.flat_function import Array, real_array
from minigrad.check.report import Report
from minigrad.check.sandbox import Sandbox
from minigrad.check.verdict import check_arrays
from minigrad.trees import leaves


@dataclass
class TensorFunction:
    """A function that reads its `targets` for itself, and the values to check them at."""

    function: Callable[[], object]
    targets: list[Any]
    point: dict[str, Array]
    sandbox: Sandbox

    def run(self, *arrays: Array) -> Any:
        """The function's result at these values, or at the point. Several are laid end to end."""
        sandbox = self.sandbox
        sandbox.load(self.targets, arrays or self.point.values())
        results = [
            x if isinstance(x, sandbox.tensor_type) else sandbox.tensor(real_array(x, "the result"))
            for x in leaves(self.function())
            if x is not None
        ]
        floats = [x for x in results if sandbox.array(x).dtype.kind in "fc"]
        if not floats:
            raise ValueError("nothing to check: the function returns no floating-point numbers")
        return floats[0] if len(floats) == 1 else sandbox.cat([x.flatten() for x in floats])

    def vjp(self, out: Any, upstream: Any, create_graph: bool = False) -> list[Any]:
        """The gradient of each target, given that of `out`."""
        if not out.requires_grad:
            return [self.sandbox.tensor(np.zeros(x.shape)) for x in self.targets]
        grad = self.sandbox.grad
        return list(grad(out, self.targets, [upstream], True, create_graph, materialize_grads=True))

    def check(self, settings: Settings) -> Report:
        array, tensor = self.sandbox.array, self.sandbox.tensor

        def backward(xs: list[Array], upstreams: list[Array]) -> list[list[Array]]:
            out, rows = self.run(*xs), []
            for g in upstreams:
                rows.append([array(x) for x in self.vjp(out, tensor(g))])
                if not self.sandbox.is_minigrad:  # there a backward pass can spoil what was saved
                    out = self.run(*xs)
            return rows

        report = check_arrays(lambda *xs: array(self.run(*xs)), backward, self.point, settings)
        return replace(report, source=self.sandbox.source)

    def check_second_order(self, settings: Settings) -> Report:
        """Check backward as a function in its own right, of the inputs and of its upstream."""
        weights = random_weights(np.random.default_rng(0), tuple(self.run().shape))
        upstream = self.sandbox.tensor(weights).requires_grad_()
        gradient = TensorFunction(
            lambda: self.vjp(self.run(*map(self.sandbox.array, self.targets)), upstream, True),
            [*self.targets, upstream],
            {**self.point, "upstream gradient": weights},
            self.sandbox,
        )
        try:
            gradient.run()
        except (TypeError, RuntimeError) as error:  # it ran unrecorded, so recording is at fault
            note = f"backward cannot be differentiated. Write it with tensor ops alone: {error}"
            return Report("fail", notes=(note,), order=2)
        return replace(gradient.check(settings), order=2)
