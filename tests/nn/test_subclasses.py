"""A method that PyTorch calls on a subclass is called, or defining it raises."""

import copy
import functools
import inspect
import io
import re

import pytest

import minigrad as mg
import minigrad.distributions
from minigrad import nn
from minigrad.utils import data


class Shift(nn.Module):
    offset = 0

    def get_extra_state(self):
        return {"offset": self.offset}

    def set_extra_state(self, state):
        self.offset = state["offset"]


def test_extra_state_comes_back_from_a_checkpoint():
    first, second = (nn.Sequential(nn.Linear(1, 1), Shift()) for _ in range(2))
    first[1].offset = 7
    mg.save(first.state_dict(), file := io.BytesIO())
    state = mg.load(io.BytesIO(file.getvalue()))
    assert list(state) == ["0.weight", "0.bias", "1._extra_state"]
    with pytest.raises(RuntimeError, match="nothing was loaded"):
        second.load_state_dict({**state, "0.bias": mg.ones(2)})
    assert second[1].offset == 0
    second.load_state_dict(state)
    assert second[1].offset == 7
    assert Shift().state_dict() == {"_extra_state": {"offset": 0}}
    assert Shift().load_state_dict({}, strict=False) == (["_extra_state"], [])
    assert nn.ReLU().load_state_dict(Shift().state_dict(), strict=False) == ([], ["_extra_state"])


# These never change a result on the CPU: they serve GPUs, profilers and hooks that minigrad lacks,
# check arguments, turn an index into a name, or are called only by methods that minigrad lacks,
# or that PyTorch's own subclasses override.
HARMLESS = """_get_backward_hooks _get_backward_pre_hooks _maybe_warn_non_full_backward_hook
_register_load_state_dict_pre_hook _slow_forward get_submodule gather parallel_apply replicate
scatter _update_flat_weights _init_flat_weights _weights_have_changed _get_abs_string_index
_get_item_by_idx _key_to_attr copy __mul__ merge_masks _require_tuple_int _numel
_accelerator_graph_capture_health_check _optimizer_step_code _patch_step_function profile_hook_step
check_worker_number_rationality _get_checked_instance _log_normalizer""".split()  # noqa: SIM905
TESTED_HERE = """get_extra_state set_extra_state _save_to_state_dict _load_from_state_dict
_apply""".split()  # noqa: SIM905


@functools.cache
def calls_in(cls):
    source = "".join(inspect.getsource(x) for x in vars(cls).values() if inspect.isfunction(x))
    return re.findall(r"(?:self|module|child)\.(\w+)\(", source)


def methods_that_pytorch_calls(cls):
    bases = [base for base in cls.__mro__ if base.__module__.startswith("torch.")]
    names = set().union(*map(calls_in, bases))
    return {name for name in names if inspect.isroutine(getattr(cls, name, None))}


def test_no_method_in_pytorchs_source_is_ignored():
    torch = pytest.importorskip("torch")
    ignored = set()
    for ours, theirs in [
        (nn, torch.nn),
        (mg.optim, torch.optim),
        (mg.optim.lr_scheduler, torch.optim.lr_scheduler),
        (data, torch.utils.data),
        (mg.distributions, torch.distributions),
    ]:
        for name, cls in inspect.getmembers(ours, inspect.isclass):
            if hasattr(theirs, name) and name not in ("Parameter", "Tensor", "Optimizer"):
                for method in methods_that_pytorch_calls(getattr(theirs, name)) - {
                    *HARMLESS,
                    *TESTED_HERE,
                }:
                    try:
                        type("Mine", (cls,), {method: lambda self: None})
                    except NotImplementedError:
                        continue
                    if not hasattr(cls, method):
                        ignored.add(f"{name}.{method}")
    assert not ignored


@pytest.mark.parametrize(
    ("method", "use"),
    [
        ("_save_to_state_dict", lambda model: model.state_dict()),
        ("state_dict", lambda model: model.state_dict()),
        ("_load_from_state_dict", lambda model: model.load_state_dict({})),
        ("_apply", lambda model: model.float()),
    ],
)
def test_some_are_refused_only_where_they_would_be_called(method, use):
    model = nn.Sequential(type("Mine", (nn.ReLU,), {method: lambda self: None})())
    assert model.to("cpu")(mg.tensor(2.0)) == 2
    with pytest.raises(NotImplementedError, match=f"Mine defines {method}"):
        use(model)


def test_the_outermost_module_may_extend_its_state_dict():
    class Versioned(nn.Linear):
        def state_dict(self):
            return {**super().state_dict(), "version": 2}

    assert list(Versioned(1, 1).state_dict()) == ["weight", "bias", "version"]


x = mg.ones(2, 2, 2)


@pytest.mark.parametrize(
    ("base", "method", "use"),
    [
        (nn.Conv1d, "_conv_forward", lambda cls: cls(2, 2, 1)(x)),
        (nn.BatchNorm1d, "_check_input_dim", lambda cls: cls(2)(x)),
        (nn.BatchNorm1d, "reset_running_stats", lambda cls: cls(2)),
        (nn.PReLU, "reset_parameters", lambda cls: cls()),
        (nn.ReLU, "_get_name", lambda cls: repr(cls())),
        (nn.MultiheadAttention, "_reset_parameters", lambda cls: cls(2, 1)),
        (nn.Transformer, "_reset_parameters", lambda cls: cls(2, 1, 1, 1, 2)),
        (nn.TransformerEncoderLayer, "_sa_block", lambda cls: cls(2, 1, 2)(x)),
        (nn.TransformerEncoderLayer, "_ff_block", lambda cls: cls(2, 1, 2)(x)),
        (nn.TransformerDecoderLayer, "_mha_block", lambda cls: cls(2, 1, 2)(x, x)),
        *[
            (
                mg.optim.lr_scheduler.ReduceLROnPlateau,
                name,
                lambda cls: cls(mg.optim.SGD([x]), patience=0).step(mg.inf),
            )
            for name in ("_is_better", "_reduce_lr")
        ],
    ],
)
def test_others_are_called(base, method, use):
    calls = []

    def recorded(*args, **kwargs):
        calls.append(method)
        return getattr(base, method)(*args, **kwargs)

    use(type("Mine", (base,), {method: recorded}))
    assert calls == [method]


def test_a_dataset_may_fetch_a_whole_batch():
    class Tens(data.Dataset):
        def __len__(self):
            return 3

        def __getitems__(self, indices):
            return [10 * i for i in indices]

    class Part(data.Subset):
        pass

    for dataset, batches in [(Tens(), [[0, 10], [20]]), (Part(Tens(), [2, 1]), [[20, 10]])]:
        assert [batch.tolist() for batch in data.DataLoader(dataset, 2)] == batches


def test_programs_import_from_pytorchs_modules():
    from minigrad.nn.modules.loss import _Loss
    from minigrad.nn.modules.module import Module

    class Mine(_Loss):
        def __init__(self):
            super().__init__(reduction="sum")

    assert Module is nn.Module is nn.modules.module.Module
    assert Mine().reduction == "sum" and isinstance(nn.MSELoss(), _Loss)


@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
def test_weight_norm_keeps_the_function_and_follows_its_parameters(norm):
    layer = nn.Linear(2, 3, bias=False)
    before = layer(x).detach()
    assert norm(layer)(x).allclose(before) and isinstance(layer, nn.Linear)
    vector = nn.utils.parameters_to_vector(layer.parameters())
    nn.utils.vector_to_parameters(2 * vector, layer.parameters())
    with mg.no_grad():
        assert layer(x).allclose(2 * before)
    assert copy.deepcopy(layer)(x).allclose(2 * before)


def test_gumbel_softmax_draws_each_class_with_its_probability():
    logits = mg.tensor([0.2, 0.3, 0.5]).log().requires_grad_()
    draws = nn.functional.gumbel_softmax(logits.expand(5000, 3), tau=2, hard=True)
    assert set(draws.flatten().tolist()) == {0, 1}
    assert draws.mean(0).allclose(logits.exp(), atol=0.025)
    draws[:, 0].mean().backward()
    assert logits.grad.sign().tolist() == [1, -1, -1]
