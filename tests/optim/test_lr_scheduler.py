"""Learning-rate schedulers beside PyTorch's."""

import numpy as np
import pytest

import minigrad as mg
from minigrad.optim import lr_scheduler as schedulers

SCHEDULES = [
    lambda s, o, **k: s.StepLR(o, 3, **k),
    lambda s, o, **k: s.MultiStepLR(o, [2, 5, 5, 11], 0.5, **k),
    lambda s, o, **k: s.ExponentialLR(o, 0.9, **k),
    lambda s, o, **k: s.LinearLR(o, **k),
    lambda s, o, **k: s.LinearLR(o, 1.0, 0.0, 7, **k),
    lambda s, o, **k: s.CosineAnnealingLR(o, 5, 0.01, **k),
    lambda s, o, **k: s.LambdaLR(o, lambda epoch: 1 / (2 + epoch), **k),
    lambda s, o, **k: s.LambdaLR(o, [lambda epoch: epoch, lambda epoch: 0.9**epoch], **k),
    lambda s, o, **k: s.ReduceLROnPlateau(o, patience=1, **k),
    lambda s, o, **k: s.ReduceLROnPlateau(o, "max", 0.5, 0, 0.5, "abs", 2, [0.03, 0], **k),
    lambda s, o, **k: s.OneCycleLR(o, [1.0, 0.3], 14, **k),
    lambda s, o, **k: s.OneCycleLR(
        o, 1.0, None, 5, 3, 0.2, "linear", three_phase=True, max_momentum=[0.9, 0.99], **k
    ),
    lambda s, o, **k: s.OneCycleLR(
        o, 0.5, 20, cycle_momentum=False, div_factor=3, final_div_factor=7, **k
    ),
]
METRICS = [5, 4, 4, 4.2, 3, 3, 6, 3, 3, 2.9999, 7, 7.2, 1, 1]

# PyTorch warns of an epoch passed to `step`, and of a scheduler that steps before its optimiser.
pytestmark = pytest.mark.filterwarnings("ignore:.*scheduler.step:UserWarning")


def optimizer_of(lib, kind="SGD"):
    a, b = (lib.ones(1, requires_grad=True) for _ in range(2))
    return getattr(lib.optim, kind)([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=0.1)


def build(lib, recipe, optimizer, **options):
    return recipe(lib.optim.lr_scheduler, optimizer, **options)


def settings(optimizer):
    return [(g["lr"], g.get("betas", [g.get("momentum")])[0]) for g in optimizer.param_groups]


def follow(scheduler, metrics):
    seen = [settings(scheduler.optimizer)]
    for metric in metrics:
        scheduler.step(*[metric] * ("Plateau" in type(scheduler).__name__))
        seen.append(settings(scheduler.optimizer))
        assert scheduler.get_last_lr() == [lr for lr, _ in seen[-1]]
    return seen


def assert_alike(run):
    torch = pytest.importorskip("torch")
    np.testing.assert_allclose(run(mg), run(torch), rtol=1e-11, atol=1e-17)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("recipe", SCHEDULES)
def test_rates_are_pytorchs(recipe, kind):
    assert_alike(lambda lib: follow(build(lib, recipe, optimizer_of(lib, kind)), METRICS))


@pytest.mark.parametrize("recipe", SCHEDULES[:7])
def test_with_a_second_scheduler_a_jump_and_last_epoch(recipe):
    def run(lib):
        optimizer, seen = optimizer_of(lib), []
        first = build(lib, recipe, optimizer)
        second = lib.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)
        for _ in range(3):
            first.step()
            second.step()
            seen.append(settings(optimizer))
        first.step(1)
        resumed = build(lib, recipe, optimizer, last_epoch=1)
        return seen + follow(resumed, METRICS[:2])

    assert_alike(run)


@pytest.mark.parametrize("recipe", SCHEDULES)
def test_pytorchs_state_dict_loads(recipe):
    torch = pytest.importorskip("torch")
    ours, theirs = (build(lib, recipe, optimizer_of(lib)) for lib in (mg, torch))
    follow(theirs, METRICS[:6])
    assert (
        ours.state_dict().keys() - {"_step_count", "base_lrs", "_turns"}
        <= theirs.state_dict().keys()
    )
    ours.load_state_dict(theirs.state_dict())
    np.testing.assert_allclose(follow(ours, METRICS[6:]), follow(theirs, METRICS[6:]), atol=1e-15)


@pytest.mark.parametrize("built_last", [False, True])
@pytest.mark.parametrize("recipe", SCHEDULES)
def test_resuming_is_exact_in_either_order(recipe, built_last, tmp_path):
    first = build(mg, recipe, optimizer_of(mg))
    follow(first, METRICS[:6])
    mg.save([first.optimizer.state_dict(), first.state_dict()], tmp_path / "run")
    of_optimizer, of_scheduler = mg.load(tmp_path / "run")
    optimizer = optimizer_of(mg)
    if built_last:
        optimizer.load_state_dict(of_optimizer)
    second = build(mg, recipe, optimizer)
    if not built_last:
        optimizer.load_state_dict(of_optimizer)
    second.load_state_dict(of_scheduler)
    assert follow(second, METRICS[6:]) == follow(first, METRICS[6:])


def test_a_scheduler_of_ones_own():
    def run(lib):
        class Warmup(lib.optim.lr_scheduler._LRScheduler):
            def get_lr(self):
                return [lr * min(1, self._step_count / 4) for lr in self.base_lrs]

        return follow(Warmup(optimizer_of(lib)), METRICS)

    assert_alike(run)


def test_a_metric_may_still_have_its_graph():
    scheduler = schedulers.ReduceLROnPlateau(optimizer_of(mg))
    scheduler.step(mg.ones(1, requires_grad=True) * 2)
    assert scheduler.best == 2


def test_mistakes_are_named():
    scheduler = schedulers.StepLR(optimizer_of(mg), 2)
    with pytest.warns(UserWarning, match="only ReduceLROnPlateau"):
        scheduler.step(0.37)
    with pytest.raises(ValueError, match="no scheduler's"):
        scheduler.load_state_dict(scheduler.optimizer.state_dict())
    with pytest.raises(ValueError, match="no optimiser's"):
        scheduler.optimizer.load_state_dict(scheduler.state_dict())
    with pytest.raises(ValueError, match="lr must be a number of at least 0, not '1e-3'"):
        mg.optim.SGD([mg.ones(1)], lr="1e-3")


def rates(scheduler, epochs):
    return [groups[0][0] for groups in follow(scheduler, [None] * (epochs - 1))]


class TestWherePyTorchGoesWrong:
    @pytest.mark.parametrize("mode", ["min", "max"])
    @pytest.mark.parametrize("level", [-3, 0, 3])
    def test_a_flat_metric_of_any_sign_is_a_plateau(self, mode, level):
        scheduler = schedulers.ReduceLROnPlateau(optimizer_of(mg), mode, patience=1)
        assert [groups[0][0] for groups in follow(scheduler, [level] * 3)] == pytest.approx(
            [0.1, 0.1, 0.1, 0.01]
        )

    @pytest.mark.parametrize(
        ("make", "rate"),
        [
            (lambda o: schedulers.CosineAnnealingLR(o, 12, last_epoch=5), 0.2),
            (lambda o: schedulers.StepLR(o, 4, 0.5, last_epoch=8), 0.1),
            (lambda o: schedulers.ExponentialLR(o, 0.5, last_epoch=2), 0.05),
        ],
    )
    def test_a_fresh_optimiser_joins_a_schedule_at_its_rate(self, make, rate):
        optimizer = mg.optim.SGD([{"params": [mg.ones(1)], "initial_lr": 0.4}], lr=0.4)
        assert make(optimizer).get_last_lr() == pytest.approx([rate])

    @pytest.mark.parametrize("floor", [0, 0.02])
    @pytest.mark.parametrize("reloaded", [False, True])
    def test_a_second_cosine_starts_from_the_first_rate(self, floor, reloaded):
        optimizer = optimizer_of(mg)
        for _ in range(2):
            scheduler = schedulers.CosineAnnealingLR(optimizer, 2, floor)
            assert rates(scheduler, 3) == pytest.approx([0.1, (0.1 + floor) / 2, floor])
            if reloaded:
                optimizer = optimizer_of(mg)
                optimizer.load_state_dict(scheduler.optimizer.state_dict())

    def test_a_warm_up_from_0_is_left_alone(self):
        warm_up = schedulers.LambdaLR(optimizer_of(mg), lambda epoch: epoch / 2)
        schedulers.CosineAnnealingLR(warm_up.optimizer, 10)
        assert rates(warm_up, 3) == [0, 0.05, 0.1]


def test_one_cycle_refuses_a_step_beyond_its_end():
    with pytest.raises(ValueError, match="used up its 4 steps"):
        rates(schedulers.OneCycleLR(optimizer_of(mg), 1.0, 4), 6)


def test_a_cosine_beside_another_schedule_rises_again_as_in_pytorch():
    def run(lib):
        optimizer, rates = optimizer_of(lib), []
        own = lib.optim.lr_scheduler
        both = own.CosineAnnealingLR(optimizer, 3, 0.01), own.ExponentialLR(optimizer, 0.9)
        for scheduler in both * 6:
            scheduler.step()
            rates.append(scheduler.get_last_lr())
        return rates

    assert_alike(run)


def test_two_schedules_resume_at_the_step_that_ends_a_warm_up():
    def make():
        optimizer = optimizer_of(mg)
        decay = schedulers.StepLR(optimizer, 9)
        return optimizer, decay, schedulers.LinearLR(optimizer, 0.25, total_iters=2)

    saved, resumed = make(), make()
    for scheduler in saved[1:] * 2:
        scheduler.step()
    for old, new in zip(saved, resumed):
        new.load_state_dict(old.state_dict())
    assert [group["lr"] for group in resumed[0].param_groups] == [0.1, 0.5]
