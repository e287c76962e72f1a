"""How to call each name that minigrad shares with PyTorch. test_shared_names.py runs the calls.

A call's parameters name what it needs: the library `lib`, the `name` under test, its function `f`,
and these variables, which are drawn afresh for each example:

    x        any shape, type and memory order     n        a Python number
    y        any type, and broadcasts with x      d, e     dimensions of x, as int or np.int64
    z, w     the shape and type of x              ds       several dimensions of x
    mask     booleans that broadcast to x         k        0, 1 or 2
    at       an index into x along d, for gather  i        an integer from -2 to 2
    once     likewise, with no place twice        flag     True or False
    rows     a vector of indices along d          t        a dtype
    size     a tuple of sizes                     array    the NumPy array behind x
"""

import numpy as np


def from_array(f, array):
    return f(array)


def is_instance(f, x):
    return isinstance(x, f)


# Names, and the ways to call them. `f(...)` stands for each of `x.name(...)`, `lib.name(x, ...)`
# and `x.name_(...)` that both libraries have.
METHODS = {
    """abs absolute acos acosh arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan atanh
    bitwise_not ceil cos cosh erf erfc exp exp2 expm1 floor isfinite isinf isnan log log10
    log1p log2 logical_not neg negative positive reciprocal relu rsqrt sigmoid sign sin sinh sqrt
    square tan tanh trunc __abs__ __neg__ __pos__ __invert__""": [lambda f: f()],
    """atleast_1d atleast_2d bool byte clone contiguous cpu detach dim double element_size float int
    is_contiguous is_floating_point is_tensor item long ndimension nelement numel ravel short t
    tolist trace zero __bool__ __float__ __index__ __int__ __len__ __iter__ __array__ numpy""": [
        lambda f: f()
    ],
    """bitwise_and bitwise_or bitwise_xor eq ge gt le lt ne mul multiply true_divide floor_divide
    remainder fmod pow float_power clamp_min clamp_max __add__ __sub__ __mul__ __truediv__
    __floordiv__ __mod__ __pow__ __and__ __or__ __xor__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__
    __iadd__ __isub__ __imul__ __itruediv__ __ifloordiv__ __imod__ __ipow__ __iand__ __ior__
    __ixor__""": [lambda f, y: f(y), lambda f, z: f(z), lambda f, n: f(n)],
    """__radd__ __rsub__ __rmul__ __rtruediv__ __rfloordiv__ __rmod__ __rpow__ __rand__ __ror__
    __rxor__ __contains__""": [lambda f, n: f(n)],
    """arctan2 atan2 hypot logaddexp logical_and logical_or logical_xor maximum minimum equal copy
    expand_as type_as""": [lambda f, y: f(y), lambda f, z: f(z)],
    "add sub subtract": [
        lambda f, y: f(y),
        lambda f, n: f(n),
        lambda f, y: f(y, alpha=2),
        lambda f, z, n: f(other=z, alpha=n),
    ],
    "div divide": [
        lambda f, y: f(y),
        lambda f, n: f(n),
        lambda f, y: f(y, rounding_mode="floor"),
        lambda f, z: f(z, rounding_mode="trunc"),
    ],
    "addcmul addcdiv": [lambda f, z, w: f(z, w), lambda f, y, z, n: f(y, z, value=n)],
    "allclose isclose": [
        lambda f, z: f(z),
        lambda f, x: f(x),
        lambda f, z: f(z, 0.5, 0.1),
        lambda f, x: f(x, equal_nan=True),
    ],
    "clamp clip": [
        lambda f, n: f(n),
        lambda f, n: f(max=n),
        lambda f: f(-1, 1),
        lambda f, n: f(n, 0.5),
        lambda f, z, w: f(z, w),
        lambda f, y: f(min=y),
    ],
    "round": [lambda f: f(), lambda f, i: f(decimals=i)],
    "nan_to_num": [lambda f: f(), lambda f: f(1.0, 2.0, -2.0)],
    "masked_fill": [
        lambda f, mask, n: f(mask, n),
        lambda f, mask: f(mask, -1e9),
        lambda f, lib, mask: f(mask, -lib.inf),
        lambda f, mask, y: f(mask, y.sum()),
        lambda f, mask: f(mask=mask, value=0),
    ],
    "masked_select": [lambda f, mask: f(mask)],
    "fill": [lambda f, n: f(n), lambda f, y: f(y.sum())],
    "sum mean": [
        lambda f: f(),
        lambda f, d: f(d),
        lambda f, ds, flag: f(ds, flag),
        lambda f, d, flag: f(axis=d, keepdims=flag),
        lambda f, t: f(dtype=t),
        lambda f, d, t: f(dim=d, dtype=t),
    ],
    "prod": [lambda f: f(), lambda f, d, flag: f(d, flag), lambda f, d, t: f(dim=d, dtype=t)],
    "amax amin any all": [
        lambda f: f(),
        lambda f, d: f(d),
        lambda f, ds, flag: f(ds, flag),
        lambda f, d, flag: f(axis=d, keepdims=flag),
    ],
    "count_nonzero": [lambda f: f(), lambda f, d: f(d), lambda f, ds: f(ds)],
    "logsumexp": [lambda f, d: f(d), lambda f, ds, flag: f(ds, keepdim=flag)],
    "var std": [
        lambda f: f(),
        lambda f, d: f(d),
        lambda f, flag: f(flag),
        lambda f, ds, flag: f(ds, flag, True),
        lambda f, d, k: f(dim=d, correction=k),
        lambda f, flag: f(unbiased=flag),
    ],
    "norm": [
        lambda f: f(),
        lambda f: f(1),
        lambda f, d, flag: f(3, d, flag),
        lambda f, ds: f(dim=ds),
        lambda f, lib: f(lib.inf),
        lambda f, d: f(p=2, dim=d),
    ],
    "argmax argmin median": [
        lambda f: f(),
        lambda f, d: f(d),
        lambda f, d, flag: f(d, flag),
        lambda f, d, flag: f(axis=d, keepdims=flag),
    ],
    "max min": [
        lambda f: f(),
        lambda f, d: f(d),
        lambda f, y: f(y),
        lambda f, d, flag: f(dim=d, keepdim=flag),
        lambda f, d: f(axis=d),
    ],
    "cumsum cumprod softmax log_softmax": [lambda f, d: f(d), lambda f, d, t: f(dim=d, dtype=t)],
    "lerp": [lambda f, z, n: f(z, n), lambda f, z, w: f(z, w)],
    "logit": [lambda f: f(), lambda f: f(0.25)],
    "unsqueeze": [lambda f, d: f(d), lambda f, d: f(dim=d)],
    "diff": [lambda f: f(), lambda f, k, d: f(k, d)],
    "argsort sort": [
        lambda f: f(stable=True),
        lambda f, d, flag: f(dim=d, descending=flag, stable=True),
    ],
    "topk": [lambda f, k: f(k), lambda f, k, d, flag: f(k, d, flag), lambda f, d: f(k=1, dim=d)],
    "unique": [
        lambda f: f(),
        lambda f: f(return_counts=True),
        lambda f, flag: f(True, True, flag),
        lambda f, d: f(dim=d, return_inverse=True),
    ],
    "bincount": [lambda f: f(), lambda f: f(minlength=5), lambda f, z: f(z * 0.5)],
    "histc": [lambda f: f(4), lambda f: f(3, -2.1, 2.3)],
    "histogram": [lambda f: f(4), lambda f, flag: f(3, range=(-2.1, 2.3), density=flag)],
    "nonzero": [lambda f: f(), lambda f: f(as_tuple=True)],
    "size squeeze unbind": [lambda f: f(), lambda f, d: f(d), lambda f, d: f(dim=d)],
    "reshape": [lambda f: f((-1,)), lambda f: f([1, np.int64(-1)]), lambda f, x: f(x.shape[::-1])],
    "view": [
        lambda f: f(-1),
        lambda f: f((1, -1)),
        lambda f, x: f(x.shape[::-1]),
        lambda f: f(np.int64(-1), 1),
    ],
    "reshape_as view_as": [lambda f, z: f(z), lambda f, z: f(z.flatten())],
    "expand broadcast_to": [
        lambda f, x: f((2, *x.shape)),
        lambda f, x: f([-1] * x.ndim),
        lambda f, y: f(y.shape),
    ],
    "flatten": [lambda f: f(), lambda f, d: f(d), lambda f, d, e: f(d, e)],
    "unflatten": [lambda f, d: f(d, (1, -1))],
    "permute": [lambda f, x: f(list(range(x.ndim))[::-1]), lambda f, ds: f(ds)],
    "transpose swapaxes movedim moveaxis": [lambda f, d, e: f(d, e)],
    "split": [lambda f, k, d: f(k, d), lambda f, x: f([1, x.shape[0] - 1])],
    "chunk": [lambda f, k: f(k), lambda f, d: f(3, dim=d)],
    "unfold": [lambda f, d, k: f(d, k, 1), lambda f, d: f(d, 2, 2)],
    "narrow": [lambda f, d, i, k: f(d, i, k)],
    "select": [lambda f, d, i: f(d, i)],
    "diagonal": [lambda f: f(), lambda f, i, d, e: f(i, d, e)],
    "diag diag_embed tril triu": [lambda f: f(), lambda f, i: f(i)],
    "flip": [lambda f, ds: f(ds), lambda f, d: f(dims=[d])],
    "roll": [lambda f, i: f(i), lambda f, i, d: f(i, d), lambda f, i, d, e: f((i, 1), (d, e))],
    "repeat tile": [
        lambda f, size: f(size),
        lambda f, x: f((2,) * x.ndim),
        lambda f, k: f([k, 2, 1, 1]),
    ],
    "repeat_interleave": [
        lambda f, k: f(k),
        lambda f, d: f(2, dim=d),
        lambda f, lib, x, d: f(lib.arange(x.shape[d]), d),
    ],
    "gather": [lambda f, d, at: f(d, at), lambda f, d, once: f(dim=d, index=once)],
    "scatter": [
        lambda f, d, once, z: f(d, once, z),
        lambda f, d, at, n: f(d, at, n),
        lambda f, d, at: f(d, at, value=1),
    ],
    "scatter_add": [lambda f, d, at, z: f(d, at, z)],
    "index_select": [lambda f, d, rows: f(d, rows), lambda f, d, rows: f(d, rows[0])],
    "index_add": [lambda f, d, rows, z: f(d, rows, z.index_select(d, rows), alpha=2)],
    "index_copy": [lambda f, lib, d, k, z: f(d, lib.arange(k), z.narrow(d, 0, k))],
    "index_fill": [lambda f, d, rows, n: f(d, rows, n), lambda f, d, rows, z: f(d, rows, z.sum())],
    "index_put": [
        lambda f, at, z: f((at,), z.sum()),
        lambda f, rows, z: f((rows,), z.sum(), accumulate=True),
        lambda f, z, w, flag: f([z > 0], w.sum(), flag),
    ],
    "take": [lambda f, at: f(at), lambda f, rows: f(-rows)],
    "take_along_dim": [lambda f, at: f(at), lambda f, x, d: f(x.argsort(dim=d, stable=True), d)],
    "__getitem__": [
        lambda f, i: f(i),
        lambda f, mask: f(mask),
        lambda f, rows: f(rows),
        lambda f, i: f((..., i)),
        lambda f, k: f((None, slice(k))),
        lambda f, rows: f((rows, rows)),
    ],
    "__setitem__": [
        lambda f, i, n: f(i, n),
        lambda f, mask: f(mask, 1),
        lambda f, y: f(..., y),
        lambda f, k, z: f(slice(k), z[:k]),
    ],
    "matmul __matmul__ __rmatmul__": [
        lambda f, y: f(y),
        lambda f, z: f(z),
        lambda f, z: f(z.transpose(-1, 0)[0]),
    ],
    "mm bmm dot": [lambda f, z: f(z), lambda f, y: f(y)],
    "mv": [lambda f, z: f(z[0])],
    "outer inner": [lambda f, y: f(y), lambda f, z: f(z)],
    "addmm baddbmm": [lambda f, z, w: f(z, w), lambda f, z, w, k, n: f(z, w, beta=k, alpha=n)],
    "dist cdist": [lambda f, z: f(z), lambda f, y: f(y, 1), lambda f, z: f(z, p=3)],
    "to": [
        lambda f, t: f(t),
        lambda f, y: f(y),
        lambda f: f("cpu"),
        lambda f, t: f("cpu", t),
        lambda f, t, flag: f(dtype=t, copy=flag),
        lambda f, lib: f(lib.device("cpu"), non_blocking=True),
    ],
    "type": [
        lambda f: f(),
        lambda f, t: f(t),
        lambda f, lib: f(lib.FloatTensor),
        lambda f: f("torch.LongTensor"),
    ],
    "new": [lambda f: f(), lambda f: f(0, 2), lambda f: f([1, 0])],
    "new_zeros new_ones": [
        lambda f, size: f(size),
        lambda f, k: f(2, k),
        lambda f, size, t: f(size, dtype=t),
    ],
    "new_full": [lambda f, size, n: f(size, n), lambda f, size, t: f(size, 1, dtype=t)],
    "new_tensor": [lambda f, n: f([n, 1]), lambda f, array, t: f(array, dtype=t)],
    "zeros_like ones_like": [
        lambda f: f(),
        lambda f, t: f(dtype=t),
        lambda f: f(device="cpu", requires_grad=True),
    ],
    "full_like": [lambda f, n: f(n), lambda f, n, t: f(n, dtype=t)],
}

# Calls in which `f` is `lib.name`.
FUNCTIONS = {
    "cat concat concatenate stack": [
        lambda f, x, z: f([x, z]),
        lambda f, x, y, d: f((x, y), d),
        lambda f, x, z, w, d: f([x, z, w], axis=d),
    ],
    "hstack vstack column_stack": [lambda f, x, z: f([x, z]), lambda f, x, y: f((x, y))],
    "where": [
        lambda f, mask, x, y: f(mask, x, y),
        lambda f, mask, x, n: f(mask, x, n),
        lambda f, mask, n: f(mask, 1.5, n),
        lambda f, mask: f(mask),
        lambda x, mask, y: x.where(mask, y),
    ],
    "einsum": [lambda f, x, z: f("...i,...i", x, z), lambda f, x, z: f("ij,kj->ik", x, z)],
    "meshgrid": [lambda f, x, y: f(x, y), lambda f, x, z, rows: f([x, z, rows], indexing="xy")],
    "tensor as_tensor": [
        from_array,
        lambda f, array: f(array.tolist()),
        lambda f, n, t: f(n, dtype=t),
        lambda f, x: f(x),
        lambda f, x: f([x.sum(), 1]),
        lambda f, z, w: f([[z.sum()[None]], [w.sum()[None, None]]]),
    ],
    "resize_": [
        lambda x, k: x.new().resize_(2, k).zero_(),
        lambda x: x.detach().clone().resize_(1, x.numel()),
    ],
    "resize_as_": [lambda x, z: x.new().resize_as_(z).zero_()],
    "from_numpy": [from_array],
    "cartesian_prod": [
        lambda f, x: f(x),
        lambda f, x, z: f(x, z),
        lambda f, x, z, w: f(x.flatten(), z.flatten()[:2], w.flatten()),
    ],
    "promote_types": [
        lambda f, x, y: x.to(f(x.dtype, y.dtype)),
        lambda f, x, t: x.to(f(t, x.dtype)),
    ],
    "Tensor": [
        lambda f, array: f(array.tolist()),
        lambda f, k: f(2, k).shape,
        lambda f, x: f(x.shape).shape,
        lambda f: f(),
    ],
    "FloatTensor DoubleTensor LongTensor BoolTensor IntTensor ByteTensor": [
        lambda f, array: f(np.atleast_1d(array).tolist()),
        lambda f, k: f(k).shape,
        lambda f: f(2, 3).zero_(),
        lambda f, x: f(x.size()).shape,
        is_instance,
    ],
    "zeros ones": [
        lambda f, size: f(size),
        lambda f, k, t: f(2, k, dtype=t),
        lambda f, size, flag: f(size=size, device="cpu", requires_grad=flag),
    ],
    "empty": [lambda f, size: f(size).fill_(1), lambda f, k, t: f(2, k, dtype=t).zero_()],
    "empty_like new_empty": [
        lambda lib, x: lib.empty_like(x).zero_(),
        lambda x, size: x.new_empty(size).zero_(),
    ],
    "full": [lambda f, size, n: f(size, n), lambda f, size, t: f(size, 1, dtype=t)],
    "eye": [lambda f, k: f(k), lambda f, k, t: f(3, k, dtype=t)],
    "arange": [
        lambda f, k: f(k),
        lambda f, i: f(i, 3),
        lambda f: f(0, 2, 0.25),
        lambda f, i, t: f(3, i, -1, dtype=t),
        lambda f, n: f(n),
    ],
    "linspace logspace": [
        lambda f, n: f(n, 3, 5),
        lambda f, k: f(0, 2, steps=k),
        lambda f, t: f(0, 2, 3, dtype=t),
    ],
    "Size": [
        lambda f, size: f(size),
        lambda f, size: f(size).numel(),
        lambda f, x: isinstance(x.shape, f),
        lambda f, x: x.shape == f(x.shape),
    ],
    "finfo": [lambda f, t: [f(t).eps, f(t).tiny, f(t).min, f(t).max, f().bits]],
    "iinfo": [lambda f, lib: f(lib.int64).max],
    "device": [
        lambda f: str(f("cpu")),
        lambda f: repr(f("cuda:1")),
        lambda f: f("cuda", 0).index,
        lambda f, x: x.device == f("cpu"),
    ],
    "dtype": [lambda f, x: isinstance(x.dtype, f)],
    "requires_grad_": [
        lambda x: x.detach().requires_grad_(),
        lambda x, flag: x.detach().requires_grad_(flag),
    ],
    # Far from singular, where both libraries give rounding noise.
    "det logdet inverse": [lambda f, lib, x: f(x.nan_to_num().tanh() + 4 * lib.eye(x.size(-1)))],
    "svd": [
        lambda f, lib, x: [
            part**2 for part in f(x.nan_to_num().tanh() + lib.arange(4, 13, 4).diag())
        ]
    ],
    "slogdet": [
        lambda lib, x: x.nan_to_num().tanh().add(4 * lib.eye(x.size(-1))).slogdet().logabsdet
    ],
    "pi e inf nan": [lambda f: f],
    "T mT data shape ndim is_leaf is_cuda is_sparse requires_grad": [
        lambda x, name: getattr(x, name)
    ],
    "float32 float64 int64 int32 int16 int8 uint8": [lambda f, x: x.to(f)],
    "get_default_dtype": [lambda lib, f: lib.zeros(1).dtype == f()],
}

# Names whose results are not values to compare, and the file that holds them to PyTorch.
ELSEWHERE = {
    "tensors/test_random.py": """Generator bernoulli bernoulli_ get_rng_state initial_seed
        manual_seed multinomial normal normal_ rand rand_like randint randint_like randn randn_like
        random_ randperm seed set_rng_state uniform_""",
    "tensors/test_everyday.py": """accelerator backward bfloat16 cuda enable_grad float16
        get_num_threads grad grad_fn half
        inference_mode is_grad_enabled mps name no_grad pin_memory register_hook retain_grad
        set_default_device set_default_dtype set_default_tensor_type set_float32_matmul_precision
        set_grad_enabled set_num_threads set_printoptions use_deterministic_algorithms xpu""",
}
OTHER_PACKAGES = {"compile", "load", "save"}
