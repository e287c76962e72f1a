"""Every name that minigrad shares with PyTorch, over its arguments and types, beside PyTorch.

Each call gives the same values, types, gradient and sharing of memory, or raises, or is a
difference that docs/pytorch.md lists.
"""

import collections
import contextlib
import functools
import inspect
import itertools
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigrad as mg
from helpers import call_with, parameters, source
from minigrad.tensors.missing import Lacking
from tensors.shared_names import (
    ELSEWHERE,
    FUNCTIONS,
    METHODS,
    OTHER_PACKAGES,
    from_array,
    is_instance,
)

torch = pytest.importorskip("torch")

TESTS = Path(__file__).parents[1]
TYPES = ["float64", "float32", "int64", "bool"]
REFUSALS = (TypeError, ValueError, RuntimeError, IndexError, ZeroDivisionError, OverflowError)


def shared(ours, theirs):
    names = {name for name in set(dir(ours)) & set(dir(theirs)) if hasattr(ours, name)}
    return {name for name in names if not re.match("_[^_]", name)}


ON_TENSORS = (
    shared(mg.Tensor, torch.Tensor)
    - {name for name in dir(Lacking) if name.startswith("__")}
    - {"__annotations__", "__setstate__", "__weakref__"}
)
ON_TENSORS |= {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}
IN_MODULE = {
    name
    for name in shared(mg, torch) - OTHER_PACKAGES
    if not name.startswith("__") and not inspect.ismodule(getattr(torch, name))
}


class Call(NamedTuple):
    """One way to call a name: as a "method" of `x`, as a "function" of `x`, or "as written"."""

    name: str
    spelling: str
    form: Callable

    def function(self, lib, x):
        if self.spelling == "method":
            return getattr(x, self.name)
        if self.spelling == "function":
            return functools.partial(getattr(lib, self.name), x)
        return vars(lib).get(self.name)

    def __str__(self):
        return f"{self.name}, {self.spelling}: {source(self.form) or self.form}"


def calls():
    """The calls of each name."""
    found = collections.defaultdict(list)
    for names, forms in METHODS.items():
        for name, form in itertools.product(names.split(), forms):
            for method in {name, f"{name}_"} & ON_TENSORS:
                found[method].append(Call(method, "method", form))
            if callable(vars(mg).get(name)):
                found[name].append(Call(name, "function", form))
    for names, forms in FUNCTIONS.items():
        for name in names.split():
            found[name] = [Call(name, "as written", form) for form in forms]
    return dict(sorted(found.items()))


CALLS = calls()


def test_no_shared_name_escapes():
    elsewhere = set()
    for file, names in ELSEWHERE.items():
        elsewhere |= set(names.split())
        assert set(names.split()) <= set(re.findall(r"\w+", (TESTS / file).read_text()))
    assert (ON_TENSORS | IN_MODULE) - set(CALLS) - elsewhere == set()


def test_every_other_method_of_pytorchs_says_that_it_is_lacking():
    x = mg.ones(1, 1)
    for name in dir(torch.Tensor):
        if not name.startswith("_") and not hasattr(x, name):
            with pytest.raises(AttributeError, match=f"minigrad lacks Tensor.{name}\\."):
                getattr(x, name)
    present = {
        name for family in mg.Tensor.__mro__ if family is not Lacking for name in vars(family)
    }
    assert not {name for name in vars(Lacking) if name[0] != "_"} & present


def variables(shape, dtype, seed):
    """The variables of shared_names.py, as arrays and plain values. Seed 0 gives tame ones."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices)) if seed else 0]

    def array(size, dtype):
        if dtype == "bool":
            return np.asarray(rng.random(size) < 0.5)
        if dtype == "int64":
            return np.asarray(rng.integers(pick(1, 0, -3), 4, size))
        special = [0, 0, 1, -1, 0.5, 2.5, *pick([], [np.nan, np.inf, -np.inf])]
        values = pick(
            rng.uniform(0.1, 0.9, size), rng.normal(0, 2, size), rng.choice(special, size)
        )
        return np.asarray(values, dtype)

    ndim = max(len(shape), 1)
    d, e = (pick(int, np.int64)(pick(first, *range(-ndim, ndim))) for first in (0, ndim - 1))
    length = shape[d] if shape else 1
    smaller = tuple(pick(n, 1) for n in shape[pick(0, 0, 1, 3) :])
    return {
        **{name: array(shape, dtype) for name in "xzw"},
        "y": array(pick(smaller, smaller, (2, *smaller)), pick(dtype, *TYPES)),
        "mask": array(smaller, "bool"),
        "at": np.asarray(rng.integers(0, length or 1, shape)),
        "once": np.asarray(rng.random(shape).argsort(d) if shape else 0),
        "rows": rng.integers(0, length or 1, pick(2, 0, 4)),
        "n": pick(2, 0, 1, 3, -1, -2, 0.5, 3.0, -1.5, True),
        **{"d": d, "e": e, "ds": tuple(rng.permutation(ndim)[: pick(3, 2, 1)].tolist())},
        **{"k": pick(1, 0, 2), "i": pick(1, -2, -1, 0, 2), "flag": pick(True, False)},
        **{"size": pick((2, 1, 3), (), (0, 2), (3,)), "t": pick(*TYPES)},
        **{"transposed": pick(False, False, True), "default": pick("float64", "float32")},
        "wants_grad": pick(False, True),
    }


@contextlib.contextmanager
def default_dtype(name):
    before = torch.get_default_dtype()
    for lib in mg, torch:
        lib.set_default_dtype(getattr(lib, name))
    try:
        yield
    finally:
        mg.set_default_dtype(mg.float64)
        torch.set_default_dtype(before)


def flat(result):
    if isinstance(result, tuple | list | Iterator):
        return [leaf for part in result for leaf in flat(part)]
    return [result]


def run(lib, call, drawn):
    """What a call returns, does to `x`, shares with it, and gives as its gradient."""
    scope = {**drawn, "lib": lib, "name": call.name, "array": drawn["x"].copy()}
    scope["t"] = getattr(lib, drawn["t"])
    for key in parameters(call.form):
        if isinstance(drawn.get(key), np.ndarray):
            scope[key] = lib.tensor(drawn[key])
    leaf = lib.tensor(drawn["x"])
    leaf.requires_grad_(drawn["wants_grad"] and leaf.is_floating_point())
    x = scope["x"] = leaf.clone()
    if drawn["transposed"] and x.ndim > 1:
        x = scope["x"] = x.mT.contiguous().mT
    results = flat(call_with(call.form, scope | {"f": call.function(lib, x)}))

    tensors = [out for out in results if lib.is_tensor(out)]
    seen = {"gradient": None}
    live = [out for out in tensors if out.requires_grad]
    if live and leaf.requires_grad:
        with contextlib.suppress(*[NotImplementedError, RuntimeError] * (lib is torch)):
            seeds = [np.cos(np.arange(out.numel())).reshape(out.shape) for out in live]
            seeds = [lib.tensor(seed, dtype=out.dtype) for seed, out in zip(seeds, live)]
            seen["gradient"] = lib.autograd.grad(live, leaf, seeds, materialize_grads=True)[
                0
            ].numpy()
    values = [out.detach().numpy() if lib.is_tensor(out) else out for out in results]
    memory = [x.detach().numpy(), scope["array"]]
    arrays = [out for out in values if isinstance(out, np.ndarray)]
    return seen | {
        "values": [*values, memory[0]],
        "types": [getattr(out, "dtype", type(out)) for out in values],
        "sharing": [np.shares_memory(out, other) for out in arrays for other in memory],
        "graph": [out.requires_grad for out in tensors],
    }


def close(ours, theirs, tolerance):
    if np.asarray(theirs).dtype.kind not in "fiub":
        return ours == theirs
    return np.shape(ours) == np.shape(theirs) and np.allclose(
        ours, theirs, tolerance, tolerance, equal_nan=True
    )


def differences(ours, theirs, drawn):
    narrow = np.float32 in [drawn["x"].dtype, drawn["y"].dtype, drawn["default"], drawn["t"]]
    narrow |= "float32" in (drawn["default"], drawn["t"]) or np.dtype("f4") in theirs["types"]
    tolerance = 1e-4 if narrow else 1e-9
    found = {key for key in ("types", "sharing", "graph") if ours[key] != theirs[key]}
    pairs = zip(ours["values"], theirs["values"])
    if not all(close(a, b, tolerance) for a, b in pairs):
        found.add("values")
    if ours["gradient"] is not None and theirs["gradient"] is not None:
        # At NaN and infinity, and where PyTorch's gradient is one, docs/promises.md has the say.
        numbers = [drawn["x"], *[v for v in theirs["values"] if isinstance(v, np.ndarray)]]
        defined = np.isfinite(theirs["gradient"]) & all(np.isfinite(v).all() for v in numbers)
        if not close(ours["gradient"][defined], theirs["gradient"][defined], 10 * tolerance):
            found.add("gradient")
    return found


def listed(call, drawn):
    """The rows of docs/pytorch.md that apply to a call, and what each lets differ."""
    name, x, y = call.name, drawn["x"], drawn["y"]
    rows = {}
    if re.fullmatch(r"byte|short|u?int(8|16|32)?|(Int|Byte)Tensor", name):
        in_range = np.all((x >= 0) & (x < 128)) and call.form is not is_instance
        rows["Types"] = {"types", "sharing"} if in_range else {"types", "sharing", "values"}
    if {x.dtype.name, y.dtype.name} == {"float32", "float64"} and not (x.ndim and y.ndim):
        rows["float32 with float64"] = {"types"} if "y" in parameters(call.form) else set()
    if name in ("from_numpy", "as_tensor") and call.form is from_array:
        rows["`from_numpy`"] = {"sharing"}
    if name == "unfold":
        rows["Copied or pickled views; `unfold`"] = {"sharing"}
    if x.dtype == bool and re.match("add|baddbmm|einsum|pow|square|sub", name):
        rows["Booleans in"] = {"types", "values"}
    if name.endswith("softmax") and not (x.size and np.isfinite(x).all()):
        rows["`softmax` or"] = {"values" if x.size else "types"}
    if name in ("sign", "sign_") and np.isnan(x).any():
        rows["`sign` of NaN"] = {"values"}
    if re.fullmatch(r"(eq|ne|[lg][te]|logical_\w+)_|histogram|histc", name):
        rows["`histogram`, `eq_`"] = {"graph", "gradient"}
    if re.search("cat$|concatenate|hstack|matmul|mm$|mv$|dot$|inner", name) and not x.size * y.size:
        rows["The type of an empty operand"] = {"types"}
    if name.startswith("addc") and x.dtype.kind != "f":
        rows["`addcmul`"] = {"types", "values"}
    if name == "unique" and not np.isfinite([x, drawn["z"], drawn["w"]]).all():
        rows["Ties in `topk`, `sort` and `median`; NaN in `unique`"] = {"values"}
    if name.startswith("hist") and x.size and x.min() == x.max():  # they lie on the middle edge
        rows["An entry on the edge"] = {"values"}
    return rows


@functools.cache
def documented(row):
    return f"\n| {row}" in (TESTS.parent / "docs" / "pytorch.md").read_text(encoding="utf-8")


def compare(call, drawn):
    """Check one call, and tell whether minigrad took it; or None, if PyTorch did not."""
    with default_dtype(drawn["default"]), warnings.catch_warnings(action="ignore"):
        try:
            theirs = run(torch, call, drawn)
        except Exception:
            return None
        try:
            ours = run(mg, call, drawn)
        except REFUSALS:
            return False
    found = differences(ours, theirs, drawn)
    for row, allowed in listed(call, drawn).items():
        assert documented(row), f"No row of docs/pytorch.md starts with {row!r}"
        found -= allowed
    assert not found, f"{call} differs in {found}:\n{ours}\n{theirs}\n{drawn}"
    return True


TAME = [
    ((3, 3), "float64"),
    ((3,), "int64"),
    ((3,), "float64"),
    ((3, 3, 3), "float64"),
    ((), "int64"),
]


@pytest.mark.parametrize("name", CALLS)
def test_name(name):
    for call in CALLS[name]:  # raising is allowed, but not on the plainest input
        answers = (compare(call, variables(*tame, 0)) for tame in TAME)
        assert next(answer for answer in answers if answer is not None), str(call)

    @seed(zlib.crc32(name.encode()))
    @settings(max_examples=8)
    @given(
        hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
        st.sampled_from(TYPES),
        st.integers(1, 2**32),
    )
    def examples(shape, dtype, number):
        drawn = variables(shape, dtype, number)
        for call in CALLS[name]:
            compare(call, drawn)

    examples()
