"""Calls of NumPy to run with and without minigrad.

Each module here lists `CASES`, whose parameters name what they take of `arguments`. Those in its
`FLOAT64_CASES` are compared in that type alone.
"""

import numpy as np


def arguments(rng, dtypes):
    """The arrays that a case may use, each in one of `dtypes`, and its plain settings."""

    def size(low, high):
        return tuple(rng.integers(1, 5, rng.integers(low, high + 1)).tolist())

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    # No two entries are close, nor is any close to a multiple of 0.1, where kinks lie.
    cells = iter(rng.permutation([i for i in range(100, 900) if 3 < i % 50 < 47]))

    def array(shape, signed=True):
        values = np.array(
            [(next(cells) + rng.random() / 2) / 1000 for _ in np.ndindex(shape)]
        ).reshape(shape)
        values = values * rng.choice([-1, 1], shape) if signed else values
        dtype = pick(*dtypes)
        return np.asarray({bool: abs(values) > 0.4, int: 9 * values}.get(dtype, values)).astype(
            dtype
        )

    shape, (rows, columns), length = size(1, 3), size(2, 2), pick(3, 4, 5)
    ndim, gaps = len(shape), array(shape)
    if gaps.dtype.kind == "f":
        gaps[rng.random(shape) < 0.3] = np.nan
    arrays = {
        "a": array(size(0, 3))[()],  # any shape, or a scalar
        "x": array(shape),  # at least one dimension
        "y": array(shape),
        "z": array(tuple(pick(n, 1) for n in shape[pick(0, 1) :]))[()],  # broadcasts to x
        "p": array(shape, signed=False),  # positive
        "gaps": gaps,  # with NaNs
        "m": array((rows, columns)),
        "n": array((columns, pick(1, 2, 3))),  # m @ n fits
        "square": array((length, length)),
        "u": array((length,)),  # square @ u fits
        "v": array((length,)),
        "w": array(size(1, 1)),
        "s": array(())[()],
        "t": array(())[()],
    }
    axis, choice = pick(*range(-ndim, ndim)), rng.integers(720)
    settings = {
        "axis": axis,  # of x
        "axes": pick(None, axis, tuple(range(ndim))[pick(0, 1) :], (axis,)),
        "keep": pick(False, True),
        "k": pick(-1, 0, 1, 2),
        "mask": rng.random(shape) < 0.6,
        "pick": lambda *choices: choices[choice % len(choices)],
    }
    return arrays, settings
