"""Recurrent layers, which run over whole sequences, and their cells, which take one step."""

from typing import Any

import numpy as np

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.functional.checks import as_input, check_probability
from minigrad.nn.module import Configured
from minigrad.nn.modules.linear import new_parameter
from minigrad.nn.utils.rnn import PackedSequence, pad_packed_sequence
from minigrad.ops import recurrent
from minigrad.tensors import ShapeError, Tensor, Value, as_tensor, cat, stack, zeros

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNCell"]

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class _Recurrent(Configured):
    """Inside, a state is a list: `[h]`, or an LSTM's `[h, c]`."""

    _gates, _parts = 1, 1
    hidden_size: int
    bias: bool

    def _add_weights(self, suffix: str, inputs: int, **factory: Any) -> None:
        rows = self._gates * self.hidden_size
        shapes = [(rows, inputs), (rows, self.hidden_size), (rows,), (rows,)]
        for name, shape in zip(_WEIGHTS, shapes):
            wanted = self.bias or "weight" in name
            setattr(self, name + suffix, new_parameter(shape, wanted, **factory))

    def reset_parameters(self) -> None:
        """Draw all weights anew, uniformly within 1 / sqrt(hidden_size)."""
        for weight in self.parameters():
            init.uniform_(weight, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def _first_state(self, hx: Value, x: Tensor, *sizes: int) -> list[Tensor]:
        shape = (*sizes, self.hidden_size)
        if hx is None:
            return [zeros(shape, dtype=x.dtype)] * self._parts
        state = list(map(as_tensor, hx if isinstance(hx, tuple | list) else [hx]))
        if (shapes := [part.shape for part in state]) != [shape] * self._parts:
            raise ShapeError(
                f"expected the state {['h', '(h, c), each'][self._parts - 1]} of shape {shape}, "
                f"but got {shapes}. batch_first does not apply to it."
            )
        return state

    def _step(self, ih: Tensor, hh: Tensor, state: list[Tensor]) -> list[Tensor]:
        """The next state, from the linear maps of the input (`ih`) and of `h` (`hh`)."""
        raise NotImplementedError

    def _scan(self, ih: Tensor, state: list[Tensor], weight: Value, bias: Value) -> list[Tensor]:
        """The states after every step."""
        history = []
        for row in ih:
            history.append(state := self._step(row, F.linear(state[0], weight, bias), state))
        return [stack(parts) for parts in zip(*history)]


class _RNNStep(_Recurrent):
    nonlinearity: str

    def _step(self, ih: Tensor, hh: Tensor, state: list[Tensor]) -> list[Tensor]:
        if self.nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {self.nonlinearity!r}")
        return [getattr(F, self.nonlinearity)(ih + hh)]


class _GRUStep(_Recurrent):
    _gates = 3

    def _step(self, ih: Tensor, hh: Tensor, state: list[Tensor]) -> list[Tensor]:
        size = self.hidden_size
        reset, update = (ih[..., :-size] + hh[..., :-size]).sigmoid().split(size, -1)
        new = (ih[..., -size:] + reset * hh[..., -size:]).tanh()
        return [new + update * (state[0] - new)]


class _LSTMStep(_Recurrent):
    _gates, _parts = 4, 2

    def _step(self, ih: Tensor, hh: Tensor, state: list[Tensor]) -> list[Tensor]:
        input_gate, forget_gate, candidate, output_gate = (ih + hh).chunk(4, -1)
        c = forget_gate.sigmoid() * state[1] + input_gate.sigmoid() * candidate.tanh()
        return [output_gate.sigmoid() * c.tanh(), c]

    def _scan(self, ih: Tensor, state: list[Tensor], weight: Value, bias: Value) -> list[Tensor]:
        return list(recurrent.lstm(ih if bias is None else ih + bias, *state, weight)[:2])


class _Cell(_Recurrent):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, **factory: Any
    ) -> None:
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self._add_weights("", input_size, **factory)
        self.reset_parameters()

    def forward(self, input: Value, hx: Value = None) -> Any:
        w_ih, w_hh, b_ih, b_hh = (getattr(self, name) for name in _WEIGHTS)
        ih = F.linear(input, w_ih, b_ih)
        state = self._first_state(hx, ih, *ih.shape[:-1])
        state = self._step(ih, F.linear(state[0], w_hh, b_hh), state)
        return tuple(state) if self._parts > 1 else state[0]


class RNNCell(_Cell, _RNNStep):
    """One step of `RNN`, for a loop of your own: `h = cell(x, h)`.

    `x` has shape (batch, input_size). `h` has shape (batch, hidden_size), and starts at 0.

    Args:
        input_size: The number of features in `x`.
        hidden_size: The size of the state.
        bias: Whether to add learned biases.
        nonlinearity: "tanh" or "relu".
        factory: `device` and `dtype`, as for `Linear`.

    >>> cell = nn.RNNCell(3, 8)
    >>> h = cell(mg.ones(10, 3))
    >>> h = cell(mg.ones(10, 3), h)
    >>> h.shape
    (10, 8)
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        **factory: Any,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, **factory)
        self.nonlinearity = nonlinearity


class GRUCell(_Cell, _GRUStep):
    """One step of `GRU`, for a loop of your own: `h = cell(x, h)`.

    `x` has shape (batch, input_size). `h` has shape (batch, hidden_size), and starts at 0.

    Args:
        input_size: The number of features in `x`.
        hidden_size: The size of the state.
        bias: Whether to add learned biases.
        factory: `device` and `dtype`, as for `Linear`.

    >>> cell = nn.GRUCell(3, 8)
    >>> h = cell(mg.ones(10, 3))
    >>> h = cell(mg.ones(10, 3), h)
    >>> h.shape
    (10, 8)
    """


class LSTMCell(_Cell, _LSTMStep):
    """One step of `LSTM`, for a loop of your own: `h, c = cell(x, (h, c))`.

    `x` has shape (batch, input_size). `h` and `c` have shape (batch, hidden_size), and start at 0.

    Args:
        input_size: The number of features in `x`.
        hidden_size: The size of the state.
        bias: Whether to add learned biases.
        factory: `device` and `dtype`, as for `Linear`.

    >>> cell = nn.LSTMCell(3, 8)
    >>> h, c = cell(mg.ones(10, 3))
    >>> h, c = cell(mg.ones(10, 3), (h, c))
    >>> h.shape
    (10, 8)
    """


class _Layers(_Recurrent):
    _not_called = (
        "check_forward_args check_hidden_size check_input get_expected_cell_size "
        "get_expected_hidden_size permute_hidden"
    )

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        **factory: Any,
    ) -> None:
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first = bias, batch_first
        self.dropout, self.bidirectional = check_probability(dropout), bidirectional
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                inputs = hidden_size * (1 + bidirectional) if layer else input_size
                self._add_weights(suffix, inputs, **factory)
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def flatten_parameters(self) -> None:
        """Does nothing: PyTorch programs call it for the sake of a GPU."""

    def forward(self, input: Value, hx: Value = None) -> tuple[Any, Any]:
        """The last layer's `h` at every step, and every layer's state after the last step."""
        packed = isinstance(input, PackedSequence)
        x, lengths = pad_packed_sequence(input) if packed else (as_input(input), None)
        if x.ndim not in (2, 3) or x.size(-1) != self.input_size or not x.numel():
            order = "batch, steps" if self.batch_first else "steps, batch"
            raise ShapeError(f"expected shape ({order}, {self.input_size}), but got {x.shape}")
        swap = self.batch_first and x.ndim == 3 and not packed
        x = x.transpose(0, 1) if swap else x
        state = self._first_state(hx, x, self.num_layers * (1 + self.bidirectional), *x.shape[1:-1])
        if x.ndim == 2:
            out, state = self._run(x.unsqueeze(1), [part.unsqueeze(1) for part in state], None)
            out, state = out.squeeze(1), [part.squeeze(1) for part in state]
        else:
            out, state = self._run(x, state, lengths)
        result = input._replace(data=out[input._places()]) if packed else out
        return out.transpose(0, 1) if swap else result, tuple(state) if state[1:] else state[0]

    def _run(self, x: Tensor, first: list[Tensor], lengths: Value) -> tuple[Tensor, list[Tensor]]:
        last: Any = -1
        backwards: Any = slice(None, None, -1)
        if lengths is not None:  # each sequence ends, and is reversed, at its own length
            steps, rows = np.arange(len(x))[:, None], np.arange(len(lengths))
            last, backwards = (lengths - 1, rows), ((lengths - 1 - steps) % len(x), rows)
        finals: list[list[Tensor]] = []
        for layer in range(self.num_layers):
            x, outs = F.dropout(x, self.dropout, self.training and layer > 0), []
            for reverse, suffix in enumerate(self._suffixes(layer)):
                w_ih, w_hh, b_ih, b_hh = (getattr(self, name + suffix) for name in _WEIGHTS)
                ih = F.linear(x[backwards] if reverse else x, w_ih, b_ih)
                states = self._scan(ih, [part[len(finals)] for part in first], w_hh, b_hh)
                finals.append([part[last] for part in states])
                outs.append(states[0][backwards] if reverse else states[0])
            x = cat(outs, -1) if self.bidirectional else outs[0]
        return x, [stack(parts) for parts in zip(*finals)]


class RNN(_Layers, _RNNStep):
    """A plain recurrent network over sequences: `output, h = rnn(x, h)`.

    Each step computes `h = tanh(x @ W_ih.T + b_ih + h @ W_hh.T + b_hh)`.

    The input has shape (steps, batch, input_size), or is a `PackedSequence`. The output holds the
    last layer's `h` at every step: shape (steps, batch, hidden_size). A state has shape
    (num_layers, batch, hidden_size), and the first one is 0 unless you pass it.

    Args:
        input_size: The number of features at each step.
        hidden_size: The size of the state.
        num_layers: How many layers to stack.
        nonlinearity: "tanh" or "relu".
        bias: Whether to add learned biases.
        batch_first: Whether the input and the output, but not the state, start with (batch, steps).
        dropout: The probability of dropout between layers.
        bidirectional: Whether to run backward too. That doubles the output's last size, and the
            state's first.
        factory: `device` and `dtype`, as for `Linear`.

    >>> output, h = nn.RNN(3, 8, batch_first=True)(mg.ones(10, 20, 3))
    >>> output.shape, h.shape
    ((10, 20, 8), (1, 10, 8))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        **factory: Any,
    ) -> None:
        settings = (num_layers, bias, batch_first, dropout, bidirectional)
        super().__init__(input_size, hidden_size, *settings, **factory)
        self.nonlinearity = nonlinearity


class GRU(_Layers, _GRUStep):
    """Gated recurrent units over sequences: `output, h = gru(x, h)`.

    Each step computes a reset gate `r` and an update gate `z`, as sigmoids of linear maps of `x`
    and `h`. Then `n = tanh(linear(x) + r * linear(h))`, and `h = (1 - z) * n + z * h`.

    The input has shape (steps, batch, input_size), or is a `PackedSequence`. The output holds the
    last layer's `h` at every step: shape (steps, batch, hidden_size). A state has shape
    (num_layers, batch, hidden_size), and the first one is 0 unless you pass it.

    Args:
        input_size: The number of features at each step.
        hidden_size: The size of the state.
        num_layers: How many layers to stack.
        bias: Whether to add learned biases.
        batch_first: Whether the input and the output, but not the state, start with (batch, steps).
        dropout: The probability of dropout between layers.
        bidirectional: Whether to run backward too. That doubles the output's last size, and the
            state's first.
        factory: `device` and `dtype`, as for `Linear`.

    >>> output, h = nn.GRU(3, 8, batch_first=True)(mg.ones(10, 20, 3))
    >>> output.shape, h.shape
    ((10, 20, 8), (1, 10, 8))
    """


class LSTM(_Layers, _LSTMStep):
    """Long short-term memory over sequences: `output, (h, c) = lstm(x, (h, c))`.

    Each step computes the input, forget and output gates `i`, `f` and `o` as sigmoids, and `g` as a
    tanh, of linear maps of `x` and `h`. Then `c = f * c + i * g`, and `h = o * tanh(c)`.

    The input has shape (steps, batch, input_size), or is a `PackedSequence`. The output holds the
    last layer's `h` at every step: shape (steps, batch, hidden_size). A state has shape
    (num_layers, batch, hidden_size), and the first one is 0 unless you pass it.

    Args:
        input_size: The number of features at each step.
        hidden_size: The size of the state.
        num_layers: How many layers to stack.
        bias: Whether to add learned biases.
        batch_first: Whether the input and the output, but not the state, start with (batch, steps).
        dropout: The probability of dropout between layers.
        bidirectional: Whether to run backward too. That doubles the output's last size, and the
            state's first.
        factory: `device` and `dtype`, as for `Linear`.

    >>> output, (h, c) = nn.LSTM(3, 8, batch_first=True)(mg.ones(10, 20, 3))
    >>> output[:, -1].shape, h.shape
    ((10, 8), (1, 10, 8))
    """
