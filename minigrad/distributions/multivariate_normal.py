"""The normal distribution of vectors."""

import math

import numpy as np

from minigrad import linalg
from minigrad.distributions.distribution import Distribution, Shape, broadcast_all
from minigrad.tensors import ShapeError, Tensor, Value, as_tensor, randn


class MultivariateNormal(Distribution):
    """Vectors with the mean `loc`, and a covariance or its Cholesky factor, `scale_tril`.

    It has a differentiable `rsample`.
    """

    def __init__(
        self,
        loc: Value,
        covariance_matrix: Value = None,
        *,
        scale_tril: Value = None,
        validate_args: bool | None = None,
    ) -> None:
        (mean,) = broadcast_all(loc)
        matrix = self._one_of(covariance_matrix=covariance_matrix, scale_tril=scale_tril)
        if not mean.ndim or matrix.shape[-2:] != mean.shape[-1:] * 2:
            raise ShapeError(f"shapes {mean.shape} and {matrix.shape} must end in (n,) and (n, n)")
        batch = np.broadcast_shapes(mean.shape[:-1], matrix.shape[:-2])
        super().__init__(batch, mean.shape[-1:], validate_args)
        if scale_tril is None:
            self._require(matrix.isclose(matrix.mT, atol=1e-6), "a symmetric covariance_matrix")
        else:
            self._require(matrix.eq(matrix.tril()), "a lower triangular scale_tril")
        self.loc = self.mean = mean.expand(self._extended_shape())
        factor: Tensor = linalg.cholesky(matrix) if scale_tril is None else matrix
        self.scale_tril = factor.expand(*batch, -1, -1)
        self._require(self.scale_tril.diagonal(0, -2, -1) > 0, "a positive diagonal, and no NaN")

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = randn(*self._extended_shape(sample_shape), 1, dtype=self.loc.dtype)
        return self.loc + (self.scale_tril @ noise).squeeze(-1)

    def _log_normalizer(self) -> Tensor:
        sizes = self.scale_tril.diagonal(0, -2, -1).log()
        return (sizes + math.log(2 * math.pi) / 2).sum(-1)

    def log_prob(self, value: Value) -> Tensor:
        x = as_tensor(value, self.loc.dtype)
        if x.shape[-1:] != self.event_shape:
            raise ShapeError(f"a value of shape {x.shape} must end in {self.event_shape}")
        z: Tensor = linalg.solve_triangular(self.scale_tril, (x - self.loc)[..., None], upper=False)
        return -0.5 * z.square().sum((-2, -1)) - self._log_normalizer()

    def entropy(self) -> Tensor:
        return self._log_normalizer() + self.event_shape[0] / 2
