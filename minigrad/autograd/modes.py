"""Modes that a plain call turns on or off, as well as a `with` block or a decorator."""

from typing import Any

from minigrad.engine.mode import enable_grad, grad_mode, no_grad
from minigrad.switch import F, Switch
from minigrad.tensors.backward.anomaly import Detector, detect_anomaly

__all__ = ["inference_mode", "set_detect_anomaly", "set_grad_enabled"]


class _AtOnce(Switch):
    """A switch that acts as soon as it is made. A block or a decorator takes that back first."""

    def __init__(self, mode: bool) -> None:
        self.mode, self._before = bool(mode), self.setting.get()
        self.setting.set(self.value)

    def _take_back(self) -> None:
        if "_before" in vars(self):
            self.setting.set(vars(self).pop("_before"))

    def __enter__(self) -> None:
        self._take_back()
        super().__enter__()

    def __call__(self, function: F) -> F:
        self._take_back()
        return super().__call__(function)


class set_grad_enabled(_AtOnce):
    """Turn recording on or off: by a plain call, in a `with` block or as a decorator."""

    setting = grad_mode
    value = property(lambda self: self.mode)


class set_detect_anomaly(_AtOnce, detect_anomaly):
    """Turn `detect_anomaly` on or off: by a plain call, in a `with` block or as a decorator."""

    @property
    def value(self) -> Any:
        outer = self.setting.get()
        return super().value if self.mode else outer.outer if isinstance(outer, Detector) else outer


def inference_mode(mode: Any = True) -> Any:
    """`no_grad`, or with False `enable_grad`."""
    return no_grad(mode) if callable(mode) else no_grad() if mode else enable_grad()
