"""What a module holds stays whole: its weights, its running figures and its parameters."""

import collections
import copy
import sys

import pytest

import minigrad as mg
from helpers import INF, NAN, gradient
from minigrad import nn, optim
from minigrad.nn import functional as F


def values(model):
    return {name: x.tolist() for name, x in model.state_dict().items()}


def tied():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
    model[2].weight = model[0].weight
    return model


def train(model):
    model.zero_grad()
    model(mg.randn(4, 2)).square().sum().backward()
    optim.SGD(model.parameters(), lr=0.01).step()


class TestAStateDictThatSharesTheModelsMemory:
    @pytest.mark.parametrize(
        "move",
        [
            "train(model)",
            "train(model); model.state_dict(); best = best.copy()",
            "mg.save(best, path); repr(best); train(model)",
            "model[0].weight.data -= 1",
            "best = {name: x.detach().cpu() for name, x in best.items()}; train(model)",
            "model.load_state_dict(tied().state_dict())",
        ],
    )
    def test_names_the_cure_once_the_weights_have_moved(self, move, tmp_path):
        model = tied()
        names = {**globals(), "model": model, "best": model.state_dict(), "path": tmp_path / "w"}
        exec(move, names)
        for target in model, tied(), tied().float():
            with pytest.raises(RuntimeError, match=r"copy\.deepcopy"):
                target.load_state_dict(names["best"])
        with pytest.warns(UserWarning, match=r"copy\.deepcopy"):
            mg.save({"model": names["best"]}, names["path"])

    @pytest.mark.parametrize(
        "keep", ["p.data", "p.detach()", "p.detach()[:]", "p.data.numpy()", "p"]
    )
    def test_names_the_cure_if_it_was_made_by_hand(self, keep):
        model = nn.Sequential(nn.Linear(2, 2))
        best = {name: eval(keep, {"p": p}) for name, p in model.named_parameters()}
        train(model)
        with pytest.raises(RuntimeError, match=r"copy\.deepcopy"):
            model.load_state_dict(best)

    @pytest.mark.parametrize(
        "edit",
        [
            "pass",
            "state['0.weight'] *= 2",
            "state['0.weight'] = state['2.weight'] = mg.ones(2, 2)",
            "state['0.bias'][0] = 5",
            "state['2.weight'][0].zero_()",
            "state['0.bias'].data.add_(1)",
            "state['0.bias'].numpy()[0] = 5",
            "model.eval()(mg.ones(1, 2)).sum().backward(); state['0.bias'].zero_()",
            "state = copy.deepcopy(state); train(model)",
            "model.load_state_dict(copy.deepcopy(state)); model[0].bias.detach().numpy()",
            "state |= {name: p.data for name, p in model.named_parameters()}; state['0.bias'] += 1",
            "state = {name: x.clone() for name, x in state.items()}; train(model)",
        ],
    )
    def test_may_be_edited_or_copied_and_loaded_back(self, edit):
        model = tied()
        train(model)
        names = {"copy": copy, "mg": mg, "train": train, "model": model}
        exec(f"state = model.state_dict(); {edit}", names)
        wanted = {name: x.tolist() for name, x in names["state"].items()}
        for _ in range(2):
            model.load_state_dict(names["state"])
            assert values(model) == wanted

    def test_keeps_another_model_in_step(self):
        model, follower = tied(), tied()
        train(model)
        follower.load_state_dict(model.state_dict())
        assert values(follower) == values(model)


def test_a_load_that_cannot_write_one_entry_writes_none():
    model = nn.Linear(1, 1)
    model.register_buffer("rows", mg.zeros(1).expand(2))
    before = values(model)
    with pytest.raises(RuntimeError, match="expand"):
        model.load_state_dict({name: x + 1 for name, x in model.state_dict().items()})
    assert values(model) == before


def test_a_buffer_that_was_expanded_by_one_row_loads():
    model = nn.Module()
    model.register_buffer("places", mg.arange(2).expand(1, -1))
    model.load_state_dict({"places": [[5, 6]]})
    assert model.places.tolist() == [[5, 6]]


class TestBatchNorm:
    @pytest.mark.parametrize("bad", [NAN, INF, 1e200])
    @pytest.mark.parametrize("momentum", [0.1, None])
    @pytest.mark.parametrize(("kind", "rest"), [(nn.BatchNorm1d, ()), (nn.BatchNorm2d, (2, 2))])
    def test_a_bad_batch_leaves_no_trace(self, kind, rest, momentum, bad):
        layer, twin = (kind(2, momentum=momentum) for _ in range(2))
        good = mg.randn(3, 2, *rest)
        layer(
            mg.stack([good[0], mg.full_like(good[1], bad), good[2]]) if rest else [[0, 1], [2, bad]]
        )
        assert mg.equal(layer(good), twin(good)) and values(layer) == values(twin)
        assert layer.eval()(good).isfinite().all()

    def test_eval_is_advised_only_where_it_helps(self):
        with pytest.raises(ValueError, match="track_running_stats") as caught:
            nn.BatchNorm1d(2, track_running_stats=False).eval()(mg.ones(1, 2))
        assert "eval" not in str(caught.value)


def test_padding_never_wins_a_tie():
    corner = [[[-INF, -INF], [-INF, -INF]]]
    assert gradient(lambda x: F.max_pool2d(x, 2, padding=1), corner) == [[[1, 1], [1, 1]]]
    assert gradient(lambda x: F.max_pool1d(x, 2, padding=1), corner) == [[[1, 1], [1, 1]]]


def test_softmax_without_a_dim_is_per_row():
    assert nn.Softmax(dim=None)(mg.zeros(2, 2)).tolist() == [[0.5, 0.5]] * 2
    with pytest.warns(UserWarning, match="dim=0"):
        F.log_softmax(mg.zeros(2, 2, 2))


class TestLogs:
    @pytest.mark.parametrize(
        ("start", "grow"),
        [
            (list, lambda log, i: log.append(i / 2)),
            (collections.deque, lambda log, i: log.append((i, mg.ones(1)))),
            (dict, lambda log, i: log.update({i: {"loss": i / 2}})),
            (lambda: {"losses": []}, lambda log, i: log["losses"].append(i / 2)),
        ],
    )
    @pytest.mark.usefixtures("no_collector")  # the tracer would see its callbacks
    def test_a_step_does_not_read_them_again(self, start, grow):
        def lines_run(steps):
            model = nn.Sequential(nn.Linear(1, 1))
            model[0].log, lines = start(), []
            for i in range(steps):
                grow(model[0].log, i)
                model.zero_grad()

            def trace(*_):
                lines.append(None)
                return trace

            grow(model[0].log, steps)
            sys.settrace(trace)
            model.zero_grad()
            sys.settrace(None)
            return len(lines)

        assert lines_run(900) <= lines_run(300)

    @pytest.mark.parametrize(
        "add",
        [
            "log.append(nn.Linear(1, 1, bias=False))",
            "log.append(spare.pop())",
            "log.append(spare)",
            "log[5] = nn.Parameter(mg.ones(1))",
            "log[5] = layer",
            "log[5] = layer.weight",
            "log.insert(0, spare.pop())",
            "log[7].append(layer)",
            "log.clear(); log += [layer] + [0.0] * 400",
        ],
    )
    def test_hide_no_parameter(self, add):
        model = nn.Module()
        model.log = [0.0] * 7 + [[]] + [i / 2 for i in range(300)]
        names = {"nn": nn, "mg": mg, "log": model.log}
        exec("layer, spare = nn.Linear(1, 1, False), [nn.Linear(1, 1, False)]", names)
        assert not list(model.parameters())
        exec(add, names)
        assert len(list(model.parameters())) == len(list(model.parameters())) == 1
