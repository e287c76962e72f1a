"""Check a gradient that was written by hand, in whichever form it is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigrad.check.arguments import accepts, is_numbers, named_leaves, substitute
from minigrad.check.compare import Settings
from minigrad.check.flat_function import Array, real_array
from minigrad.check.matching import is_float, is_list, match
from minigrad.check.report import USAGE, Report
from minigrad.check.sandbox import Sandbox
from minigrad.check.verdict import check_arrays

ORDER = "Gradients come in the order of the arguments, with None for any that is to be skipped."
UNREAD = "If the function reads that array from elsewhere, such as a model, give it as params=."


class WrongShape(Exception):
    """A gradient cannot be right, as it does not have the shape of its input."""


@dataclass
class HandWritten:
    """A function with its gradient, which is given as one of `grad`, `vjp` and `backward`."""

    fn: Callable[..., Any]
    args: dict[str, Any]
    params: Any  # arrays that `fn` reads for itself; if given, the gradient is theirs
    grad: Any
    vjp: Any
    backward: Any
    sandbox: Sandbox
    convert: Callable[[Array], Any] = np.array  # makes what `fn` takes, from a copy of an array

    def __post_init__(self) -> None:
        self.trees = self.args if self.params is None else {"params": self.params}
        self.leaves = named_leaves(self.trees)
        self.is_fixed = not (self.grad is None or self.grad is True or callable(self.grad))
        if self.is_fixed:  # a run may write to the buffers that it came in
            parts = named_leaves({"": self.grad}).items()
            copies = {name: x.copy() for name, x in parts if isinstance(x, np.ndarray)}
            self.grad = substitute("", self.grad, copies)

    def check(self, settings: Settings) -> Report:
        try:
            with self.sandbox.open():
                point, unchecked = self.choose_point()
                # Arrays that are changed in place keep their type.
                narrow = self.params is not None and any(x.itemsize < 8 for x in point.values())
                report = check_arrays(
                    lambda *xs: self.flatten(self.run(dict(zip(point, xs)))[0]),
                    lambda xs, upstreams: self.vjps(dict(zip(point, xs)), upstreams),
                    point,
                    replace(settings, one_point=self.is_fixed, float32=settings.float32 or narrow),
                )
        except WrongShape as error:
            return Report("fail", notes=(str(error), *[ORDER] * (len(self.trees) > 1)))
        if unchecked:
            report = report.add(
                f"Not checked, as no gradient came back for it: {', '.join(unchecked)}."
            )
        if self.params is None and any("does not change" in str(x.pattern) for x in report.inputs):
            report = report.add(UNREAD)
        return replace(report, evaluations=report.evaluations + 1, source="hand-written")

    def choose_point(self) -> tuple[dict[str, Array], list[str]]:
        """Run once, to see which arrays have a gradient. Also name the floats that are left out."""
        floats = self.floats = {name for name, x in self.leaves.items() if is_float(x)}
        trial = {n: np.array(x) for n, x in self.leaves.items() if n in floats and is_list(x)}
        # Integers are labels or counts, unless they come first as a list, as the point [0, 0]
        # does, or there is nothing else.
        only_integers = not floats
        for i, (name, x) in enumerate(self.leaves.items()):
            if name not in floats and is_list(x) and (only_integers or not i):
                trial[name] = np.array(x)
                floats.add(name)
            if only_integers and not i:
                trial[name] = self.array(x, name).astype(float)
                floats.add(name)
        if not floats:
            raise ValueError(f"nothing to check: no array is given as the point.{USAGE}")
        self.output, rest = self.run(trial)
        given = self.gradients(trial, rest, np.ones(self.flatten(self.output).shape))
        self.sandbox.load()
        point = {
            name: self.array(x, name)
            for name, x in self.leaves.items()
            if given.get(name) is not None and (name in floats or self.array(given[name]).any())
            if np.size(x)
        }
        if not point:
            raise ValueError(f"nothing to check: no gradient came back for any float.{USAGE}")
        return point, [name for name in self.leaves if name in floats and name not in given]

    def array(self, x: Any, what: str = "the gradient") -> Array:
        is_tensor = isinstance(x, self.sandbox.tensor_type)
        return real_array(self.sandbox.array(x) if is_tensor else x, what, USAGE)

    def arguments(self, point: dict[str, Array]) -> list[Any]:
        """The function's arguments at `point`. Each is a copy, as it may write to them."""
        if self.params is not None:
            for name, x in point.items():
                if not isinstance(self.leaves[name], np.ndarray):
                    raise TypeError(f"{name} must be a NumPy array, to be changed in place.{USAGE}")
                self.leaves[name][...] = x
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
        # A separate gradient function may count on what the last run left behind.
        if not (callable(self.grad) or self.vjp):
            self.sandbox.load()
        result = self.fn(*self.arguments(point))
        if self.grad is True:
            if not isinstance(result, tuple | list) or len(result) < 2:
                raise TypeError(f"with grad=True, the function returns (value, gradient).{USAGE}")
            return result[0], list(result[1:])
        if self.backward and isinstance(result, tuple):
            return (result[0] if len(result) == 2 else result[:-1]), [result[-1]]
        if self.grad is not None and isinstance(result, tuple | dict) and not is_numbers(result):
            raise TypeError(f"grad= needs a function with one result, not several.{USAGE}")
        return result, []

    def flatten(self, output: Any) -> Array:
        """The output as one array. Several are laid end to end."""
        parts = named_leaves({"the function's result": output})
        arrays = [self.array(x, name) for name, x in parts.items()]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)

    def unflatten(self, g: Array) -> Any:
        """An upstream gradient in the form of the output."""
        new, start = {}, 0
        for name, x in named_leaves({"": self.output}).items():
            shape = np.shape(x)
            part = g.ravel()[start : start + np.prod(shape, dtype=int)].reshape(shape).copy()
            is_tensor = isinstance(x, self.sandbox.tensor_type)
            new[name] = self.sandbox.tensor(part) if is_tensor else self.convert(part)
            start += part.size
        return substitute("", self.output, new)

    def gradients(self, point: dict[str, Array], rest: list[Any], g: Array) -> dict[str, Any]:
        """What the user's code gives as the gradient of each array, by its name."""
        if self.grad is True:
            result = rest[0] if len(rest) == 1 else tuple(rest)
        elif self.is_fixed:
            result = self.grad
        elif self.grad:
            result = call(self.grad, self.arguments(point), "grad")
        elif self.vjp:
            result = call(self.vjp, [*self.arguments(point), self.unflatten(g)], "vjp")
        else:
            upstream = self.unflatten(g)
            if not isinstance(upstream, tuple) or accepts(self.backward, len(rest) + 1):
                upstream = (upstream,)
            result = call(self.backward, [*upstream, *rest], "backward")
        return match(self.trees, self.floats, result, is_scipy_style=self.grad is not None)

    def vjps(self, point: dict[str, Array], upstreams: list[Array]) -> list[list[Array]]:
        """The gradient of each array in `point`, for each upstream gradient."""

        def arrays(g: Array) -> list[Array]:
            rest = self.run(point)[1] if self.backward or self.grad is True else []
            given = self.gradients(point, rest, g)
            return [self.array(given[name], f"the gradient of {name}") for name in point]

        if self.grad is None:
            rows = [arrays(g) for g in upstreams]
        else:
            slopes = list(zip(arrays(upstreams[0]), point.values()))
            rows = [[chain(g, slope, x) for slope, x in slopes] for g in upstreams]
        for (name, x), result in zip(point.items(), rows[0]):
            if result.shape != x.shape and (result.size, x.size) != (1, 1):
                raise WrongShape(f"{name} has shape {x.shape}, but its gradient {result.shape}.")
        return rows


def call(function: Any, args: list[Any], keyword: str) -> Any:
    """Call the user's gradient. Where it seems to be of another form, say which forms there are."""
    if not callable(function) or not accepts(function, len(args)):
        raise TypeError(f"{keyword}= must be a function of {len(args)} argument(s) here.{USAGE}")
    try:
        return function(*args)
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        kind = ValueError if isinstance(error, ValueError | IndexError) else TypeError
        given = ", ".join(str(getattr(x, "shape", type(x).__name__)) for x in args)
        raise kind(f"{keyword}= was called with ({given}), and raised {error!r}.{USAGE}") from error


def chain(g: Array, slope: Array, x: Array) -> Array:
    """Apply a gradient, a Jacobian or an elementwise derivative to the upstream gradient `g`."""
    if slope.dtype.kind == "f":  # the result's type tells how precise the gradient is
        g = g.astype(slope.dtype)
    if slope.shape == g.shape + x.shape:
        return np.tensordot(g, slope, g.ndim)
    if g.size == 1 or g.shape == slope.shape == x.shape:
        return np.asarray(slope * (g.item() if g.size == 1 else g))
    raise WrongShape(f"grad= must return the Jacobian, {g.shape + x.shape}, not {slope.shape}.")
