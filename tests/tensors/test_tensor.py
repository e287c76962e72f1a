"""Making, converting, copying and printing tensors, and the errors that they give."""

import copy
import pickle

import numpy as np
import pytest

import minigrad as mg
from helpers import source
from minigrad import nn
from minigrad.nn import functional as F


@pytest.mark.parametrize(
    ("tensor", "dtype"),
    [
        (mg.tensor([1.0]), mg.float64),
        (mg.tensor([1]), mg.long),
        (mg.Tensor([1]), mg.double),
        (mg.from_numpy(np.ones(1, np.float32)) * 2.5 + np.float64(1), mg.float),
        (mg.tensor(np.ones(1, np.uint8)), mg.int64),
        (mg.tensor([True]).exp(), mg.float64),
        (mg.tensor([1]) / 2, mg.float64),
        (mg.randn_like(mg.ones(1).float()), mg.float32),
    ],
)
def test_types(tensor, dtype):
    assert tensor.dtype == dtype


def test_a_gradient_has_its_tensors_type():
    x = mg.ones(2, dtype=mg.float32, requires_grad=True)
    (x * mg.ones(2)).sum().backward()
    assert x.grad.dtype == mg.float32


@pytest.mark.parametrize("odd", range(3))
@pytest.mark.parametrize("change", ["written", "frozen", "float32", "int64", "array"])
def test_one_unusual_input_of_a_layer(odd, change):
    x, w, b = arrays = [np.array([[1.0, 2.0]]), np.array([[3.0, 4.0]]), np.array([5.0])]
    inputs = [mg.tensor(array, requires_grad=True) for array in arrays]
    if change == "written":
        inputs[odd].data.mul_(2)
        arrays[odd] *= 2
    elif change == "frozen":
        inputs[odd].requires_grad = False
    else:
        inputs[odd] = arrays[odd] if change == "array" else mg.tensor(arrays[odd].astype(change))
    for out in F.linear(*inputs), F.relu(inputs[0]) @ F.relu(inputs[1]).T + inputs[2]:
        assert out.dtype == mg.float64
        assert out.tolist() == (x @ w.T + b).tolist()
        out.backward()
    for tensor, grad in zip(inputs, [w, x, np.ones(1)]):
        if getattr(tensor, "requires_grad", False):
            assert tensor.grad.tolist() == (2 * grad).tolist()


def test_a_seed_repeats_every_draw():
    def draws():
        mg.manual_seed(7)
        x = mg.rand(2, 5)
        made = [x, mg.randn(size=(3,)), mg.randint(9, (4,)), mg.randperm(5), mg.multinomial(x, 2)]
        return [t.tolist() for t in (*made, nn.Linear(2, 2).weight, F.dropout(x))]

    assert draws() == draws()
    assert mg.rand(3).tolist() != mg.rand(3).tolist()


def test_draws_have_their_distributions():
    assert set(mg.randint(3, 6, (200,)).tolist()) == {3, 4, 5}
    assert sorted(mg.randperm(9).tolist()) == list(range(9))
    assert mg.randn(10_000).std().item() == pytest.approx(1, abs=0.03)
    picks = mg.multinomial(mg.tensor([1.0, 0, 3]), 10_000, replacement=True)
    assert np.bincount(picks.numpy()) / 10_000 == pytest.approx([0.25, 0, 0.75], abs=0.02)
    assert sorted(mg.multinomial(mg.tensor([1.0, 0, 99]), 2).tolist()) == [0, 2]


def test_high_norms_do_not_underflow():
    assert mg.ones(2).float().norm(200).item() == pytest.approx(2 ** (1 / 200))


def test_python_protocols():
    x = mg.tensor([[1, 2], [3, 4], [5, 6]])
    assert (len(x), x.size(), x.size(-1), x.dim(), x.numel()) == (3, (3, 2), 2, 2, 6)
    assert [row.tolist() for row in x] == [[1, 2], [3, 4], [5, 6]]
    assert ("abcdef"[x[0, 1]], f"{x[1, 0]:03d}", 4 in x, 7 in x) == ("c", "003", True, False)
    assert {x: 1}[x] == 1 and (7 % x[0]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=source
)
def test_copies_are_whole_and_independent(duplicate):
    x = mg.tensor([1.0, 2.0], mg.float32, requires_grad=True, name="x")
    x.sum().backward()
    copied = duplicate(x)
    assert repr(copied) == "tensor([1., 2.], dtype=float32, requires_grad=True, name='x')"
    copied.sum().backward()
    copied.data.zero_()
    assert (x.tolist(), x.grad.tolist(), copied.grad.tolist()) == ([1, 2], [1, 1], [2, 2])

    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    model[1].weight = model[0].weight
    model = duplicate(model)
    assert model[1].weight is model[0].weight and len(list(model.parameters())) == 3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: a + a.T, r"add of shapes \(2, 3\) and \(3, 2\).*unsqueeze"),
        (lambda a: a.requires_grad_() * a.T, r"mul of shapes \(2, 3\) and \(3, 2\).*unsqueeze"),
        (lambda a: F.linear(a, a[:1], a[0]), r"linear.*\(1, 3\) and \(3,\).*bias"),
        (lambda a: a @ a, r"matmul of shapes \(2, 3\) and \(2, 3\).*columns"),
        (lambda a: nn.Linear(4, 5)(a), r"Linear.*in_features=4.*\(2, 3\)"),
        (lambda a: F.linear(a, mg.ones(5, 4)), r"in_features=4.*\(2, 3\)"),
        (lambda a: a.reshape(4), r"reshape of shape \(2, 3\).*\(4,\)"),
        (lambda a: a.T.view(6), r"view.*\(3, 2\).*reshape"),
        (lambda a: a.expand(3), r"expand of shape \(2, 3\)"),
        (lambda a: a.sum(2), r"sum: dim 2.*\(2, 3\)"),
        (lambda a: a[2], r"index of shape \(2, 3\).*out of bounds"),
        (lambda a: a[a], "long"),
        (lambda a: a[:0].max(), r"max of shape \(0, 3\).*at least one"),
        (lambda a: mg.cat([a, a.T]), r"cat of shapes \(2, 3\) and \(3, 2\)"),
        (lambda a: mg.stack(a), "list"),
        (lambda a: mg.einsum("i->", a), "einsum.*one letter per dimension"),
        (lambda a: mg.where(a, a, a), "boolean"),
        (lambda a: mg.linalg.solve(a[:, :2], a), "solve.*Singular"),
        (
            lambda a: nn.Conv2d(2, 1, 1)(a[None]),
            r"Conv2d.*\(batch, 2, height, width\).*\(1, 2, 3\)",
        ),
        (lambda a: nn.MaxPool2d(3)(a[None]), "max_pool2d.*does not fit"),
        (lambda a: nn.LayerNorm(2)(a), r"LayerNorm.*ends in \(2,\).*got \(2, 3\)"),
        (lambda a: nn.BatchNorm1d(3)(a[:1]), "eval"),
        (lambda a: nn.BatchNorm1d(2)(a), r"BatchNorm1d.*\(batch, 2, .*got \(2, 3\)"),
        (lambda a: nn.BCELoss()(a + 1, a), "BCEWithLogitsLoss"),
        (lambda a: nn.Sequential([nn.ReLU()]), r"\*layers"),
        (lambda a: mg.Tensor(64), r"zeros\(64\).*tensor\(64.0\)"),
        (lambda a: a - a.max(1, keepdim=True), r"\.values"),
        (lambda a: nn.ReLU().register_parameter("w", a), "nn.Parameter"),
        (lambda a: setattr(nn.BatchNorm1d(1), "running_mean", [0.0]), "buffer running_mean"),
        (lambda a: nn.ReLU().load_state_dict("weights"), r"load\(path\)"),
        (lambda a: a.long() // 0, "division by zero"),
        (lambda a: a.item(), r"\(2, 3\).*not one number"),
        (lambda a: bool(a), r"\.any\(\)"),
        (lambda a: a.sum().backward(), "requires_grad=True"),
        (lambda a: a.requires_grad_().backward(), r"\.sum\(\)"),
        (lambda a: a.requires_grad_().backward(mg.ones(3)), r"\(3,\).*\(2, 3\)"),
        (lambda a: mg.tensor([1], requires_grad=True), r"1\.0"),
        (lambda a: mg.tensor(["1"]), "real numbers"),
        (lambda a: mg.multinomial(-a, 1), "softmax"),
        (lambda a: a.to("cuda"), "CPU alone"),
        (lambda a: a.cuda(), "CPU alone"),
        (lambda a: mg.cuda.current_device(), "CPU alone"),
        (lambda a: mg.polyval(a[0], a[1]), r"np\.polyval"),
        (lambda a: mg.zeros(1, device="mps"), "CPU alone"),
        (lambda a: a.sum(initial=1), "initial"),
        (lambda a: nn.MSELoss(reduction="avg")(a, a), "reduction must be"),
        (lambda a: mg.optim.SGD([a], differentiable=True), "differentiable"),
        (lambda a: mg.optim.SGD([a], lr=-1), "lr must be"),
        (lambda a: mg.optim.SGD(nn.ReLU()), r"parameters\(\)"),
    ],
    ids=source,
)
def test_errors_speak_in_the_users_terms(mistake, message):
    with pytest.raises(
        (RuntimeError, AttributeError, IndexError, TypeError, ValueError, ZeroDivisionError),
        match=message,
    ):
        mistake(mg.ones(2, 3))


def test_pythons_int_means_int64():
    assert mg.ones(2).to(int).dtype == mg.zeros(2, dtype=int).dtype == mg.int64


def test_along_no_dimensions_any_and_all_keep_each_entry_but_sum_takes_all():
    x = mg.tensor([0.0, 2.0])
    rest = tuple(range(1, x.ndim))
    assert x.any(rest).tolist() == x.all(list(rest)).tolist() == [False, True]
    assert x.sum(rest).tolist() == 2.0


@pytest.mark.parametrize("dim", [np.int64(1), mg.tensor(1), [np.int64(-1)]])
def test_any_and_all_take_any_kind_of_integer_for_a_dimension(dim):
    x = mg.tensor([[0, 0], [0, 1], [1, 1]])
    assert x.any(dim).tolist() == [False, True, True]
    assert x.all(dim).tolist() == [False, False, True]


def test_a_hook_outlasts_a_change_of_type_and_refuses_one_of_shape():
    model = mg.nn.Linear(1, 1)
    handle = model.weight.register_hook(lambda grad: 3 * grad)
    model.float()(mg.ones(1).float()).backward()
    assert model.weight.grad.item() == 3
    with pytest.raises(RuntimeError, match="hooks"):
        model.weight.data = mg.ones(2, 2)
    handle.remove()
    model.double()(mg.ones(1)).backward()
    assert model.weight.grad.item() == 3 + 1
