"""Stored weights are whole."""

import io
import json
import math
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import example, given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad import nn

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.safetensors"


def test_every_layout_and_type_comes_back(path):
    x = mg.arange(6.0).view(2, 3)
    state = {
        "t": x.T,
        "sum": x.T + 1,
        "step": x[:, ::-2],
        "wide": x[0].expand(2, 3),
        "0-d": x[1, 1],
    }
    state |= {"f32": x.float(), "int": x.long(), "真": x > 2, "none": x[:0]}
    mg.save(state, path)
    loaded = mg.load(str(path))
    assert list(loaded) == list(state)
    for name, tensor in state.items():
        np.testing.assert_array_equal(loaded[name].numpy(), tensor.numpy(), strict=True)


def write_by_hand(path, dtype, shape):
    header = json.dumps({"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, 16]}}).encode()
    path.write_bytes(
        len(header).to_bytes(8, "little") + header + np.array([1.5, -2], "<f8").tobytes()
    )


def test_the_file_is_the_published_format(path):
    write_by_hand(path, "F64", [1, 2])
    assert mg.load(path)["w"].tolist() == [[1.5, -2]]


@pytest.mark.parametrize(("dtype", "size"), [("BF16", 8), ("F8_E4M3", 16)])
def test_a_type_that_numpy_lacks(path, dtype, size):
    write_by_hand(path, dtype, [size])
    with pytest.raises(ValueError, match="float32"):
        mg.load(path)


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    mg.save({"w": mg.ones(2)}, path)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        mg.save({"w": mg.zeros(2)}, path)
    assert mg.load(path)["w"].tolist() == [1, 1]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("keep", [0, 5, 20, -1])
def test_a_truncated_file(path, keep):
    mg.save({"w": mg.ones(20)}, path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match=r"weights\.safetensors is truncated"):
        mg.load(path)


def test_a_pickle_is_not_run(path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(path.parent / "sprung"),)

    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="pickle"):
        mg.load(path)
    assert not (path.parent / "sprung").exists()


@pytest.mark.parametrize(
    ("state", "named"),
    [
        (nn.Linear(1, 1), "the Linear,"),
        ({"a": [0, {"b": {1, 2}}]}, r"the set at \['a'\]\[1\]\['b'\]"),
        ([np.array(["text"])], "the ndarray"),
        ([np.ma.masked_equal([1, 2], 1)], "the MaskedArray"),
    ],
)
def test_other_objects_are_refused(path, state, named):
    with pytest.raises(TypeError, match=rf"{named}.*state_dict\(\)"):
        mg.save(state, path)
    assert not path.exists()


def described(x):
    """All that a saved value must keep, in a form that compares with `==`."""
    if isinstance(x, dict):
        return "dict", [(described(key), described(item)) for key, item in x.items()]
    if isinstance(x, list | tuple):
        return type(x), list(map(described, x))
    if isinstance(x, mg.Tensor | np.ndarray):
        return type(x), x.dtype, x.shape, repr(x.tolist()), getattr(x, "requires_grad", None)
    return type(x), repr(x)


def checkpoint():
    """What tests/saved/format-2.safetensors holds."""
    return {
        "model": {"0.weight": mg.tensor([[1.5, -2.0]], mg.float32), "0": {"weight": mg.eye(2)}},
        "state": {0: {"step": mg.tensor(3.0)}, "0": {"step": mg.tensor([True])}},
        "trained": [nn.Parameter(mg.ones(1)), mg.zeros(1, requires_grad=True)],
        "plain": [None, True, 2**100, 0.1, -0.0, math.inf, math.nan, "é", (0.9, 0.999), (), {}],
        ("a", 1): np.array([1, 2**32 - 1], np.uint32),
    }


def test_a_file_of_format_1_opens():
    weights = {
        "weight": mg.tensor([[0.1, -2.0, 3.0], [4.0, 5.0, 6e-300]]),
        "bias": mg.tensor([0.5, -math.inf], mg.float32),
        "norm.num_batches_tracked": mg.tensor(7),
        "mask": mg.tensor([True, False]),
    }
    assert described(mg.load(SAVED / "format-1.safetensors")) == described(weights)


def test_a_file_of_format_2_opens():
    assert described(mg.load(SAVED / "format-2.safetensors")) == described(checkpoint())


def test_a_later_format_is_named(path):
    safetensors.numpy.save_file({"w": np.ones(1)}, path, {"minigrad.format": "3"})
    with pytest.raises(ValueError, match="format 3: upgrade"):
        mg.load(path)


@pytest.mark.parametrize("tree", ['{"tensor": "v"}', '{"set": []}', '{"dict": [1]}', "[1,"])
def test_a_damaged_tree(path, tree):
    metadata = {"minigrad.format": "2", "minigrad.tree": tree}
    safetensors.numpy.save_file({"w": np.ones(1)}, path, metadata)
    with pytest.raises(ValueError, match="damaged"):
        mg.load(path)


KEYS = st.none() | st.integers(0, 1) | st.sampled_from(["0", "0.0", "__metadata__", "tensor", ""])
LEAVES = (
    KEYS
    | st.floats()
    | st.text("a\0\ud800真")
    | st.builds(mg.tensor, st.lists(st.floats(), max_size=2))
)


def nested(x):
    return st.lists(x, max_size=3) | st.tuples(x, x) | st.dictionaries(KEYS, x, max_size=3)


@settings(max_examples=50)
@given(st.recursive(LEAVES, nested, max_leaves=12))
@example(checkpoint())
@example({"__metadata__": mg.ones(1)})
def test_any_nesting_comes_back_through_an_open_file(value):
    mg.save(value, file := io.BytesIO())
    file.seek(0)
    assert described(mg.load(file)) == described(value)


def test_a_loss_and_a_numpy_number_come_back_plain(path):
    mg.save([mg.ones(1, requires_grad=True).sum(), np.float32(0.5), np.int64(3)], path)
    assert described(mg.load(path)) == described([mg.tensor(1.0), 0.5, 3])


@pytest.mark.parametrize("place", ["cpu", mg.device("cpu"), {"cuda:0": "cpu"}, lambda x, at: x])
def test_pytorchs_arguments(path, place):
    mg.save(obj=mg.ones(1), f=path)
    assert mg.load(path, map_location=place, weights_only=False).tolist() == [1]
    with pytest.raises(RuntimeError, match="CPU"):
        mg.load(path, "cuda")


def test_swapped_arguments_are_named():
    with pytest.raises(TypeError, match="object first"):
        mg.save("weights.safetensors", {"w": mg.ones(1)})


def test_a_flat_file_loads_in_pytorch(path):
    torch = pytest.importorskip("torch")
    load_file = pytest.importorskip("safetensors.torch").load_file
    ours, theirs = nn.Linear(3, 2), torch.nn.Linear(3, 2).double()
    mg.save(ours.state_dict(), path)
    theirs.load_state_dict(load_file(path))
    assert theirs.weight.tolist() == ours.weight.tolist()


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ({}, "bias is missing"),
        ({"bias": mg.ones(1)}, r"bias has shape \(1,\), but the model's has \(2,\)"),
        ({"bias": mg.ones(2), "gain": mg.ones(2)}, "gain is not in the model"),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(rest, message):
    model = nn.Linear(2, 2)
    before = model.weight.tolist()
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict({"weight": mg.zeros(2, 2), **rest})
    assert model.weight.tolist() == before


def test_a_part_loads_on_request_and_as_a_copy():
    model, weight = nn.Linear(1, 1, dtype=mg.float32), mg.ones(1, 1)
    assert model.load_state_dict({"weight": weight, "x": weight}, strict=False) == (["bias"], ["x"])
    weight += 1
    assert (model.weight.item(), model.weight.dtype) == (1, mg.float32)


@pytest.mark.parametrize("wrap", [lambda x: {"a": x}, lambda x: [x], lambda x: (x,)])
def test_save_keeps_to_the_nesting_limit_and_a_deeper_file_of_a_release_opens(
    wrap, path, monkeypatch
):
    value = 1.5
    for _ in range(100):
        value = wrap(value)
    mg.save(value, path)
    with pytest.raises(ValueError, match="at most 100 levels"):
        mg.save(wrap(value), path)
    assert mg.load(path) == value
    with monkeypatch.context() as patch:
        patch.setattr("minigrad.serialization.MAX_DEPTH", 101)
        mg.save(wrap(value), path)
    assert mg.load(path) == wrap(value)


def test_a_list_that_holds_itself_and_a_far_too_deep_file(path):
    (loop := []).append(loop)
    with pytest.raises(ValueError, match="contain itself"):
        mg.save(loop, path)
    metadata = {"minigrad.format": "2", "minigrad.tree": "[" * 5000 + "]" * 5000}
    safetensors.numpy.save_file({"w": np.ones(1)}, path, metadata)
    with pytest.raises(ValueError, match="at most 100 levels"):
        mg.load(path)
