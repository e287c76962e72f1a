"""The LSTM over a whole sequence. Composed, its dozen small ops per step would be slow."""

import numpy as np

from minigrad.ops.arithmetic import tanh
from minigrad.ops.kernels import product
from minigrad.ops.op import Array, ByInput, Op, Results, Value
from minigrad.ops.shape import cat, stack


def _lstm(inputs: Array, h: Array, c: Array, weight: Array) -> Results:
    steps, batch, width = inputs.shape
    # Each gate has a block of memory of its own, on which NumPy is faster than on a strided view.
    inputs = inputs.reshape(steps, batch, 4, width // 4).swapaxes(1, 2)
    weight, history = weight.reshape(4, width // 4, -1).mT.copy(), []
    for given in inputs:
        sums = h @ weight + given
        gates = 1 / (1 + np.exp(-sums))
        gates[2] = np.tanh(sums[2])
        write, keep, new, show = gates
        c = keep * c + write * new
        h = show * np.tanh(c)
        history.append((h, c, gates))
    return Results(map(np.stack, zip(*history)))


def _lstm_vjp(g: Value, out: Value, inputs: Value, h: Value, c: Value, weight: Value) -> ByInput:
    (g_hs, g_cs, g_gates), (hs, cs, gates) = g, out
    g_h = g_c = np.zeros(hs.shape[1:], hs.dtype)
    rows = []
    for t in reversed(range(len(hs))):
        (write, keep, new, show), squashed = gates[t], tanh(cs[t])
        g_h = g_h if g_hs is None else g_h + g_hs[t]
        g_c = g_c if g_cs is None else g_c + g_cs[t]
        g_c = g_c + g_h * show * (1 - squashed * squashed)
        grads = [g_c * new, g_c * (cs[t - 1] if t else c), g_c * write, g_h * squashed]
        if g_gates is not None:  # only in a higher derivative
            grads = [grad + extra for grad, extra in zip(grads, g_gates[t])]
        local = [write * (1 - write), keep * (1 - keep), 1 - new * new, show * (1 - show)]
        rows.append(cat(*[grad * derivative for grad, derivative in zip(grads, local)], dim=1))
        g_h, g_c = rows[-1] @ weight, g_c * keep
    g_inputs, earlier = stack(*rows[::-1], dim=0), cat(h[None], hs[:-1], dim=0)
    count = hs.shape[0] * hs.shape[1]
    g_weight = product(g_inputs.reshape(count, len(weight)).T, earlier.reshape(count, h.shape[1]))
    return (g_inputs, g_h, g_c, g_weight).__getitem__


lstm = Op("lstm", _lstm, joint_vjp=_lstm_vjp)
"""Takes the inputs' part of the gates (step, batch, 4 * hidden), the first `h` and `c`, and the
recurrent weight. Returns `h`, `c` and the four gates at every step."""
