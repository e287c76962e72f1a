"""Names that PyTorch programs import, and the message for one that minigrad lacks."""

import importlib

import pytest

import minigrad as mg
from minigrad import nn


@pytest.mark.parametrize(
    "name", ["backends.cudnn", "cuda", "distributed", "multiprocessing", "onnx", "settings"]
)
def test_a_stand_in_can_be_imported(name):
    assert importlib.import_module(f"minigrad.{name}").__name__ == f"minigrad.{name}"


def test_the_stand_ins_say_no():
    from minigrad.backends import cudnn

    assert cudnn is mg.backends.cudnn
    for module in mg.cuda, mg.distributed, mg.backends.mps, mg.mps, mg.xpu, cudnn:
        assert module.is_available() is False


@pytest.mark.parametrize(
    ("module", "name", "advice"),
    [
        (mg, "gradchek", "Did you mean mg.gradcheck?"),
        (nn, "Relu", "Did you mean nn.ReLU?"),
        (mg.autograd, "gradchek", "Did you mean autograd.gradcheck?"),
        (mg, "array", "mg.tensor(data)"),
        (mg, "DataLoader", "minigrad.utils.data"),
        (mg, "polyval", "np.polyval"),
        (nn, "Conv3d", "move to PyTorch"),
        (mg, "hub", "move to PyTorch"),
        (mg.linalg, "ldl_factor", "move to PyTorch"),
        (mg.cuda, "amp", "CPU alone"),
    ],
)
def test_an_attribute_and_both_kinds_of_import_get_one_message(module, name, advice):
    with pytest.raises(AttributeError) as attribute:
        getattr(module, name)
    with pytest.raises(ImportError) as submodule:
        importlib.import_module(f"{module.__name__}.{name}")
    with pytest.raises(ImportError) as from_import:
        __import__(module.__name__, fromlist=[name])
    assert advice in str(attribute.value)
    assert str(attribute.value) == str(submodule.value) == str(from_import.value)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: mg.tensor([[1, 2], [3]]), "one length"),
        (lambda: mg.ones(2) ^ 2, r"x \*\* 2"),
        (lambda: mg.ones(2).astype(float), r"x\.to\(dtype\)"),
        (lambda: (mg.ones(2, requires_grad=True) > 0).double().mean().backward(), "accuracy"),
    ],
)
def test_a_first_mistake_gets_its_fix(mistake, advice):
    with pytest.raises((ValueError, TypeError, AttributeError, RuntimeError), match=advice):
        mistake()


def test_the_grad_of_a_result_warns_unless_it_is_retained():
    w = mg.randn(3, requires_grad=True) * 0.01
    with pytest.warns(UserWarning, match=r"requires_grad_\(\).*retain_grad"):
        assert w.grad is None
    w.retain_grad()
    assert w.grad is None


@pytest.mark.parametrize("hook", ["__torch_function__", "__torch_dispatch__", "module_load"])
def test_a_subclass_of_tensor_may_not_define_what_is_never_called(hook):
    with pytest.raises(TypeError, match=hook):
        type("Logged", (nn.Parameter,), {hook: print})


def test_process_groups_can_be_imported_but_not_made():
    from minigrad.distributed import destroy_process_group, init_process_group

    for function in init_process_group, destroy_process_group:
        with pytest.raises(NotImplementedError, match="one process"):
            function(backend="nccl")


@pytest.mark.parametrize("dummy", ["", "_"])
def test_the_builtin_import_takes_a_dummy_name(dummy):
    assert __import__("minigrad.nn", fromlist=[dummy]) is mg.nn
