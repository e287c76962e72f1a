"""Cases for SciPy's special functions."""

from minigrad.ops import special as S
from op_cases import INSIDE, POSITIVE, PROBABILITY, binary, unary


def with_orders(count):
    """Whole numbers, which get no gradient, before the argument."""

    def case(d):
        *orders, size = d.shapes(count + 1)
        return [*[d.rng.integers(1, 4, n) for n in orders], d.array(size, 0.5, 0.9, False)], {}

    return case


def density(d):
    """Two powers, a point between 0 and 1, and the logarithm of a factor."""
    return [d.array(size, 0.2, 0.8, False) for size in d.shapes(4)], {}


TABLE = [
    ([S._density], density),
    ([S.erf, S.erfc, S.erfcx, S.ndtr, S.log_ndtr, S.expit, S.log_expit], unary()),
    ([S.gamma, S.gammaln, S.loggamma, S.digamma, S.entr], unary(**POSITIVE)),
    ([S.logit, S.ndtri], unary(**PROBABILITY)),
    ([S.erfinv], unary(**INSIDE)),
    ([S.beta, S.betaln, S.xlogy, S.xlog1py, S.rel_entr], binary(POSITIVE, POSITIVE)),
    ([S.polygamma, S.gammainc, S.gammaincc, S.jv, S.iv, S.kv, S.ive], with_orders(1)),
    ([S.betainc], with_orders(2)),
]
