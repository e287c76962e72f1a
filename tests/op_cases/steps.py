"""Cases for the pieces of the optimisers' updates."""

from minigrad.ops import steps
from op_cases import POSITIVE


def alike(count):
    def case(d):
        size = d.shape()
        return [d.array(size, **POSITIVE) for _ in range(count)], {}

    return case


TABLE = [([steps.average, steps.average_square], alike(3)), ([steps.add_normalized], alike(5))]
