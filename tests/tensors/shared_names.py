"""How to call each name that minigrad shares with PyTorch. test_shared_names.py runs the calls.

The variables are drawn afresh for each example:

    x        any shape, type and memory order     n        a Python number
    y        any type, and broadcasts with x      d, e     dimensions of x, as int or np.int64
    z, w     the shape and type of x              ds       several dimensions of x
    mask     booleans that broadcast to x         k        0, 1 or 2
    at       an index into x along d, for gather  i        an integer from -2 to 2
    once     likewise, with no place twice        flag     True or False
    rows     a vector of indices along d          t        a dtype
    size     a tuple of sizes                     array    the NumPy array behind x
"""

# Names, and the arguments that follow the tensor, with | between the ways to call them. Each runs
# as `x.name(...)`, `lib.name(x, ...)` and `x.name_(...)`, wherever both libraries have that.
METHODS = {
    """abs absolute acos acosh arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan atanh
    bitwise_not ceil cos cosh erf erfc exp exp2 expm1 floor isfinite isinf isnan log log10
    log1p log2 logical_not neg negative positive reciprocal relu rsqrt sigmoid sign sin sinh sqrt
    square tan tanh trunc __abs__ __neg__ __pos__ __invert__""": "",
    """atleast_1d atleast_2d bool byte clone contiguous cpu detach dim double element_size float int
    is_contiguous is_floating_point is_tensor item long ndimension nelement numel ravel short t
    tolist trace zero __bool__ __float__ __index__ __int__ __len__ __iter__ __array__ numpy""": "",
    """bitwise_and bitwise_or bitwise_xor eq ge gt le lt ne mul multiply true_divide floor_divide
    remainder fmod pow float_power clamp_min clamp_max __add__ __sub__ __mul__ __truediv__
    __floordiv__ __mod__ __pow__ __and__ __or__ __xor__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__
    __iadd__ __isub__ __imul__ __itruediv__ __ifloordiv__ __imod__ __ipow__ __iand__ __ior__
    __ixor__""": "y | z | n",
    """__radd__ __rsub__ __rmul__ __rtruediv__ __rfloordiv__ __rmod__ __rpow__ __rand__ __ror__
    __rxor__ __contains__""": "n",
    """arctan2 atan2 hypot logaddexp logical_and logical_or logical_xor maximum minimum equal copy
    expand_as type_as""": "y | z",
    "add sub subtract": "y | n | y, alpha=2 | other=z, alpha=n",
    "div divide": "y | n | y, rounding_mode='floor' | z, rounding_mode='trunc'",
    "addcmul addcdiv": "z, w | y, z, value=n",
    "allclose isclose": "z | x | z, 0.5, 0.1 | x, equal_nan=True",
    "clamp clip": "n | max=n | -1, 1 | n, 0.5 | z, w | min=y",
    "round": "| decimals=i",
    "nan_to_num": "| 1.0, 2.0, -2.0",
    "masked_fill": "mask, n | mask, -1e9 | mask, -lib.inf | mask, y.sum() | mask=mask, value=0",
    "masked_select": "mask",
    "fill": "n | y.sum()",
    "sum mean": "| d | ds, flag | axis=d, keepdims=flag | dtype=t | dim=d, dtype=t",
    "prod": "| d, flag | dim=d, dtype=t",
    "amax amin any all": "| d | ds, flag | axis=d, keepdims=flag",
    "count_nonzero": "| d | ds",
    "logsumexp": "d | ds, keepdim=flag",
    "var std": "| d | flag | ds, flag, True | dim=d, correction=k | unbiased=flag",
    "norm": "| 1 | 3, d, flag | dim=ds | lib.inf | p=2, dim=d",
    "argmax argmin median": "| d | d, flag | axis=d, keepdims=flag",
    "max min": "| d | y | dim=d, keepdim=flag | axis=d",
    "cumsum cumprod softmax log_softmax": "d | dim=d, dtype=t",
    "lerp": "z, n | z, w",
    "logit": "| 0.25",
    "unsqueeze": "d | dim=d",
    "diff": "| k, d",
    "argsort sort": "stable=True | dim=d, descending=flag, stable=True",
    "topk": "k | k, d, flag | k=1, dim=d",
    "unique": "| return_counts=True | True, True, flag | dim=d, return_inverse=True",
    "bincount": "| minlength=5 | z * 0.5",
    "histc": "4 | 3, -2.1, 2.3",
    "histogram": "4 | 3, range=(-2.1, 2.3), density=flag",
    "nonzero": "| as_tuple=True",
    "size squeeze unbind": "| d | dim=d",
    "reshape": "(-1,) | [1, np.int64(-1)] | x.shape[::-1]",
    "view": "-1 | (1, -1) | x.shape[::-1] | np.int64(-1), 1",
    "reshape_as view_as": "z | z.flatten()",
    "expand broadcast_to": "(2, *x.shape) | [-1] * x.ndim | y.shape",
    "flatten": "| d | d, e",
    "unflatten": "d, (1, -1)",
    "permute": "list(range(x.ndim))[::-1] | ds",
    "transpose swapaxes movedim moveaxis": "d, e",
    "split": "k, d | [1, x.shape[0] - 1]",
    "chunk": "k | 3, dim=d",
    "unfold": "d, k, 1 | d, 2, 2",
    "narrow": "d, i, k",
    "select": "d, i",
    "diagonal": "| i, d, e",
    "diag diag_embed tril triu": "| i",
    "flip": "ds | dims=[d]",
    "roll": "i | i, d | (i, 1), (d, e)",
    "repeat tile": "size | (2,) * x.ndim | [k, 2, 1, 1]",
    "repeat_interleave": "k | 2, dim=d | lib.arange(x.shape[d]), d",
    "gather": "d, at | dim=d, index=once",
    "scatter": "d, once, z | d, at, n | d, at, value=1",
    "scatter_add": "d, at, z",
    "index_select": "d, rows | d, rows[0]",
    "index_add": "d, rows, z.index_select(d, rows), alpha=2",
    "index_copy": "d, lib.arange(k), z.narrow(d, 0, k)",
    "index_fill": "d, rows, n | d, rows, z.sum()",
    "index_put": "(at,), z.sum() | (rows,), z.sum(), accumulate=True | [z > 0], w.sum(), flag",
    "take": "at | -rows",
    "take_along_dim": "at | x.argsort(dim=d, stable=True), d",
    "__getitem__": "i | mask | rows | (..., i) | (None, slice(k)) | (rows, rows)",
    "__setitem__": "i, n | mask, 1 | ..., y | slice(k), z[:k]",
    "matmul __matmul__ __rmatmul__": "y | z | z.transpose(-1, 0)[0]",
    "mm bmm dot": "z | y",
    "mv": "z[0]",
    "outer inner": "y | z",
    "addmm baddbmm": "z, w | z, w, beta=k, alpha=n",
    "dist cdist": "z | y, 1 | z, p=3",
    "to": "t | y | 'cpu' | 'cpu', t | dtype=t, copy=flag | lib.device('cpu'), non_blocking=True",
    "type": "| t | lib.FloatTensor | 'torch.LongTensor'",
    "new": "| 0, 2 | [1, 0]",
    "new_zeros new_ones": "size | 2, k | size, dtype=t",
    "new_full": "size, n | size, 1, dtype=t",
    "new_tensor": "[n, 1] | array, dtype=t",
    "zeros_like ones_like": "| dtype=t | device='cpu', requires_grad=True",
    "full_like": "n | n, dtype=t",
}

# Whole calls, in which `f` is `lib.name`.
FUNCTIONS = {
    "cat concat concatenate stack": "f([x, z]) | f((x, y), d) | f([x, z, w], axis=d)",
    "hstack vstack column_stack": "f([x, z]) | f((x, y))",
    "where": "f(mask, x, y) | f(mask, x, n) | f(mask, 1.5, n) | f(mask) | x.where(mask, y)",
    "einsum": "f('...i,...i', x, z) | f('ij,kj->ik', x, z)",
    "meshgrid": "f(x, y) | f([x, z, rows], indexing='xy')",
    "tensor as_tensor": (
        "f(array) | f(array.tolist()) | f(n, dtype=t) | f(x) | f([x.sum(), 1]) | "
        "f([[z.sum()[None]], [w.sum()[None, None]]])"
    ),
    "resize_": "x.new().resize_(2, k).zero_() | x.detach().clone().resize_(1, x.numel())",
    "resize_as_": "x.new().resize_as_(z).zero_()",
    "from_numpy": "f(array)",
    "Tensor": "f(array.tolist()) | f(2, k).shape | f(x.shape).shape | f()",
    "FloatTensor DoubleTensor LongTensor BoolTensor IntTensor ByteTensor": (
        "f(np.atleast_1d(array).tolist()) | f(k).shape | "
        "f(2, 3).zero_() | f(x.size()).shape | isinstance(x, f)"
    ),
    "zeros ones": "f(size) | f(2, k, dtype=t) | f(size=size, device='cpu', requires_grad=flag)",
    "empty": "f(size).fill_(1) | f(2, k, dtype=t).zero_()",
    "empty_like new_empty": "lib.empty_like(x).zero_() | x.new_empty(size).zero_()",
    "full": "f(size, n) | f(size, 1, dtype=t)",
    "eye": "f(k) | f(3, k, dtype=t)",
    "arange": "f(k) | f(i, 3) | f(0, 2, 0.25) | f(3, i, -1, dtype=t) | f(n)",
    "linspace logspace": "f(n, 3, 5) | f(0, 2, steps=k) | f(0, 2, 3, dtype=t)",
    "Size": "f(size) | f(size).numel() | isinstance(x.shape, f) | x.shape == f(x.shape)",
    "finfo": "[f(t).eps, f(t).tiny, f(t).min, f(t).max, f().bits]",
    "iinfo": "f(lib.int64).max",
    "device": "str(f('cpu')) | repr(f('cuda:1')) | f('cuda', 0).index | x.device == f('cpu')",
    "dtype": "isinstance(x.dtype, f)",
    "requires_grad_": "x.detach().requires_grad_() | x.detach().requires_grad_(flag)",
    # Far from singular, where both libraries give rounding noise.
    "det logdet inverse": "f(x.nan_to_num().tanh() + 4 * lib.eye(x.size(-1)))",
    "svd": "[part**2 for part in f(x.nan_to_num().tanh() + lib.arange(4, 13, 4).diag())]",
    "slogdet": "x.nan_to_num().tanh().add(4 * lib.eye(x.size(-1))).slogdet().logabsdet",
    "pi e inf nan": "f",
    "T mT data shape ndim is_leaf is_cuda is_sparse requires_grad": "getattr(x, name)",
    "float32 float64 int64 int32 int16 int8 uint8": "x.to(f)",
    "get_default_dtype": "lib.zeros(1).dtype == f()",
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
