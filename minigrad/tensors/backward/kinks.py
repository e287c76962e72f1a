"""Second derivatives of smooth functions that pass through a kink, such as `norm(x) ** 2` at 0.

A convention for the derivative at the kink gives the right gradient there, but differentiating it
again loses a term of the form 0 / 0. A recorded pass finds the limit by l'Hôpital's rule, and adds
the term. Its value is 0, so only higher derivatives change.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from minigrad.engine.backward import ChainRule, chain_rule, walk
from minigrad.engine.forward import TensorBase, lift
from minigrad.engine.node import Node
from minigrad.engine.wrappers import on_tensors
from minigrad.ops import arithmetic, factor, memory, reduce, spectral
from minigrad.ops.arithmetic import add, div, mul, neg, sub
from minigrad.ops.op import Array, Results, Value
from minigrad.ops.select import dense, where
from minigrad.ops.shape import cast

_ON_SIZES = {add: add, sub: add, mul: mul, div: div, neg: arithmetic.abs}
"""For an op of arithmetic, the one that gives the size of its result if nothing cancels."""


def _as_root(node: Node) -> reduce.Root | None:
    """How a node is the square root of a sum of squares, if it is one."""
    describe = reduce.ROOTS.get(node.op.forward) if node.op and not node.released else None
    return describe(**node.args) if describe else None


def through_kinks(rule: ChainRule) -> ChainRule:
    """The chain rule on tensors, with the terms that a kink would lose."""
    # `norm(x) - log1p(norm(x))` has two nodes for one root, whose gradients are 0 only together.
    earlier: list[tuple[Node, Value]] = []

    def wrapper(node: Node, g: Value) -> Iterable[tuple[int, Value]]:
        if node.op in (spectral.eigh_op, spectral.svd_op):
            return ((i, contribution + _at_tie(node, g)) for i, contribution in rule(node, g))
        if (root := _as_root(node)) and (zero := node.value == 0).any():
            g = total = dense(g)
            for i in reversed(range(len(earlier))):
                if _same(earlier[i][0], node):
                    total = total + earlier.pop(i)[1]
            kink = zero & (total == 0)
            if (zero & ~kink).any():  # the terms of a gradient may cancel only to rounding
                rounding = 8 * float(np.finfo(g.dtype).eps) * _uncancelled(total)
                kink = kink | (zero & (abs(total) < rounding))
            if (zero & ~kink).any():
                earlier.append((node, where(kink, 0, total)))
            if total.requires_grad and kink.any():
                return _at_zero(node, root, total, kink, rule(node, g))
        return rule(node, g)

    return wrapper


def _uncancelled(x: Value, depth: int = 6) -> Value:
    """The size that `x` would have if the terms of its last few sums all had one sign."""
    node = x._current_node()
    if not depth or node.released or node.op not in _ON_SIZES:
        return abs(x.detach())
    inputs = (lift(x._wrap, *pair) for pair in zip(node.values, node.inputs))
    sizes = (_uncancelled(y, depth - 1) if isinstance(y, TensorBase) else abs(y) for y in inputs)
    return _ON_SIZES[node.op](*sizes)


def _at_zero(
    node: Node, root: reduce.Root, g: Value, kink: Value, contributions: Iterable[tuple[int, Value]]
) -> Iterator[tuple[int, Value]]:
    """A root r passes on g / r times the gradient of r**2 / 2. At 0, g / r tends to dg/dr."""
    seed = cast(kink, dtype=g.dtype)
    found = _derivatives(g, seed, node)
    derivative = sum(found.own, seed * 0)
    ratio = where(kink & derivative.isfinite(), derivative, 0)
    undefined = _has_no_limit(node, g, seed, derivative)
    dim, keepdim, half_gradient = root
    kink, undefined, ratio = (
        reduce.restore(y, node.values[0], dim, keepdim) for y in (kink, kink & undefined, ratio)
    )
    for i, contribution in contributions:
        x = half_gradient(where(kink, node.values[i], 0))
        if undefined.any():
            contribution = contribution + where(undefined, _change(x), 0) ** 0.5
        # The limit is right up to the third derivative. Later ones must not come out finite.
        if found.own or not found.is_complete:
            contribution = contribution + _change(x) ** (2.5 if found.is_complete else 1.5)
        yield i, contribution + ratio * x


def _has_no_limit(node: Node, g: Value, seed: Value, derivative: Value) -> Value:
    """Where g / r grows without bound, or depends on the direction, as for `abs(x) * abs(y)`."""
    weights = (2 + np.sin(np.arange(seed.numel()))).reshape(seed.shape).astype(seed.dtype)
    own, others, _ = _derivatives(g, seed * weights, node)
    if any(((g._wrap(x.value) == 0) & (s != 0)).any() for x, s in others):
        return True
    # If each entry of g moves with its own entry of r alone, the weights only scale the result.
    error = abs(sum(own, seed * 0) / weights - derivative)
    return ~(error <= float(np.finfo(g.dtype).eps) ** 0.5 * _uncancelled(derivative))


def _at_tie(node: Node, g: Value) -> Value:
    """For two values s, the Hessian holds (g1 - g2) / (s1 - s2). In a tie that tends to dg/ds."""
    (a,), is_svd = node.values, node.op is spectral.svd_op
    s, gs = node.value[is_svd], g[is_svd]
    k, tied = s.shape[-1], spectral.negligible(spectral.gaps(s), s)
    pairs = tied & ~np.eye(k, dtype=bool)
    has_zero = is_svd and spectral.negligible(s[..., None, :], s).any()
    if not pairs.any() and not (has_zero and a.shape[-1] != a.shape[-2]):
        return 0
    if has_zero or any(part is not None and part is not gs for part in g):
        return _change(a).sum() ** 0.5
    # Move the tied values apart, keeping their mean, and see how fast their gradients part.
    members, position = cast(tied, dtype=s.dtype), np.arange(k, dtype=s.dtype)
    apart = position - (members * position).sum(-1) / members.sum(-1)
    response = sum(x[is_svd] for x in _derivatives(gs, apart, node).own if x[is_svd] is not None)
    curvature = members @ (apart * response)[..., None] / (members @ (apart**2)[..., None])
    curvature = where(pairs, curvature.detach(), 0)
    scale = factor.peak(gs, 1)[..., None] + abs(curvature) * factor.peak(s, 1)[..., None]
    if (pairs & ~(abs(spectral.gaps(gs)) <= factor.rounding(s) ** 0.5 * scale)).any():
        return _change(a).sum() ** 0.5
    u = node.value[not is_svd][..., :k]
    v = node.value[2][..., :k, :].mT if is_svd else u
    turned = factor.symmetric(u.mT @ _change(a) @ v)
    return u @ (where(curvature.isfinite(), curvature, 0) * turned) @ v.mT + _change(a).sum() ** 1.5


def _change(x: Value) -> Value:
    """0, with the derivative 1. Its power n - 0.5 is 0 too, and has no finite nth derivative."""
    return x - x.detach()


class _Derivatives(NamedTuple):
    own: list[Value]  # at the kink, and at the nodes that repeat it
    others: list[tuple[Node, Value]]  # at other roots
    is_complete: bool  # if not, they are right but their own derivatives may not be


def _derivatives(y: Value, seed: Value, kink: Node) -> _Derivatives:
    """Gradients of `sum(seed * y)`, by a recorded pass of its own."""
    own, others, zeros, is_complete = [], [], 0, True

    def rule(node: Node, g: Value) -> Iterable[tuple[int, Value]]:
        nonlocal zeros, is_complete
        if node.released or not node.op or node.order == kink.order:
            return ()
        # A gradient of 0 matters only to the third derivative. Following every one would take
        # this pass through all of a long simulation, once for each of its steps.
        is_zero = type(g) is not Results and not dense(g).any()
        zeros += is_zero
        if is_zero and (node.op.kind == "user" or zeros > 64):
            is_complete = False
            return ()
        contributions = chain_rule(node, g)
        if node.op.kind == "select" and not is_zero:
            return [(i, part) for i, part in contributions if dense(part).any()]
        return contributions

    if y.requires_grad:
        for node, g in walk({y._current_node(): seed}, on_tensors(rule, y._wrap)):
            if _same(node, kink):
                own.append(dense(g))
            elif _as_root(node):
                others.append((node, dense(g)))
    return _Derivatives(own, others, is_complete)


def _same(a: Node, b: Node, depth: int = 12) -> bool:
    """Whether two nodes come alike from common ones, as the factors of `norm(x) * norm(x)` do."""
    if a.order == b.order or not (depth and a.op and b.op) or a.op.kind == "user" or a.released:
        return a.order == b.order
    if (a.op.forward, len(a.inputs)) != (b.op.forward, len(b.inputs)) or a.args != b.args:
        return False
    return all(
        _same(p, q, depth - 1)
        if p.requires_grad or q.requires_grad
        else np.array_equal(_constant(x), _constant(y))
        for p, q, x, y in zip(a.inputs, b.inputs, a.values, b.values)
    )


def _constant(x: Value) -> Array:
    return x._read() if isinstance(x, TensorBase) else memory.read.run((x,))
