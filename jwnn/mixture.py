"""Noise as a mixture of Student-t inliers and wide outliers, whose share and scales are learnt."""

from typing import Any, Self

from jax import Array

from jwnn.losses import Loss
from jwnn.shapes import Number

_DEGREES = 4.0  # tails heavy enough that a real, skewed tail is not taken for outliers
_INLIER_PEAK = 3 / 8  # the density of t₄ at zero
_OUTLIER_PEAK = 1 / 2.8284271247461903  # that of t₂
_LEAST_WIDTH = 10.0
_MOST_SHARE = 0.45


class Mixture(Loss):
    """ρ = −ln((1 − share)·t₄(z) + share·t₂(z/width)/width), times 4/5 so that ω(0) ≈ 1.

    A batch trainer refits `share`, `width` and the noise scale by expectation–maximisation.
    The formulas take NumPy and JAX arrays alike.
    """

    share: Number = 0.05
    width: Number = 20.0

    def unit_rho(self, z: Array) -> Array:
        xp = z.__array_namespace__()
        return -0.8 * xp.log(sum(self.densities(z)) / sum(self.densities(z * 0)))

    def unit_weight(self, z: Array) -> Array:
        outlier = self.outlier_probability(z)
        return 0.8 * ((1 - outlier) * _pull(z) + outlier * 3 / (2 * self.width**2 + z**2))

    def densities(self, z: Any) -> tuple[Any, Any]:
        """The inliers' and the outliers' parts of the density at z = e/σ."""
        inlier, outlier = 1 / (1 + z**2 / _DEGREES), 1 / (1 + (z / self.width) ** 2 / 2)
        return (
            (1 - self.share) * _INLIER_PEAK * inlier**2 * inlier**0.5,
            self.share * _OUTLIER_PEAK / self.width * outlier * outlier**0.5 + 1e-37,
        )

    def outlier_probability(self, z: Any) -> Any:
        inlier, outlier = self.densities(z)
        return outlier / (inlier + outlier)

    def refit(self, z: Any, weights: Any) -> tuple[Self, Any]:
        """One EM step on the columns of z = e/σ: the new mixture, and the factor on σ."""
        xp = z.__array_namespace__()
        z = xp.clip(z, -1e12, 1e12)
        outliers = weights * self.outlier_probability(z)
        inliers = weights - outliers
        factor = xp.sqrt((inliers * _pull(z) * z**2).sum(0) / (inliers.sum(0) + 1e-9))
        count = outliers.sum(0, keepdims=True)
        squares = 3 * z**2 / (2 + (z / self.width) ** 2)
        width = xp.sqrt(((outliers * squares).sum(0, keepdims=True) + self.width**2) / (count + 1))
        share = (count + 0.1) / (weights.sum(0, keepdims=True) + 1)
        refitted = self.replace(
            share=xp.minimum(share, _MOST_SHARE), width=xp.maximum(width, _LEAST_WIDTH)
        )
        return refitted, factor


def _pull(z: Any) -> Any:
    """The weight that t₄ gives a residual."""
    return (_DEGREES + 1) / (_DEGREES + z**2)
