"""An LSTM layer as a student of CS231n writes it, and three ways to check its backward pass.

Each of `plain_central_difference`, `gradcheck_right` and `gradcheck_wrong` runs one whole check.
"""

import numpy as np

import minigrad as mg


def sigmoid(x):
    """The logistic function, with a branch for each sign so that `exp` cannot overflow."""
    out, positive = np.empty_like(x), x >= 0
    out[positive] = 1 / (1 + np.exp(-x[positive]))
    small = np.exp(x[~positive])
    out[~positive] = small / (1 + small)
    return out


def step_forward(x, h, c, Wx, Wh, b):
    a_i, a_f, a_o, a_g = np.split(x @ Wx + h @ Wh + b, 4, axis=1)
    i, f, o, g = sigmoid(a_i), sigmoid(a_f), sigmoid(a_o), np.tanh(a_g)
    next_c = f * c + i * g
    return o * np.tanh(next_c), next_c, (x, h, c, Wx, Wh, i, f, o, g, next_c)


def step_backward(dh, dc, cache):
    x, h, c, Wx, Wh, i, f, o, g, next_c = cache
    squashed = np.tanh(next_c)
    dc = dc + dh * o * (1 - squashed**2)
    gates = dc * g * i * (1 - i), dc * c * f * (1 - f), dh * squashed * o * (1 - o)
    da = np.hstack([*gates, dc * i * (1 - g**2)])
    return da @ Wx.T, da @ Wh.T, dc * f, x.T @ da, h.T @ da, da.sum(axis=0)


def lstm_forward(x, h0, Wx, Wh, b):
    """The hidden states (N, T, H) for the inputs `x` (N, T, D), and a cache."""
    h, c, states, caches = h0, np.zeros_like(h0), [], []
    for t in range(x.shape[1]):
        h, c, cache = step_forward(x[:, t], h, c, Wx, Wh, b)
        states.append(h)
        caches.append(cache)
    return np.stack(states, axis=1), caches


def lstm_backward(dout, caches, carries_cell=True):
    """The gradients of x, h0, Wx, Wh and b. Without `carries_cell`, it has a common bug."""
    dh = dc = np.zeros_like(dout[:, 0])
    dxs, dWx, dWh, db = [], 0, 0, 0
    for t in reversed(range(len(caches))):
        dx, dh, dc, dWx_t, dWh_t, db_t = step_backward(dout[:, t] + dh, dc, caches[t])
        dc = dc if carries_cell else np.zeros_like(dc)
        dxs.append(dx)
        dWx, dWh, db = dWx + dWx_t, dWh + dWh_t, db + db_t
    return np.stack(dxs[::-1], axis=1), dh, dWx, dWh, db


def make_inputs(N=2, D=3, T=10, H=6, seed=0):
    shapes = (N, T, D), (N, H), (D, 4 * H), (H, 4 * H), (4 * H,)
    return tuple(map(np.random.default_rng(seed).standard_normal, shapes))


def plain_central_difference(step=1e-5):
    """The check that a course hands out: two evaluations per entry, for one upstream gradient."""
    inputs = make_inputs()
    out, caches = lstm_forward(*inputs)
    dout = np.random.default_rng(1).standard_normal(out.shape)
    for x, gradient in zip(inputs, lstm_backward(dout, caches)):
        numerical = np.zeros_like(x)
        for index in np.ndindex(x.shape):
            value = x[index]
            x[index] = value + step
            above, _ = lstm_forward(*inputs)
            x[index] = value - step
            below, _ = lstm_forward(*inputs)
            x[index] = value
            numerical[index] = np.sum((above - below) * dout) / (2 * step)
        assert np.allclose(gradient, numerical, atol=1e-6)


def gradcheck_right():
    mg.gradcheck(lstm_forward, make_inputs(), backward=lstm_backward)


def gradcheck_wrong():
    def backward(dout, caches):
        return lstm_backward(dout, caches, carries_cell=False)

    report = mg.gradcheck(lstm_forward, make_inputs(), backward=backward, raise_exception=False)
    assert report.verdict == "fail"
