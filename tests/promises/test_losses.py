"""Promises: losses do not broadcast, and do not stop learning in silence."""

import math

import numpy as np
import pytest

import minigrad as mg
from helpers import source
from minigrad import nn
from minigrad.distributions import Bernoulli, Categorical
from minigrad.engine.node import ancestors
from minigrad.nn import functional as F


class TestLossesDoNotBroadcast:
    @pytest.mark.parametrize(
        "loss", [nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.BCELoss, nn.BCEWithLogitsLoss]
    )
    def test_a_column_against_a_vector(self, loss):
        with pytest.raises(ValueError, match=r"\(5, 1\).*\(5,\).*reshape"):
            loss()(mg.rand(5, 1), mg.rand(5))

    @pytest.mark.parametrize("loss", [nn.MSELoss, nn.HuberLoss, nn.BCELoss, nn.BCEWithLogitsLoss])
    def test_leading_sizes_of_one_are_harmless(self, loss):
        x, y = mg.tensor(0.25), mg.tensor(0.5)
        assert loss()(x[None], y) == loss()(x, y[None]) == loss()(x, y) > 0

    def test_a_column_of_weights_against_a_vector(self):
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

    @pytest.mark.parametrize("use", [nn.Embedding(3, 2), lambda i: F.one_hot(i, 3)], ids=source)
    def test_a_negative_index_does_not_wrap_around(self, use):
        with pytest.raises(IndexError, match="-1"):
            use(mg.tensor([0, -1]))


def pair(z):
    """Logits of two classes, whose softmax gives the second the probability `sigmoid(z)`."""
    return mg.stack([z * 0, z], 1)


class TestAConfidentWrongAnswer:
    @pytest.mark.parametrize("dtype", [mg.float64, mg.float32])
    @pytest.mark.parametrize(
        "probabilities",
        [
            lambda z: z.sigmoid(),
            lambda z: nn.Sigmoid()(z[:, None]).squeeze(),
            lambda z: z.view(2, -1).T.sigmoid().T.contiguous().view(-1).clone().double(),
            lambda z: mg.stack([x.sigmoid() for x in z]),
            lambda z: mg.cat([z[:3].sigmoid(), z[3:].sigmoid()]),
            lambda z: z.flip(0).sigmoid()[mg.arange(len(z)).flip(0)],
            lambda z: z.clone().sigmoid_(),
            lambda z: z.double().sigmoid().float(),
            lambda z: (1 - (-z.double()).sigmoid())[None].float()[0],
            lambda z: 1 - (-z).sigmoid(),
            lambda z: mg.stack([z * 0, z], 1).softmax(1)[:, 1],
            lambda z: z.sigmoid().clamp(0, 1) * mg.ones(12).bool(),
            lambda z: z.sigmoid().maximum(mg.tensor(-1))[:, None].amax(1),
            lambda z: nn.MaxPool1d(2)(z.sigmoid().repeat_interleave(2)[None])[0],
        ],
        ids=source,
    )
    @pytest.mark.parametrize("label", [0.0, 1.0])
    def test_still_has_its_gradient(self, probabilities, label, dtype):
        logits = [-1000, -200, -100, -69, -35, -15, 2, 17, 35, 40, 100, 1000]
        z = mg.tensor(logits, dtype=dtype, requires_grad=True)
        p = probabilities(z)
        F.binary_cross_entropy(p, mg.full_like(p, label), 3 * mg.ones(12)).backward()
        expected = [(0.5 + math.tanh(x / 2) / 2 - label) * 3 / 12 for x in logits]
        assert z.grad.tolist() == pytest.approx(expected, abs=1e-6)

    @pytest.mark.parametrize("dtype", [mg.float64, mg.float32])
    @pytest.mark.parametrize(
        "distribution",
        [
            lambda z: Bernoulli(z.sigmoid()),
            lambda z: Bernoulli((1 - (-z).sigmoid())[None]),
            lambda z: Bernoulli(pair(z).softmax(1)[:, 1]),
            lambda z: Categorical(pair(z).softmax(1)),
            lambda z: Categorical(mg.stack([1 - z.sigmoid(), z.sigmoid()], 1)),
            lambda z: Categorical(mg.cat([pair(z)] * 2, 1).softmax(1)[:, :2]),
        ],
        ids=source,
    )
    @pytest.mark.parametrize("label", [0, 1])
    def test_has_its_gradient_in_a_distribution(self, distribution, label, dtype):
        logits = [-1000, -200, -100, -69, -35, -15, 2, 17, 35, 40, 100, 1000]
        z = mg.tensor(logits, dtype=dtype, requires_grad=True)
        found = distribution(z).log_prob(label)
        (grad,) = mg.autograd.grad(found.sum(), z, create_graph=True)
        probabilities = 0.5 + np.tanh(np.divide(logits, 2)) / 2
        np.testing.assert_allclose(grad.detach(), label - probabilities, atol=1e-6)
        with mg.no_grad():  # the value is the same with no graph
            assert found.equal(distribution(z).log_prob(label))

    def test_in_a_distribution_behind_other_ops(self):
        z = mg.tensor([0.0, -50.0, 7.0], mg.float32, requires_grad=True)
        allowed = z.softmax(0) * mg.tensor([1, 1, 0])
        Categorical(allowed).log_prob(1).backward()
        assert z.grad.tolist() == pytest.approx([-1, 1, 0], abs=1e-6)

    @pytest.mark.parametrize("z", [15.0, 16.0, 30.0])
    def test_in_a_loss_written_by_hand(self, z):
        z = mg.tensor(z, mg.float32 if z < 17 else mg.float64, requires_grad=True)
        (1 - z.sigmoid()).log().backward()
        assert z.grad.item() == pytest.approx(-1)

    def test_in_a_loop_that_writes_a_buffer(self):
        def run(count):
            z, rows, total = mg.full((count,), -1000.0, requires_grad=True), mg.zeros(count), 0
            for i in range(count):
                rows[i] = z[i].sigmoid()
                total = total + F.binary_cross_entropy(rows[i], 1.0)
            total.backward()
            assert z.grad.tolist() == [-1] * count
            return len(ancestors(total._node))

        assert run(100) <= 10 * run(10)

    def test_a_sum_of_probabilities_is_not_treated_as_a_sigmoid(self):
        z = mg.tensor([-30.0, -30.0], requires_grad=True)
        F.binary_cross_entropy(z.sigmoid().sum(), 1.0).backward()
        assert z.grad.tolist() == pytest.approx([-0.5, -0.5])

    def test_behind_one_minus_a_sigmoid(self):
        z = mg.tensor([35.0, 1000.0], requires_grad=True)
        F.binary_cross_entropy(1 - z.sigmoid(), mg.ones(2), reduction="sum").backward()
        assert z.grad.tolist() == pytest.approx([1, 1])

    def test_has_a_second_derivative_in_float32(self):
        z = mg.tensor([-60.0, -20.0, 0.0, 60.0], mg.float32)
        hessian = mg.hessian(lambda z: F.binary_cross_entropy(z.sigmoid(), mg.ones_like(z)))(z)
        assert hessian.diag().tolist() == pytest.approx([0, 0, 1 / 16, 0], abs=1e-6)

    def test_behind_other_ops(self):
        z = mg.tensor([-35.0, -99.0], requires_grad=True)
        F.binary_cross_entropy(1 / (1 + (-z).exp()), mg.ones(2), reduction="sum").backward()
        assert z.grad.tolist() == pytest.approx([-1, -1])

    def test_behind_a_softmax_that_rounds_to_one(self):
        z = mg.tensor([50.0, 0.0, math.log(3), -math.inf], requires_grad=True)
        F.binary_cross_entropy(z.softmax(0)[0], 0.0).backward()
        assert z.grad.tolist() == pytest.approx([1, -0.25, -0.75, 0])

    def test_behind_a_softmax(self):
        z = mg.tensor([0.0, -35.0], requires_grad=True)
        F.binary_cross_entropy(z.softmax(0)[1], 1.0).backward()
        assert z.grad.tolist() == pytest.approx([1, -1])

    def test_the_value_and_the_other_derivatives_stay(self):
        z = mg.tensor([-1000.0, 0.0], requires_grad=True)
        p = z.sigmoid()
        loss = F.binary_cross_entropy(p, mg.ones(2), reduction="sum")
        in_p, in_z = mg.autograd.grad(loss, [p, z], create_graph=True)
        assert loss.item() == pytest.approx(100 + math.log(2))
        assert in_p.tolist() == pytest.approx([-1e12, -2])
        assert mg.autograd.grad(in_z.sum(), z)[0].tolist() == pytest.approx([0, 0.25])


@pytest.mark.parametrize("loss", [nn.CrossEntropyLoss(), nn.NLLLoss()])
@pytest.mark.parametrize("target", [[0, 0, 0], [0, 1, 1], [[0.0], [1.0], [1.0]]])
def test_one_column_of_logits_names_the_binary_loss(loss, target):
    with pytest.raises(ValueError, match="BCEWithLogitsLoss"):
        loss(mg.randn(3, 1), mg.tensor(target))


def test_a_vector_of_logits_with_a_label_each_names_the_binary_loss():
    with pytest.raises(ValueError, match="BCEWithLogitsLoss"):
        F.cross_entropy(mg.randn(3), mg.tensor([0.0, 1.0, 1.0]))


def test_a_softmax_of_one_column_names_sigmoid():
    probabilities = nn.Linear(2, 1)(mg.ones(3, 2)).softmax(1).squeeze()
    with pytest.raises(ValueError, match="sigmoid"):
        F.binary_cross_entropy(probabilities, mg.tensor([0.0, 1, 1]))
