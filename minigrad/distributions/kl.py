"""How far one distribution is from another."""

import math

from minigrad.distributions.categorical import Categorical
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.independent import Independent
from minigrad.distributions.normal import Normal
from minigrad.tensors import Tensor


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The KL divergence: the mean of `p.log_prob(x) - q.log_prob(x)` for `x` from `p`.

    Both are `Normal`, or both `Categorical`, or both an `Independent` of one of those.
    """
    match p, q:
        case Independent() as p, Independent() as q if len(p.event_shape) == len(q.event_shape):
            return p._sum(kl_divergence(p.base_dist, q.base_dist))
        case Normal() as p, Normal() as q:
            ratio, gap = p.scale / q.scale, (p.loc - q.loc) / q.scale
            return (ratio.square() + gap.square() - 1) / 2 - ratio.log()
        case Categorical() as p, Categorical() as q:
            terms = p.probs * (p.logits - q.logits).masked_fill(p.probs.eq(0), 0)
            # A probability of 0 has a clamped logit. One that only underflowed has its true one.
            never = (p.probs > 0) & q.probs.eq(0) & (q.logits.exp() > 0)
            return terms.where(~never, terms + math.inf).sum(-1)
    raise NotImplementedError(
        f"minigrad lacks kl_divergence of {type(p).__name__} and {type(q).__name__}. "
        "Estimate it as the mean of p.log_prob(x) - q.log_prob(x) over x = p.rsample()."
    )
