"""Check a gradient that was written by hand, in whichever form it is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigrad.check.arguments import accepts, floats_in, is_list, match, named_leaves, substitute
from minigrad.check.compare import Settings
from minigrad.check.findings import CONSTANT
from minigrad.check.flat_function import Array, end_to_end, real_array
from minigrad.check.report import USAGE, Report, nothing_to_check
from minigrad.check.sandbox import Sandbox
from minigrad.check.verdict import check_arrays
from minigrad.state.snapshot import GENERATORS

UNREAD = "If the function reads that array from elsewhere, such as a model, give it as params=."


@dataclass
class HandWritten:
    """A function with its gradient, which is given as one of `grad`, `vjp` and `backward`."""

    fn: Callable[..., Any]
    args: dict[str, Any]
    params: Any  # arrays that `fn` reads for itself; if given, the gradient is theirs
    sandbox: Sandbox
    convert: Callable[[Array], Any]  # makes what `fn` takes, from a copy of an array
    grad: Any
    vjp: Any
    backward: Any

    def check(self, settings: Settings) -> Report:
        self.trees = self.args if self.params is None else {"params": self.params}
        self.leaves = named_leaves(self.trees)
        self.random = Sandbox((), self.sandbox.of_type(GENERATORS))
        with self.sandbox.open():
            if not (point := self.choose_point()):
                if settings.strict:
                    return Report("fail", unchecked=floats_in(self.leaves))
                raise nothing_to_check(f"no gradient came back for any float.{USAGE}")
            # Arrays that are changed in place keep their type.
            if self.params is not None and any(x.itemsize < 8 for x in point.values()):
                settings = replace(settings, float32=True)
            self.names = list(point)
            report = check_arrays(self.forward, self.vjps, point, settings)
        if self.params is None and any(item.pattern == CONSTANT for item in report.inputs):
            report = report.add(UNREAD)
        unchecked = tuple(name for name in floats_in(self.leaves) if name not in point)
        return replace(report, source="hand-written", unchecked=unchecked)

    def choose_point(self) -> dict[str, Array]:
        """Run once, to see which arrays have a gradient."""
        leaves, floats = self.leaves, floats_in(self.leaves)
        if (first := next(iter(leaves), None)) is None:
            raise nothing_to_check(f"no array is given as the point.{USAGE}")
        # Integers are labels or counts, unless they come first as a list, as the point [0, 0]
        # does, or there is nothing else.
        names = (first, *floats) if floats else leaves
        trial = {name: np.array(leaves[name]) for name in names if is_list(leaves[name])}
        if not floats:
            trial[first] = self.array(leaves[first], first).astype(float)
        self.floats = {*floats, *trial}
        given = self.gradients(trial, np.ones(1))
        self.sandbox.load()
        return {
            name: self.array(x, name)
            for name, x in leaves.items()
            if given.get(name) is not None and np.size(x)
            if name in self.floats or self.array(given[name]).any()
        }

    def array(self, x: Any, what: str = "the gradient") -> Array:
        is_tensor = isinstance(x, self.sandbox.tensor_type)
        return real_array(self.sandbox.array(x) if is_tensor else x, what, USAGE)

    def arguments(self, point: dict[str, Array]) -> list[Any]:
        """The function's arguments at `point`. Each is a copy, as it may write to them."""
        if self.params is not None:
            for name, x in point.items():
                array = self.leaves[name]
                if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
                    raise TypeError(f"{name} must be a float array, to be changed in place.{USAGE}")
                array[...] = x
            return list(self.args.values())
        new = {}
        for name, x in point.items():
            like = self.leaves[name]
            if isinstance(like, self.sandbox.tensor_type):
                new[name] = self.sandbox.tensor(x.copy()).requires_grad_(like.requires_grad)
            elif isinstance(like, np.matrix):
                new[name] = x.copy().view(np.matrix)
            else:
                new[name] = np.float64(x) if np.isscalar(like) else self.convert(x)
        return [substitute(name, arg, new) for name, arg in self.args.items()]

    def run(self, point: dict[str, Array]) -> tuple[Any, list[Any]]:
        """The function's output, and the cache or the gradients that it returns beside that."""
        self.sandbox.load()
        result = self.fn(*self.arguments(point))
        if self.grad is True:
            if not isinstance(result, tuple | list) or len(result) < 2:
                raise TypeError(f"with grad=True, the function returns (value, gradient).{USAGE}")
            return result[0], list(result[1:])
        if self.backward and isinstance(result, tuple):
            return (result[0] if len(result) == 2 else result[:-1]), [result[-1]]
        if self.grad is not None and isinstance(result, tuple | dict) and not is_list(result):
            raise TypeError(f"grad= needs a function with one result, not several.{USAGE}")
        return result, []

    def forward(self, *arrays: Array) -> Array:
        """The output as one array."""
        output, _ = self.run(dict(zip(self.names, arrays)))
        parts = named_leaves({"the function's result": output})
        return end_to_end([self.array(x, name) for name, x in parts.items()])

    def unflatten(self, g: Array, output: Any) -> Any:
        """An upstream gradient in the form of the output. A single number fills all of it."""
        new, start = {}, 0
        for name, x in named_leaves({"": output}).items():
            part = np.resize(g.ravel()[start % g.size :], np.shape(x))
            is_tensor = isinstance(x, self.sandbox.tensor_type)
            new[name] = self.sandbox.tensor(part) if is_tensor else self.convert(part)
            start += part.size
        return substitute("", output, new)

    def gradients(self, point: dict[str, Array], g: Array) -> dict[str, Any]:
        """What the user's code gives as the gradient of each array, by its name."""
        # The function runs first, as the gradient may count on what a run leaves behind.
        output, rest = self.run(point)
        upstream = self.unflatten(g, output)
        if self.backward:
            is_whole = not isinstance(upstream, tuple) or accepts(self.backward, len(rest) + 1)
            args = [upstream, *rest] if is_whole else [*upstream, *rest]
            result = call(self.backward, args, "backward(g, cache)")
        elif self.grad is True:
            result = rest[0] if len(rest) == 1 else tuple(rest)
        elif self.vjp or callable(self.grad):
            self.random.rewind()  # It may draw the dropout mask again.
            args, form = ([upstream], "vjp(*inputs, g)") if self.vjp else ([], "grad(*inputs)")
            result = call(self.vjp or self.grad, [*self.arguments(point), *args], form)
        else:
            self.sandbox.load()  # The run may have written to the arrays that it came in.
            result = self.grad
        return match(self.trees, self.floats, result, as_scipy=self.grad is not None)

    def vjps(self, arrays: list[Array], upstreams: list[Array]) -> Iterator[list[Array]]:
        """The gradient of each of the `arrays`, for each upstream gradient."""
        for i, g in enumerate(upstreams):
            # What `grad` gives does not depend on `g`. It is asked again only for a repeat.
            if self.grad is None or not i or np.array_equal(g, upstreams[i - 1]):
                given = self.gradients(dict(zip(self.names, arrays)), g)
                row = [self.array(given[name], f"the gradient of {name}") for name in self.names]
            yield row if self.grad is None else [chain(g, *pair) for pair in zip(row, arrays)]


def call(function: Any, args: list[Any], form: str) -> Any:
    if not callable(function) or not accepts(function, len(args)):
        raise TypeError(f"{form} must be a function of {len(args)} argument(s) here.{USAGE}")
    return function(*args)


def chain(g: Array, derivative: Array, x: Array) -> Array:
    """Apply a gradient, a Jacobian or an elementwise derivative to the upstream gradient `g`."""
    if derivative.dtype.kind == "f":  # the result's type tells how precise the gradient is
        g = g.astype(derivative.dtype)
    if derivative.shape == g.shape + x.shape:
        return np.tensordot(g, derivative, g.ndim)
    if g.size == 1 or g.shape == derivative.shape == x.shape:
        return np.asarray(derivative * (g.item() if g.size == 1 else g))
    raise ValueError(f"grad= must give the Jacobian, {g.shape + x.shape}, not {derivative.shape}")
