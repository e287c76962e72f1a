"""Promises: no edit corrupts a gradient, and no write is lost."""

import numpy as np
import pytest

import minigrad as mg
from helpers import Scale, call_with, leaf, source
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.ops.op import observer, unobserved


class TestEdits:
    @pytest.mark.parametrize(
        "use",
        [
            lambda w, a: w * a,
            lambda w, a: a @ w,
            lambda w, a: w * mg.from_numpy(a),
            lambda w, a: w * mg.as_tensor(a),
            lambda w, a: np.einsum("i,i", a, w),
            lambda w, a: F.linear(w, a[None]),
            Scale.apply,
        ],
        ids=source,
    )
    def test_of_a_source_array(self, use):
        w, a = leaf([1, 1]), np.array([2.0, 3.0])
        loss = use(w, a).sum()
        a[:] = 100
        loss.backward()
        assert w.grad.tolist() == [2, 3]

    @pytest.mark.parametrize("kind", [list, np.array, mg.tensor])
    @pytest.mark.parametrize(
        "use",
        [
            lambda w, i: w[i],
            lambda w, i: w.gather(0, i),
            lambda w, i: F.embedding(i, w[:, None]),
            lambda w, i: -F.nll_loss(w.expand(2, 3), i, reduction="sum"),
        ],
        ids=source,
    )
    def test_of_an_index(self, kind, use):
        w, index = leaf([1, 1, 1]), kind([0, 0])
        loss = use(w, index).sum()
        index[0] = 2
        loss.backward()
        assert w.grad.tolist() == [2, 0, 0]

    @pytest.mark.parametrize("early", [True, False])
    @pytest.mark.parametrize("use", [mg.mul, Scale.apply])
    @pytest.mark.parametrize(
        "route",
        [
            lambda a: a,
            lambda a: a.data,
            lambda a: a.numpy(),
            lambda a: np.asarray(a.view(1, 2).T),
            lambda a: a[0:2].detach(),
            lambda a: nn.Parameter(a).data,
        ],
        ids=source,
    )
    def test_of_a_tensor_by_any_route(self, route, use, early):
        w, a = leaf([1, 1]), mg.tensor([2.0, 3.0])
        handle = route(a) if early else None
        loss = use(w, a).sum()
        (handle if early else route(a))[...] = 100
        loss.backward()
        assert (w.grad.tolist(), a.tolist()) == ([2, 3], [100, 100])

    def test_of_a_result_that_the_vjp_reads(self):
        x = leaf([0, 0])
        y = x.exp()
        loss = y.sum()
        y.data.fill_(7)
        loss.backward()
        assert x.grad.tolist() == [1, 1]

    def test_by_an_optimiser_between_two_passes(self):
        w = leaf(3)
        optimizer, first, second = optim.SGD([w], lr=1), w * w, w**3
        first.backward()
        optimizer.step()
        optimizer.zero_grad()
        second.backward()
        assert (w.item(), w.grad.item()) == (-3, 27)

    def test_of_the_shape(self):
        w = leaf([1, 2])
        loss = w.sum()
        w.data = mg.zeros(3, 2)
        with pytest.raises(RuntimeError, match="forward pass again"):
            loss.backward()


def assign_to_a_row(x):
    x[0][1] = 5


def add_to_the_transpose(x):
    x.T[1][0] += 5


def assign_to_data(x):
    x.data[0, 1] = 5


def assign_through_numpy(x):
    x.detach().numpy()[0, 1] = 5


def add_to_an_iterated_row(x):
    next(iter(x))[1:] += 5


def add_under_a_mask(x):
    x[x.cumsum(1) + mg.tensor([[0, 1], [0, 0]]) > 0] += 5


def replace_data(x):
    x.data = x + mg.tensor([[0, 5], [0, 0]])


def add_to_the_bias(model):
    model.bias.data += 1


def assign_to_the_state_dict(model):
    model.state_dict()["bias"][0] = 1


class TestNoWriteIsLost:
    @pytest.mark.parametrize(
        "write",
        [
            assign_to_a_row,
            add_to_the_transpose,
            assign_to_data,
            assign_through_numpy,
            add_to_an_iterated_row,
            add_under_a_mask,
            replace_data,
            lambda x: x.view(-1)[1].fill_(5),
            lambda x: x.split(1, 1)[1][0].add_(5),
            lambda x: np.add(x[:1, 1:], 5, out=x[:1, 1:]),
            lambda x: nn.init.constant_(x[0, 1], 5),
        ],
        ids=source,
    )
    def test_to_a_tensor(self, write):
        x = mg.zeros(2, 2)
        write(x)
        assert x.tolist() == [[0, 5], [0, 0]]

    @pytest.mark.parametrize(
        "write",
        [lambda model: model.bias.data.add_(1), add_to_the_bias, assign_to_the_state_dict],
        ids=source,
    )
    def test_to_a_parameter(self, write):
        model = nn.Linear(1, 1)
        nn.init.zeros_(model.bias)
        write(model)
        assert model(mg.zeros(1)).item() == 1

    def test_to_a_gradient(self):
        w = leaf([1, 2])
        w.sum().backward()
        kept = w.grad
        w.grad.data[0].zero_()
        w.sum().backward()
        assert kept.tolist() == w.grad.tolist() == [1, 2]

    def test_an_earlier_view_sees_a_step(self):
        w = leaf([1, 2])
        first, array = w[0], w.detach().numpy()
        w.sum().backward()
        optim.SGD([w], lr=1).step()
        assert (first.item(), array.tolist()) == (0, [0, 1])

    def test_through_a_view_of_an_array_that_is_long_gone(self):
        x = mg.zeros(3)
        part = x.numpy()[1:][::-1]
        x += 1
        part[0] = 5
        assert (x.tolist(), part.tolist()) == ([1, 1, 5], [5, 1])
        part[1] = 7
        del part
        x += 1
        assert x.tolist() == [2, 8, 6]

    def test_a_refused_write_names_the_fix_and_changes_nothing(self):
        w, n = leaf([1, 2]), mg.tensor([3, 4])
        errors = RuntimeError, TypeError
        with pytest.raises(errors, match="no_grad"):
            w += 1
        with pytest.raises(errors, match="no_grad"):
            w[0][...] = 1
        with pytest.raises(errors, match="double"):
            n[0] = 0.5
        with pytest.raises(errors, match="double"):
            n[0] = w[0]
        with pytest.raises(errors, match="float tensor"):
            n /= 2
        with pytest.raises(errors, match="clone"):
            n[:1].expand(3)[0] = 1
        with pytest.raises(errors, match=r"x = x \+ y"):
            n += n[:, None]
        assert (w.tolist(), n.tolist()) == ([1, 2], [3, 4])


class TestGradientsShareNoMemory:
    @pytest.mark.parametrize("create_graph", [False, True])
    def test_with_each_other_or_the_upstream_gradient(self, create_graph):
        a, b, g = leaf([1, 2]), leaf([3, 4]), mg.ones(2)
        (a + b).backward(g, create_graph=create_graph)
        a.grad *= 3
        a.grad.numpy()[0] = 7
        assert (a.grad.tolist(), b.grad.tolist(), g.tolist()) == ([7, 3], [1, 1], [1, 1])

    def test_between_entries(self):
        a = leaf([1, 2])
        first, second = mg.autograd.grad(a.sum(), [a, a])
        first[0] = 5
        assert (first.tolist(), second.tolist()) == ([5, 1], [1, 1])

    def test_with_momentum(self):
        w = leaf(0)
        optimizer = optim.SGD([w], lr=1, momentum=0.5)
        for _ in range(2):
            optimizer.zero_grad(set_to_none=False)
            (w * 1).backward()
            optimizer.step()
        assert w.item() == -2.5


class TestWritesToAFewEntriesOfMany:
    @pytest.mark.parametrize(
        "write",
        [
            lambda x, rows, w: x.index_add_(0, rows, w, alpha=2),
            lambda x, rows, w: x.T.index_add_(1, rows, w.T),
            lambda x, rows, w: x[2:].scatter_add_(0, rows[:, None].expand(3, 4), w),
            lambda x, rows, w: x.index_put_((rows, rows), w[:, 0], accumulate=True),
            lambda lib, x, w: x.index_put_((lib.arange(2000) == 3,), w[0], accumulate=True),
            lambda x, rows, w: x.scatter_(0, rows[1:, None], w[1:, :1]),
            lambda x, rows, w: x.index_copy_(0, rows[1:], w[1:]),
            lambda x, rows, w: x.index_fill_(0, rows, w[0, 0]),
        ],
        ids=source,
    )
    def test_have_pytorchs_values_and_derivatives(self, write):
        def run(lib):
            w = lib.tensor(np.arange(12.0).reshape(3, 4), requires_grad=True)
            x = lib.ones(2000, 4, dtype=w.dtype) * w[1]
            for _ in range(2):
                call_with(write, {"lib": lib, "x": x, "w": w.sin(), "rows": lib.tensor([1, 3, 1])})
            (first,) = lib.autograd.grad(x[:9].exp().sum(), w, create_graph=True)
            first.square().sum().backward()
            return [found.detach().numpy() for found in (x, first, w.grad)]

        for ours, theirs in zip(run(mg), run(pytest.importorskip("torch"))):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)

    @pytest.mark.parametrize("write", [mg.Tensor.index_add_, mg.Tensor.scatter_])
    def test_copy_none_of_the_rest(self, write):
        x, w, computed = mg.zeros(10_000), leaf([1]), []
        x[0] = 0  # the first write moves it to memory of its own

        def note(op, values, args):
            out = unobserved(op, values, args)
            computed.append(0 if op.kind == "write" else np.size(out))
            return out

        observer.run(note, write, x, 0, mg.tensor([5]), w)
        assert x[5] == 1 and max(computed) == 1


@pytest.mark.parametrize("write", [mg.Tensor.index_add_, mg.Tensor.index_copy_])
def test_a_number_for_each_row_is_not_taken_for_one_for_each_column(write):
    with pytest.raises(ValueError, match=r"needs shape \(2, 2\)"):
        write(mg.zeros(3, 2), 0, mg.tensor([0, 1]), mg.tensor([1.0, 2]))


def test_of_repeated_writes_through_a_view_of_a_scalar_only_the_last_counts():
    p = leaf(1)
    a = (p * 2).reshape(1)
    a[[0, 0]] = a[[0, 0]] * mg.tensor([3.0, 5.0])
    a.sum().backward()
    assert (a.item(), p.grad.item()) == (10, 10)
