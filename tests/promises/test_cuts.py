"""Promises: the graph is never cut by accident."""

import copy
import math
import pickle

import numpy as np
import pytest

import minigrad as mg
from helpers import leaf
from minigrad.nn import functional as F


class TestTheGraphIsNeverCutByAccident:
    @pytest.mark.parametrize(
        "cut",
        [
            *[math.exp, float, complex, np.asarray, np.array, np.float64, mg.tensor, mg.Tensor],
            *[mg.Tensor.numpy, np.spacing, np.fft.fft, copy.deepcopy, pickle.dumps],
            lambda x: mg.tensor([x, x]),
            lambda x: mg.ones(2) * [x, x],
            lambda x: mg.full((2,), x),
            lambda x: mg.linspace(0, x, 3),
            lambda x: np.ones(2).__iadd__(x),
            lambda x: F.leaky_relu(x, x),
        ],
    )
    def test_an_error_names_the_way_out(self, cut):
        with pytest.raises((RuntimeError, TypeError), match=r"\.detach\(\)"):
            cut(leaf(1) * 2)

    @pytest.mark.parametrize("cut", [math.exp, np.asarray, mg.tensor])
    @pytest.mark.parametrize("keep", [{"retain_graph": True}, {"create_graph": True}])
    def test_nor_a_graph_that_was_retained(self, cut, keep):
        x = leaf(1)
        loss = x * x
        loss.backward(**keep)
        with pytest.raises(RuntimeError, match=r"\.item\(\)"):
            x * cut(loss)

    def test_float_works_once_no_gradient_can_be_lost(self):
        x = leaf(1.5)
        loss = x * x
        assert f"{loss:.3f} {loss}" == "2.250 2.25"
        with mg.no_grad():
            assert float(loss) == 2.25
        loss.backward()
        assert float(loss) == np.asarray(loss) == float(loss + loss) / 2 == 2.25
        with pytest.raises(RuntimeError, match="item"):
            float(loss + x)
        with pytest.raises(RuntimeError, match="item"):
            math.exp(x)
