"""The calls that nn/test_shared_names.py makes in both minigrad and PyTorch.

A case is a function that takes a `Draws`, called `d`, and returns the arguments of one call.
"""

import functools

import numpy as np

OMIT = object()


def args(*positional, **keywords):
    return positional, {name: x for name, x in keywords.items() if x is not OMIT}


def joined(*cases):
    """The case that has the arguments of each of these."""

    def case(d):
        parts = [case(d) for case in cases]
        return sum((a for a, _ in parts), ()), {k: x for _, b in parts for k, x in b.items()}

    return case


def either(*cases):
    return lambda d: d.any_of(*cases)(d)


class Draws:
    """Random sizes, settings and tensors. One seed gives the same draws for either library."""

    def __init__(self, lib, seed, dtype):
        self.lib, self.rng, self.tensors = lib, np.random.default_rng(seed), []
        self.dtype, self.floats = dtype, dtype if dtype.startswith("float") else "float64"
        self.float_type = getattr(lib, self.floats)
        self.B, self.L = self.any_of(1, 2, 3), self.any_of(1, 2, 4, 5)
        self.H, self.W = self.any_of(4, 5, 7), self.any_of(5, 6)
        self.batch_first, self.both_ways = self.any_of(False, True), self.any_of(False, True)
        self.depth = self.any_of(1, 2)

    def any_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, *choices):
        """One of the choices, or else the argument is left out."""
        return self.any_of(OMIT, self.any_of(*choices))

    def rarely(self, *choices):
        return self.any_of(*[OMIT] * 4, self.any_of(*choices))

    def make(self, values, dtype, requires_grad=True):
        wanted = requires_grad and dtype.startswith("float")
        leaf = self.lib.tensor(np.asarray(values).astype(dtype), requires_grad=wanted)
        self.tensors.append((leaf, leaf.clone()))  # A clone may be written to.
        return self.tensors[-1][1]

    def x(self, *shape, dtype=None):
        """An input in the type under test."""
        values = 2 * self.rng.normal(size=shape)
        # Halves meet the kinks, and tie with each other.
        return self.make(self.any_of(values, values, np.round(values * 2) / 2), dtype or self.dtype)

    def w(self, *shape):
        """An input that holds floats, whatever the type under test."""
        return self.x(*shape, dtype=self.floats)

    def batch(self, steps, width=4):
        return self.x(*((self.B, steps) if self.batch_first else (steps, self.B)), width)

    def trained(self, *shape):
        weight = self.lib.nn.Parameter(self.w(*shape).detach())
        weight.grad = self.make(self.rng.normal(size=shape), self.floats, False)
        return weight

    def probs(self, *shape):
        return self.make(self.rng.uniform(0.05, 0.95, shape), self.floats)

    def fixed(self, *shape):
        return self.make(self.rng.uniform(0.1, 0.9, shape), self.floats, False)

    def labels(self, count, *shape):
        return self.make(self.rng.integers(count, size=shape), "int64")

    def mask(self, *shape):
        hidden = self.rng.random(shape) < 0.3
        hidden[..., 0] = False  # A row with nothing to attend to is a documented difference.
        return self.make(hidden, "bool")

    def causal(self, n):
        return self.make(np.triu(np.full((n, n), -np.inf), 1), self.floats, False)

    def call(self, function, case):
        positional, keywords = case(self)
        return function(*positional, **keywords)


def nothing(d):
    return args()


def any_input(d):
    shapes = (d.L,), (d.B, d.L), (d.B, 2, d.L), (d.B, 2, d.H, d.W)
    return args(d.any_of(d.x(), d.w(0, 2), *[d.x(*shape) for shape in shapes]))


def rows(d):
    return args(d.x(d.B, d.L))


def sequences(d):
    return args(d.x(*d.any_of((d.B,), ()), 4, d.W))


def images(d):
    return args(d.x(*d.any_of((d.B,), ()), 4, d.H, d.W))


def inplace(d):
    return args(inplace=d.maybe(True))


def eps(d):
    return args(eps=d.maybe(0.1))


def bias(d):
    return args(bias=d.maybe(False))


def factory(d):
    return args(device=d.maybe("cpu"), dtype=d.maybe(d.float_type))


def reduction(d):
    return args(reduction=d.maybe("sum", "none"))


def flags(d):
    old = {"size_average": d.rarely(False, True), "reduce": d.rarely(False, True)}
    return args(**old, reduction=d.maybe("sum", "none"))


def pair(d):
    a, b = d.any_of([(d.B, d.L)] * 2, [(1,), ()], [(), (1,)], [(1, d.L), (d.L,)])
    return args(d.x(*a), d.w(*b))


CLASSES = [
    lambda d: args(d.x(d.B, 3), d.labels(3, d.B)),
    lambda d: args(d.x(3), d.labels(3)),
    lambda d: args(d.x(d.B, 3, d.L), d.labels(3, d.B, d.L)),
]
class_settings = joined(lambda d: args(weight=d.maybe(d.fixed(3)), ignore_index=d.maybe(1)), flags)


def resize(d):
    size = d.any_of({"size": d.any_of(3, 9)}, {"scale_factor": d.any_of(2, 0.6, 1.7)})
    mode = "linear" if d.L % 2 else "bilinear"
    return args(
        **size, **d.any_of({}, {"mode": mode, "align_corners": d.any_of(None, True, False)})
    )


# The settings and the inputs of a module, whose function takes the same.
BOTH = {
    ("ReLU relu", "SiLU silu", "SELU selu"): (inplace, any_input),
    ("Tanh tanh", "Sigmoid sigmoid", "LogSigmoid logsigmoid"): (nothing, any_input),
    ("LeakyReLU leaky_relu",): (
        joined(lambda d: args(negative_slope=d.maybe(0.3, 2)), inplace),
        any_input,
    ),
    ("ELU elu",): (joined(lambda d: args(alpha=d.maybe(0.3, 2)), inplace), any_input),
    ("Hardtanh hardtanh",): (
        joined(lambda d: args(min_val=d.maybe(0.0), max_val=d.maybe(0.5)), inplace),
        any_input,
    ),
    ("GELU gelu",): (lambda d: args(approximate=d.maybe("tanh")), any_input),
    ("Softplus softplus",): (lambda d: args(beta=d.maybe(2), threshold=d.maybe(1)), any_input),
    ("Softmax softmax", "LogSoftmax log_softmax"): (
        lambda d: args(dim=d.maybe(None, 0, -1)),
        any_input,
    ),
    ("MSELoss mse_loss", "L1Loss l1_loss"): (
        either(flags, lambda d: args(reduction="elementwise_mean")),
        pair,
    ),
    ("SmoothL1Loss smooth_l1_loss",): (joined(flags, lambda d: args(beta=d.maybe(0.0, 0.5))), pair),
    ("HuberLoss huber_loss",): (joined(reduction, lambda d: args(delta=d.maybe(0.5, 3.0))), pair),
    ("KLDivLoss kl_div",): (
        joined(flags, lambda d: args(log_target=d.maybe(True))),
        lambda d: args(d.x(d.B, d.L), d.any_of(d.probs(d.B, d.L), d.fixed(d.B, d.L).round())),
    ),
    ("BCELoss binary_cross_entropy",): (
        joined(lambda d: args(weight=d.maybe(d.fixed(d.L))), flags),
        either(
            lambda d: args(d.probs(d.B, d.L), d.probs(d.B, d.L)),
            lambda d: args(d.fixed(d.B, d.L).round().requires_grad_(), d.fixed(d.B, d.L)),
        ),
    ),
    ("BCEWithLogitsLoss binary_cross_entropy_with_logits",): (
        joined(
            lambda d: args(weight=d.maybe(d.fixed(d.L)), pos_weight=d.maybe(d.fixed(d.L))), flags
        ),
        lambda d: args(d.x(d.B, d.L), d.probs(d.B, d.L)),
    ),
    ("NLLLoss nll_loss",): (class_settings, either(*CLASSES)),
    ("CrossEntropyLoss cross_entropy",): (
        joined(class_settings, lambda d: args(label_smoothing=d.maybe(0.2))),
        either(*CLASSES, lambda d: args(d.x(d.B, 3), d.probs(d.B, 3))),
    ),
    ("Upsample interpolate",): (
        resize,
        lambda d: args(d.x(d.B, 2, d.W) if d.L % 2 else d.x(d.B, 2, d.H, d.W)),
    ),
}


def affine(*shape):
    return lambda d: args(weight=d.maybe(d.w(*shape)), bias=d.maybe(d.w(*shape)), eps=d.maybe(0.1))


def indices(d):
    return args(d.labels(4, *d.any_of((), (d.L,), (d.B, d.L))))


FUNCTIONS = {
    "dropout dropout2d": joined(
        images, inplace, either(lambda d: args(p=d.any_of(0, 1)), lambda d: args(training=False))
    ),
    "linear": lambda d: args(
        d.x(*d.any_of((), (d.B,), (d.B, 2)), d.L), d.w(3, d.L), bias=d.maybe(d.w(3))
    ),
    "embedding": joined(indices, lambda d: args(d.x(4, 3), padding_idx=d.maybe(1, -1))),
    "prelu": either(
        joined(any_input, lambda d: args(d.w(1))),
        lambda d: args(d.x(d.B, 3, *d.any_of((), (d.L,))), d.w(3)),
    ),
    "one_hot": joined(indices, lambda d: args(num_classes=d.maybe(6))),
    "softmax log_softmax": joined(rows, lambda d: args(-1, dtype=d.maybe(d.lib.float64))),
    "gumbel_softmax": lambda d: args(
        1e4 * d.fixed(d.B, d.L).cumsum(-1), tau=d.maybe(0.5), hard=d.maybe(True), dim=d.maybe(1)
    ),
    "kl_div": joined(rows, lambda d: args(d.probs(d.B, d.L), reduction="batchmean")),
    "normalize": joined(lambda d: args(d.x(d.B, 2, d.L), p=d.maybe(1, 3), dim=d.maybe(0, -1)), eps),
    "cosine_similarity": lambda d: args(
        d.x(d.B, d.L),
        d.w(*d.any_of((d.B, d.L), (d.L,), (d.B, 1))),
        dim=d.maybe(0, -1),
        eps=d.maybe(1e-6),  # The gradient of a vector shorter than eps is a documented difference.
    ),
    "layer_norm": joined(lambda d: args(d.x(d.B, 2, 3), (3,)), affine(3)),
    "rms_norm": joined(lambda d: args(d.x(d.B, 2, 3), (2, 3), weight=d.maybe(d.w(2, 3))), eps),
    "group_norm": joined(lambda d: args(d.x(d.B, 4, d.W), d.any_of(1, 2, 4)), affine(4)),
    "batch_norm": joined(
        lambda d: args(d.x(5, 3, *d.any_of((), (d.L,), (d.H, d.W))), d.fixed(3), d.fixed(3)),
        lambda d: args(training=d.maybe(True), momentum=d.maybe(0.3)),
        affine(3),
    ),
    "pad": joined(
        lambda d: args(d.x(d.B, 2, d.H, d.W)),
        either(
            lambda d: args(
                pad=d.any_of((), (0, 0), (1, 2), (-1, 2, 3, -2), (1,) * 6), value=d.any_of(None, 2)
            ),
            lambda d: args(pad=(2, 0, 1, 3), mode=d.any_of("reflect", "replicate", "circular")),
        ),
    ),
    "scaled_dot_product_attention": joined(
        lambda d: args(d.x(d.B, 2, d.L, 4), d.w(d.B, 2, d.W, 4), d.w(d.B, 2, d.W, 3)),
        either(
            nothing,
            lambda d: args(attn_mask=d.any_of(d.mask(d.L, d.W), d.fixed(d.B, 1, d.L, d.W))),
            lambda d: args(is_causal=True),
        ),
        lambda d: args(dropout_p=d.rarely(1.0), scale=d.maybe(0.3)),
    ),
}


def transformer(*sizes):
    return joined(
        lambda d: args(*sizes, dropout=0.0, activation=d.maybe("gelu", d.lib.tanh)),
        lambda d: args(layer_norm_eps=d.maybe(0.1), batch_first=d.batch_first),
        lambda d: args(norm_first=d.maybe(True)),
        bias,
        factory,
    )


def stack_of(name):
    def case(d):
        layer = d.call(getattr(d.lib.nn, name), transformer(4, 2, 6))
        return args(layer, 2, norm=d.maybe(d.lib.nn.LayerNorm(4)))

    return case


def source_padding(d):
    return args(src_key_padding_mask=d.maybe(d.mask(d.B, d.W)))


def causal_source(d):
    return args(d.x(d.W, 4), d.causal(d.W), is_causal=True)


target_masks = joined(
    either(
        lambda d: args(tgt_mask=d.maybe(d.mask(d.L, d.L))),
        lambda d: args(tgt_mask=d.causal(d.L), tgt_is_causal=True),
    ),
    lambda d: args(memory_mask=d.maybe(d.mask(d.L, d.W))),
    lambda d: args(tgt_key_padding_mask=d.maybe(d.mask(d.B, d.L))),
    lambda d: args(memory_key_padding_mask=d.maybe(d.mask(d.B, d.W))),
)
decoder_inputs = joined(lambda d: args(d.batch(d.L), d.batch(d.W)), target_masks)
recurrent = joined(
    lambda d: args(4, 3, num_layers=d.depth, batch_first=d.batch_first),
    lambda d: args(dropout=d.rarely(1.0), bidirectional=d.both_ways),
    bias,
    factory,
)
cell = joined(lambda d: args(4, 3), bias, factory)


def nonlinearity(d):
    return args(nonlinearity=d.maybe("relu"))


def state(d):
    return d.w(d.depth * (1 + d.both_ways), d.B, 3)


def steps(first_state):
    def batched(d):
        pack = d.lib.nn.utils.rnn.pack_padded_sequence
        packed = pack(d.batch(d.L), 1 + d.labels(d.L, d.B), d.batch_first, False)
        return args(d.any_of(d.batch(d.L), packed), hx=d.maybe(first_state(d)))

    return either(batched, lambda d: args(d.x(d.L, 4)))


def one_step(d):
    return args(d.x(d.B, 4), hx=d.maybe(d.w(d.B, 3)))


batch_norm = joined(
    lambda d: args(3, momentum=d.maybe(None, 0.3), affine=d.maybe(False)),
    lambda d: args(track_running_stats=d.maybe(False)),
    eps,
    factory,
)
last_dims = joined(
    lambda d: args(d.any_of(3, [2, 3]), elementwise_affine=d.maybe(False)), eps, factory
)

MODULES = {
    "Identity": (lambda d: args(3, size=2), any_input),
    "Dropout Dropout2d": (joined(lambda d: args(p=d.any_of(0, 1)), inplace), images),
    "Linear": (
        joined(lambda d: args(d.L, 3), bias, factory),
        lambda d: args(d.x(*d.any_of((), (d.B,), (0,), (d.B, 2)), d.L)),
    ),
    "Embedding": (
        joined(lambda d: args(4, 3, padding_idx=d.maybe(1, -1)), factory),
        lambda d: args(d.labels(4, d.B, d.L)),
    ),
    "PReLU": (
        joined(lambda d: args(num_parameters=d.maybe(4), init=d.maybe(0.5)), factory),
        lambda d: args(d.x(d.B, 4, d.L)),
    ),
    "Flatten": (
        lambda d: args(start_dim=d.maybe(0, 2), end_dim=d.maybe(2)),
        lambda d: args(d.x(d.B, 2, d.H, d.W)),
    ),
    "Unflatten": (lambda d: args(1, d.any_of((2, 2), (-1, 4))), lambda d: args(d.x(d.B, 4, d.L))),
    "Sequential": (lambda d: args(d.lib.nn.Linear(d.L, 3), d.lib.nn.Tanh()), rows),
    "DataParallel": (lambda d: args(d.lib.nn.Linear(d.L, 3), device_ids=d.maybe([0])), rows),
    "ZeroPad2d ReflectionPad2d": (lambda d: args(d.any_of(0, 2, (1, 0, 2, 3))), images),
    "LayerNorm": (joined(last_dims, bias), lambda d: args(d.x(d.B, 2, 3))),
    "RMSNorm": (last_dims, lambda d: args(d.x(d.B, 2, 3))),
    "GroupNorm": (
        joined(lambda d: args(2, 4, affine=d.maybe(False)), eps, factory),
        lambda d: args(d.x(d.B, 4, d.H, d.W)),
    ),
    "InstanceNorm2d": (joined(lambda d: args(4, affine=d.maybe(True)), eps, factory), images),
    "BatchNorm1d": (batch_norm, lambda d: args(d.x(5, 3, *d.any_of((), (d.L,))))),
    "BatchNorm2d": (batch_norm, lambda d: args(d.x(d.B, 3, d.H, d.W))),
    "RNN": (joined(recurrent, nonlinearity), steps(state)),
    "GRU": (recurrent, steps(state)),
    "LSTM": (recurrent, steps(lambda d: (state(d), state(d)))),
    "RNNCell": (joined(cell, nonlinearity), either(one_step, lambda d: args(d.x(4)))),
    "GRUCell": (cell, either(one_step, lambda d: args(d.x(4), d.w(3)))),
    "LSTMCell": (
        cell,
        either(
            lambda d: args(d.x(d.B, 4), hx=d.maybe((d.w(d.B, 3), d.w(d.B, 3)))),
            lambda d: args(d.x(4)),
        ),
    ),
    "MultiheadAttention": (
        joined(
            lambda d: args(
                4, 2, dropout=d.rarely(1.0), kdim=d.L, vdim=d.L, batch_first=d.batch_first
            ),
            bias,
            factory,
        ),
        either(
            lambda d: args(
                d.batch(d.H),
                d.batch(d.W, d.L),
                d.batch(d.W, d.L),
                key_padding_mask=d.maybe(d.mask(d.B, d.W)),
                need_weights=d.maybe(False),
                attn_mask=d.maybe(d.mask(d.H, d.W), d.mask(2 * d.B, d.H, d.W)),
                average_attn_weights=d.maybe(False),
            ),
            lambda d: args(
                d.x(d.W, 4),
                d.w(d.W, d.L),
                d.w(d.W, d.L),
                attn_mask=d.causal(d.W),
                is_causal=d.maybe(True),
            ),
        ),
    ),
    "TransformerEncoderLayer": (
        transformer(4, 2, 6),
        either(
            joined(
                lambda d: args(d.batch(d.W), src_mask=d.maybe(d.mask(d.W, d.W))), source_padding
            ),
            causal_source,
        ),
    ),
    "TransformerDecoderLayer": (transformer(4, 2, 6), decoder_inputs),
    "TransformerEncoder": (
        joined(
            stack_of("TransformerEncoderLayer"), lambda d: args(enable_nested_tensor=d.maybe(False))
        ),
        either(
            joined(lambda d: args(d.batch(d.W), mask=d.maybe(d.mask(d.W, d.W))), source_padding),
            causal_source,
        ),
    ),
    "TransformerDecoder": (stack_of("TransformerDecoderLayer"), decoder_inputs),
    "Transformer": (
        transformer(4, 2, 1, 2, 6),
        joined(
            lambda d: args(d.batch(d.W), d.batch(d.L)),
            either(
                lambda d: args(src_mask=d.maybe(d.mask(d.W, d.W))),
                lambda d: args(src_mask=d.causal(d.W), src_is_causal=True),
            ),
            source_padding,
            target_masks,
        ),
    ),
}


# In these, `n` is 1 for sequences and 2 for images.
def channels(n, d):
    return args(4, 6, d.any_of(1, 2, (3, 2)[:n]))


def stride(n, d):
    return args(stride=d.maybe(2, (1, 3)[-n:]))


def window(n, d):
    return args(kernel_size=d.any_of(2, 3, (3, 2)[:n]), padding=d.maybe(1))


def padding(n, d):
    return args(padding=d.maybe(1, 3, (0, 2)[-n:], "valid", "same"))


def padding_mode(n, d):
    return args(padding=(1, 2)[-n:], padding_mode=d.any_of("reflect", "replicate", "circular"))


def output_size(n, d):
    return args(output_size=d.any_of(1, 3, 8, (None, 2)[-n:]))


def filters(n, d):
    return args(d.w(4, 4 // d.depth, *(3, 2)[:n]), bias=d.maybe(d.w(4)))


def sized(n, *cases):
    return joined(*[functools.partial(case, n) for case in cases])


def spacing(d):
    return args(dilation=d.maybe(2), groups=d.depth)


for n, inputs in (1, sequences), (2, images):
    pool = sized(n, window, stride)
    BOTH[f"MaxPool{n}d max_pool{n}d",] = (joined(pool, lambda d: args(dilation=d.maybe(2))), inputs)
    BOTH[f"AvgPool{n}d avg_pool{n}d",] = (
        joined(pool, lambda d: args(count_include_pad=d.maybe(False))),
        inputs,
    )
    adaptive = (
        f"AdaptiveAvgPool{n}d adaptive_avg_pool{n}d",
        f"AdaptiveMaxPool{n}d adaptive_max_pool{n}d",
    )
    BOTH[adaptive] = (sized(n, output_size), inputs)
    FUNCTIONS[f"conv{n}d"] = joined(inputs, sized(n, filters, stride, padding), spacing)
    paddings = either(joined(sized(n, padding), bias, factory), sized(n, padding_mode))
    MODULES[f"Conv{n}d"] = (joined(sized(n, channels, stride), spacing, paddings), inputs)

spread = joined(
    either(sized(2, stride), lambda d: args(stride=3, output_padding=d.any_of(1, 2))),
    lambda d: args(padding=d.maybe(1)),
    spacing,
)
FUNCTIONS["conv_transpose2d"] = joined(images, sized(2, filters), spread)
MODULES["ConvTranspose2d"] = (joined(sized(2, channels), spread, bias, factory), images)


def ragged(d):
    return args(d.batch(4), [4, 2, 2][: d.B], batch_first=d.batch_first)


def unsorted(d):
    return args(enforce_sorted=d.maybe(False))


def filling(d):
    return args(batch_first=d.maybe(True), padding_value=d.maybe(3))


def normalised(*dims):
    return either(lambda d: args(dim=d.any_of(*dims)), lambda d: args(name="bias"))


CALLS = [  # The name, its arguments, and the inputs of what that returns.
    ("init.zeros_", rows, None),
    ("init.ones_", rows, None),
    ("init.constant_", joined(rows, lambda d: args(d.any_of(3, -1.0))), None),
    (
        "init.calculate_gain",
        lambda d: args(d.any_of("tanh", "leaky_relu", "selu"), param=d.maybe(0.2)),
        None,
    ),
    ("utils.clip_grad_value_", lambda d: args([d.trained(d.L), d.trained(d.B, 2)], 0.5), None),
    (
        "utils.clip_grad_norm_",
        lambda d: args(
            d.any_of([d.trained(d.L), d.trained(d.B, 2)], d.trained(d.L)),
            d.any_of(0.5, 99),
            norm_type=d.maybe(1, "inf"),
            error_if_nonfinite=d.maybe(True),
        ),
        None,
    ),
    (
        "utils.rnn.pad_sequence",
        joined(lambda d: args([d.x(d.L, 2), d.x(d.W, 2), d.x(1, 2)]), filling),
        None,
    ),
    ("utils.rnn.pack_sequence", joined(lambda d: args([d.x(d.W, 2), d.x(d.L, 2)]), unsorted), None),
    ("utils.rnn.pack_padded_sequence", joined(ragged, unsorted), None),
    (
        "utils.rnn.pad_packed_sequence",
        joined(
            lambda d: args(d.call(d.lib.nn.utils.rnn.pack_padded_sequence, ragged)),
            lambda d: args(total_length=d.maybe(6)),
            filling,
        ),
        None,
    ),
    ("utils.parameters_to_vector", lambda d: args([d.w(d.L), d.w(d.B, 2), d.w()]), None),
    (
        "utils.weight_norm",
        joined(lambda d: args(d.lib.nn.Conv1d(4, 3, 2)), normalised(0, 1, -1, -2, None)),
        sequences,
    ),
    (
        "utils.parametrizations.weight_norm",
        joined(lambda d: args(d.lib.nn.Linear(d.L, 3)), normalised(0, 1, None)),
        rows,
    ),
    ("Parameter", lambda d: args(d.w(d.B, d.L), requires_grad=d.maybe(False)), None),
    (
        "Embedding.from_pretrained",
        lambda d: args(d.fixed(4, 3), freeze=d.maybe(False), padding_idx=d.maybe(1)),
        lambda d: args(d.labels(4, d.L)),
    ),
    (
        "Transformer.generate_square_subsequent_mask",
        lambda d: args(d.L, device="cpu", dtype=d.float_type),
        None,
    ),
]
for pairs, (options, inputs) in BOTH.items():
    for module, function in map(str.split, pairs):
        MODULES[module] = (options, inputs)
        CALLS.append((f"functional.{function}", joined(inputs, options), None))
CALLS += [(f"functional.{f}", case, None) for fs, case in FUNCTIONS.items() for f in fs.split()]
CALLS += [(name, *case) for names, case in MODULES.items() for name in names.split()]
