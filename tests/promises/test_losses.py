"""Promises: losses do not broadcast."""

import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F


class TestLossesDoNotBroadcast:
    @pytest.mark.parametrize(
        "loss", [nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.BCELoss, nn.BCEWithLogitsLoss]
    )
    def test_a_column_against_a_vector(self, loss):
        with pytest.raises(ValueError, match=r"\(5, 1\).*\(5,\).*reshape"):
            loss()(mg.rand(5, 1), mg.rand(5))

    def test_nor_do_their_weights(self):
        with pytest.raises(ValueError, match=r"\(5, 1\).*\(5,\)"):
            nn.BCEWithLogitsLoss(pos_weight=mg.ones(5, 1))(mg.rand(5), mg.rand(5))

    @pytest.mark.parametrize("loss", [nn.CrossEntropyLoss(), nn.NLLLoss(mg.ones(3))])
    @pytest.mark.parametrize(
        ("labels", "message"),
        [
            ([0, -1], "label -1"),
            ([-100, 3], "label 3"),
            ([[0], [1]], r"\(2, 3\).*\(2,\), not \(2, 1\)"),
            ([0.0, 1.0], "long"),
        ],
    )
    def test_labels(self, loss, labels, message):
        with pytest.raises((IndexError, ValueError, TypeError), match=message):
            loss(mg.rand(2, 3), mg.tensor(labels))

    @pytest.mark.parametrize("use", [nn.Embedding(3, 2), lambda i: F.one_hot(i, 3)])
    def test_a_negative_index_does_not_wrap_around(self, use):
        with pytest.raises(IndexError, match="-1"):
            use(mg.tensor([0, -1]))
