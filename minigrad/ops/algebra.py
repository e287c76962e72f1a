"""Matrix products, `einsum` and linear systems."""

import math
import string

import numpy as np

from minigrad.ops.kernels import BLOCK, product
from minigrad.ops.op import Array, ByInput, Op, ShapeError, Value
from minigrad.ops.shape import reshape


def _rows(x: Value) -> Value:
    """`x` as a matrix, with its batch dimensions folded into the rows."""
    return x if x.ndim == 2 else reshape(x, shape=(math.prod(x.shape[:-1]), x.shape[-1]))


def _matmul(a: Array, b: Array) -> Array:
    if not (getattr(a, "ndim", 0) and getattr(b, "ndim", 0)):
        return np.matmul(a, b)  # it raises
    if a.ndim > b.ndim == 2:  # one large product beats many small ones
        return product(_rows(a), b).reshape(*a.shape[:-1], b.shape[1])
    if a.ndim > 1 < b.ndim:
        return product(a, b)
    if a.shape[-1] > BLOCK and a.dtype == b.dtype == np.float32:
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float32)
    return a @ b


def _left_vjp(g: Value, out: Value, a: Value, b: Value) -> Value:
    if a.ndim == b.ndim == 2:
        return product(g, b.T)
    if b.ndim == 1:
        return g[..., None] * b
    return matmul(b, g[..., None])[..., 0] if a.ndim == 1 else matmul(g, b.mT)


def _right_vjp(g: Value, out: Value, a: Value, b: Value) -> Value:
    if b.ndim == 2:
        return product(a.T, g) if a.ndim == 2 else product(_rows(a).T, _rows(g))
    if b.ndim == 1:
        return g[..., None] * a
    return a[:, None] * g[..., None, :] if a.ndim == 1 else matmul(a.mT, g)


_FIT = "the left one's columns must equal the right one's rows, and batches must broadcast"
matmul = Op("matmul", _matmul, _left_vjp, _right_vjp, needs=_FIT)


def _linear(x: Array, weight: Array, bias: Array = None) -> Array:
    if weight.ndim != 2:
        raise ShapeError("the weight must have the shape (out_features, in_features)")
    out = x.dot(weight.T) if x.ndim == 2 and x.shape[1] <= BLOCK else _matmul(x, weight.T)
    if bias is None:
        return out
    if bias.ndim != 1 or bias.dtype is not out.dtype:
        return out + bias
    out += bias if len(bias) != 1 else bias.squeeze()  # a lone number needs no broadcast
    return out


linear = Op(
    "linear",
    _linear,
    lambda g, out, x, weight, bias=None: product(g, weight) if g.ndim == 2 else matmul(g, weight),
    lambda g, out, x, weight, bias=None: product(_rows(g).T, _rows(x)),
    lambda g, out, x, weight, bias: g,
    needs="the input's last size must be in_features, the weight's last size, and the bias's must "
    "be the weight's first. N samples of one feature have the shape (N, 1): see unsqueeze(1).",
)


def spell_out(equation: str, ndims: list[int]) -> str:
    """An einsum equation with its output written out and letters in place of each `...`."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    hidden = [n - len(term.replace("...", "")) for term, n in zip(terms, ndims)]
    fits = all(n == 0 or (n > 0 and "..." in term) for term, n in zip(terms, hidden))
    if len(terms) != len(ndims) or not fits:
        raise ShapeError(
            f"einsum: {equation!r} does not fit operands of {ndims} dimensions. "
            "Give each operand one term, with one letter per dimension."
        )
    spare = "".join(c for c in string.ascii_letters if c not in equation)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    terms = [term.replace("...", spare[len(spare) - n :]) for term, n in zip(terms, hidden)]
    return f"{','.join(terms)}->{output.replace('...', spare)}"


def _einsum(*xs: Array, equation: str) -> Array:
    # Planning a contraction lets it use BLAS, but takes longer than a small one does.
    work = math.prod(np.size(x) for x in xs)
    if work > BLOCK and np.result_type(*[getattr(x, "dtype", x) for x in xs]) == np.float32:
        left, output = equation.split("->")
        sizes = dict(zip(left.replace(",", ""), [n for x in xs for n in np.shape(x)]))
        if math.prod(n for letter, n in sizes.items() if letter not in output) > BLOCK:
            wide = [x * np.float64(1) for x in xs]
            return _einsum(*wide, equation=equation).astype(np.float32)
    return np.einsum(equation, *xs, optimize=work > 1_000_000)


def _einsum_vjp(g: Value, out: Value, *xs: Value, equation: str) -> ByInput:
    left, output = equation.split("->")
    terms = left.split(",")

    def vjp(i: int) -> Value:
        factors = [(output, g), *[pair for j, pair in enumerate(zip(terms, xs)) if j != i]]
        known = {pair for term, x in factors for pair in zip(term, x.shape)}
        spare = (c for c in string.ascii_letters if c not in equation)
        target = ""
        for letter, n in zip(terms[i], xs[i].shape):
            if letter in target:  # a diagonal: the gradient is zero off it
                target += next(spare)
                factors.append((letter + target[-1], np.eye(n, dtype=g.dtype)))
            else:
                target += letter
                if (letter, n) not in known:  # summed over alone: the same for every entry
                    factors.append((letter, np.ones(n, g.dtype)))
        spelled = f"{','.join(term for term, _ in factors)}->{target}"
        return einsum(*[x for _, x in factors], equation=spelled)

    return vjp


einsum = Op("einsum", _einsum, joint_vjp=_einsum_vjp)


def _solve_vjp(g: Value, out: Value, a: Value, b: Value) -> ByInput:
    pulled = solve(a.mT, g)
    return lambda i: pulled if i else -pulled @ out.mT


_SQUARE = "the matrix must be square, with as many rows as the right-hand side"
solve = Op("solve", np.linalg.solve, joint_vjp=_solve_vjp, needs=_SQUARE)
