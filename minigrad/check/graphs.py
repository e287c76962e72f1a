"""Check the gradients that minigrad's own graph gives, to first or second order."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from minigrad import autograd
from minigrad.check.judge import Settings, random_weights
from minigrad.check.report import Report
from minigrad.check.sandbox import Sandbox
from minigrad.check.subject import Array, real_array
from minigrad.check.verdict import check_arrays
from minigrad.core.functions import cat
from minigrad.core.tensors import Tensor, as_tensor, wrap
from minigrad.core.trees import leaves


@dataclass
class Program:
    """A function that reads its `targets` for itself, and the values to check them at."""

    function: Callable[[], object]
    targets: list[Tensor]
    point: dict[str, Array]
    sandbox: Sandbox

    def run(self, *arrays: Array) -> Tensor:
        """The function's result at these values, or at the point. Several are laid end to end."""
        self.sandbox.load(self.targets, arrays or self.point.values())
        results = [
            x if isinstance(x, Tensor) else as_tensor(real_array(x, "the function's result"))
            for x in leaves(self.function())
        ]
        floats = [x for x in results if x.dtype.kind == "f"]
        if not floats:
            raise ValueError("nothing to check: the function returns no floating-point numbers")
        return floats[0] if len(floats) == 1 else cat([x.flatten() for x in floats])

    def pull_back(self, out: Tensor, upstream: object, record: bool = False) -> list[Tensor]:
        if not out.requires_grad:
            return [wrap(np.zeros(x.shape)) for x in self.targets]
        return list(
            autograd.grad(out, self.targets, [upstream], True, record, materialize_grads=True)
        )

    def check(self, settings: Settings) -> Report:
        def backward(arrays: list[Array], upstreams: list[Array]) -> list[list[Array]]:
            out = self.run(*arrays)
            return [[grad._read() for grad in self.pull_back(out, g)] for g in upstreams]

        return check_arrays(lambda *xs: self.run(*xs)._read(), backward, self.point, settings)

    def check_second_order(self, settings: Settings) -> Report:
        """Check backward as a function in its own right, of the inputs and of its upstream."""
        weights = random_weights(np.random.default_rng(0), self.run().shape)
        upstream = wrap(weights)
        gradient = Program(
            lambda: self.pull_back(self.run(*(x._read() for x in self.targets)), upstream, True),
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
