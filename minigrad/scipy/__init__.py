"""SciPy's functions that are not ufuncs, made differentiable. Any other name is SciPy's own."""

try:
    import scipy as _scipy
except ImportError as error:
    raise ImportError("minigrad.scipy needs SciPy: pip install scipy") from error

from minigrad.scipy import integrate, linalg, signal, spatial, special, stats
from minigrad.scipy.wrapping import rest_from

__all__ = ["integrate", "linalg", "signal", "spatial", "special", "stats"]
__getattr__ = rest_from(_scipy)
