"""Every name that `nn` shares with PyTorch, over its arguments and types, beside PyTorch.

A call must give the same values, types, gradients, effects and sharing of memory. On floats it
may not raise where PyTorch works; on integers and booleans it may. A new name, or a new argument,
fails here until it has a case.
"""

import inspect
import itertools
import re
import warnings
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg

torch = pytest.importorskip("torch")

# A case is the text of a call's arguments. `x(...)` is an input in the type under test, `w(...)`
# holds floats, `any_of` picks one and `maybe` may leave the argument out. B, L, H and W are sizes.
X, ROWS = "any_of(x(), w(0, 2), x(L), x(B, L), x(B, 2, L), x(B, 2, H, W))", "x(B, L)"
SEQUENCES, IMAGES = "x(*any_of((B,), ()), 4, W)", "x(*any_of((B,), ()), 4, H, W)"
INPLACE, EPS, BIAS = "inplace=maybe(True)", "eps=maybe(0.1)", "bias=maybe(False)"
FACTORY = "device=maybe('cpu'), dtype=maybe(FLOAT)"
HOW = "reduction=maybe('sum', 'none')"
FLAGS = f"size_average=rarely(False, True), reduce=rarely(False, True), {HOW}"
PAIR = "*any_of((x(B, L), w(B, L)), (x(1), w()), (x(), w(1)), (x(1, L), w(L)))"
CLASSES = "*any_of((x(B, 3), labels(3, B)), (x(3), labels(3)), (x(B, 3, L), labels(3, B, L))"
CLASS_SETTINGS = f"weight=maybe(fixed(3)), ignore_index=maybe(1), {FLAGS}"
RESIZE = (
    "**any_of(dict(size=any_of(3, 9)), dict(scale_factor=any_of(2, 0.6, 1.7))), **any_of({}, "
    "dict(mode='linear' if L % 2 else 'bilinear', align_corners=any_of(None, True, False)))"
)
RESIZED = "x(B, 2, W) if L % 2 else x(B, 2, H, W)"

# The settings and the inputs of a module, whose function takes the same.
BOTH = {
    ("ReLU relu", "SiLU silu", "SELU selu"): (INPLACE, X),
    ("Tanh tanh", "Sigmoid sigmoid", "LogSigmoid logsigmoid"): ("", X),
    ("LeakyReLU leaky_relu",): (f"negative_slope=maybe(0.3, 2), {INPLACE}", X),
    ("ELU elu",): (f"alpha=maybe(0.3, 2), {INPLACE}", X),
    ("Hardtanh hardtanh",): (f"min_val=maybe(0.0), max_val=maybe(0.5), {INPLACE}", X),
    ("GELU gelu",): ("approximate=maybe('tanh')", X),
    ("Softplus softplus",): ("beta=maybe(2), threshold=maybe(1)", X),
    ("Softmax softmax", "LogSoftmax log_softmax"): ("dim=maybe(None, 0, -1)", X),
    ("MSELoss mse_loss", "L1Loss l1_loss"): (f"{FLAGS} ; reduction='elementwise_mean'", PAIR),
    ("SmoothL1Loss smooth_l1_loss",): (f"{FLAGS}, beta=maybe(0.0, 0.5)", PAIR),
    ("HuberLoss huber_loss",): (f"{HOW}, delta=maybe(0.5, 3.0)", PAIR),
    ("KLDivLoss kl_div",): (
        f"{FLAGS}, log_target=maybe(True)",
        "x(B, L), any_of(probs(B, L), fixed(B, L).round())",
    ),
    ("BCELoss binary_cross_entropy",): (
        f"weight=maybe(fixed(L)), {FLAGS}",
        "*any_of((probs(B, L), probs(B, L)), (fixed(B, L).round().requires_grad_(), fixed(B, L)))",
    ),
    ("BCEWithLogitsLoss binary_cross_entropy_with_logits",): (
        f"weight=maybe(fixed(L)), pos_weight=maybe(fixed(L)), {FLAGS}",
        "x(B, L), probs(B, L)",
    ),
    ("NLLLoss nll_loss",): (CLASS_SETTINGS, CLASSES + ")"),
    ("CrossEntropyLoss cross_entropy",): (
        CLASS_SETTINGS + ", label_smoothing=maybe(0.2)",
        CLASSES + ", (x(B, 3), probs(B, 3)))",
    ),
    ("Upsample interpolate",): (RESIZE, RESIZED),
}
FUNCTIONS = {
    "dropout dropout2d": f"{IMAGES}, {INPLACE}, "
    "**any_of(dict(p=any_of(0, 1)), dict(training=False))",
    "linear": "x(*any_of((), (B,), (B, 2)), L), w(3, L), bias=maybe(w(3))",
    "embedding": "labels(4, *any_of((), (L,), (B, L))), x(4, 3), padding_idx=maybe(1, -1)",
    "prelu": f"{X}, w(1) ; x(B, 3, *any_of((), (L,))), w(3)",
    "one_hot": "labels(4, *any_of((), (L,), (B, L))), num_classes=maybe(6)",
    "softmax log_softmax": f"{ROWS}, -1, dtype=maybe(lib.float64)",
    "gumbel_softmax": "1e4 * fixed(B, L).cumsum(-1), tau=maybe(0.5), hard=maybe(True), "
    "dim=maybe(1)",
    "kl_div": f"{ROWS}, probs(B, L), reduction='batchmean'",
    "normalize": f"x(B, 2, L), p=maybe(1, 3), dim=maybe(0, -1), {EPS}",
    "cosine_similarity": f"{ROWS}, w(*any_of((B, L), (L,), (B, 1))), dim=maybe(0, -1), "
    "eps=maybe(1e-6)",  # the gradient of a vector shorter than eps is a documented difference
    "layer_norm": f"x(B, 2, 3), (3,), weight=maybe(w(3)), bias=maybe(w(3)), {EPS}",
    "rms_norm": f"x(B, 2, 3), (2, 3), weight=maybe(w(2, 3)), {EPS}",
    "group_norm": f"x(B, 4, W), any_of(1, 2, 4), weight=maybe(w(4)), bias=maybe(w(4)), {EPS}",
    "batch_norm": "x(5, 3, *any_of((), (L,), (H, W))), fixed(3), fixed(3), weight=maybe(w(3)), "
    f"bias=maybe(w(3)), training=maybe(True), momentum=maybe(0.3), {EPS}",
    "pad": "x(B, 2, H, W), **any_of(dict(pad=any_of((), (0, 0), (1, 2), (-1, 2, 3, -2), (1,) * 6), "
    "value=any_of(None, 2)), "
    "dict(pad=(2, 0, 1, 3), mode=any_of('reflect', 'replicate', 'circular')))",
    "scaled_dot_product_attention": "x(B, 2, L, 4), w(B, 2, W, 4), w(B, 2, W, 3), **any_of({}, "
    "dict(attn_mask=any_of(mask(L, W), fixed(B, 1, L, W))), dict(is_causal=True)), "
    "dropout_p=rarely(1.0), scale=maybe(0.3)",
}
LAYER = (
    "4, 2, 6, dropout=0.0, activation=maybe('gelu', lib.tanh), layer_norm_eps=maybe(0.1), "
    f"batch_first=FIRST, norm_first=maybe(True), {BIAS}, {FACTORY}"
)
ENCODER, DECODER = (
    f"call(lib.nn.Transformer{kind}Layer, {LAYER})" for kind in ("Encoder", "Decoder")
)
NORM = "norm=maybe(lib.nn.LayerNorm(4))"
SOURCE = "src_key_padding_mask=maybe(mask(B, W))"
TARGET = (
    "**any_of(dict(tgt_mask=maybe(mask(L, L))), dict(tgt_mask=causal(L), tgt_is_causal=True)), "
    "memory_mask=maybe(mask(L, W)), tgt_key_padding_mask=maybe(mask(B, L)), "
    "memory_key_padding_mask=maybe(mask(B, W))"
)
RECURRENT = (
    f"4, 3, num_layers=DEPTH, {BIAS}, batch_first=FIRST, dropout=rarely(1.0), "
    f"bidirectional=BOTH_WAYS, {FACTORY}"
)
STEPS = (
    "any_of(batch(L), lib.nn.utils.rnn.pack_padded_sequence(batch(L), 1 + labels(L, B), FIRST, "
    "False)), hx=maybe({}) ; x(L, 4)"
)
STATE = "w(DEPTH * (1 + BOTH_WAYS), B, 3)"
BATCH_NORM = (
    f"3, {EPS}, momentum=maybe(None, 0.3), affine=maybe(False), "
    f"track_running_stats=maybe(False), {FACTORY}"
)
MODULES = {
    "Identity": ("3, size=2", X),
    "Dropout Dropout2d": (f"p=any_of(0, 1), {INPLACE}", IMAGES),
    "Linear": (f"L, 3, {BIAS}, {FACTORY}", "x(*any_of((), (B,), (0,), (B, 2)), L)"),
    "Embedding": (f"4, 3, padding_idx=maybe(1, -1), {FACTORY}", "labels(4, B, L)"),
    "PReLU": (f"num_parameters=maybe(4), init=maybe(0.5), {FACTORY}", "x(B, 4, L)"),
    "Flatten": ("start_dim=maybe(0, 2), end_dim=maybe(2)", "x(B, 2, H, W)"),
    "Unflatten": ("1, any_of((2, 2), (-1, 4))", "x(B, 4, L)"),
    "Sequential": ("lib.nn.Linear(L, 3), lib.nn.Tanh()", ROWS),
    "DataParallel": ("lib.nn.Linear(L, 3), device_ids=maybe([0])", ROWS),
    "ZeroPad2d ReflectionPad2d": ("any_of(0, 2, (1, 0, 2, 3))", IMAGES),
    "LayerNorm": (
        f"any_of(3, [2, 3]), {EPS}, elementwise_affine=maybe(False), {BIAS}, {FACTORY}",
        "x(B, 2, 3)",
    ),
    "RMSNorm": (
        f"any_of(3, [2, 3]), {EPS}, elementwise_affine=maybe(False), {FACTORY}",
        "x(B, 2, 3)",
    ),
    "GroupNorm": (f"2, 4, {EPS}, affine=maybe(False), {FACTORY}", "x(B, 4, H, W)"),
    "InstanceNorm2d": (f"4, {EPS}, affine=maybe(True), {FACTORY}", IMAGES),
    "BatchNorm1d": (BATCH_NORM, "x(5, 3, *any_of((), (L,)))"),
    "BatchNorm2d": (BATCH_NORM, "x(B, 3, H, W)"),
    "RNN": (f"{RECURRENT}, nonlinearity=maybe('relu')", STEPS.format(STATE)),
    "GRU": (RECURRENT, STEPS.format(STATE)),
    "LSTM": (RECURRENT, STEPS.format(f"({STATE}, {STATE})")),
    "RNNCell": (
        f"4, 3, {BIAS}, nonlinearity=maybe('relu'), {FACTORY}",
        "x(B, 4), hx=maybe(w(B, 3)) ; x(4)",
    ),
    "GRUCell": (f"4, 3, {BIAS}, {FACTORY}", "x(B, 4), hx=maybe(w(B, 3)) ; x(4), w(3)"),
    "LSTMCell": (f"4, 3, {BIAS}, {FACTORY}", "x(B, 4), hx=maybe((w(B, 3), w(B, 3))) ; x(4)"),
    "MultiheadAttention": (
        f"4, 2, dropout=rarely(1.0), {BIAS}, kdim=L, vdim=L, batch_first=FIRST, {FACTORY}",
        "batch(H), batch(W, L), batch(W, L), key_padding_mask=maybe(mask(B, W)), "
        "need_weights=maybe(False), attn_mask=maybe(mask(H, W), mask(2 * B, H, W)), "
        "average_attn_weights=maybe(False) ; x(W, 4), w(W, L), w(W, L), attn_mask=causal(W), "
        "is_causal=maybe(True)",
    ),
    "TransformerEncoderLayer": (
        LAYER,
        f"batch(W), src_mask=maybe(mask(W, W)), {SOURCE} ; x(W, 4), causal(W), is_causal=True",
    ),
    "TransformerDecoderLayer": (LAYER, f"batch(L), batch(W), {TARGET}"),
    "TransformerEncoder": (
        f"{ENCODER}, 2, {NORM}, enable_nested_tensor=maybe(False)",
        f"batch(W), mask=maybe(mask(W, W)), {SOURCE} ; x(W, 4), causal(W), is_causal=True",
    ),
    "TransformerDecoder": (f"{DECODER}, 2, {NORM}", f"batch(L), batch(W), {TARGET}"),
    "Transformer": (
        LAYER.replace("4, 2, 6", "4, 2, 1, 2, 6"),
        f"batch(W), batch(L), src_mask=maybe(mask(W, W)), {SOURCE}, {TARGET}",
    ),
}
for n, inputs in (1, SEQUENCES), (2, IMAGES):
    size, step = f"any_of(1, 2, {(3, 2)[:n]})", f"maybe(2, {(1, 3)[-n:]})"
    pool = f"kernel_size=any_of(2, 3, {(3, 2)[:n]}), stride={step}, padding=maybe(1)"
    slide = f"stride={step}, dilation=maybe(2), groups=DEPTH"
    conv = f"{slide}, padding=maybe(1, 3, {(0, 2)[-n:]}, 'valid', 'same')"
    spread = (
        f"**any_of(dict(stride={step}), dict(stride=3, output_padding=any_of(1, 2))), "
        "dilation=maybe(2), groups=DEPTH, padding=maybe(1)"
    )
    filters = f"{inputs}, w(4, 4 // DEPTH, *{(3, 2)[:n]}), bias=maybe(w(4))"
    BOTH[f"MaxPool{n}d max_pool{n}d",] = (f"{pool}, dilation=maybe(2)", inputs)
    BOTH[f"AvgPool{n}d avg_pool{n}d",] = (f"{pool}, count_include_pad=maybe(False)", inputs)
    BOTH[tuple(f"Adaptive{k.title()}Pool{n}d adaptive_{k}_pool{n}d" for k in ("avg", "max"))] = (
        f"output_size=any_of(1, 3, 8, {(None, 2)[-n:]})",
        inputs,
    )
    FUNCTIONS[f"conv{n}d"] = f"{filters}, {conv}"
    MODULES[f"Conv{n}d"] = (
        f"4, 6, {size}, {conv}, {BIAS}, {FACTORY} ; 4, 6, {size}, {slide}, padding={(1, 2)[-n:]}, "
        "padding_mode=any_of('reflect', 'replicate', 'circular')",
        inputs,
    )
# These exist for images alone, which came last.
FUNCTIONS["conv_transpose2d"] = f"{filters}, {spread}"
MODULES["ConvTranspose2d"] = (f"4, 6, {size}, {spread}, {BIAS}, {FACTORY}", IMAGES)

RAGGED = "batch(4), [4, 2, 2][:B], batch_first=FIRST"
CALLS = [  # the name, its arguments, and the inputs of what that returns
    ("init.zeros_", "x(B, L)", None),
    ("init.ones_", "x(B, L)", None),
    ("init.constant_", "x(B, L), any_of(3, -1.0)", None),
    ("init.calculate_gain", "any_of('tanh', 'leaky_relu', 'selu'), param=maybe(0.2)", None),
    ("utils.clip_grad_value_", "[trained(L), trained(B, 2)], 0.5", None),
    (
        "utils.clip_grad_norm_",
        "any_of([trained(L), trained(B, 2)], trained(L)), any_of(0.5, 99), "
        "norm_type=maybe(1, 'inf'), error_if_nonfinite=maybe(True)",
        None,
    ),
    (
        "utils.rnn.pad_sequence",
        "[x(L, 2), x(W, 2), x(1, 2)], batch_first=maybe(True), padding_value=maybe(3)",
        None,
    ),
    ("utils.rnn.pack_sequence", "[x(W, 2), x(L, 2)], enforce_sorted=maybe(False)", None),
    ("utils.rnn.pack_padded_sequence", f"{RAGGED}, enforce_sorted=maybe(False)", None),
    (
        "utils.rnn.pad_packed_sequence",
        f"lib.nn.utils.rnn.pack_padded_sequence({RAGGED}), batch_first=maybe(True), "
        "padding_value=maybe(3), total_length=maybe(6)",
        None,
    ),
    ("utils.parameters_to_vector", "[w(L), w(B, 2), w()]", None),
    (
        "utils.weight_norm",
        "lib.nn.Conv1d(4, 3, 2), **any_of(dict(dim=any_of(0, 1, -1, -2, None)), dict(name='bias'))",
        SEQUENCES,
    ),
    (
        "utils.parametrizations.weight_norm",
        "lib.nn.Linear(L, 3), **any_of(dict(dim=any_of(0, 1, None)), dict(name='bias'))",
        ROWS,
    ),
    ("Parameter", "w(B, L), requires_grad=maybe(False)", None),
    (
        "Embedding.from_pretrained",
        "fixed(4, 3), freeze=maybe(False), padding_idx=maybe(1)",
        "labels(4, L)",
    ),
    ("Transformer.generate_square_subsequent_mask", "L, device='cpu', dtype=FLOAT", None),
]
for pairs, (options, inputs) in BOTH.items():
    for module, function in map(str.split, pairs):
        MODULES[module] = (options, inputs)
        CALLS.append(
            (
                f"functional.{function}",
                f"{inputs}, " + options.replace(" ; ", f" ; {inputs}, "),
                None,
            )
        )
CALLS += [(f"functional.{f}", args, None) for fs, args in FUNCTIONS.items() for f in fs.split()]
CALLS += [(name, *case) for names, case in MODULES.items() for name in names.split()]

# These are random, or containers with no `forward`. A test in the other files must use each.
ELSEWHERE = """init.uniform_ init.normal_ init.trunc_normal_ init.orthogonal_ init.xavier_uniform_
init.xavier_normal_ init.kaiming_uniform_ init.kaiming_normal_ Module ModuleList ModuleDict
ParameterList ParameterDict utils.rnn.PackedSequence utils.vector_to_parameters
""".split()  # noqa: SIM905
OUR_OWN = {("functional.batch_norm", "num_batches_tracked"), ("Parameter", "name")}
OMIT = object()


def find(lib, name):
    return attrgetter(f"nn.{name}".rstrip("."))(lib)


def call(function, *args, **kwargs):
    return function(*args, **{name: x for name, x in kwargs.items() if x is not OMIT})


class Scope(dict):
    """The names that a case uses. One seed gives the same draws for either library."""

    def __init__(self, lib, seed, dtype):
        self.lib, self.rng, self.tensors = lib, np.random.default_rng(seed), []
        floats = dtype if dtype.startswith("float") else "float64"
        any_of, rng, make = self.any_of, self.rng, self.make

        def x(*shape, dtype=dtype):
            values = 2 * rng.normal(size=shape)
            # Halves meet the kinks, and tie with each other.
            return make(any_of(values, values, np.round(values * 2) / 2), dtype)

        def trained(*shape):
            weight = lib.nn.Parameter(x(*shape, dtype=floats).detach())
            weight.grad = make(rng.normal(size=shape), floats, False)
            return weight

        def mask(*shape):
            hidden = rng.random(shape) < 0.3
            hidden[..., 0] = False  # a row with nothing to attend to is a documented difference
            return make(hidden, "bool")

        batch, first = any_of(1, 2, 3), any_of(False, True)
        self.update(
            lib=lib, FLOAT=getattr(lib, floats), B=batch, L=any_of(1, 2, 4, 5), H=any_of(4, 5, 7),
            W=any_of(5, 6), FIRST=first, DEPTH=any_of(1, 2), BOTH_WAYS=any_of(False, True),
            x=x, mask=mask, trained=trained, any_of=any_of, call=call,
            maybe=lambda *choices: any_of(OMIT, any_of(*choices)),
            rarely=lambda *choices: any_of(*[OMIT] * 4, any_of(*choices)),
            w=lambda *shape: x(*shape, dtype=floats),
            batch=lambda n, width=4: x(*((batch, n) if first else (n, batch)), width),
            probs=lambda *shape: make(rng.uniform(0.05, 0.95, shape), floats),
            fixed=lambda *shape: make(rng.uniform(0.1, 0.9, shape), floats, False),
            labels=lambda count, *shape: make(rng.integers(count, size=shape), "int64"),
            causal=lambda n: make(np.triu(np.full((n, n), -np.inf), 1), floats, False),
        )  # fmt: skip

    def any_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def make(self, values, dtype, requires_grad=True):
        wanted = requires_grad and dtype.startswith("float")
        leaf = self.lib.tensor(np.asarray(values).astype(dtype), requires_grad=wanted)
        self.tensors.append((leaf, leaf.clone()))  # a clone may be written to
        return self.tensors[-1][1]

    def arguments(self, text):
        return eval(f"call(lambda *a, **k: (a, k), {self.any_of(*text.split(' ; '))})", self)


def flat(lib, result):
    if isinstance(result, tuple | list):
        return [x for part in result for x in flat(lib, part)]
    return [result if result is None or isinstance(result, lib.Tensor) else lib.tensor(result)]


def outcome(lib, case, seed, dtype):
    """All that can be seen of a call, by name."""
    (name, settings, inputs), scope = case, Scope(lib, seed, dtype)
    lib.set_default_dtype(scope["FLOAT"])
    args, kwargs = scope.arguments(settings)
    result, seen, weights = find(lib, name)(*args, **kwargs), {}, []
    if inputs:
        module, weights = result, list(result.parameters())
        seen["names"] = np.array([*module.state_dict(), *dict(module.named_parameters())])
        with lib.no_grad():
            for weight in weights:
                weight.copy_(lib.tensor(scope.rng.uniform(-1, 1, weight.shape)))
        result = []
        for training in True, scope.any_of(False, False, True):
            args, kwargs = scope.arguments(inputs)
            result.append(module.train(training)(*args, **kwargs))
        seen |= {key: x.numpy() for key, x in module.state_dict().items()}
    outs = [out for out in flat(lib, result) if out is not None]
    seen["nones"] = np.array([out is None for out in flat(lib, result)])
    seen["recorded"] = np.array([out.requires_grad for out in outs])
    terms = [out * lib.tensor(scope.rng.normal(size=out.shape)) for out in outs]
    if any(seen["recorded"]):
        sum(term.sum() for term in terms).backward()
    for i, x in enumerate([*[leaf for leaf, _ in scope.tensors], *weights]):
        seen[f"gradient {i}"] = (lib.zeros_like(x) if x.grad is None else x.grad).numpy()
    results = [out.detach().numpy() for out in outs]
    arrays = [x.detach().numpy() for _, x in scope.tensors]
    seen["sharing"] = np.array([np.shares_memory(*p) for p in itertools.product(results, arrays)])
    seen |= {f"result {i}": x for i, x in enumerate(results)}
    return seen | {f"argument {i}": x for i, x in enumerate(arrays)}


def attempt(lib, *args):
    default = lib.get_default_dtype()
    try:
        with warnings.catch_warnings(action="ignore"):
            return outcome(lib, *args)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
        return error
    finally:
        lib.set_default_dtype(default)


@pytest.mark.parametrize("case", CALLS, ids=lambda case: case[0])
def test_call(case):
    compared = []

    @settings(max_examples=20)
    @given(st.integers(0, 2**32))
    def check(seed):
        dtype = ("float64", "float32", "int64", "float64", "float32", "bool", "float64")[seed % 7]
        ours, theirs = (attempt(lib, case, seed, dtype) for lib in (mg, torch))
        if isinstance(theirs, Exception):
            return
        if isinstance(ours, Exception):
            if dtype.startswith("float"):
                raise ours
            return
        assert list(ours) == list(theirs)
        for key, expected in theirs.items():
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(ours[key], expected, key, strict=True)
                continue
            rtol = 1e-9 if dtype != "float32" else 1e-3
            atol = rtol * np.abs(expected[np.isfinite(expected)]).max(initial=0.1)
            np.testing.assert_allclose(ours[key], expected, rtol, atol, err_msg=key, strict=True)
        compared.append(dtype)

    check()
    assert len(compared) >= 3, "PyTorch refuses nearly all of this case"


def shared_names():
    for place in "", "functional.", "init.", "utils.", "utils.rnn.", "utils.parametrizations.":
        ours, theirs = (find(lib, place) for lib in (mg, torch))
        for name in getattr(ours, "__all__", None) or dir(ours):
            item = getattr(ours, name)
            if callable(item) and not name.startswith("_") and hasattr(theirs, name):
                if place != "init.":
                    yield place + name
                elif getattr(item, "__module__", "") == ours.__name__:  # it has no `__all__`
                    yield place + item.__name__  # an older spelling is the same function


def test_no_name_escapes():
    assert set(shared_names()) - {name for name, *_ in CALLS} == set(ELSEWHERE)
    others = [path for path in Path(__file__).parent.glob("*.py") if path != Path(__file__)]
    text = "".join(path.read_text(encoding="utf-8") for path in others)
    methods = [
        name for name in dir(mg.nn.Module) if name[0] != "_" and name not in ("training", "forward")
    ]
    for name in [*ELSEWHERE, *methods]:
        assert re.search(rf"\.{name.rpartition('.')[2]}\b", text), name


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # one of PyTorch's built-in functions
        return []
    return [p for p in found if p.name != "self" and "VAR" not in p.kind.name]


@pytest.mark.parametrize("name", sorted({name for name, *_ in CALLS}))
def test_no_argument_escapes(name):
    for step, function in (1, find(mg, name)), (2, getattr(find(mg, name), "forward", None)):
        texts = [case[step] for case in CALLS if case[0] == name and case[step] is not None]
        left = {p.name for p in parameters(function)} if texts and function else set()
        for text, seed in itertools.product(texts, range(60)):
            if left := left - {own for where, own in OUR_OWN if where == name}:
                args, kwargs = Scope(mg, seed, "float64").arguments(text)
                left -= {*kwargs, *[p.name for p in parameters(function)[: len(args)]]}
        assert not left


@pytest.mark.parametrize("name", shared_names())
def test_arguments_have_pytorchs_order_and_defaults(name):
    for path in name, f"{name}.forward":
        if "forward" in path and not hasattr(find(mg, name), "forward"):
            continue
        ours, theirs = (parameters(find(lib, path)) for lib in (mg, torch))
        for own, other in zip([p for p in ours if p.kind is not p.KEYWORD_ONLY], theirs):
            if own.default is not own.empty:
                assert own.name == other.name
                assert own.default == other.default or callable(other.default)
