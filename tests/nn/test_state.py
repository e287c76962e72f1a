"""What a module holds stays whole: its weights, its running statistics and its parameters."""

import collections
import copy
import io
from operator import setitem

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


def cloned(state):
    return {name: x.clone() for name, x in state.items()}


class TestAStateDictThatSharesTheModelsMemory:
    @pytest.mark.parametrize(
        "move",
        [
            lambda model, best: train(model),
            lambda model, best: (train(model), model.state_dict(), best.update(best.copy())),
            lambda model, best: (mg.save(best, io.BytesIO()), repr(best), train(model)),
            lambda model, best: model[0].weight.data.sub_(1),
            lambda model, best: (
                best.update({k: x.detach().cpu() for k, x in best.items()}),
                train(model),
            ),
            lambda model, best: model.load_state_dict(tied().state_dict()),
        ],
    )
    def test_names_the_fix_once_the_weights_have_moved(self, move):
        model = tied()
        move(model, best := model.state_dict())
        for target in model, tied(), tied().float():
            with pytest.raises(RuntimeError, match=r"copy\.deepcopy"):
                target.load_state_dict(best)
        with pytest.warns(UserWarning, match=r"copy\.deepcopy"):
            mg.save({"model": best}, io.BytesIO())

    @pytest.mark.parametrize(
        "keep",
        [
            lambda p: p.data,
            lambda p: p.detach(),
            lambda p: p.detach()[:],
            lambda p: p.data.numpy(),
            lambda p: p,
        ],
    )
    def test_names_the_fix_if_it_was_made_by_hand(self, keep):
        model = nn.Sequential(nn.Linear(2, 2))
        best = {name: keep(p) for name, p in model.named_parameters()}
        train(model)
        with pytest.raises(RuntimeError, match=r"copy\.deepcopy"):
            model.load_state_dict(best)

    @pytest.mark.parametrize(
        "edit",
        [
            lambda model, state: None,
            lambda model, state: state["0.weight"].mul_(2),
            lambda model, state: state.update(
                dict.fromkeys(["0.weight", "2.weight"], mg.ones(2, 2))
            ),
            lambda model, state: setitem(state["0.bias"], 0, 5),
            lambda model, state: state["2.weight"][0].zero_(),
            lambda model, state: state["0.bias"].data.add_(1),
            lambda model, state: setitem(state["0.bias"].numpy(), 0, 5),
            lambda model, state: (
                model.eval()(mg.ones(1, 2)).sum().backward(),
                state["0.bias"].zero_(),
            ),
            lambda model, state: (state.update(copy.deepcopy(state)), train(model)),
            lambda model, state: (
                model.load_state_dict(copy.deepcopy(state)),
                model[0].bias.detach().numpy(),
            ),
            lambda model, state: (
                state.update({k: p.data for k, p in model.named_parameters()}),
                state["0.bias"].add_(1),
            ),
            lambda model, state: (state.update(cloned(state)), train(model)),
        ],
    )
    def test_may_be_edited_or_copied_and_loaded_back(self, edit):
        model = tied()
        train(model)
        edit(model, state := model.state_dict())
        wanted = {name: x.tolist() for name, x in state.items()}
        for _ in range(2):
            model.load_state_dict(state)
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
        layer, other = (kind(2, momentum=momentum) for _ in range(2))
        good = mg.randn(3, 2, *rest)
        layer(
            mg.stack([good[0], mg.full_like(good[1], bad), good[2]]) if rest else [[0, 1], [2, bad]]
        )
        assert mg.equal(layer(good), other(good)) and values(layer) == values(other)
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


@pytest.mark.parametrize("kind", [list, collections.deque, lambda log: dict(enumerate(log))])
@pytest.mark.parametrize("entry", [0.5, mg.ones(1), (1, mg.ones(1)), {"loss": [0.5]}])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: x.weight, lambda x: (0.5, {"best": x})])
def test_a_long_log_hides_no_parameter(kind, entry, wrap):
    model, layer = nn.Module(), nn.Linear(1, 1, bias=False)
    model.log = kind([entry] * 300)
    assert not list(model.parameters())
    model.log[5] = wrap(layer)
    assert [p is layer.weight for p in model.parameters()] == [True]


def test_a_parameter_that_replaces_an_unsaved_buffer_is_saved():
    model = nn.Module()
    model.register_buffer("scale", mg.ones(1), persistent=False)
    model.register_parameter(name="scale", param=nn.Parameter(mg.ones(1)))
    assert list(model.state_dict()) == ["scale"] and not list(model.buffers())
