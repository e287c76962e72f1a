"""Several independent draws, taken as one event."""

from minigrad.distributions.distribution import Distribution, Shape
from minigrad.tensors import Tensor, Value


class Independent(Distribution):
    """Treats the last batch dimensions of a distribution as one event.

    `log_prob` and `entropy` sum over the last `reinterpreted_batch_ndims` dimensions of the batch.
    Around a `Normal`, this gives a multivariate normal with a diagonal covariance.

    >>> from minigrad.distributions import Independent, Normal
    >>> Independent(Normal(mg.zeros(8, 3), 1.0), 1).log_prob(mg.zeros(8, 3)).shape
    (8,)
    """

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist, batch = base_distribution, base_distribution.batch_shape
        self.reinterpreted_batch_ndims = count = reinterpreted_batch_ndims
        if not 0 <= count <= len(batch):
            raise ValueError(f"a batch of shape {batch} has no {count} dimensions to reinterpret")
        kept = len(batch) - count
        super().__init__(batch[:kept], (*batch[kept:], *self.base_dist.event_shape), validate_args)

    mean = property(lambda self: self.base_dist.mean)
    mode = property(lambda self: self.base_dist.mode)
    variance = property(lambda self: self.base_dist.variance)

    def _sum(self, x: Tensor) -> Tensor:
        dims = tuple(range(-self.reinterpreted_batch_ndims, 0))
        return x.sum(dims) if dims else x

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Value) -> Tensor:
        return self._sum(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._sum(self.base_dist.entropy())
