"""What to use in place of a SciPy function that cannot be differentiated.

The stack is read for the wording of an error alone.
"""

import inspect

_ADVICE = {
    "integrate": "Import odeint or solve_ivp from minigrad.scipy.integrate, and give no events. "
    "For an integral, use np.trapezoid, or a weighted sum by np.polynomial.legendre.leggauss.",
    "interpolate": "Use np.interp, or write the spline's formula in NumPy.",
    "optimize": "Solve with detached parameters, then take one Newton step with the real ones: "
    "r - f(r, p) / df(r, p) has the gradient of the root r. For a minimum, f is the derivative.",
    "sparse": "Use a dense array: matrix.toarray() @ x.",
    **{
        part.partition(".")[0]: f"Import from minigrad.scipy.{part} instead. If that lacks the "
        "function (see docs/numpy.md), build it from NumPy's or as an autograd.Function."
        for part in ("linalg", "signal", "spatial.distance", "special", "stats")
    },
}


def scipy_advice() -> str | None:
    """If SciPy is what asks for plain numbers, a message that names its function and the fix."""
    message = None
    for frame, *_ in inspect.stack(0):
        package, part, *_ = f"{frame.f_globals.get('__name__')}.".split(".")
        name = frame.f_code.co_qualname.removesuffix(".__init__")
        if name.startswith("_apply_over_batch"):  # a decorator that hides the function's name
            part, name = "linalg", "*"
        if package not in ("minigrad", "numpy", "scipy"):
            break
        if package == "scipy" and part[:1].isalpha() and not (message and name[0] in "_*"):
            fix = _ADVICE.get(part, "Build it from NumPy's functions or as an autograd.Function.")
            message = f"scipy.{part}.{name} would lose the gradient of this value. {fix}"
    return message
