"""The layers, activations and losses of `nn`, as functions."""

from minigrad.core.functions import log_softmax, sigmoid, softmax, tanh
from minigrad.nn.functional.activations import dropout, gelu, leaky_relu, relu, softplus
from minigrad.nn.functional.layers import (
    batch_norm,
    conv2d,
    embedding,
    layer_norm,
    linear,
    max_pool2d,
    one_hot,
)
from minigrad.nn.functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)

__all__ = [
    "batch_norm",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "l1_loss",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "max_pool2d",
    "mse_loss",
    "nll_loss",
    "one_hot",
    "relu",
    "sigmoid",
    "smooth_l1_loss",
    "softmax",
    "softplus",
    "tanh",
]
