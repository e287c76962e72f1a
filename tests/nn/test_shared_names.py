"""Every name that `nn` shares with PyTorch, over its arguments and types, beside PyTorch.

A call must give the same values, types, gradients, effects and sharing of memory. On floats it
may not raise where PyTorch works; on integers and booleans it may. A new name, or a new argument,
fails here until it has a case in nn_cases.py.
"""

import inspect
import itertools
import re
import warnings
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from nn_cases import CALLS, Draws

torch = pytest.importorskip("torch")

# These are random, or containers with no `forward`. A test in the other files must use each.
ELSEWHERE = """init.uniform_ init.normal_ init.trunc_normal_ init.orthogonal_ init.xavier_uniform_
init.xavier_normal_ init.kaiming_uniform_ init.kaiming_normal_ Module ModuleList ModuleDict
ParameterList ParameterDict utils.rnn.PackedSequence utils.vector_to_parameters
""".split()  # noqa: SIM905
OUR_OWN = {("functional.batch_norm", "num_batches_tracked"), ("Parameter", "name")}


def find(lib, name):
    return attrgetter(f"nn.{name}".rstrip("."))(lib)


def flat(lib, result):
    if isinstance(result, tuple | list):
        return [x for part in result for x in flat(lib, part)]
    return [result if result is None or isinstance(result, lib.Tensor) else lib.tensor(result)]


def outcome(lib, case, seed, dtype):
    """All that can be seen of a call, by name."""
    (name, settings, inputs), draws = case, Draws(lib, seed, dtype)
    lib.set_default_dtype(draws.float_type)
    result, seen, weights = draws.call(find(lib, name), settings), {}, []
    if inputs:
        module, weights = result, list(result.parameters())
        seen["names"] = np.array([*module.state_dict(), *dict(module.named_parameters())])
        with lib.no_grad():
            for weight in weights:
                weight.copy_(lib.tensor(draws.rng.uniform(-1, 1, weight.shape)))
        result = []
        for training in True, draws.any_of(False, False, True):
            result.append(draws.call(module.train(training), inputs))
        seen |= {key: x.numpy() for key, x in module.state_dict().items()}
    outs = [out for out in flat(lib, result) if out is not None]
    seen["nones"] = np.array([out is None for out in flat(lib, result)])
    seen["recorded"] = np.array([out.requires_grad for out in outs])
    terms = [out * lib.tensor(draws.rng.normal(size=out.shape)) for out in outs]
    if any(seen["recorded"]):
        sum(term.sum() for term in terms).backward()
    for i, x in enumerate([*[leaf for leaf, _ in draws.tensors], *weights]):
        seen[f"gradient {i}"] = (lib.zeros_like(x) if x.grad is None else x.grad).numpy()
    results = [out.detach().numpy() for out in outs]
    arrays = [x.detach().numpy() for _, x in draws.tensors]
    seen["sharing"] = np.array([np.shares_memory(*p) for p in itertools.product(results, arrays)])
    seen |= {f"result {i}": x for i, x in enumerate(results)}
    return seen | {f"argument {i}": x for i, x in enumerate(arrays)}


def attempt(lib, *args):
    default = lib.get_default_dtype()
    try:
        with warnings.catch_warnings(action="ignore"):
            return outcome(lib, *args)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
        return error
    finally:
        lib.set_default_dtype(default)


@pytest.mark.parametrize("case", CALLS, ids=lambda case: case[0])
def test_call(case):
    compared = []

    @settings(max_examples=20)
    @given(st.integers(0, 2**32))
    def check(seed):
        dtype = ("float64", "float32", "int64", "float64", "float32", "bool", "float64")[seed % 7]
        ours, theirs = (attempt(lib, case, seed, dtype) for lib in (mg, torch))
        if isinstance(theirs, Exception):
            return
        if isinstance(ours, Exception):
            if dtype.startswith("float"):
                raise ours
            return
        assert list(ours) == list(theirs)
        for key, expected in theirs.items():
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(ours[key], expected, key, strict=True)
                continue
            rtol = 1e-9 if dtype != "float32" else 1e-3
            atol = rtol * np.abs(expected[np.isfinite(expected)]).max(initial=0.1)
            np.testing.assert_allclose(ours[key], expected, rtol, atol, err_msg=key, strict=True)
        compared.append(dtype)

    check()
    assert len(compared) >= 3, "PyTorch refuses nearly all of this case"


def shared_names():
    for place in "", "functional.", "init.", "utils.", "utils.rnn.", "utils.parametrizations.":
        ours, theirs = (find(lib, place) for lib in (mg, torch))
        for name in getattr(ours, "__all__", None) or dir(ours):
            item = getattr(ours, name)
            if callable(item) and not name.startswith("_") and hasattr(theirs, name):
                if hasattr(ours, "__all__"):
                    yield place + name
                elif getattr(item, "__module__", "") == ours.__name__:  # It is no import.
                    yield place + item.__name__  # An older spelling is the same function.


def test_no_name_escapes():
    assert set(shared_names()) - {name for name, *_ in CALLS} == set(ELSEWHERE)
    others = [path for path in Path(__file__).parent.glob("*.py") if path != Path(__file__)]
    text = "".join(path.read_text(encoding="utf-8") for path in others)
    methods = [
        name for name in dir(mg.nn.Module) if name[0] != "_" and name not in ("training", "forward")
    ]
    for name in [*ELSEWHERE, *methods]:
        assert re.search(rf"\.{name.rpartition('.')[2]}\b", text), name


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # one of PyTorch's built-in functions
        return []
    return [p for p in found if p.name != "self" and "VAR" not in p.kind.name]


@pytest.mark.parametrize("name", sorted({name for name, *_ in CALLS}))
def test_no_argument_escapes(name):
    for step, function in (1, find(mg, name)), (2, getattr(find(mg, name), "forward", None)):
        cases = [case[step] for case in CALLS if case[0] == name and case[step] is not None]
        left = {p.name for p in parameters(function)} if cases and function else set()
        for case, seed in itertools.product(cases, range(60)):
            if left := left - {own for where, own in OUR_OWN if where == name}:
                args, kwargs = case(Draws(mg, seed, "float64"))
                left -= {*kwargs, *[p.name for p in parameters(function)[: len(args)]]}
        assert not left


@pytest.mark.parametrize("name", shared_names())
def test_arguments_have_pytorchs_order_and_defaults(name):
    for path in name, f"{name}.forward":
        if "forward" in path and not hasattr(find(mg, name), "forward"):
            continue
        ours, theirs = (parameters(find(lib, path)) for lib in (mg, torch))
        for own, other in zip([p for p in ours if p.kind is not p.KEYWORD_ONLY], theirs):
            if own.default is not own.empty:
                assert own.name == other.name
                assert own.default == other.default or callable(other.default)
