"""Gradients on demand, ops of your own, and the hunt for a NaN."""

from minigrad.autograd.function import Function
from minigrad.autograd.gradients import grad
from minigrad.core.mode import detect_anomaly

__all__ = ["Function", "detect_anomaly", "grad"]
