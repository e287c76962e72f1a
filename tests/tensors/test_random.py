"""Random numbers: PyTorch's arguments, shapes, types and distributions, from NumPy's streams."""

import numpy as np
import pytest

import minigrad as mg

N = 4000
# Each draw, with its mean and its standard deviation.
DRAWS = [
    ("lib.rand(N, generator=g)", 0.5, 12**-0.5),
    ("lib.rand_like(x.float(), generator=g)", 0.5, 12**-0.5),
    ("lib.randn((N, 1), generator=g, device='cpu', dtype=lib.float32)", 0, 1),
    ("lib.randn_like(x, generator=g)", 0, 1),
    ("lib.randint(2, 4, (N,), generator=g)", 2.5, 0.5),
    ("lib.randint_like(x, 2, generator=g)", 0.5, 0.5),
    ("lib.randperm(N, generator=g)", (N - 1) / 2, N * 12**-0.5),
    ("lib.normal(x + 2, 3, generator=g)", 2, 3),
    ("lib.normal(1, x.float() + 2, generator=g)", 1, 2),
    ("lib.normal(mean=x + 1, std=x + 2, generator=g)", 1, 2),
    ("lib.normal(1, 2, size=(N, 2), generator=g, dtype=lib.float32)", 1, 2),
    ("lib.bernoulli(x + 0.2, generator=g)", 0.2, 0.4),
    ("x.long().bernoulli_(0.2, generator=g)", 0.2, 0.4),
    ("x.uniform_(-1, 3, generator=g)", 1, 4 * 12**-0.5),
    ("x.float().normal_(std=2, generator=g)", 0, 2),
    ("x.random_(2, generator=g)", 0.5, 0.5),
    ("x.long().random_(3, 5, generator=g)", 3.5, 0.5),
    (
        "lib.multinomial(lib.tensor([4.0, 1]), num_samples=N, replacement=True, generator=g)",
        0.2,
        0.4,
    ),
    ("(x[:, None] + lib.tensor([4.0, 1])).multinomial(1, generator=g)", 0.2, 0.4),
]


def draw(line, g, lib=mg):
    return eval(line, {"lib": lib, "g": g, "N": N, "x": lib.zeros(N, dtype=lib.float64)}).numpy()


@pytest.mark.parametrize(("line", "mean", "std"), DRAWS)
def test_a_draw_has_its_distribution_and_uses_its_own_stream(line, mean, std):
    state = mg.get_rng_state()
    found = draw(line, mg.Generator().manual_seed(1))
    assert (found.mean(), found.std()) == pytest.approx((mean, std), abs=4 * std / N**0.5)
    assert mg.get_rng_state() == state
    mg.manual_seed(1)
    np.testing.assert_array_equal(draw(line, None), found)


@pytest.mark.parametrize("line", [line for line, _, _ in DRAWS])
def test_a_draw_has_pytorchs_shape_and_type(line):
    torch = pytest.importorskip("torch")
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        ours, theirs = draw(line, None), draw(line, torch.Generator(), torch)
    finally:
        torch.set_default_dtype(before)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)


def test_a_stream_can_be_put_back():
    g, state = mg.Generator(), mg.get_rng_state()
    own, first = g.get_state(), (mg.randn(3).tolist(), mg.rand(3, generator=g).tolist())
    mg.set_rng_state(state)
    assert (mg.randn(3).tolist(), mg.rand(3, generator=g.set_state(own)).tolist()) == first


def test_seed_picks_a_new_seed_that_repeats_the_run():
    number, first = mg.seed(), mg.rand(3)
    assert mg.initial_seed() == number != mg.seed()
    assert mg.rand(3, generator=mg.manual_seed(number)).equal(first)


@pytest.mark.parametrize("line", ["lib.normal(x, -1)", "lib.bernoulli(x + 2)", "x.multinomial(1)"])
def test_impossible_settings_raise(line):
    with pytest.raises(ValueError, match=r"negative|probabilities"):
        draw(line, None)
