"""SciPy's functions that are not ufuncs, made differentiable. Any other name is SciPy's own."""

try:
    import scipy as _scipy  # noqa: F401
except ImportError as error:
    raise ImportError("minigrad.scipy needs SciPy: pip install scipy") from error

from minigrad.scipy import linalg, special, stats

__all__ = ["linalg", "special", "stats"]
