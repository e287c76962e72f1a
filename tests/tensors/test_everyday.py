"""What PyTorch programs use around their ops: devices, types, modes, hooks and autograd's calls."""

import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from helpers import gradient, leaf, source
from minigrad.ops import arithmetic, erf
from minigrad.ops.op import Op


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def float32():
    mg.set_default_dtype(mg.float32)
    yield
    mg.set_default_dtype(mg.float64)


class TestDevices:
    def test_every_question_about_a_gpu_is_answered_no(self):
        places = [mg.cuda, mg.backends.mps, mg.backends.cudnn, mg.mps, mg.xpu, mg.accelerator]
        assert not any(place.is_available() for place in places)
        assert (mg.cuda.device_count(), mg.accelerator.current_accelerator()) == (0, None)

    @pytest.mark.parametrize(
        "ask",
        [
            lambda x: x.to("cuda:0", mg.float32),
            lambda x: x.to(0),
            lambda x: x.to(device=mg.device("mps")),
            lambda x: x.new_zeros(1, device="cuda"),
            lambda x: mg.rand(1, device="cuda"),
            lambda x: mg.as_tensor(x, device="cuda"),
            lambda x: mg.FloatTensor([1], device="cuda"),
            lambda x: mg.Generator("cuda"),
            lambda x: mg.set_default_device("cuda"),
        ],
        ids=source,
    )
    def test_asking_for_one_is_a_clear_error(self, ask):
        with pytest.raises(RuntimeError, match=r"CPU alone.*PyTorch"):
            ask(mg.ones(1))

    def test_settings_for_speed_are_accepted(self):
        x = mg.ones(2, pin_memory=True)
        mg.set_num_threads(mg.get_num_threads())
        mg.set_float32_matmul_precision("high")
        mg.use_deterministic_algorithms(True, warn_only=True)
        mg.cuda.manual_seed_all(0)
        assert x.pin_memory().to("cpu", non_blocking=True).cpu() is x


class TestTypes:
    @pytest.mark.parametrize(
        "f",
        [
            lambda n: n / 2,
            lambda n: n.exp(),
            lambda n: n * [0.5, 1],
            lambda n: (n > 1).sin(),
            lambda n: mg.Tensor(np.ones(2)),
            lambda n: mg.tensor([mg.ones(()), 0.5]),
            lambda n: mg.where(n > 1, 0.5, 1),
            lambda n: mg.nn.Linear(2, 1)(n * 1.0),
        ],
        ids=source,
    )
    def test_float32_sticks(self, f, float32):
        assert f(mg.tensor([1, 2])).dtype == mg.float32

    def test_numpys_floats_keep_their_type(self, float32):
        assert repr(mg.tensor([np.float64(1), 2.0])) == "tensor([1., 2.], dtype=float64)"
        mg.set_default_tensor_type(mg.DoubleTensor)
        assert mg.get_default_dtype() == mg.float64

    def test_float32_data_trains_a_model_of_the_default_type(self):
        x, y = mg.FloatTensor([[1], [2]]), mg.tensor([[2], [4]]).type(mg.FloatTensor)
        model = mg.nn.Linear(1, 1)
        optimizer = mg.optim.SGD(model.parameters(), lr=0.2, momentum=0.8)
        for _ in range(150):
            optimizer.zero_grad()
            mg.nn.MSELoss()(model(x), y).backward()
            optimizer.step()
        assert model(x).allclose(y, atol=1e-4)

    def test_a_lone_integer_is_a_number_only_where_it_cannot_be_a_size(self):
        assert mg.Tensor(4, 3, 2, 1).shape == mg.Tensor(mg.Size([4, 3, 2, 1])).shape == (4, 3, 2, 1)
        numbers = [mg.Tensor(2.0), mg.Tensor(2, requires_grad=True), mg.Tensor(2, name="n")]
        assert [x.tolist() for x in numbers] == [2, 2, 2]
        with pytest.raises(TypeError, match=r"zeros\(2\).*tensor\(2.0\)"):
            mg.Tensor(np.int64(2))


class TestModes:
    def test_set_grad_enabled_as_a_call_a_block_and_a_decorator(self):
        with mg.enable_grad():
            mg.set_grad_enabled(False)
            assert not mg.is_grad_enabled()
            with mg.set_grad_enabled(True):
                assert mg.is_grad_enabled()
            recording = mg.set_grad_enabled(True)(mg.is_grad_enabled)
            assert (recording(), mg.is_grad_enabled()) == (True, False)
        assert mg.is_grad_enabled()
        with mg.no_grad():
            mg.set_grad_enabled(False)
        assert mg.is_grad_enabled()

    def test_inference_mode(self):
        spellings = [mg.inference_mode, mg.inference_mode(), mg.inference_mode(False)]
        assert [mode(mg.is_grad_enabled)() for mode in spellings] == [False, False, True]

    def test_set_detect_anomaly(self):
        mg.autograd.set_detect_anomaly(True)
        try:
            with pytest.raises(FloatingPointError, match="sqrt"):
                leaf(-1.0).sqrt()
        finally:
            mg.autograd.set_detect_anomaly(False)
        assert leaf(-1.0).sqrt().isnan()


def hooks(lib, x, w):
    seen, h = [], x * w
    h.retain_grad()
    h.register_hook(lambda g: seen.append(g.clone()))
    h.register_hook(lambda g: 2 * g)
    h.register_hook(lambda g: 0 * g).remove()
    x.register_hook(lambda g: g.clamp(max=3))
    (h * h + h).sum().backward()
    return [*seen, h.grad, x.grad, w.grad]


def inputs(lib, x, w):
    h = x * w
    h.exp().sum().backward(inputs=[w, h])
    assert (x.grad, x.grad_fn, x.name) == (None, None, None)
    return [w.grad, h.grad]


def several_roots(lib, x, w):
    h = x * w
    lib.autograd.backward([h.sum(), h.exp().float()], [None, lib.tensor([1.0, -2]).float()])
    return [x.grad, w.grad]


def variable(lib, x, w):
    v = lib.autograd.Variable(x * 2, requires_grad=True)
    (v * lib.autograd.Variable(w)).sum().backward()
    assert x.grad is w.grad is None
    return [v.grad]


def jacobians(lib, x, w):
    F = lib.autograd.functional
    (a, b), (c, d) = F.jacobian(lambda x, w: (x.outer(w), x.sum().exp()), (x, w))
    (e, f), (g, h) = F.hessian(lambda x, w: (x**3 * w).sum(), (x, w))
    F.jacobian(lambda x: x * x * w, x, create_graph=True).square().sum().backward()
    with lib.no_grad():
        linear = F.hessian(lambda x: x.sum(), x)
    assert not a.requires_grad
    return [a, b, c, d, e, f, g, h, x.grad, w.grad, linear, F.jacobian(lambda x: w.detach(), x)]


def shapes_in_place(lib, x, w):
    base = w.detach().clone()
    view = base[:1].unsqueeze_(0).add_(1)
    out = (x * w).unsqueeze_(0).t_()
    (out * out).sum().backward()
    return [base, view, out, x.grad, (x * 2).detach_()]


def older_spellings(lib, x, w):
    out = lib.zeros(2, dtype=lib.float64)
    lib.add(input=x.data, other=1, out=out)
    w.data.add_(-0.5, x.data)
    return [out, w]


@pytest.mark.filterwarnings("ignore:This overload")
@pytest.mark.parametrize(
    "program", [hooks, inputs, several_roots, variable, jacobians, shapes_in_place, older_spellings]
)
def test_a_program_gives_what_it_gives_in_pytorch(program, torch):
    def run(lib):
        x, w = (lib.tensor(np.array(data), requires_grad=True) for data in ([0.5, 2], [1.5, -1]))
        return [out.detach().numpy() for out in program(lib, x, w)]

    for ours, theirs in zip(run(mg), run(torch), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, strict=True)


@pytest.mark.parametrize(
    "options", [{"precision": 2}, {"sci_mode": False}, {"sci_mode": True}, {"profile": "short"}]
)
def test_print_options(options, torch):
    shown = []
    for lib in mg, torch:
        lib.set_printoptions(**options)
        shown.append([repr(lib.tensor(data)).split() for data in ([0.5, 1.25], [1e-6, 2.0])])
        lib.set_printoptions(profile="default")
    assert str(shown[0]).replace("', '", "") == str(shown[1]).replace("', '", "")


@pytest.mark.parametrize(
    "use",
    [
        lambda: mg.fft,
        lambda: mg.nn.parallel.replicate,
        lambda: mg.autograd.profiler,
        lambda: mg.ones(1).half(),
    ],
    ids=source,
)
def test_an_unsupported_name_says_what_to_do(use):
    with pytest.raises(AttributeError, match=r"minigrad lacks .*PyTorch"):
        use()


def test_names_for_a_gpu_or_for_export_fail_only_when_used():
    from minigrad import onnx

    with pytest.raises(AttributeError, match=r"minigrad lacks onnx\.export"):
        onnx.export()
    for dtype in mg.float16, mg.bfloat16, mg.half:
        with pytest.raises(TypeError, match=r"float16.* is not a supported dtype"):
            mg.ones(1).to(dtype)


def test_the_version_is_the_projects():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")
    assert mg.__version__ == tomllib.loads(project)["project"]["version"]


def test_a_loss_can_be_formatted_with_percent_but_not_cut_beside_it():
    loss = leaf(1.5) * 2
    for _ in range(100):  # Python specialises bytecode that runs often
        assert "%d: %.1f" % (1, loss) == "1: 3.0"  # noqa: UP031
    with pytest.raises(RuntimeError, match="cut"):
        loss % math.exp(loss)


@pytest.mark.parametrize(
    "mask",
    [
        lambda x: mg.ByteTensor([1, 0]),
        lambda x: 1 - (x > 0).byte()[:],
        lambda x: mg.ones(2, dtype=mg.uint8),
        lambda x: x.long().byte(),
    ],
    ids=source,
)
def test_an_index_of_bytes_is_not_taken_for_positions(mask):
    x = mg.tensor([1.0, 0.0])
    index = mask(x)
    with pytest.raises(IndexError, match=r"\.bool\(\) or \.long\(\)"):
        x[index]
    assert x[index.long()].shape == (2,)


@pytest.mark.parametrize(
    "f", [np.sum, np.mean, np.prod, np.max, np.std, np.cumsum, np.linalg.norm, np.sort, np.flip]
)
def test_an_axis_may_be_a_numpy_integer(f):
    data = np.array([[1.0, 5, 2], [4, 3, 7]])
    np.testing.assert_allclose(f(leaf(data), axis=np.int64(0)).tolist(), f(data, axis=0))


def test_round_gives_a_python_number():
    assert (round(leaf(2.567), 2), round(mg.tensor(2.5))) == (2.57, 2)


def test_rows_of_a_large_embedding_add_up():
    rng = np.random.default_rng(0)
    rows, upstream = rng.integers(-7, 7, (50, 9)), rng.normal(size=(50, 9, 8, 5))
    expected = np.einsum("abr,abij->rij", np.eye(7)[rows], upstream)
    found = gradient(lambda table: table[rows] * upstream, np.zeros((7, 8, 5)))
    np.testing.assert_allclose(found, expected, atol=1e-12)


class TestRange:
    def test_the_gradient_of_atan2(self):
        points = [[3e-170, 0, 3e170, math.inf], [4e-170, 0, 4e170, 1]]
        expected = [[1.6e169, 0, 1.6e-171, 0], [-1.2e169, 0, -1.2e-171, 0]]
        np.testing.assert_allclose(gradient(lambda p: mg.atan2(*p), points), expected, rtol=1e-14)

    def test_erf_keeps_its_digits(self):
        points = [1e-300, 1e-9, 0.0199, 0.0201, -0.7, 3, 9]
        for name in "erf", "erfc":
            found = getattr(mg.tensor(points), name)().tolist()
            np.testing.assert_allclose(found, list(map(getattr(math, name), points)), rtol=1e-9)

    OPS = tuple(
        op
        for op in (vars(arithmetic) | vars(erf)).values()
        if isinstance(op, Op) and op.kind == "elementwise" and len(op.vjps) in (1, 2)
    )

    @pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
    def test_float32_gives_every_derivative_that_it_can_hold(self, op):
        """In float64 nothing on the way from these inputs leaves the range."""
        sizes = np.float32([1e-37, 3e-22, 1e-10, 0.3, 2.5, 1e10, 3e22, 1e38])
        grids = np.meshgrid(*[np.r_[sizes, -sizes]] * len(op.vjps))

        def gradients(dtype):
            xs = [mg.tensor(grid, dtype, requires_grad=True) for grid in grids]
            out = op(*xs)
            return out.isfinite().numpy(), mg.stack(mg.autograd.grad(out.sum(), xs)).numpy()

        (finite, narrow), (_, wide) = gradients(mg.float32), gradients(mg.float64)
        fits = finite & (abs(wide) < 1e38)
        np.testing.assert_allclose(narrow[fits], wide[fits], rtol=1e-3, atol=1e-36)
