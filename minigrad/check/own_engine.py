"""Check an engine of the caller's own: a class with `.data`, `.grad` and `.backward()`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from minigrad.check.arguments import floats_in, is_float, named_leaves
from minigrad.check.compare import Settings, random_weights
from minigrad.check.flat_function import Array, end_to_end, real_array
from minigrad.check.report import Report, nothing_to_check
from minigrad.check.verdict import check_arrays
from minigrad.state.objects import reachable
from minigrad.state.snapshot import Snapshot
from minigrad.tensors.core import Tensor

# Engines differ in how a backward pass can be started from the upstream gradient `g`.
STARTS: list[Callable[[Any, Any], object]] = [
    lambda out, g: (out * type(out)(g)).backward(),
    lambda out, g: (out * type(out)(g)).sum().backward(),
    lambda out, g: out.backward(g),
]
SUMMED = "No upstream gradient could be passed to backward(), so the result's sum was checked."
OVERWRITES = "backward() overwrites the .grad of {}, which loses a contribution: write `grad +=`."


def is_value(x: Any) -> bool:
    return not isinstance(x, Tensor) and all(hasattr(x, n) for n in ("data", "grad", "backward"))


def named_values(args: dict[str, Any], params: Any = None) -> dict[str, Any]:
    """The leaves by name, with those in arrays of objects and in a model's `parameters()`."""
    if isinstance(params, list):
        params = [p for x in params for p in (x.parameters() if hasattr(x, "parameters") else [x])]
    leaves = named_leaves({**args, "params": params})
    packed = {n: x.tolist() for n, x in leaves.items() if getattr(x, "dtype", None) == "object"}
    return named_leaves(leaves | packed)


def like(x: Any, entries: Any) -> Any:
    """These entries, in the shape and as the kind of object that `x.data` is."""
    array = np.resize(entries, np.shape(x.data))
    if isinstance(x.data, np.ndarray):
        return array
    return array[()] if isinstance(x.data, np.generic) else array.tolist()


def gradient(x: Any) -> Array:
    found = x.grad.data if is_value(x.grad) else x.grad
    return np.zeros(np.shape(x.data)) if found is None else real_array(found, ".grad")


def keeps_nan(out: Any, x: Any) -> bool:
    """Whether a backward pass adds to `x.grad`. If so, a NaN that is put there survives it."""
    x.grad = like(x, np.nan)
    out.backward()
    return x.grad is None or bool(np.isnan(gradient(x)).any())


class OwnEngine(Snapshot):
    """A function of the engine's values. It is also the snapshot, which restores them all."""

    def __init__(self, function: Callable[[], Any], leaves: dict[str, Any]) -> None:
        self.names = {id(x): name for name, x in reversed(leaves.items())}
        values = {self.names[id(x)]: x for x in leaves.values() if is_value(x)}
        wanted = {n: x for n, x in values.items() if getattr(x, "requires_grad", True)} or values
        # An array of integers holds labels, unless there is nothing else to check.
        numbers = {n: x for n, x in wanted.items() if is_float(x.data) or not np.ndim(x.data)}
        self.function, self.targets = function, numbers or wanted
        self.point = {n: real_array(x.data, n).astype(float) for n, x in self.targets.items()}
        rest = {n: x for n, x in leaves.items() if self.names[id(x)] not in self.targets}
        self.unchecked = floats_in({n: x.data if is_value(x) else x for n, x in rest.items()})
        self.module_types += tuple({type(x) for x in values.values()})
        super().__init__(function, (function, leaves))

    def run(self, *arrays: Array) -> list[Any]:
        """The results at these values, or at the point, with all gradients reset."""
        self.rewind()
        for x, array in zip(self.targets.values(), arrays or self.point.values()):
            x.data = like(x, array)
            x.grad = None if x.grad is None or is_value(x.grad) else like(x, 0.0)
            if x.grad is None and hasattr(x, "zero_grad"):
                x.zero_grad()
        if not (results := list(filter(is_value, named_values({"": self.function()}).values()))):
            raise TypeError("the function must return the engine's own object, not its .data")
        return results

    def forward(self, *arrays: Array) -> Array:
        results = [real_array(out.data, "the result's .data") for out in self.run(*arrays)]
        return end_to_end(results if self.start else [out.sum() for out in results])

    def backward(self, arrays: list[Array], upstreams: list[Array]) -> Iterator[list[Array]]:
        """Each result takes a backward pass of its own, as an engine can start from only one."""
        for upstream in upstreams:
            passes, start = [], self.start or (lambda out, g: out.backward())
            for i, g in enumerate(np.split(upstream.ravel(), self.ends[:-1])):
                if g.any():
                    out, factor = self.run(*arrays)[i], 1.0 if self.start else g.item()
                    start(out, like(out, g))
                    passes.append([factor * gradient(x) for x in self.targets.values()])
            yield [np.asarray(sum(parts)) for parts in zip(*passes)]

    def works(self, start: Callable[[Any, Any], object]) -> bool:
        """Whether this way to start a backward pass gives the result its upstream gradient."""
        out = self.run()[0]
        with suppress(Exception):  # The engine may lack any of what `start` uses.
            start(out, g := like(out, random_weights(np.random.default_rng(0), 7)))
            return out.grad is None or np.allclose(gradient(out), g)
        return False

    def overwritten(self, report: Report) -> list[str]:
        """Name a value whose `.grad` is overwritten. Inputs that passed are left out."""
        right = {id(self.targets[item.name]) for item in report.inputs if not item.failed}
        for i in range(50):
            out = self.run()[0]
            graph = [x.item for x in reachable(out, self.holds) if is_value(x.item)]
            x = sorted(graph, key=lambda x: (id(x) in right, id(x) not in self.names))[i]
            if id(x) not in right and not keeps_nan(out, x):
                # That proves nothing if the engine resets gradients, and then adds up rightly.
                self.run()
                double = (leaf := next(iter(self.targets.values()))) + leaf
                resets = not keeps_nan(double + double, double) and np.all(gradient(leaf) == 4)
                return [] if resets else [self.names.get(id(x), "an intermediate value")]
        return []

    def check(self, settings: Settings) -> Report:
        if settings.order != 1:
            raise ValueError("order=2 needs tensors of minigrad or PyTorch, or JAX arrays")
        with self:
            if self.run() and any(gradient(x).any() for x in self.targets.values()):
                raise ValueError("the function calls backward(). Leave that to gradcheck.")
            self.start = next(filter(self.works, STARTS), None)
            self.ends = np.cumsum([np.size(out.data) if self.start else 1 for out in self.run()])
            report = check_arrays(self.forward, self.backward, self.point, settings)
            used = (is_value(x.item) and id(x.item) in self.names for x in reachable(self.run()))
            if report and report.accuracy is None and not any(used):
                raise nothing_to_check("the result is not computed from the values that are given")
            with suppress(Exception):  # It is only a hint, and an engine may not bear the test.
                if report.verdict == "fail":
                    report = report.add(*map(OVERWRITES.format, self.overwritten(report)))
        notes, source = [] if self.start else [SUMMED], self.module_types[-1].__name__
        return report.add(*notes, source=source, unchecked=self.unchecked)
