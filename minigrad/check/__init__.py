"""Verify gradients against finite differences.

`api` sorts out the call. `tensor_functions`, `jax_functions`, `own_engine` and `hand_written` each
turn one kind of function into a forward and a backward pass on arrays. `verdict` checks that pair:
`directions` chooses where to look, `differences` finds the numerical derivative there, `compare`
sets it against the gradient, `integral` takes what rounding leaves open, and `findings` fills in
the `report`.
"""

from minigrad.check.api import gradcheck, numerical_grad
from minigrad.check.report import GradcheckError

__all__ = ["GradcheckError", "gradcheck", "numerical_grad"]
