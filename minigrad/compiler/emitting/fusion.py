"""Decide which expressions get memory, and fuse all the others into the loops that use them."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minigrad.compiler.emitting.kernels import APPROXIMATE, Fused, Kernel, Operand
from minigrad.compiler.emitting.primitives import Expr, Layout, contiguous

MOST_FUSED = 12
"""Larger kernels would less often be equal, and so take longer to compile."""


class Place(NamedTuple):
    """Entries in an expression's memory, perhaps moved by the numbers in another place."""

    expr: Expr
    layout: Layout
    moves: "Place | None" = None


class Step(NamedTuple):
    """A kernel and its operands, or with no kernel a call into Python. It computes `expr`.

    The places that it writes to come first.
    """

    expr: Expr
    kernel: Kernel | None
    places: Sequence[Place]
    is_first_half: bool = False  # of a store


def memory_of(expr: Expr) -> Place:
    """All of an expression's own memory."""
    return Place(expr, contiguous(expr.value.shape))


def place_of(expr: Expr) -> Place:
    """Where to read an expression that has memory, or that is a view of one."""
    return Place(expr.inputs[0], expr.detail) if expr.is_plain_view() else memory_of(expr)


def _with_memory(exprs: Sequence[Expr], roots: Sequence[Expr]) -> set[Expr]:
    stored = {*roots, *[expr for expr in exprs if expr.kind not in ("map", "view")]}
    uses = collections.Counter(x for expr in exprs for x in set(expr.inputs))
    for expr in exprs:
        is_store = expr.kind == "store"
        for i, x in enumerate(expr.inputs):
            if expr.kind == "view" or (is_store and i == 2):
                stored.add(x)
            elif expr.kind in ("ufunc", "call"):
                stored.add(place_of(x).expr)
            elif x.kind == "map":  # its entries must not be worked out more than once each
                points = math.prod(expr.detail[0].shape) if is_store and i else expr.value.size
                if x.value.size < points:
                    stored.add(x)
    sizes: dict[Expr, int] = {}
    for expr in exprs:
        if expr.kind == "map":
            sizes[expr] = 1 + sum(sizes.get(x, 0) for x in expr.inputs if x not in stored)
            # To repeat one instruction on scalars takes less time than a kernel of its own.
            is_shared = uses[expr] > 1 and (expr.value.size > 1 or sizes[expr] > 1)
            # What is approximate gets a kernel of its own, to be checked alone.
            if is_shared or expr.detail in APPROXIMATE or sizes[expr] >= MOST_FUSED:
                stored.add(expr)
    return stored


def _broadcast(layout: Layout, ndim: int) -> tuple[int, ...]:
    return ((0,) * ndim + layout.strides)[len(layout.strides) :]


def _merge(shape: Sequence[int], strides: list[tuple[int, ...]]) -> tuple[tuple[int, ...], ...]:
    """The loops' shape and each operand's strides, in as few loops as will do."""
    loops: list[tuple[int, ...]] = []
    for count, *steps in zip(shape, *strides):
        if loops and all(outer == step * count for outer, step in zip(loops[-1][1:], steps)):
            loops[-1] = (loops[-1][0] * count, *steps)
        elif count != 1:
            loops.append((count, *steps))
    return tuple(zip(*loops)) or ((),) * (len(strides) + 1)


def _loop(expr: Expr, target: Place, value: Expr, stored: set[Expr], action: str) -> Step:
    """The step that takes `value` to `target`."""
    places: dict[Place, int] = {}

    def operand(place: Place) -> int:
        position = places.setdefault(place, len(places))
        if place.moves:
            operand(place.moves)
        return position

    def fuse(x: Expr) -> Fused | int:
        if x in stored and x is not expr:
            return operand(memory_of(x))
        if x.kind == "view":
            return operand(Place(x.inputs[0], x.detail, *map(memory_of, x.inputs[1:])))
        if x.kind in ("copy", "guard"):
            return fuse(x.inputs[0])
        return Fused(x.detail, x.inputs[-1].value.dtype, tuple(map(fuse, x.inputs)))

    operand(target)
    body, shape = fuse(value), target.layout.shape
    strides = [_broadcast(place.layout, len(shape)) for place in places]
    if not target.moves:  # the innermost loop gets the shortest steps
        dims = sorted(range(len(shape)), key=lambda d: -sum(abs(steps[d]) for steps in strides))
        shape, *strides = (tuple(part[d] for d in dims) for part in (shape, *strides))
    shape, *strides = _merge(shape, strides)
    dtypes = [place.expr.value.dtype for place in places]
    operands = map(Operand, dtypes, strides, [x.moves and places[x.moves] for x in places])
    return Step(expr, Kernel(shape, tuple(operands), body, action), [*places])


def _ufunc(expr: Expr) -> Step:
    places = [memory_of(expr), *map(place_of, expr.inputs)]
    dtypes = [place.expr.value.dtype for place in places]
    if expr.detail.name != "matmul":
        steps = [x.value.itemsize * (x.value.size > 1) for x in (*expr.inputs, expr)]
        loop = expr.detail._replace(sizes=(expr.value.size,), steps=tuple(steps))
        return Step(expr, Kernel((), tuple(Operand(dtype, ()) for dtype in dtypes), loop), places)
    out, a, b = layouts = [place.layout for place in places]
    shape, *strides = _merge(out.shape[:-2], [_broadcast(x, len(out.shape))[:-2] for x in layouts])
    # NumPy goes to BLAS only if even the strides of dimensions of size 1 look right for it.
    steps = [0, 0, 0]
    for x in a, b, out:
        (rows, columns), (down, across) = x.shape[-2:], x.strides[-2:]
        across = across if columns > 1 else 1
        steps += [n * dtypes[0].itemsize for n in (down if rows > 1 else columns * across, across)]
    loop = expr.detail._replace(sizes=(1, *a.shape[-2:], b.shape[-1]), steps=tuple(steps))
    return Step(expr, Kernel(shape, tuple(map(Operand, dtypes, strides)), loop), places)


def schedule(exprs: list[Expr], roots: Sequence[Expr]) -> Iterator[Step]:
    """The steps that compute `roots`. A store takes two: one fills its memory, and one writes."""
    needed = set(roots)
    for expr in reversed(exprs):
        needed.update(expr.inputs if expr in needed else ())
    exprs = [expr for expr in exprs if expr in needed]
    stored = _with_memory(exprs, roots)
    for expr in [x for x in exprs if x in stored]:
        whole = memory_of(expr)
        if expr.kind == "call":
            yield Step(expr, None, list(map(place_of, [*expr.detail.results, *expr.inputs])))
        elif expr.kind == "ufunc":
            yield _ufunc(expr)
        elif expr.kind == "store":
            (old, value, *moves), (layout, action) = expr.inputs, expr.detail
            target = Place(expr, layout, *map(memory_of, moves))
            yield _loop(expr, whole, old, stored, "write")._replace(is_first_half=True)
            yield _loop(expr, target, value, stored, action)
        elif expr.kind in ("map", "view", "copy", "guard") and expr.value.size:
            yield _loop(expr, whole, expr, stored, "guard" if expr.kind == "guard" else "write")
