"""Random numbers: PyTorch's arguments, shapes, types and distributions, from NumPy's streams."""

import numpy as np
import pytest

import minigrad as mg
from helpers import call_with, source

N = 4000
# Each draw, with its mean and its standard deviation.
DRAWS = [
    (lambda lib, g: lib.rand(N, generator=g), 0.5, 12**-0.5),
    (lambda lib, x, g: lib.rand_like(x.float(), generator=g), 0.5, 12**-0.5),
    (lambda lib, g: lib.randn((N, 1), generator=g, device="cpu", dtype=lib.float32), 0, 1),
    (lambda lib, x, g: lib.randn_like(x, generator=g), 0, 1),
    (lambda lib, g: lib.randint(2, 4, (N,), generator=g), 2.5, 0.5),
    (lambda lib, x, g: lib.randint_like(x, 2, generator=g), 0.5, 0.5),
    (lambda lib, g: lib.randperm(N, generator=g), (N - 1) / 2, N * 12**-0.5),
    (lambda lib, x, g: lib.normal(x + 2, 3, generator=g), 2, 3),
    (lambda lib, x, g: lib.normal(1, x.float() + 2, generator=g), 1, 2),
    (lambda lib, x, g: lib.normal(mean=x + 1, std=x + 2, generator=g), 1, 2),
    (lambda lib, g: lib.normal(1, 2, size=(N, 2), generator=g, dtype=lib.float32), 1, 2),
    (lambda lib, x, g: lib.bernoulli(x + 0.2, generator=g), 0.2, 0.4),
    (lambda x, g: x.long().bernoulli_(0.2, generator=g), 0.2, 0.4),
    (lambda x, g: x.uniform_(-1, 3, generator=g), 1, 4 * 12**-0.5),
    (lambda x, g: x.float().normal_(std=2, generator=g), 0, 2),
    (lambda x, g: x.random_(2, generator=g), 0.5, 0.5),
    (lambda x, g: x.long().random_(3, 5, generator=g), 3.5, 0.5),
    (
        lambda lib, g: lib.multinomial(
            lib.tensor([4.0, 1]), num_samples=N, replacement=True, generator=g
        ),
        0.2,
        0.4,
    ),
    (lambda lib, x, g: (x[:, None] + lib.tensor([4.0, 1])).multinomial(1, generator=g), 0.2, 0.4),
]


def draw(sample, g, lib=mg):
    return call_with(sample, {"lib": lib, "g": g, "x": lib.zeros(N, dtype=lib.float64)}).numpy()


@pytest.mark.parametrize(("sample", "mean", "std"), DRAWS, ids=source)
def test_a_draw_has_its_distribution_and_uses_its_own_stream(sample, mean, std):
    state = mg.get_rng_state()
    found = draw(sample, mg.Generator().manual_seed(1))
    assert (found.mean(), found.std()) == pytest.approx((mean, std), abs=4 * std / N**0.5)
    assert mg.get_rng_state() == state
    mg.manual_seed(1)
    np.testing.assert_array_equal(draw(sample, None), found)


@pytest.mark.parametrize("sample", [sample for sample, _, _ in DRAWS], ids=source)
def test_a_draw_has_pytorchs_shape_and_type(sample):
    torch = pytest.importorskip("torch")
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        ours, theirs = draw(sample, None), draw(sample, torch.Generator(), torch)
    finally:
        torch.set_default_dtype(before)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)


def test_a_generators_state_can_be_restored():
    g, state = mg.Generator(), mg.get_rng_state()
    own, first = g.get_state(), (mg.randn(3).tolist(), mg.rand(3, generator=g).tolist())
    mg.set_rng_state(state)
    assert (mg.randn(3).tolist(), mg.rand(3, generator=g.set_state(own)).tolist()) == first


def test_seed_picks_a_new_seed_that_repeats_the_run():
    number, first = mg.seed(), mg.rand(3)
    assert mg.initial_seed() == number != mg.seed()
    assert mg.rand(3, generator=mg.manual_seed(number)).equal(first)


@pytest.mark.parametrize(
    "sample",
    [
        lambda lib, x: lib.normal(x, -1),
        lambda lib, x: lib.bernoulli(x + 2),
        lambda x: x.multinomial(1),
    ],
    ids=source,
)
def test_impossible_settings_raise(sample):
    with pytest.raises(ValueError, match=r"negative|probabilities"):
        draw(sample, None)
