"""Modes that a plain call turns on or off, as well as a `with` block or a decorator."""

import opcode
import sys
from typing import Any

from minigrad.engine.mode import enable_grad, grad_mode, no_grad
from minigrad.switch import Block, F, Switch
from minigrad.tensors.backward.anomaly import Detector, detect_anomaly

__all__ = ["inference_mode", "set_detect_anomaly", "set_grad_enabled"]


class _AtOnce(Switch):
    """A switch that acts when it is made, and until the block around it ends, if there is one."""

    def __init__(self, mode: bool) -> None:
        self.mode, self._block = bool(mode), Block()
        caller = sys._getframe(1)
        upcoming = caller.f_code.co_code[caller.f_lasti + 2 :].lstrip(b"\0")  # zeros are caches
        if upcoming[0] == opcode.opmap.get("BEFORE_WITH"):
            return  # if it acted now, Ctrl-C before the block is entered would leave it in force
        if outer := self.setting.innermost():
            self._block.statement = outer.statement
        self.setting.open(self.value, self._block)

    def __enter__(self) -> None:
        self.setting.close(self._block)
        super().__enter__()

    def __call__(self, function: F) -> F:
        self.setting.close(self._block)
        return super().__call__(function)


class set_grad_enabled(_AtOnce):
    """Turn recording on or off."""

    setting = grad_mode
    value = property(lambda self: self.mode)


class set_detect_anomaly(_AtOnce, detect_anomaly):
    """Turn `detect_anomaly` on or off."""

    @property
    def value(self) -> Any:
        outer = self.setting.get()
        return super().value if self.mode else outer.outer if isinstance(outer, Detector) else outer


def inference_mode(mode: Any = True) -> Any:
    """`no_grad`, or with False `enable_grad`."""
    return no_grad(mode) if callable(mode) else no_grad() if mode else enable_grad()
