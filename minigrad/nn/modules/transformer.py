"""Attention, and the transformer's layers."""

import copy
import math
from collections.abc import Callable
from typing import Any

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.functional.layers import attention_weights
from minigrad.nn.module import Module
from minigrad.nn.modules.activation import Dropout
from minigrad.nn.modules.container import ModuleList
from minigrad.nn.modules.linear import Linear, new_parameter
from minigrad.nn.modules.normalization import LayerNorm
from minigrad.tensors import ShapeError, Tensor, Value, as_tensor, full

__all__ = [
    "MultiheadAttention", "Transformer", "TransformerDecoder", "TransformerDecoderLayer",
    "TransformerEncoder", "TransformerEncoderLayer",
]  # fmt: skip


def _mask(name: str, given: Value, *shapes: tuple[int, ...]) -> Tensor:
    if (mask := as_tensor(given)).shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise ShapeError(f"{name} has shape {mask.shape}, but needs {wanted}. Check batch_first.")
    return mask


class MultiheadAttention(Module):
    """Attention in several heads: `output, weights = attention(query, key, value)`.

    Each head projects its inputs, and computes `softmax(q @ k.T / sqrt(head size)) @ v`. The heads'
    results are joined and projected again. For self-attention, pass the same tensor three times.

    The query and the output have shape (queries, batch, embed_dim), and the key and the value have
    shape (keys, batch, embed_dim). The weights have shape (batch, queries, keys).

    Args:
        embed_dim: The number of features, which `num_heads` must divide.
        num_heads: The number of heads.
        dropout: The probability of dropout on the attention weights.
        bias: Whether the projections add biases.
        kdim, vdim: The number of features of the key and the value, if it is not `embed_dim`.
        batch_first: Whether the inputs and the output have the batch as their first dimension.
        factory: `device` and `dtype`, as for `Linear`.

    >>> x = mg.ones(10, 5, 16)
    >>> output, weights = nn.MultiheadAttention(16, 4, batch_first=True)(x, x, x)
    >>> output.shape, weights.shape
    ((10, 5, 16), (10, 5, 5))
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        **factory: Any,
    ) -> None:
        if embed_dim % num_heads:
            raise ValueError(f"embed_dim {embed_dim} must be a multiple of num_heads {num_heads}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.batch_first = dropout, batch_first
        widths = [embed_dim, kdim or embed_dim, vdim or embed_dim]
        joint = len(set(widths)) == 1
        self.in_proj_weight = new_parameter((3 * embed_dim, embed_dim), joint, **factory)
        self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = (
            new_parameter((embed_dim, width), not joint, **factory) for width in widths
        )
        self.in_proj_bias = new_parameter(3 * embed_dim, bias, **factory)
        self.out_proj = Linear(embed_dim, embed_dim, bias, **factory)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name, x in self.named_parameters():
            if name.endswith("_proj_weight"):
                init.xavier_uniform_(x)
            elif name.endswith(("proj_bias", "proj.bias")):
                init.zeros_(x)

    def forward(
        self,
        query: Value,
        key: Value,
        value: Value,
        key_padding_mask: Value = None,
        need_weights: bool = True,
        attn_mask: Value = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and how much each query attended to each key.

        `key_padding_mask` has shape (batch, keys), and `attn_mask` has shape (queries, keys). A
        boolean mask is True at what must not be attended to; a float one is added to the scores.
        """
        weights = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        weights = weights if self.in_proj_weight is None else self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        steps = -3 if self.batch_first else 0  # where they lie, once the heads are split
        q, k, v = (
            F.linear(x, weight, bias).unflatten(-1, (self.num_heads, -1)).movedim(steps, -2)
            for x, weight, bias in zip((query, key, value), weights, biases)
        )
        batch, size, masks = q.shape[:-3], (q.size(-2), k.size(-2)), []
        if len(batch) > 1 or k.shape[:-3] != batch or v.shape != k.shape:
            shapes = [x.shape for x in (query, key, value)]
            raise ShapeError(f"query, key and value of shapes {shapes} do not fit: see batch_first")
        if attn_mask is not None:
            mask = _mask("attn_mask", attn_mask, size, (math.prod(q.shape[:-2]), *size))
            masks.append(mask if mask.ndim == 2 else mask.reshape(*q.shape[:-2], *size))
        if key_padding_mask is not None:
            mask = _mask("key_padding_mask", key_padding_mask, (*batch, size[1]))
            masks.append(mask[..., None, None, :])
        attention = attention_weights(q, k, masks, is_causal and attn_mask is None)
        attention = F.dropout(attention, self.dropout, self.training)
        out = self.out_proj((attention @ v).movedim(-2, steps).flatten(-2))
        if not need_weights:
            return out, None
        return out, attention.mean(-3) if average_attn_weights else attention


class _Layer(Module):
    _attentions: tuple[str, ...]
    self_attn: MultiheadAttention
    dropout1: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        **factory: Any,
    ) -> None:
        options = {"bias": bias, **factory}
        for name in self._attentions:
            heads = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **options)
            self.add_module(name, heads)
        self.linear1 = Linear(d_model, dim_feedforward, **options)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **options)
        for i in range(1, len(self._attentions) + 2):
            self.add_module(f"norm{i}", LayerNorm(d_model, layer_norm_eps, **options))
            self.add_module(f"dropout{i}", Dropout(dropout))
        self.activation = getattr(F, activation) if isinstance(activation, str) else activation
        self.norm_first = norm_first

    def _sa_block(self, x: Tensor, mask: Value, padding: Value, is_causal: bool = False) -> Any:
        return self.dropout1(self.self_attn(x, x, x, padding, False, mask, is_causal=is_causal)[0])

    def _ff_block(self, x: Tensor) -> Any:
        dropout = getattr(self, f"dropout{len(self._attentions) + 1}")
        return dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))

    def _run(self, x: Tensor, *blocks: Callable[[Tensor], Tensor]) -> Tensor:
        for i, block in enumerate([*blocks, self._ff_block], start=1):
            norm = getattr(self, f"norm{i}")
            x = x + block(norm(x)) if self.norm_first else norm(x + block(x))
        return x


class TransformerEncoderLayer(_Layer):
    """Self-attention and then a small MLP, each with a skip connection and a layer norm.

    It computes `x = norm1(x + attention(x))`, and then `x = norm2(x + mlp(x))`. The input and the
    output have shape (steps, batch, d_model).

    Args:
        d_model: The number of features at each step.
        nhead: The number of attention heads, which must divide `d_model`.
        dim_feedforward: The width of the MLP's hidden layer.
        dropout: The probability of dropout.
        activation: "relu", "gelu" or a function.
        layer_norm_eps: The `eps` of the layer norms.
        batch_first: Whether shapes start with (batch, steps).
        norm_first: Whether to normalise before each block, as in `x + attention(norm1(x))`.
        bias: Whether the linear layers and the norms add biases.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)(mg.ones(10, 5, 16)).shape
    (10, 5, 16)
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Value,
        src_mask: Value = None,
        src_key_padding_mask: Value = None,
        is_causal: bool = False,
    ) -> Tensor:
        masks = src_mask, src_key_padding_mask
        return self._run(src, lambda x: self._sa_block(x, *masks, is_causal=is_causal))


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to an encoder's output, and a small MLP: `layer(tgt, memory)`.

    It takes the settings of `TransformerEncoderLayer`. `tgt` and the output have shape (target
    steps, batch, d_model). `memory`, from the encoder, has shape (source steps, batch, d_model).

    >>> layer = nn.TransformerDecoderLayer(16, 4, 32, batch_first=True)
    >>> layer(mg.ones(10, 3, 16), mg.ones(10, 5, 16), tgt_is_causal=True).shape
    (10, 3, 16)
    """

    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: MultiheadAttention
    dropout2: Dropout

    def forward(
        self,
        tgt: Value,
        memory: Value,
        tgt_mask: Value = None,
        memory_mask: Value = None,
        tgt_key_padding_mask: Value = None,
        memory_key_padding_mask: Value = None,
        tgt_is_causal: bool = False,
    ) -> Tensor:
        return self._run(
            tgt,
            lambda x: self._sa_block(x, tgt_mask, tgt_key_padding_mask, tgt_is_causal),
            lambda x: self._mha_block(x, memory, memory_mask, memory_key_padding_mask, False),
        )

    def _mha_block(self, x: Tensor, mem: Value, mask: Value, padding: Value, causal: bool) -> Any:
        out, _ = self.multihead_attn(x, mem, mem, padding, False, mask, is_causal=causal)
        return self.dropout2(out)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Value, *args: Value, **kwargs: Value) -> Any:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """A stack of copies of a `TransformerEncoderLayer`. The output has the input's shape.

    Args:
        encoder_layer: The layer to copy. Each copy starts with its weights.
        num_layers: The number of copies.
        norm: A module to apply to the last layer's output.
        enable_nested_tensor: It changes PyTorch's speed, and nothing here.

    >>> layer = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
    >>> nn.TransformerEncoder(layer, 2)(mg.ones(10, 5, 16)).shape
    (10, 5, 16)
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Value, mask: Value = None, *args: Value, **kwargs: Value) -> Any:
        """The other arguments are those of the layer."""
        return self._run(src, mask, *args, **kwargs)


class TransformerDecoder(_Stack):
    """A stack of copies of a `TransformerDecoderLayer`. It is called as that layer is.

    Args:
        decoder_layer: The layer to copy. Each copy starts with its weights.
        num_layers: The number of copies.
        norm: A module to apply to the last layer's output.

    >>> layer = nn.TransformerDecoderLayer(16, 4, 32, batch_first=True)
    >>> nn.TransformerDecoder(layer, 2)(mg.ones(10, 3, 16), mg.ones(10, 5, 16)).shape
    (10, 3, 16)
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(self, tgt: Value, *args: Value, **kwargs: Value) -> Any:
        return self._run(tgt, *args, **kwargs)


class Transformer(Module):
    """An encoder and a decoder, from one sequence to another: `model(src, tgt)`.

    `src` has shape (source steps, batch, d_model). `tgt` and the output have shape (target steps,
    batch, d_model). Embeddings and positional encodings are not included.

    Args:
        num_encoder_layers, num_decoder_layers: The depth of each stack.
        d_model, nhead, dim_feedforward, dropout, activation: As for `TransformerEncoderLayer`.
        options: That layer's other settings, such as `batch_first`.

    >>> model = nn.Transformer(16, 4, 1, 1, 32, batch_first=True)
    >>> mask = nn.Transformer.generate_square_subsequent_mask(3)
    >>> model(mg.ones(10, 5, 16), mg.ones(10, 3, 16), tgt_mask=mask).shape
    (10, 3, 16)
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        **options: Any,
    ) -> None:
        settings = (d_model, nhead, dim_feedforward, dropout, activation)
        first: Any = TransformerEncoderLayer(*settings, **options)
        second: Any = TransformerDecoderLayer(*settings, **options)
        self.encoder = TransformerEncoder(first, num_encoder_layers, first.norm1)
        self.decoder = TransformerDecoder(second, num_decoder_layers, second.norm1)
        self.d_model, self.nhead = d_model, nhead
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for weight in self.parameters():
            if weight.ndim > 1:
                init.xavier_uniform_(weight)

    def forward(
        self,
        src: Value,
        tgt: Value,
        src_mask: Value = None,
        tgt_mask: Value = None,
        memory_mask: Value = None,
        src_key_padding_mask: Value = None,
        tgt_key_padding_mask: Value = None,
        memory_key_padding_mask: Value = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
    ) -> Any:
        memory = self.encoder(src, src_mask, src_key_padding_mask, is_causal=src_is_causal)
        masks = tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        return self.decoder(tgt, memory, *masks, tgt_is_causal=tgt_is_causal)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The mask that hides later steps: `-inf` above the diagonal, and 0 elsewhere."""
        return full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
