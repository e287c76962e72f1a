"""Optimisers beside PyTorch's, and their state dicts."""

import copy
import math
import pickle

import numpy as np
import pytest

import minigrad as mg
from helpers import leaf
from minigrad import optim
from minigrad.optim.optimizer import required
from minigrad.trees import tree_map

OPTIMISERS = [
    lambda o, ps: o.SGD(ps, 1e-3, 0.9, maximize=False, foreach=True),
    lambda o, ps: o.SGD(ps, 1e-5, weight_decay=0.1, maximize=True),
    lambda o, ps: o.Adam(ps, 0.1, (0.5, 0.5), amsgrad=True),
    lambda o, ps: o.AdamW(ps, 0.1, weight_decay=0.2, amsgrad=True, maximize=True),
    lambda o, ps: o.Adamax(ps),
    lambda o, ps: o.Adamax(ps, 0.1, (0.5, 0.6), 0.01, 0.1),
    lambda o, ps: o.RMSprop(ps, momentum=0.5, centered=True),
    lambda o, ps: o.Adagrad(ps),
    lambda o, ps: o.Adagrad(ps, 0.1, 0.2, 0.3, 0.4, 0.5),
    lambda o, ps: o.RAdam(ps),
    lambda o, ps: o.RAdam(ps, 0.1, (0.8, 0.9), 0.01, 0.1),
    lambda o, ps: o.Adadelta(ps),
    lambda o, ps: o.Adadelta(
        [{"params": ps[0], "lr": 2.0, "tag": "a"}, {"params": ps[1]}], 0.5, 0.6, 0.01, 0.1
    ),
    lambda o, ps: o.LBFGS(ps, 0.1, max_iter=2),
    lambda o, ps: o.LBFGS(ps, max_iter=3, history_size=2, line_search_fn="strong_wolfe"),
]


class Run:
    """An optimiser on Rosenbrock's function, of two parameters."""

    def __init__(self, lib, recipe, start=([-1.2, 1.0, 0.3], [0.5])):
        self.lib = lib
        self.ps = [lib.tensor(x, dtype=lib.float64, requires_grad=True) for x in start]
        self.optimizer = recipe(lib.optim, self.ps)

    def closure(self):
        self.optimizer.zero_grad()
        x = self.lib.cat(self.ps)
        loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        return loss

    def steps(self, count):
        losses = [self.optimizer.step(self.closure).item() for _ in range(count)]
        return [*losses, *self.lib.cat(self.ps).tolist()]


def converted(tree, lib):
    def convert(x):
        return lib.tensor(np.array(x.tolist())) if hasattr(x, "requires_grad") else x

    return tree_map(convert, tree)


@pytest.mark.parametrize("recipe", OPTIMISERS)
def test_steps_and_state_are_pytorchs(recipe):
    torch = pytest.importorskip("torch")
    ours, theirs = Run(mg, recipe), Run(torch, recipe)
    np.testing.assert_allclose(ours.steps(6), theirs.steps(6), rtol=1e-9)
    a, b = ours.optimizer.state_dict(), theirs.optimizer.state_dict()
    for own, other in zip(a["param_groups"], b["param_groups"], strict=True):
        assert own.items() <= other.items()
    # "al" is the scratch space of PyTorch's LBFGS.
    assert {i: set(x) for i, x in a["state"].items()} == {
        i: set(x) - {"al"} for i, x in b["state"].items()
    }
    # Each goes on from the other's state.
    ours.optimizer.load_state_dict(converted(b, mg))
    theirs.optimizer.load_state_dict(converted(a, torch))
    np.testing.assert_allclose(ours.steps(3), theirs.steps(3), rtol=1e-8)


@pytest.mark.parametrize("lr", [0.001, 0.1, 1, 30])
@pytest.mark.parametrize("seed", range(5))
def test_the_line_search_probes_where_pytorchs_does(seed, lr):
    torch = pytest.importorskip("torch")
    start = np.random.default_rng(seed).normal(0, 2, (2, 2))

    def recipe(o, ps):
        return o.LBFGS(ps, lr, max_iter=6, max_eval=5 + 5 * seed, line_search_fn="strong_wolfe")

    runs = [Run(lib, recipe, start) for lib in (mg, torch)]
    np.testing.assert_allclose(*[run.steps(2) for run in runs], rtol=1e-7)
    assert len({run.optimizer.state[run.ps[0]]["func_evals"] for run in runs}) == 1


def test_lbfgs_backs_off_from_nan_and_finds_the_minimum():
    x = leaf([3.0])
    optimizer = optim.LBFGS([x], lr=20, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := (x - x.log()).sum()).backward()
        return loss

    for _ in range(3):
        optimizer.step(closure)
    assert x.item() == pytest.approx(1, abs=1e-4)


def test_lbfgs_that_diverges_changes_nothing():
    run = Run(mg, lambda o, ps: o.LBFGS(ps, 1e200))
    with pytest.raises(FloatingPointError, match="diverged"):
        run.steps(1)
    assert run.steps(0) == [-1.2, 1.0, 0.3, 0.5] and not run.optimizer.state[run.ps[0]]


@pytest.mark.parametrize("recipe", OPTIMISERS)
def test_a_state_dict_is_a_copy_that_resumes_exactly(recipe, tmp_path):
    first = Run(mg, recipe)
    first.steps(3)
    second = Run(mg, recipe, [p.tolist() for p in first.ps])
    state, expected = first.optimizer.state_dict(), first.steps(3)
    mg.save(state, tmp_path / "state")
    second.optimizer.load_state_dict(mg.load(tmp_path / "state"))
    assert second.steps(3) == expected


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_an_optimiser_goes_on_alike(clone):
    first = Run(mg, lambda o, ps: o.Adam(ps))
    first.steps(2)
    second = copy.copy(first)
    second.ps, second.optimizer = clone((first.ps, first.optimizer))
    assert second.steps(2) == first.steps(2)


@pytest.mark.parametrize(
    ("other", "start", "message"),
    [
        (lambda o, ps: o.Adam(ps[:1]), ([1.0] * 3, [1.0]), r"\[1\] parameters"),
        (
            lambda o, ps: o.Adam(ps),
            ([1.0], [1.0] * 3),
            r"shape \(1,\), but the parameter has \(3,\)",
        ),
        (lambda o, ps: o.SGD(ps), ([1.0] * 3, [1.0]), "no setting"),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(other, start, message):
    run, source = Run(mg, lambda o, ps: o.Adam(ps, 0.5)), Run(mg, other, start)
    source.steps(1)
    with pytest.raises(ValueError, match=message):
        run.optimizer.load_state_dict(source.optimizer.state_dict())
    assert run.steps(2) == Run(mg, lambda o, ps: o.Adam(ps, 0.5)).steps(2)


def test_loaded_state_takes_the_parameters_type():
    run = Run(mg, lambda o, ps: o.Adam(ps))
    run.steps(1)
    ps = [p.detach().float() for p in run.ps]
    (optimizer := optim.Adam(ps)).load_state_dict(run.optimizer.state_dict())
    assert optimizer.state[ps[0]]["exp_avg"].dtype == mg.float32


def test_a_group_takes_extra_keys_but_no_typos():
    optimizer = optim.SGD([{"params": leaf(1), "lr_scale": 2, "mask": mg.ones(3)}])
    optimizer.param_groups[0]["params"][0].backward()
    optimizer.step()
    assert optimizer.param_groups[0]["lr_scale"] == 2
    with pytest.raises(TypeError, match="write 'weight_decay'"):
        optim.SGD([{"params": leaf(1), "weight_deacy": 0.1}])


def signum(lib):
    class Signum(lib.optim.Optimizer):
        def __init__(self, params, **settings):
            super().__init__(params, {"lr": 0.1, "alpha": (0.5, None), **settings})
            self._step = 0

        @lib.no_grad()
        def step(self, closure):
            with lib.enable_grad():
                loss = closure()
            for group in self.param_groups:
                for p in group["params"]:
                    state = self.state[p]
                    if len(state) == 0:
                        state.update(step=0, mean=lib.zeros_like(p), seen=[])
                    state["step"] += 1
                    state["seen"].append(p.grad.norm())
                    state["mean"].mul_(group["alpha"][0]).add_(p.grad, alpha=0.5)
                    size = group["lr"] * group.get("boost", 1) / math.sqrt(state["step"])
                    p.data.add_(state["mean"].sign(), alpha=-size)
            return loss

    run = Run(lib, lambda o, ps: o.SGD(ps))
    run.optimizer = Signum([{"params": run.ps[:1], "boost": 2}, {"params": run.ps[1:]}])
    return run


def test_an_optimiser_written_for_pytorch():
    ours, theirs = signum(mg), signum(pytest.importorskip("torch"))
    np.testing.assert_allclose(ours.steps(4), theirs.steps(4), rtol=1e-12)
    state = ours.optimizer.state_dict()
    ours.optimizer.state.clear()
    ours.optimizer.load_state_dict(state)
    np.testing.assert_allclose(ours.steps(4), theirs.steps(4), rtol=1e-12)
    assert (state["state"][0]["step"], len(state["state"][0]["seen"])) == (4, 4)


def test_an_optimiser_that_defines_update():
    class Halving(optim.Optimizer):
        def update(self, p, g, state, group):
            size = state["size"] / 2 if state else mg.tensor(group["first"])
            return p - size * g, {"size": size}

    w = leaf(0)
    w.backward()
    optimizer = Halving([w], {"first": 8.0})
    for _ in range(3):
        optimizer.step()
    assert w.item() == -14
    with pytest.raises(ValueError, match="needs a value for first"):
        Halving([w], {"first": required})


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
def test_centred_rmsprop_on_a_constant_gradient(dtype):
    w = mg.zeros(50, dtype=dtype, requires_grad=True)
    w.grad = mg.linspace(0.1, 5, 50)
    optimizer = optim.RMSprop([w], alpha=0.9, centered=True)
    for _ in range(500):  # by then the variance is lost in rounding
        optimizer.step()
    assert w.isfinite().all() and (w < 0).all()


@pytest.mark.parametrize(
    ("saver", "loader", "is_from_0_2"),
    [
        (optim.AdamW, optim.Adam, False),
        (optim.AdamW, optim.RAdam, False),
        (optim.AdamW, optim.AdamW, True),
    ],
)
def test_weight_decay_stays_decoupled_after_loading(saver, loader, is_from_0_2):
    w = leaf([0.95])
    state = saver([w], lr=0.1, weight_decay=0.5).state_dict()
    if is_from_0_2:
        del state["param_groups"][0]["decoupled_weight_decay"]
    (optimizer := loader([w])).load_state_dict(state)
    (0 * w).sum().backward()
    optimizer.step()
    assert w.item() == pytest.approx(0.95 * (1 - 0.1 * 0.5))


@pytest.mark.parametrize("recipe", OPTIMISERS)
def test_the_state_may_hold_keys_of_ones_own(recipe):
    plain, tagged = Run(mg, recipe), Run(mg, recipe)
    tagged.optimizer.state[tagged.ps[0]]["start"] = mg.ones(3)
    assert tagged.steps(3) == plain.steps(3)
    assert tagged.optimizer.state[tagged.ps[0]]["start"].tolist() == [1, 1, 1]
