"""One call of a function under a transform: what goes in, and what kind of thing comes out."""

import numbers
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.arrays.array import Array, Float, asarray, from_tensor, is_traced
from minigrad.arrays.base import NDArray, in_transform, inside
from minigrad.arrays.labels import Labelled, axes_of
from minigrad.engine.backward import chain_rule
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import Node, ancestors, leaf
from minigrad.engine.wrappers import leading_to, pruned
from minigrad.ops.op import Traced, observer
from minigrad.tensors import ShapeError, Tensor, enable_grad, zeros_like
from minigrad.tensors.backward.passes import backpropagate
from minigrad.tensors.methods.exits import reaches_leaf, transform_inputs
from minigrad.trees import leaves, refill, tree_map

Argnums: TypeAlias = int | Sequence[int]

_PYTORCH_SPELLING = re.compile(r"'(keep)?dim'|'int' object is not callable|ndarray\.view")


def _packed(tree: Any) -> Any:
    """A list of numbers is one array. In any other nesting, each item stands alone."""
    if type(tree) not in (list, tuple) or any(isinstance(x, dict) for x in tree):
        return tree
    return asarray(tree) if all(isinstance(x, numbers.Real) for x in leaves(tree)) else tree


def _variable(x: Any) -> Tensor:
    """A tensor with a node of its own, which keeps this derivative apart from an outer one."""
    tensor = asarray(x).tensor
    if tensor.dtype.kind != "f":
        tensor = tensor.double()
    elif isinstance(x, Traced):
        tensor = tensor.clone()
    if not tensor.requires_grad:
        tensor.requires_grad_()._current_node().note(from_arrays=not isinstance(x, Tensor))
    return tensor  # type: ignore[no-any-return]


def _retire(variables: Iterable[Tensor]) -> None:
    """From now on, a value that depends on these alone counts as a constant."""
    for x in variables:
        if x.is_leaf:
            x._current_node().note(cut=True)


def _argument(x: Any, variable: Tensor) -> Any:
    """What the function gets for `x`. It is a copy, as the function may write to it."""
    if isinstance(x, Tensor):
        return variable.clone()
    if isinstance(x, np.matrix) or len(axes := axes_of(x) or ()) > 1:
        raise TypeError(f"cannot differentiate by a {type(x).__name__}: pass np.asarray of it")
    kind = Float if x.__class__ in (float, int, bool) else from_tensor if np.isscalar(x) else Array
    return Labelled(variable.clone(), x.index) if axes else kind(variable.clone())


def _guarded(f: Callable[[], None], inputs: list[Tensor]) -> None:
    """Call `f`. If a gradient was about to be lost in it, raise that error, caught or not."""
    nodes, refusals = [x._current_node() for x in inputs], list[Exception]()
    token = inside.set(True)
    try:
        transform_inputs.update(dict.fromkeys(nodes, refusals))
        f()
    except Exception as error:
        # NumPy and SciPy hide the first one behind their own words, or go on and meet another.
        if refusals and error is not refusals[0]:
            raise refusals[0].with_traceback(error.__traceback__) from None
        if _PYTORCH_SPELLING.search(str(error)) and not hasattr(error, "__notes__"):
            error.add_note("An array has NumPy's methods here too. For PyTorch's, pass a tensor.")
        raise
    finally:
        inside.reset(token)
        for node in nodes:
            transform_inputs.pop(node, None)
        _retire(inputs)
    if refusals:
        refusals[0].add_note("The function caught this, which changed what it computes.")
        raise refusals[0]


class DifferentiatedCall:
    """The graph from the arguments at `argnums` to what `f` returns."""

    def __init__(self, f: Any, argnums: Argnums, args: Any, kwargs: Any, has_aux: bool) -> None:
        positions = [argnums] if isinstance(argnums, int) else argnums
        if not all(-len(args) <= i < len(args) for i in positions):
            raise TypeError(f"argnums={argnums}, but {len(args)} argument(s) came by position")
        self.start, self.has_aux, self.given = leaf(False), has_aux, leaves([args, kwargs])
        variables, args = {}, list(args)
        with enable_grad():
            for i in {i % len(args) for i in positions}:
                variables[i] = tree_map(_variable, arg := _packed(args[i]))
                args[i] = refill(arg, map(_argument, leaves(arg), leaves(variables[i])))
            chosen = tuple(variables[i % len(args)] for i in positions)
            self.arguments = chosen[0] if isinstance(argnums, int) else chosen
            self.inputs: list[Tensor] = leaves(self.arguments)
            _guarded(lambda: self._take_output(f(*args, **kwargs)), self.inputs)
        self._choose_result_type([])

    def _take_output(self, output: Any) -> None:
        if self.has_aux and (not isinstance(output, tuple | list) or len(output) != 2):
            raise TypeError("with has_aux=True the function must return (result, aux)")
        self.aux: Any = output[1] if self.has_aux else None
        output = output[0] if self.has_aux else output
        if output is None:
            raise TypeError("the function returned None: it must return what to differentiate")
        self.returns_tensors = any(isinstance(y, Tensor) for y in leaves(output))
        self.output = tree_map(lambda y: asarray(y).tensor, output)
        self.outputs: list[Tensor] = leaves(self.output)

    def _choose_result_type(self, vectors: Sequence[Any]) -> None:
        """Decide what the results are, given that `vectors` go into them too.

        They stay in the graph if they depend on anything outside that needs a gradient.
        """
        more = [x for x in (*vectors, *leaves(self.aux)) if isinstance(x, Tensor | NDArray)]
        roots = [x._current_node() for x in (*self.outputs, *more)]
        self.nodes, first = ancestors(*roots, since=self.start), self.start.order
        sources = [*roots, *[x for node in self.nodes for x in node.inputs]]
        self.outside = {x for x in sources if x.requires_grad and (x.order > first or not x.op)}
        self.outside -= {x._current_node() for x in self.inputs}
        nested, given = in_transform(), [*self.given, *vectors]
        is_tied = any("cut" not in x.notes for x in self.outside)
        self.create_graph = grad_mode.get() and is_tied and (nested or reaches_leaf(self.outside))
        # Outside a transform or a compiler's trace, such an array is one that was kept from one.
        stand_ins = (nested or bool(observer.get())) and is_traced(given, NDArray)
        self.as_arrays = self.create_graph or stand_ins
        # The first test spares most nested calls the search for a parameter.
        may_train = self.create_graph and (self.returns_tensors or not nested)
        trains = may_train and reaches_leaf(self.outside, "from_arrays")
        self.as_tensors = trains or any(isinstance(x, Tensor) for x in given)

    def vectors(self, given: Sequence[Any], like: Sequence[Any], what: str) -> list[Tensor]:
        """The tangents or cotangents that the user gave, in the order of the leaves of `like`."""

        def matched(v: Any, x: Any) -> list[Any]:
            if isinstance(x, dict) and isinstance(v, dict) and v.keys() == x.keys():
                return matched([v[key] for key in x], list(x.values()))
            if isinstance(x, list | tuple) and isinstance(v, list | tuple) and len(v) == len(x):
                return [part for pair in zip(v, x) for part in matched(*pair)]
            if isinstance(x, Tensor) and not isinstance(v, dict) and asarray(v).shape == x.shape:
                return [v]
            shapes = tree_map(lambda part: tuple(part.shape), x)
            raise ShapeError(f"the {what} must have the nesting and the shapes {shapes}")

        found = matched(given, like)
        self._choose_result_type(leaves(found))
        return [asarray(v).tensor for v in found]

    def pull(self, seeds: Any, xs: Sequence[Tensor], record: bool = False) -> list[Tensor]:
        """Given outputs and their cotangents, the gradients of `xs`, with zeros for unused ones."""
        start: dict[Node, Tensor] = {}
        for y, v in seeds:
            if y.requires_grad:
                node, seed = y._current_node(), y._seed(v)
                start[node] = start[node] + seed if node in start else seed
        wanted, grads = {x._current_node() for x in xs}, {}
        if start and wanted:
            is_partial = self.outside or xs is not self.inputs
            rule = pruned(chain_rule, leading_to(wanted, start)) if is_partial else chain_rule
            grads = backpropagate(start, wanted, rule, record or self.create_graph).grads
        found = [grads.get(x._current_node()) for x in xs]
        return [zeros_like(x) if g is None else g.to(x.dtype) for g, x in zip(found, xs)]

    @enable_grad()
    def linearized(self, ys: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """A cotangent for each output, and the gradients as a recorded linear function of them."""
        # They all differ, since equal ones would hide that repeated eigenvalues have no gradient.
        waves = (2 + np.sin(np.arange(y.numel()) + i / 2) for i, y in enumerate(ys))
        cotangents = [_variable(v.reshape(y.shape).astype(y.dtype)) for v, y in zip(waves, ys)]
        pulled = self.pull(zip(ys, cotangents), self.inputs, record=True)
        _retire(cotangents)
        return cotangents, pulled

    def result(self, x: Any) -> Any:
        """A value as the caller gets it."""
        if not isinstance(x, Tensor | NDArray):
            return x
        if not (self.as_tensors or self.as_arrays):
            return np.array(x._read(), order="C")[()]
        tensor = grad_mode.run(self.create_graph, x.clone)
        return tensor if self.as_tensors else from_tensor(tensor)

    def results(self, per_input: Iterable[Tensor]) -> Any:
        """One result for each input, nested as the arguments were."""
        return refill(self.arguments, map(self.result, per_input))

    def with_aux(self, result: Any) -> Any:
        """`(result, aux)` if the function has an `aux`."""
        return (result, tree_map(self.result, self.aux)) if self.has_aux else result
