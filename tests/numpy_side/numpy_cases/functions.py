"""NumPy's functions, apart from linear algebra and the plain calls of ufuncs."""

LINES = "\n".join(
    [
        *[
            f"np.{name}(x, axes, keepdims=keep); np.{name}(a)"
            for name in "sum mean prod max amax min amin var std ptp median any all".split()  # noqa: SIM905
        ],
        *[
            f"np.nan{name}(gaps, axes, keepdims=keep)"
            for name in "sum mean prod max min var std median".split()  # noqa: SIM905
        ],
        """
    np.sum(x, axes, float, where=mask, initial=s); np.mean(x, where=mask); np.var(u, ddof=1)
    np.max(x, axis, where=mask, initial=-1); np.std(x, axis, np.float64); np.median(gaps, axes)
    np.cumsum(a); np.cumsum(x, axis); np.cumprod(a); np.cumprod(x, axis); np.nancumsum(gaps, axis)
    np.nancumprod(gaps); np.nanvar(gaps, ddof=1); np.average(x, axes, keepdims=keep)
    np.average(x, axis, p); np.average(square, 1, abs(u)); np.average(x, weights=p)
    np.quantile(x, 0.3, axes, keepdims=keep); np.percentile(x, [0, 40, 100], axis)
    float64: np.nanquantile(gaps, [0.3, 1], axis); np.nanpercentile(gaps, 30)
    float64: np.quantile(u, abs(s) % 1)
    np.cov(square); np.cov(u, v, ddof=0); np.cov(square[:, :2], rowvar=False, bias=keep); np.cov(u)
    np.corrcoef(u, v); np.corrcoef(square, rowvar=keep)
    np.bincount([2, 0, 2], u[:3], 4); np.bincount((u > 0) + 1)
    np.argmax(x, axis, keepdims=keep); np.argmin(a); np.nanargmax(gaps); np.nanargmin(gaps, axis)
    np.argsort(x, axis, stable=True); np.argpartition(u, 1); np.lexsort((u, v)); np.argwhere(x > 0)
    np.searchsorted(np.sort(u), x); np.searchsorted([-0.5, 0.5], s, side="right"); np.nonzero(x > 0)
    np.digitize(x, [-0.5, 0.5]); np.flatnonzero(x > 0); np.count_nonzero(x > 0, axis); np.where(x)
    np.unravel_index(np.argmax(x), x.shape); np.ravel_multi_index(np.nonzero(x), x.shape)
    np.isin(x, x[:1]); np.isclose(x, y, atol=0.5); np.allclose(x, y); np.array_equal(x, x)
    np.isposinf(x); np.isneginf(x); np.isreal(x); np.iscomplex(x); np.iscomplexobj(x)
    np.isrealobj(x)
    np.shape(a); np.ndim(a); np.size(x, axis); np.result_type(x, y, 1.0) == np.float32
    np.tril_indices_from(m, k); np.triu_indices_from(m); np.diag_indices_from(square)
    np.unique(np.append(x, 0)); np.unique(u, return_inverse=True, return_counts=keep)

    np.reshape(a, -1); np.reshape(np.transpose(x), (-1, 1)); np.reshape(x, x.shape[::-1], order="F")
    np.ravel(a); np.ravel(x[::2]); np.ravel(x, "F"); np.squeeze(x[:1]); np.expand_dims(x, (0, -1))
    np.atleast_1d(a); np.atleast_2d(a, x); np.atleast_3d(a); np.transpose(a); np.matrix_transpose(m)
    np.transpose(m[None], (2, 0, 1)); np.swapaxes(x, 0, axis); np.moveaxis(x, axis, 0)
    np.rollaxis(x, axis); np.flip(x, axes); np.flipud(x); np.fliplr(m); np.rot90(m, k)
    np.broadcast_to(z, x.shape); np.broadcast_arrays(x, z, 1.0); np.diagonal(m, k); np.diag(m, k)
    np.split(x, [1, 3], axis); np.split(x, 2); np.array_split(x, 3, axis); np.hsplit(x, [1])
    np.vsplit(m, [1]); np.real(a); np.imag(x) + 0
    np.lib.stride_tricks.sliding_window_view(u, 2)

    np.copy(a); np.astype(x, float); np.astype(x, float, copy=False)
    np.array([[s, 1], [0, t]], like=x)
    np.asarray(x, float, like=x); np.array(a, ndmin=2, like=x); np.zeros(2, like=x)
    np.ones(2, like=x)
    np.empty(0, like=x); np.full((2, 2), s, like=x); np.eye(2, like=x); np.identity(2, like=x)
    np.asanyarray(x, like=x); np.ascontiguousarray(np.transpose(a), like=a)
    np.zeros_like(a); np.ones_like(x, bool, shape=2); np.empty_like(x[:0]); np.full_like(x, s)
    np.stack([x, y], axis); np.stack((s, 1.0)); np.concatenate([x, y], axis); np.concatenate(m)
    np.concatenate((u, [1.0, s])); np.concatenate([x, a], None); np.append(x, s)
    np.append(x, y, axis)
    np.hstack([s, u]); np.hstack([x, y]); np.vstack([square, u]); np.vstack([s, t])
    np.dstack([x, y])
    np.column_stack([u, square]); np.block([[square, u[:, None]], [v, s]]); np.block([s, 1, t])
    np.tile(a, (2, 1)); np.repeat(x, 2, axis); np.repeat(a, 2); np.take(x, [0, -1, 0], axis)
    np.take(x, np.argmax(x)); np.take([1.0, 2.0], 1 * (u > 0)); np.resize(x, (2, 3))
    np.take_along_axis(x, np.argsort(y, axis), axis); np.delete(x, 0, axis); np.delete(u, u > 0)
    np.insert(x, 1, s, axis); np.insert(u, [0, 2], [s, 1])
    np.roll(a, k); np.roll(x, k, axis); np.roll(m, (1, k), (0, 1))
    np.pad(x, 1); np.pad(m, ((1, 0), (2, 1)), constant_values=(s, 2))
    np.pad(u, (2, 1), pick("edge", "reflect", "symmetric", "wrap"))
    np.diag(u, k); np.diagflat(m, k); np.tril(x, k); np.triu(x, k); np.sort(x, axis)
    np.sort(x, None)
    np.partition(u, 1)[1]; np.meshgrid(u, w); np.meshgrid(u, [1, 2], indexing="ij", sparse=keep)
    np.where(x > 0, y, z); np.where(mask, 1.0, x); np.where(x > 0, 1, 0); np.where(x, y, [0.5])
    np.select([x > 0.5, x > 0], [y, 1.0], z); np.piecewise(x, [x > 0], [np.square, 1])
    np.choose(1 * (x > 0), [y, s]); np.choose([2, 0, 1, 5], square, mode="wrap")
    np.apply_along_axis(lambda r: np.outer(r, r), axis, x); np.apply_along_axis(np.sum, axis, x)
    np.put(x, [0, -1], s); np.fill_diagonal(m, w); np.fill_diagonal(square, 1)
    np.copyto(x, z, where=mask); np.add(x, y, out=x); np.sum(square, 0, out=u * 1.0)
    np.divide(x, y, out=np.zeros_like(x, float), where=mask); np.exp(x, dtype=float)
    np.logical_not(x, out=y); np.argmax(square, 0, out=np.zeros_like(u, int))

    np.dot(m, n); np.dot(s, x); np.dot(x, np.swapaxes(y, -1, -2)); np.dot(u, v); np.vdot(x, y)
    np.inner(2.0, m); np.inner(x, y); np.inner(u, square); np.outer(x, a); np.kron(a, x)
    np.tensordot(m, n, 1); np.tensordot(x, y, (axis, axis)); np.tensordot(u, w, 0); np.matmul(m, n)
    np.tensordot(square, square); np.trace(m, k); np.trace(m[None], 0, 1, 2); np.vecdot(x, y)
    np.einsum("ij,jk", m, n, optimize=True); np.einsum("ii->i", square); np.einsum("...i->...", x)
    np.cross(u[:3], v[:3]); np.cross(square[:3], u[:3], axisa=0, axisc=0)
    np.convolve(u, w, pick("full", "same", "valid")); np.convolve(w, [1, 2], "same")
    np.correlate(u, w, pick("full", "same", "valid")); np.correlate(w, u, "same")
    np.diff(x, k, axis); np.diff(x, axis=axis, prepend=s, append=y); np.gradient(square)
    np.gradient(square, s, axis=1, edge_order=2)
    np.gradient(u, np.cumsum(1 + abs(v)), edge_order=1 + keep)
    np.trapezoid(x, axis=axis); np.trapezoid(x, y, axis=axis); np.trapezoid(square, u)
    np.trapezoid(u, dx=s); np.interp(a, np.sort(u), v); np.interp(x, [-0.5, 0.5], u[:2], s, t)
    np.linspace(s, t, k + 2); np.linspace(u, 2, 3, keep, True); np.logspace(s, 1, 3)
    np.polyval(u, a); np.polyval([1, 2], x); np.polyval([s, 1], t)
    np.vander(u, 3, keep); np.clip(x, -0.3, 0.6); np.clip(x, None, z); np.clip(0.5, s, t)
    float64: np.polyfit(u, v, 1); np.fix(3 * x); np.max(x[:0], axes, initial=s)
    np.round(x, k % 2); np.round(30 * x, -1)
    np.around(a); np.nan_to_num(gaps, nan=2); np.sinc(x); np.sinc(x / 9)

    np.add.reduce(x); np.maximum.reduce(x, axes, keepdims=keep); np.logaddexp.reduce(x, axis)
    np.hypot.reduce(square, 1); np.logical_or.reduce(x > 0); np.add.accumulate(x, axis)
    np.maximum.accumulate(x, axis); np.multiply.outer(a, x); np.subtract.outer([1, 2], u)
    np.add.at(u, [0, 0, 2], s); np.subtract.at(square, ([0, 0], [1, 1]), u[:2])
    np.add.at(x, 0, s); np.add.at(m, (slice(None), [0, 0]), s); np.add.at(square, (1, [0, 0]), w[0])
    np.add.at(x, mask, s); np.add.at(square, (1, 1), s); np.take(x, -1, axis)
    np.multiply.at(u, [1, 1], v[:2]); np.negative.at(u, [0, 1, 1])

    """,
    ]
)
