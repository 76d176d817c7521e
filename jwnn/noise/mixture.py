"""Noise as a mixture of Student-t inliers and wide outliers, whose share and scales are learnt."""

import math
from typing import Any, Self

from jax import Array

from jwnn._support.shapes import Number
from jwnn.losses import Loss

_MOST_SHARE = 0.45
LEAST_WIDTH = 10.0  # of the outliers' distribution, in noise scales


class Mixture(Loss):
    """ρ ∝ −ln((1 − share)·t(z) + share·t₂(z/width)/width), where t has `degrees` of freedom.

    A batch trainer refits `share`, `width` and σ by expectation–maximisation. The outliers'
    scale stays above `reach`, in the units of y as the trainer sees it, so that rows which are
    merely hard to fit are not given up. The formulas take NumPy and JAX arrays alike.
    """

    share: Number = 0.05
    width: Number = 20.0
    degrees: Number = 15.0
    reach: Number = 1.0

    def unit_rho(self, z: Array) -> Array:
        ratio = sum(self.densities(z)) / sum(self.densities(z * 0))
        return -z.__array_namespace__().log(ratio) / self.inlier_weight(0)

    def unit_weight(self, z: Any) -> Any:
        outlier = self.outlier_probability(z)
        wide = 3 / (2 * self.width**2 + z**2)
        return ((1 - outlier) * self.inlier_weight(z) + outlier * wide) / self.inlier_weight(0)

    def inlier_weight(self, z: Any) -> Any:
        """The weight that the inliers' distribution gives z = e/σ. Under it, the mean is 1."""
        return (self.degrees + 1) / (self.degrees + z**2)

    def densities(self, z: Any) -> tuple[Any, Any]:
        """The inliers' and the outliers' parts of the density at z."""
        return self.inlier_density(z), self.outlier_density(z)

    def inlier_density(self, z: Any) -> Any:
        peak = (1 - 1 / (4 * self.degrees) + 1 / (32 * self.degrees**2)) / math.sqrt(2 * math.pi)
        inlier = peak * (1 + z**2 / self.degrees) ** (-(self.degrees + 1) / 2)
        return (1 - self.share) * inlier

    def outlier_density(self, z: Any) -> Any:
        wide = 1 / (2 + (z / self.width) ** 2)
        return self.share / self.width * wide * wide**0.5 + 1e-37

    def outlier_probability(self, z: Any) -> Any:
        inlier, outlier = self.densities(z)
        return outlier / (inlier + outlier)

    def refit(self, z: Any, weights: Any, noise: Any) -> tuple[Self, Any]:
        """One EM step on the columns of z = e/σ: the new mixture, and the factor on σ."""
        xp = z.__array_namespace__()
        z = xp.clip(z, -1e12, 1e12)
        outliers = weights * self.outlier_probability(z)
        inliers = weights - outliers
        factor = xp.sqrt((inliers * self.inlier_weight(z) * z**2).sum(0) / (inliers.sum(0) + 1e-9))
        share = self.outlier_share(_total(outliers), _total(weights))
        width = self.outlier_width(z, outliers, self.width)
        least = xp.maximum(self.reach / noise, LEAST_WIDTH)
        return self.replace(share=share, width=xp.maximum(width, least)), factor

    @staticmethod
    def outlier_share(outliers: Any, rows: Any) -> Any:
        return ((outliers + 0.1) / (rows + 1)).clip(max=_MOST_SHARE)

    @staticmethod
    def outlier_width(errors: Any, outliers: Any, width: Any) -> Any:
        """The next after `width`, given the part of each row's weight that is the outliers'."""
        squares = 3 * errors**2 / (2 + (errors / width) ** 2)
        return ((_total(outliers * squares) + width**2) / (_total(outliers) + 1)) ** 0.5


def _total(values: Any) -> Any:
    return values.sum(0, keepdims=True)
