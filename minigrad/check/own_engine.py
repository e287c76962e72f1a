"""Check an engine of the caller's own: a class with `.data`, `.grad` and `.backward()`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from minigrad.check.arguments import floats_in, is_float, named_leaves
from minigrad.check.compare import Settings, random_weights
from minigrad.check.flat_function import Array, real_array
from minigrad.check.report import Report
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
OVERWRITES = (
    "backward() overwrites the .grad of {} instead of adding to it. A value that is used twice "
    "then loses one of its two contributions: write `grad +=`, not `grad =`."
)


def is_value(x: Any) -> bool:
    return not isinstance(x, Tensor) and all(hasattr(x, n) for n in ("data", "grad", "backward"))


def named_values(args: Mapping[str, Any], params: Any = ()) -> dict[str, Any]:
    """The leaves by name, with those in arrays of objects and in a model's `parameters()`."""
    if isinstance(params, list):
        params = [p for x in params for p in (x.parameters() if hasattr(x, "parameters") else [x])]
    leaves = named_leaves({**args, "params": params})
    packed = {n: x.tolist() for n, x in leaves.items() if getattr(x, "dtype", None) == "object"}
    return named_leaves(leaves | packed)


def like(x: Any, array: Array) -> Any:
    """A copy of `array`, as the kind of object that `x.data` is."""
    if isinstance(x.data, np.ndarray):
        return np.array(array)
    return array[()] if isinstance(x.data, np.generic) else array.tolist()


def gradient(x: Any) -> Array:
    found = x.grad.data if is_value(x.grad) else x.grad
    return np.zeros(np.shape(x.data)) if found is None else real_array(found, ".grad")


class OwnEngine(Snapshot):
    """A function of the engine's values. It is also the snapshot, which restores them all."""

    def __init__(self, fn: Any, args: dict[str, Any], leaves: dict[str, Any], order: int) -> None:
        if order != 1:
            raise ValueError("order=2 needs tensors of minigrad or PyTorch, or JAX arrays")
        names = {id(x): name for name, x in reversed(leaves.items())}  # each value's first name
        values = {names[id(x)]: x for x in leaves.values() if is_value(x)}
        wanted = {n: x for n, x in values.items() if getattr(x, "requires_grad", True)} or values
        # An array of integers holds labels, unless there is nothing else to check.
        numbers = {n: x for n, x in wanted.items() if is_float(x.data) or not np.ndim(x.data)}
        self.function, self.leaves, self.targets = (
            partial(fn, *args.values()),
            leaves,
            numbers or wanted,
        )
        self.point = {n: real_array(x.data, n).astype(float) for n, x in self.targets.items()}
        self.module_types += tuple({type(x) for x in values.values()})
        super().__init__(fn, (self.function, leaves))

    def run(self, *arrays: Array) -> list[Any]:
        """The results at these values, or at the point, with all gradients reset."""
        self.rewind()
        for x, array in zip(self.targets.values(), arrays or self.point.values()):
            x.data = like(x, array)
            x.grad = None if x.grad is None or is_value(x.grad) else like(x, np.zeros_like(array))
            if x.grad is None and hasattr(x, "zero_grad"):
                x.zero_grad()
        if not (results := list(filter(is_value, named_values({"": self.function()}).values()))):
            raise TypeError("the function must return the engine's own object, not its .data")
        return results

    def forward(self, *arrays: Array) -> Array:
        results = [real_array(out.data, "the result's .data") for out in self.run(*arrays)]
        results = results if self.start else [out.sum() for out in results]
        return results[0] if len(results) == 1 else np.concatenate(results, axis=None)

    def vjp(self, arrays: list[Array], upstream: Array) -> list[Array]:
        """One backward pass for each result, as an engine can start from only one."""
        passes: list[list[Array]] = []
        outs = self.run(*arrays)
        ends = np.cumsum([np.size(out.data) if self.start else 1 for out in outs])
        for i, g in enumerate(np.split(upstream.ravel(), ends[:-1])):
            if g.any():
                out, factor = (self.run(*arrays) if passes else outs)[i], 1 if self.start else g[0]
                if self.start:
                    self.start(out, like(out, g.reshape(np.shape(out.data))))
                else:
                    out.backward()
                passes.append([factor * gradient(x) for x in self.targets.values()])
        return [np.asarray(sum(parts)) for parts in zip(*passes)]

    def works(self, start: Callable[[Any, Any], object]) -> bool:
        """Whether this way to start a backward pass gives the result its upstream gradient."""
        out = self.run()[0]
        g = random_weights(np.random.default_rng(0), np.shape(out.data))
        with suppress(Exception):  # The engine may lack any of what `start` uses.
            start(out, like(out, g))
            return out.grad is None or np.allclose(gradient(out), g)
        return False

    def overwritten(self) -> str | None:
        """Find a value whose `.grad` is overwritten: a NaN that is put there does not survive."""
        names = {id(x): name for name, x in self.targets.items()}
        # An engine may reset gradients as backward() starts. Then a NaN proves nothing.
        self.run()
        first = next(iter(self.targets.values()))
        double = first + first
        if not self.keeps_nan(double + double, double) and np.all(gradient(first) == 4):
            return None
        for i in range(50):
            out = self.run()[0]
            graph = [found.item for found in reachable(out, self.holds) if is_value(found.item)]
            x = sorted(graph, key=lambda x: id(x) not in names)[i % len(graph)]
            if not self.keeps_nan(out, x):
                return names.get(id(x), "an intermediate value")
        return None

    def keeps_nan(self, out: Any, x: Any) -> bool:
        x.grad = like(x, np.full(np.shape(x.data), np.nan))
        out.backward()
        return x.grad is None or bool(np.isnan(gradient(x)).any())

    def check(self, settings: Settings) -> Report:
        with self:
            self.start = next(filter(self.works, STARTS), None)
            report = check_arrays(
                self.forward, lambda xs, gs: [self.vjp(xs, g) for g in gs], self.point, settings
            )
            with suppress(Exception):  # It is only a hint, and an engine may not bear the test.
                if report.verdict == "fail" and (name := self.overwritten()):
                    report = report.add(OVERWRITES.format(name))
        checked = set(map(id, self.targets.values()))
        rest = {
            n: x.data if is_value(x) else x for n, x in self.leaves.items() if id(x) not in checked
        }
        notes, source = [] if self.start else [SUMMED], self.module_types[-1].__name__
        return report.add(*notes, source=source, unchecked=floats_in(rest))
