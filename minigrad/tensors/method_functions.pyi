"""Each function here is the `Tensor` method of its name. `python tests/stubs.py` writes this."""

# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from typing import Any

from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor
from minigrad.tensors.methods.products import SVD, Slogdet
from minigrad.tensors.methods.reductions import Dim, Extremes, Flag, Histogram
from minigrad.tensors.random import Generator

def abs(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The absolute value. Its derivative at 0 is taken as 0."""

def absolute(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The absolute value. Its derivative at 0 is taken as 0."""

def acos(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse cosine."""

def acosh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `cosh`."""

def add(input: Value, other: Value, *, alpha: Value = 1, out: Tensor | None = None) -> Tensor:
    """`x + alpha * other`."""

def addcdiv(input: Value, tensor1: Value, tensor2: Value, *, value: Value = 1, out: Tensor | None = None) -> Tensor:
    """`x + value * tensor1 / tensor2`."""

def addcmul(input: Value, tensor1: Value, tensor2: Value, *, value: Value = 1, out: Tensor | None = None) -> Tensor:
    """`x + value * tensor1 * tensor2`."""

def addmm(input: Value, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """`beta * x + alpha * (mat1 @ mat2)`. With `beta=0`, a NaN in `x` is left out."""

def all(input: Value, dim: Dim = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Whether all entries are true."""

def allclose(input: Value, other: Value, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, *, out: Tensor | None = None) -> bool:
    """Whether all entries are within `atol + rtol * abs(other)` of `other`."""

def amax(input: Value, dim: Dim = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The largest entries. A tie splits the gradient."""

def amin(input: Value, dim: Dim = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The smallest entries. A tie splits the gradient."""

def any(input: Value, dim: Dim = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Whether any entry is true."""

def arccos(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse cosine."""

def arccosh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `cosh`."""

def arcsin(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse sine."""

def arcsinh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sinh`."""

def arctan(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse tangent."""

def arctan2(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The angle of the point `(other, x)`."""

def arctanh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `tanh`."""

def argmax(input: Value, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The index of the first largest entry along `dim`, or in the flattened tensor."""

def argmin(input: Value, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The index of the first smallest entry along `dim`, or in the flattened tensor."""

def argsort(input: Value, dim: int = -1, descending: bool = False, *, stable: bool = True, out: Tensor | None = None) -> Tensor:
    """The indices that sort along `dim`. NaN is the largest, and ties keep their order."""

def asin(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse sine."""

def asinh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sinh`."""

def atan(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse tangent."""

def atan2(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The angle of the point `(other, x)`."""

def atanh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `tanh`."""

def baddbmm(input: Value, batch1: Tensor, batch2: Tensor, *, out: Tensor | None = None, **scales: float) -> Tensor:
    """`addmm` for batches of matrices."""

def bernoulli(input: Value, *, generator: Any = None, out: Tensor | None = None) -> Tensor:
    """1 with the probability that each entry gives, and else 0."""

def bincount(input: Value, weights: Tensor | None = None, minlength: int = 0, *, out: Tensor | None = None) -> Tensor:
    """How often each of 0, 1, 2 ... occurs, or the sum of its `weights`."""

def bitwise_and(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x & other`."""

def bitwise_not(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`~x`."""

def bitwise_or(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x | other`."""

def bitwise_xor(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x ^ other`."""

def bmm(input: Value, mat2: Value, *, out: Tensor | None = None) -> Tensor:
    """The products of two batches of matrices."""

def broadcast_to(input: Value, *sizes: Any, size: Any = None, out: Tensor | None = None) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 stays as it is."""

def ceil(input: Value, *, out: Tensor | None = None) -> Tensor:
    """Round up."""

def chunk(input: Value, chunks: int, dim: int = 0, *, out: Tensor | None = None) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of equal size, but for the last."""

def clamp(input: Value, min: Value = None, max: Value = None, *, out: Tensor | None = None) -> Tensor:
    """Limit the entries to a range. Either end may be left out."""

def clamp_max(input: Value, max: Value, *, out: Tensor | None = None) -> Tensor:
    """`clamp(max=max)`."""

def clamp_min(input: Value, min: Value, *, out: Tensor | None = None) -> Tensor:
    """`clamp(min=min)`."""

def clip(input: Value, min: Value = None, max: Value = None, *, out: Tensor | None = None) -> Tensor:
    """Limit the entries to a range. Either end may be left out."""

def clone(input: Value, *, out: Tensor | None = None) -> Tensor:
    """A copy that stays in the graph."""

def cos(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The cosine."""

def cosh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic cosine."""

def count_nonzero(input: Value, dim: Dim = None, *, out: Tensor | None = None) -> Tensor:
    """The number of entries that are not 0."""

def cumprod(input: Value, dim: int, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """The running product along `dim`."""

def cumsum(input: Value, dim: int, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """The running sum along `dim`."""

def det(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The determinant."""

def diag(input: Value, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """A matrix with this vector on a diagonal, or a diagonal of this matrix."""

def diag_embed(input: Value, offset: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Matrices with the last dimension on a diagonal."""

def diagonal(input: Value, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Tensor | None = None) -> Tensor:
    """A view of a diagonal across two dimensions, as the last dimension."""

def diff(input: Value, n: int = 1, dim: int = -1, *, out: Tensor | None = None) -> Tensor:
    """Each entry less the one before it, `n` times over."""

def dist(input: Value, other: Tensor, p: float = 2, *, out: Tensor | None = None) -> Tensor:
    """The p-norm of the difference."""

def div(input: Value, other: Value, *, rounding_mode: str | None = None, out: Tensor | None = None) -> Tensor:
    """`x / other`, rounded down with "floor" and toward 0 with "trunc"."""

def divide(input: Value, other: Value, *, rounding_mode: str | None = None, out: Tensor | None = None) -> Tensor:
    """`x / other`, rounded down with "floor" and toward 0 with "trunc"."""

def dot(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The inner product of two vectors."""

def eq(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x == y`, entry by entry."""

def equal(input: Value, other: Value, *, out: Tensor | None = None) -> bool:
    """Whether the shape and all entries are those of `other`."""

def erf(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The error function."""

def erfc(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`1 - erf(x)`, accurate for large `x`."""

def exp(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The exponential."""

def exp2(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`2 ** x`."""

def expm1(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`exp(x) - 1`, accurate near 0."""

def flatten(input: Value, start_dim: int = 0, end_dim: int = -1, *, out: Tensor | None = None) -> Tensor:
    """Merge a run of dimensions into one, from `start_dim` to `end_dim`."""

def flip(input: Value, *order: Any, dims: Any = None, out: Tensor | None = None) -> Tensor:
    """Reverse the order along `dims`."""

def float_power(input: Value, exponent: Value, *, out: Tensor | None = None) -> Tensor:
    """`pow` in float64."""

def floor(input: Value, *, out: Tensor | None = None) -> Tensor:
    """Round down."""

def floor_divide(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x // other`."""

def fmod(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The remainder with the sign of `x`."""

def gather(input: Value, dim: int, index: Value, *, out: Tensor | None = None) -> Tensor:
    """Pick entries along `dim`: for a matrix and `dim=1`, `out[i, j] = x[i, index[i, j]]`."""

def ge(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x >= other`, entry by entry."""

def gt(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x > other`, entry by entry."""

def histc(input: Value, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None) -> Tensor:
    """The counts of `histogram` from `min` to `max`, or over all entries if those are equal."""

def histogram(input: Value, bins: Value = 100, *, range: Any = None, density: bool = False, out: Tensor | None = None) -> Histogram:
    """The count in each of `bins` equal bins, or between given edges. It has no gradient."""

def hypot(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`sqrt(x**2 + other**2)`, without overflow."""

def index_add(input: Value, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """`index_add_` on a copy."""

def index_copy(input: Value, dim: int, index: Tensor, source: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`index_copy_` on a copy."""

def index_fill(input: Value, dim: int, index: Tensor, value: Value, *, out: Tensor | None = None) -> Tensor:
    """`index_fill_` on a copy."""

def index_put(input: Value, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False, *, out: Tensor | None = None) -> Tensor:
    """`index_put_` on a copy."""

def index_select(input: Value, dim: int, index: Value, *, out: Tensor | None = None) -> Tensor:
    """The slices along `dim` that a vector of indices names."""

def inner(input: Value, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sums of products along the last dimension of both."""

def inverse(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The inverse matrix."""

def is_floating_point(input: Value, *, out: Tensor | None = None) -> bool:
    """Whether the entries are floats."""

def isclose(input: Value, other: Value, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, *, out: Tensor | None = None) -> Tensor:
    """True where an entry is within `atol + rtol * abs(other)` of `other`."""

def isfinite(input: Value, *, out: Tensor | None = None) -> Tensor:
    """True where an entry is neither NaN nor infinite."""

def isinf(input: Value, *, out: Tensor | None = None) -> Tensor:
    """True where an entry is infinite."""

def isnan(input: Value, *, out: Tensor | None = None) -> Tensor:
    """True where an entry is NaN."""

def le(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x <= other`, entry by entry."""

def lerp(input: Value, end: Value, weight: Value, *, out: Tensor | None = None) -> Tensor:
    """The point that is a fraction `weight` of the way to `end`."""

def log(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm."""

def log10(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""

def log1p(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + x)`, accurate near 0."""

def log2(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""

def log_softmax(input: Value, dim: int, dtype: Any = None, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""

def logaddexp(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`log(exp(x) + exp(other))`, without overflow."""

def logdet(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the determinant, or NaN if that is negative."""

def logical_and(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """True where neither entry is 0."""

def logical_not(input: Value, *, out: Tensor | None = None) -> Tensor:
    """True where an entry is 0."""

def logical_or(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """True where either entry is not 0."""

def logical_xor(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """True where just one of the entries is 0."""

def logit(input: Value, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sigmoid`, of entries that are first kept `eps` away from 0 and 1."""

def logsumexp(input: Value, dim: Dim, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""

def lt(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x < other`, entry by entry."""

def masked_fill(input: Value, mask: Value, value: Value, *, out: Tensor | None = None) -> Tensor:
    """`value` where `mask` holds, and this tensor elsewhere."""

def masked_select(input: Value, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A vector of the entries where `mask` holds."""

def matmul(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, as `@`: shapes (..., n, k) and (..., k, m) give (..., n, m)."""

def max(input: Value, dim: Any = None, keepdim: bool = False, *, out: Tensor | None = None) -> Any:
    """The largest entry; along `dim`, `(values, indices)`; given a tensor, `maximum`."""

def maximum(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The larger of two. A tie splits the gradient."""

def mean(input: Value, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """The mean of all entries, or along `dim`. The arguments are those of `sum`."""

def median(input: Value, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Any:
    """The middle entry, or the lower of two; along `dim`, `(values, indices)`."""

def min(input: Value, dim: Any = None, keepdim: bool = False, *, out: Tensor | None = None) -> Any:
    """The smallest entry; along `dim`, `(values, indices)`; given a tensor, `minimum`."""

def minimum(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """The smaller of two. A tie splits the gradient."""

def mm(input: Value, mat2: Value, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""

def moveaxis(input: Value, source: int | Sequence[int], destination: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    """Move dimensions to new places. The others keep their order."""

def movedim(input: Value, source: int | Sequence[int], destination: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    """Move dimensions to new places. The others keep their order."""

def mul(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x * other`."""

def multinomial(input: Value, num_samples: int, replacement: bool = False, *, generator: Generator | None = None, out: Tensor | None = None) -> Tensor:
    """Draw indices at random, in proportion to a vector of weights or to each row's."""

def multiply(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x * other`."""

def mv(input: Value, vec: Value, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector."""

def nan_to_num(input: Value, nan: float = 0.0, posinf: Any = None, neginf: Any = None, *, out: Tensor | None = None) -> Tensor:
    """Replace NaN, and the infinities: by default with the largest finite numbers."""

def narrow(input: Value, dim: int, start: int, length: int, *, out: Tensor | None = None) -> Tensor:
    """A view of `length` slices along `dim`, from `start` on."""

def ne(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x != y`, entry by entry."""

def neg(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`-x`."""

def negative(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`-x`."""

def nonzero(input: Value, *, as_tuple: bool = False, out: Tensor | None = None) -> Any:
    """The index of each entry that is not 0, as a row; or a vector for each dimension."""

def norm(input: Value, p: Any = 'fro', dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """The p-norm of the entries, Euclidean by default."""

def numel(input: Value, *, out: Tensor | None = None) -> int:
    """The number of entries."""

def outer(input: Value, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Each entry of a vector times each entry of another."""

def permute(input: Value, *order: Any, dims: Any = None, out: Tensor | None = None) -> Tensor:
    """Put the dimensions in another order: the result's kth is `order[k]` of this tensor."""

def positive(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`+x`."""

def pow(input: Value, exponent: Value, *, out: Tensor | None = None) -> Tensor:
    """Raise to a power."""

def prod(input: Value, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """The product of all entries, or along `dim`."""

def ravel(input: Value, *, out: Tensor | None = None) -> Tensor:
    """All entries as a contiguous vector: a view if they are in order, and else a copy."""

def reciprocal(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`1 / x`."""

def relu(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`max(x, 0)`. Its derivative at 0 is taken as 0."""

def remainder(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x % other`, the remainder with the sign of `other`."""

def repeat_interleave(input: Value, repeats: int | Tensor, dim: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """Repeat each slice along `dim`, or each entry: all alike, or each by its own count."""

def reshape(input: Value, *sizes: Any, shape: Any = None, out: Tensor | None = None) -> Tensor:
    """The same entries in another shape, as a view if possible. One size may be -1."""

def roll(input: Value, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    """Shift entries along `dims`, or as if flattened. Those that drop off come round again."""

def round(input: Value, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Round to so many decimals. A half goes to the even neighbour."""

def rsqrt(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`1 / sqrt(x)`."""

def scatter(input: Value, dim: int, index: Tensor, src: Value = None, *, value: Value = None, out: Tensor | None = None) -> Tensor:
    """`scatter_` on a copy."""

def scatter_add(input: Value, dim: int, index: Tensor, src: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`scatter_add_` on a copy."""

def select(input: Value, dim: int, index: int, *, out: Tensor | None = None) -> Tensor:
    """A view of one slice along `dim`."""

def sigmoid(input: Value, *, out: Tensor | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""

def sign(input: Value, *, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1."""

def sin(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The sine."""

def sinh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic sine."""

def slogdet(input: Value, *, out: Tensor | None = None) -> Slogdet:
    """The sign of the determinant, and the logarithm of its size."""

def softmax(input: Value, dim: int, dtype: Any = None, *, out: Tensor | None = None) -> Tensor:
    """Logits as probabilities: `exp(x) / sum(exp(x))` along `dim`, without overflow."""

def sort(input: Value, dim: int = -1, descending: bool = False, *, stable: bool = True, out: Tensor | None = None) -> Extremes:
    """The sorted entries, and the indices that they came from."""

def split(input: Value, split_size_or_sections: int | Sequence[int], dim: int = 0, *, out: Tensor | None = None) -> tuple[Tensor, ...]:
    """Cut into views of one size, or of the given sizes."""

def sqrt(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The square root."""

def square(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The square."""

def squeeze(input: Value, dim: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    """Drop dimensions of size 1: all of them, or those among `dim`."""

def std(input: Value, dim: Dim = None, unbiased: Flag = None, keepdim: bool = False, *, correction: Any = None, out: Tensor | None = None) -> Tensor:
    """The standard deviation, the square root of `var`."""

def sub(input: Value, other: Value, *, alpha: Value = 1, out: Tensor | None = None) -> Tensor:
    """`x - alpha * other`."""

def subtract(input: Value, other: Value, *, alpha: Value = 1, out: Tensor | None = None) -> Tensor:
    """`x - alpha * other`."""

def sum(input: Value, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """The sum of all entries, or along `dim`."""

def svd(input: Value, some: bool = True, *, out: Tensor | None = None) -> SVD:
    """PyTorch's older form of `linalg.svd`, with `x = U @ diag(S) @ V.T`."""

def swapaxes(input: Value, dim0: int, dim1: int, *, out: Tensor | None = None) -> Tensor:
    """Swap two dimensions, as a view."""

def t(input: Value, *, out: Tensor | None = None) -> Tensor:
    """Transpose a matrix."""

def take(input: Value, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Pick from the flattened entries."""

def take_along_dim(input: Value, indices: Tensor, dim: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """Like `gather`, but the other dimensions broadcast."""

def tan(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The tangent."""

def tanh(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent."""

def tile(input: Value, *sizes: Any, dims: Any = None, out: Tensor | None = None) -> Tensor:
    """Like `repeat`, with a count of 1 for leading dimensions that are given none."""

def topk(input: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Tensor | None = None) -> Extremes:
    """The `k` largest or smallest entries along `dim`, and their indices."""

def trace(input: Value, *, out: Tensor | None = None) -> Tensor:
    """The sum of a matrix's diagonal."""

def transpose(input: Value, dim0: int, dim1: int, *, out: Tensor | None = None) -> Tensor:
    """Swap two dimensions, as a view."""

def tril(input: Value, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Zero the entries above a diagonal."""

def triu(input: Value, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Zero the entries below a diagonal."""

def true_divide(input: Value, other: Value, *, out: Tensor | None = None) -> Tensor:
    """`x / other`."""

def trunc(input: Value, *, out: Tensor | None = None) -> Tensor:
    """Round toward 0."""

def unbind(input: Value, dim: int = 0, *, out: Tensor | None = None) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`."""

def unflatten(input: Value, dim: int, sizes: Sequence[int], *, out: Tensor | None = None) -> Tensor:
    """Split one dimension into several."""

def unique(input: Value, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None, *, out: Tensor | None = None) -> Any:
    """The distinct entries or slices in order; if asked, each one's index, and the counts."""

def unsqueeze(input: Value, dim: int, *, out: Tensor | None = None) -> Tensor:
    """Insert a dimension of size 1 at position `dim`."""

def var(input: Value, dim: Dim = None, unbiased: Flag = None, keepdim: bool = False, *, correction: Any = None, out: Tensor | None = None) -> Tensor:
    """The variance: `sum((x - mean) ** 2) / (N - correction)`, by default over N - 1."""
