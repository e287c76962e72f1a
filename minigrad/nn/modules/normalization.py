"""Layers that normalise values, and then scale and shift them."""

from collections.abc import Mapping, Sequence
from typing import Any

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.functional.checks import as_input
from minigrad.nn.module import Configured
from minigrad.nn.modules.linear import new_parameter
from minigrad.tensors import ShapeError, Tensor, Value, tensor, to_shape, zeros

__all__ = ["BatchNorm1d", "BatchNorm2d", "GroupNorm", "InstanceNorm2d", "LayerNorm", "RMSNorm"]


class _Norm(Configured):
    def __init__(self, shape: Any, affine: bool, bias: bool, **factory: Any) -> None:
        self.weight = new_parameter(shape, affine, **factory)
        self.bias = new_parameter(shape, affine and bias, **factory)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Go back to a scale of 1 and a shift of 0."""
        for values, start in (self.weight, 1), (self.bias, 0):
            if values is not None:
                init.constant_(values, start)


class LayerNorm(_Norm):
    """Normalises each sample over its last dimensions, as transformers do.

    It computes `(x - mean) / sqrt(var + eps) * weight + bias`. The input and the output have shape
    (..., *normalized_shape). It does the same in training and in evaluation.

    Args:
        normalized_shape: The last size, or sizes, over which the mean and variance are taken.
        eps: Added to the variance, to avoid dividing by 0.
        elementwise_affine: Whether to learn `weight` and `bias`.
        bias: False leaves out `bias` alone.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.LayerNorm(3)(mg.tensor([[1.0, 2.0, 3.0]])).detach()
    tensor([[-1.2247, 0.0000, 1.2247]])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        **factory: Any,
    ) -> None:
        self.normalized_shape = to_shape((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, bias, **factory)

    def forward(self, input: Value) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """Scales each sample so that its last dimensions have a root mean square of 1.

    It computes `x / sqrt(mean(x**2) + eps) * weight`. The input and the output have shape
    (..., *normalized_shape).

    Args:
        normalized_shape: The last size, or sizes, over which the mean is taken.
        eps: Avoids dividing by 0. The default is the machine epsilon of the input's type.
        elementwise_affine: Whether to learn `weight`.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.RMSNorm(2)(mg.tensor([[1.0, 7.0]])).detach()
    tensor([[0.2000, 1.4000]])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        **factory: Any,
    ) -> None:
        self.normalized_shape = to_shape((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, False, **factory)

    def forward(self, input: Value) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    """Normalises each sample over groups of its channels, so it works with any batch size.

    It computes `(x - mean) / sqrt(var + eps) * weight + bias`, with a mean and a variance for each
    sample and group. The input and the output have shape (batch, num_channels, ...).

    Args:
        num_groups: The number of groups, which must divide `num_channels`.
        num_channels: The number of channels.
        eps: Added to the variance, to avoid dividing by 0.
        affine: Whether to learn `weight` and `bias`, one entry for each channel.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.GroupNorm(2, 4)(mg.tensor([[1.0, 3.0, 10.0, 30.0]])).detach()
    tensor([[-1.0000, 1.0000, -1.0000, 1.0000]])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        **factory: Any,
    ) -> None:
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        super().__init__(num_channels, affine, True, **factory)

    def forward(self, input: Value) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class InstanceNorm2d(_Norm):
    """Normalises each channel of each image by itself: `(x - mean) / sqrt(var + eps)`.

    The input and the output have shape (batch, channels, height, width). It keeps no running
    statistics.

    Args:
        num_features: The number of channels.
        eps: Added to the variance, to avoid dividing by 0.
        affine: Whether to learn a scale and a shift for each channel.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.InstanceNorm2d(1)(mg.tensor([[[[10.0, 30.0]]]]))
    tensor([[[[-1.0000, 1.0000]]]])
    """

    _not_called = (
        "_apply_instance_norm _check_input_dim _get_no_batch_dim _handle_no_batch_input "
        "reset_running_stats"
    )

    def __init__(
        self, num_features: int, eps: float = 1e-5, *, affine: bool = False, **factory: Any
    ) -> None:
        self.num_features, self.eps, self.affine = num_features, eps, affine
        super().__init__(num_features, affine, True, **factory)

    def forward(self, input: Value) -> Tensor:
        if (x := as_input(input)).ndim == 3:
            return self.forward(x.unsqueeze(0)).squeeze(0)
        return F.group_norm(x, x.size(-3), self.weight, self.bias, self.eps)


class _BatchNorm(_Norm):
    _shapes: Mapping[int, str]  # what it takes, by the number of dimensions
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        **factory: Any,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        mean = zeros(num_features, dtype=factory.get("dtype"))
        starts = {"running_mean": mean, "running_var": mean + 1, "num_batches_tracked": tensor(0)}
        for name, start in starts.items():
            self.register_buffer(name, start if track_running_stats else None)
        super().__init__(num_features, affine, True, **factory)

    def reset_parameters(self) -> None:
        """Go back to a scale of 1 and a shift of 0, and forget the running statistics."""
        self.reset_running_stats()
        super().reset_parameters()

    def reset_running_stats(self) -> None:
        """Set the running mean to 0, the running variance to 1 and the count of batches to 0."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._shapes:
            wanted = " or ".join(self._shapes.values())
            raise ShapeError(f"expected shape {wanted}, but got {input.shape}")

    def forward(self, input: Value) -> Tensor:
        x, count = as_input(input), self.num_batches_tracked
        self._check_input_dim(x)
        if self.running_mean is None or (self.training and not self.track_running_stats):
            return F.batch_norm(x, None, None, self.weight, self.bias, True, eps=self.eps)
        state = (self.running_mean, self.running_var, self.weight, self.bias, self.training)
        return F.batch_norm(x, *state, self.momentum, self.eps, num_batches_tracked=count)


class BatchNorm1d(_BatchNorm):
    """Normalises each feature over the batch, which makes deep networks easier to train.

    It computes `(x - mean) / sqrt(var + eps) * weight + bias`. In training it uses the batch's mean
    and variance, and keeps running averages of them. After `model.eval()` it uses those averages.
    The input and the output have shape (batch, channels) or (batch, channels, length).

    Args:
        num_features: The number of channels.
        eps: Added to the variance, to avoid dividing by 0.
        momentum: The weight of a new batch in the running statistics. None averages all batches.
        affine: Whether to learn `weight` and `bias`, one entry for each channel.
        track_running_stats: If False, the batch's own statistics are used in evaluation too.
        factory: `device` and `dtype`, as for `Linear`.

    >>> layer = nn.BatchNorm1d(1)
    >>> layer(mg.tensor([[10.0], [30.0]])).detach().T
    tensor([[-1.0000, 1.0000]])
    >>> layer.running_mean
    tensor([2.])
    """

    _shapes: Mapping[int, str] = {2: "(N, C)", 3: "(N, C, L)"}


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of images over the batch, the height and the width.

    It computes `(x - mean) / sqrt(var + eps) * weight + bias`. In training it uses the batch's mean
    and variance, and keeps running averages of them. After `model.eval()` it uses those averages.
    The input and the output have shape (batch, channels, height, width).

    Args:
        num_features: The number of channels.
        eps: Added to the variance, to avoid dividing by 0.
        momentum: The weight of a new batch in the running statistics. None averages all batches.
        affine: Whether to learn `weight` and `bias`, one entry for each channel.
        track_running_stats: If False, the batch's own statistics are used in evaluation too.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.BatchNorm2d(3)(mg.randn(10, 3, 8, 8) * 50).var((0, 2, 3), correction=0).detach()
    tensor([1.0000, 1.0000, 1.0000])
    """

    _shapes: Mapping[int, str] = {4: "(N, C, H, W)"}
