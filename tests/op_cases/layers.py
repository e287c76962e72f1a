"""Cases for activations, windows and losses."""

from minigrad.ops import activation, loss, recurrent, window
from op_cases import POSITIVE, PROBABILITY, paired, unary


def classes(d):
    rows, count = d.pick(1, 2, 3), d.pick(1, 2, 3)
    inputs = [d.array((rows, count)), d.rng.integers(count, size=rows)]
    return inputs, {"reduction": d.pick("mean", "sum", "none")}


def conv2d(d):
    frame, groups, each = d.window(), d.pick(1, 2), d.pick(1, 2)
    inputs = [d.images(groups * each), d.array((2, each, *frame.size)), d.array((2,))]
    return inputs[: d.pick(2, 3)], {"window": frame, "groups": groups}


def conv_transpose2d(d):
    (x, weight, *_), args = conv2d(d)
    return [d.array(window.conv2d(x, weight, **args).shape), weight], {**args, "shape": x.shape}


def conv2d_weight(d):
    (x, weight, *_), args = conv2d(d)
    return [x, d.array(window.conv2d(x, weight, **args).shape)], args


def lstm(d):
    steps, batch, size = d.pick(1, 2, 3), d.pick(0, 1, 2), d.pick(1, 2)
    shapes = [(steps, batch, 4 * size), (batch, size), (batch, size), (4 * size, size)]
    return list(map(d.array, shapes)), {}


def fold(d):
    x, frame = d.images(2), d.window()
    patches = window.unfold(x, window=frame)
    return [d.array(patches.shape)], {"window": frame, "shape": x.shape}


def winners(d):
    x, frame = d.images(2), d.window(pad=0)
    return [x, window.max_pool2d(x, window=frame)], {"window": frame}


TABLE = [
    ([activation.relu, activation.sigmoid, activation.normal_cdf], unary(high=4)),
    ([activation.gelu, activation.gelu_tanh], unary(high=4)),
    ([activation.leaky_relu], unary({"slope": 0.1})),
    ([activation.softplus], unary({"beta": 2.0, "threshold": 1.4})),
    ([window.conv2d], conv2d),
    ([window.conv_transpose2d], conv_transpose2d),
    ([window.conv2d_weight], conv2d_weight),
    ([recurrent.lstm], lstm),
    ([window.unfold], lambda d: ([d.images(2)], {"window": d.window()})),
    ([window.fold], fold),
    ([window.max_pool2d], lambda d: ([d.images(2)], {"window": d.window(pad=0)})),
    ([window.winners], winners),
    ([loss.mse_loss, loss.l1_loss], paired({}, {})),
    ([loss.smooth_l1_loss], paired({}, {}, beta=0.700125)),
    ([loss.binary_cross_entropy], paired(PROBABILITY, PROBABILITY)),
    ([loss.binary_cross_entropy_with_logits], paired({}, PROBABILITY, POSITIVE)),
    ([loss.one_hot], lambda d: (classes(d)[0], {})),
    ([loss.nll_loss, loss.cross_entropy], classes),
]
