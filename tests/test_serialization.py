"""Stored weights are whole."""

import json
import os
import pickle

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn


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


@pytest.mark.parametrize("state", [nn.Linear(1, 1), {"model": {"w": mg.ones(1)}}, {1: mg.ones(1)}])
def test_only_named_tensors_are_saved(path, state):
    with pytest.raises(TypeError, match=r"state_dict\(\)"):
        mg.save(state, path)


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
