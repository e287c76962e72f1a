"""`exp` and `tanh` as instructions, good to a few units in the last place.

NumPy's own loops for them are not vectorised in float64 unless the processor has AVX-512, and
would then take half the time of a small recurrent net.
"""

import math
from collections.abc import Callable

import numpy as np

Do = Callable[..., str]
"""`do(name, *operands)` writes an instruction on variables and numbers, and returns its result."""

# ln 2 to nine bits, so that a product with it is exact, and the rest.
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058e-4


def _reduce(do: Do, dtype: np.dtype, x: str) -> tuple[str, str]:
    """k and expm1(r), where x = k ln 2 + r. As |r| < 0.35, the Taylor series is short."""
    shift = 1.5 * 2.0 ** np.finfo(dtype).nmant  # A sum with this is rounded to an integer.
    k = do("subtract", do("fmuladd", x, 1 / math.log(2), shift), shift)
    r = do("fmuladd", k, -_LN2_LOW, do("fmuladd", k, -_LN2_HIGH, x))
    degree = 13 if dtype == np.float64 else 7
    series: float | str = 1 / math.factorial(degree)
    for n in reversed(range(1, degree)):
        series = do("fmuladd", series, r, 1 / math.factorial(n))
    return k, do("multiply", series, r)


def _power_of_two(do: Do, dtype: np.dtype, k: str) -> str:
    """The sum has the biased exponent in its low bits, and the shift moves it into place."""
    info = np.finfo(dtype)
    biased = do("add", k, 1.5 * 2.0**info.nmant + info.maxexp - 1)
    return do("from_bits", do("shift_bits", do("to_bits", biased), info.nmant))


def exp(do: Do, dtype: np.dtype, x: str) -> str:
    """2**k is applied in two halves, so that the result overflows and underflows as it should."""
    limit = 0.9 * np.finfo(dtype).maxexp
    x = do("where", do("greater", x, limit), limit, x)
    x = do("where", do("less", x, -limit), -limit, x)
    k, expm1 = _reduce(do, dtype, x)
    half = do("floor", do("multiply", k, 0.5))
    a, b = _power_of_two(do, dtype, half), _power_of_two(do, dtype, do("subtract", k, half))
    return do("multiply", do("fmuladd", expm1, a, a), b)


def tanh(do: Do, dtype: np.dtype, x: str) -> str:
    """tanh |x| = e / (e + 2), where e = expm1(2 |x|). Beyond 20, that rounds to 1."""
    size = do("fabs", x)
    size = do("where", do("greater", size, 20.0), 20.0, size)
    k, expm1 = _reduce(do, dtype, do("add", size, size))
    power = _power_of_two(do, dtype, k)
    e = do("fmuladd", expm1, power, do("subtract", power, 1.0))
    return do("copysign", do("divide", e, do("add", e, 2.0)), x)
