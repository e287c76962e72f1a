"""Limit the size of gradients."""

from collections.abc import Iterable

from minigrad.tensors import NonFiniteError, Tensor, no_grad, stack

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = [parameters] if isinstance(parameters, Tensor) else dict.fromkeys(parameters)
    if not tensors:
        raise ValueError(
            "no parameters to clip. A generator is used up once: call parameters() anew."
        )
    return [p.grad for p in tensors if p.grad is not None and p.numel()]


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limit each entry of the gradients to the range from `-clip_value` to `clip_value`."""
    for grad in _gradients(parameters):
        grad.clamp_(-clip_value, clip_value)


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients down to a joint norm of at most `max_norm`. Return the old norm."""
    grads = _gradients(parameters)
    order = float(norm_type)
    total = stack([g.norm(order) for g in grads]).norm(order) if grads else Tensor(0.0)
    if error_if_nonfinite and not total.isfinite():
        raise NonFiniteError("a gradient is NaN or infinite: find the cause with detect_anomaly()")
    # A NaN norm spreads, as in PyTorch, so that the next step stops.
    scale = (max_norm / (total + 1e-6)).clamp(max=1.0)
    for grad in grads:
        grad *= scale
    return total
