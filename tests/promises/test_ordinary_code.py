"""The guards stay out of the way of everyday code: right results, and no warnings."""

import pytest

import minigrad as mg
from helpers import leaf, source
from minigrad import nn, optim


def subtract_in_place(w, optimizer):
    with mg.no_grad():
        w -= 0.25 * w.grad
        w.grad.zero_()


def add_with_alpha(w, optimizer):
    with mg.no_grad():
        w.add_(w.grad, alpha=-0.25)
        w.grad = None


def assign_to_a_slice(w, optimizer):
    with mg.no_grad():
        w[:] = w - 0.25 * w.grad
        w.grad *= 0


def subtract_from_data(w, optimizer):
    w.data -= 0.25 * w.grad.data
    w.grad.data.zero_()


def replace_data(w, optimizer):
    w.data = w.data - 0.25 * w.grad
    w.grad = mg.zeros_like(w)


def step_and_zero_by_hand(w, optimizer):
    optimizer.step()
    w.grad.zero_()


def step_on_an_assigned_gradient(w, optimizer):
    w.grad = 2 * w.detach()
    optimizer.step()


def step_and_keep_the_zeros(w, optimizer):
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)


@pytest.mark.parametrize(
    "update",
    [
        subtract_in_place,
        add_with_alpha,
        assign_to_a_slice,
        subtract_from_data,
        replace_data,
        step_and_zero_by_hand,
        step_on_an_assigned_gradient,
        step_and_keep_the_zeros,
    ],
)
def test_updates(update):
    w = leaf([8, -16])
    optimizer = optim.SGD([w], lr=0.25)
    for _ in range(3):
        (w * w).sum().backward()
        update(w, optimizer)
    assert w.tolist() == [1, -2] and w.is_leaf and w.requires_grad


@pytest.mark.parametrize(
    "start", [lambda w: 0, lambda w: mg.tensor(0.0), lambda w: (w * 0)[0]], ids=source
)
def test_adding_terms_to_a_loss(start):
    w = leaf([2, 3])
    loss = start(w)
    for term in w:
        loss += term * term
    loss /= 2
    loss.backward()
    assert w.grad.tolist() == [2, 3]


def test_filling_a_tensor_from_its_own_rows():
    w, rows = leaf([2, 3]), mg.ones(100, 2)
    for t in range(1, 4):
        rows[t] = rows[t - 1] * w
        rows[t][0] += 1
    rows[3].sum().backward()  # w^3 + w^2 + w + 1, and w^3
    assert w.grad.tolist() == [17, 27]


def test_accumulating_over_batches():
    w = leaf(0)
    optimizer = optim.SGD([w], lr=1)
    for i in range(6):
        (w * i).backward()
        if i % 3 == 2:
            optimizer.step()
            optimizer.zero_grad()
    assert w.item() == -15


def test_tied_weights_and_a_view_taken_once():
    first, second = nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False)
    second.weight = nn.init.constant_(first.weight, 2)
    model, transposed = nn.Sequential(first, second), first.weight.T
    optimizer = optim.SGD(model.parameters(), lr=0.125)
    for _ in range(2):
        optimizer.zero_grad()
        (model(mg.ones(1)) + transposed * transposed).backward()
        optimizer.step()
    assert transposed.item() == 0.5


def test_frozen_layers():
    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    model[0].requires_grad_(False)
    before = [p.item() for p in model.parameters()]
    optimizer = optim.Adam(model.parameters())
    model(mg.ones(1)).backward()
    optimizer.step()
    assert [p.item() == old for p, old in zip(model.parameters(), before)] == [1, 1, 0, 0]


def test_backward_uses_requires_grad_as_it_was_in_the_forward_pass():
    w, x = leaf(2), leaf(3)
    early = w * x
    frozen = w.requires_grad_(False) * x * 10
    w.requires_grad_(True)
    assert mg.autograd.grad(early + frozen + w, w)[0].item() == 4


@pytest.mark.parametrize("set_to_none", [True, False])
def test_two_optimisers_taking_turns(set_to_none):
    critic, generator = leaf(1), leaf(1)
    of_critic, of_generator = optim.SGD([critic], lr=1), optim.SGD([generator], lr=1)
    for _ in range(3):
        fake = generator * 2
        of_critic.zero_grad(set_to_none)
        (critic * fake.detach()).backward()
        of_critic.step()
        of_generator.zero_grad(set_to_none)
        (-critic * fake).backward()
        of_generator.step()
    assert (critic.item(), generator.item()) == (-1, -1)


def test_truncated_backpropagation_through_time():
    w, h, grads = leaf(2), mg.tensor(1.0), []
    optimizer = optim.SGD([w], lr=0)
    for _ in range(3):
        h = h.detach() * w * w
        optimizer.zero_grad()
        h.backward()
        optimizer.step()
        grads.append(w.grad.item())
    assert grads == [4, 16, 64]


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam, optim.AdamW, optim.RMSprop])
def test_settings_may_be_tensors(kind):
    def stepped(wrap):
        w = mg.ones(2, dtype=mg.float32, requires_grad=True)
        (w * w).sum().backward()
        kind([w], lr=wrap(0.1), weight_decay=wrap(0.2)).step()
        return w.tolist(), w.dtype

    assert stepped(mg.tensor) == stepped(float)


@pytest.mark.parametrize("kind", [optim.Adam, optim.RMSprop])
def test_a_model_converted_during_training_keeps_its_new_type(kind):
    model = nn.Linear(1, 1)
    optimizer = kind(model.parameters())
    for dtype in mg.float64, mg.float32:
        optimizer.zero_grad()
        model.to(dtype)(mg.ones(1, dtype=dtype)).backward()
        optimizer.step()
        assert model.weight.dtype == dtype


def test_a_closure():
    w = leaf(3)
    optimizer = optim.SGD([w], lr=1)

    def closure():
        loss = w * w
        loss.backward()
        return loss

    with mg.no_grad():
        assert (optimizer.step(closure).item(), w.item()) == (9, -3)
