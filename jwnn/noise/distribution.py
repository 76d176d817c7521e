"""The distribution of a model's errors, in NumPy: a mixture, heteroscedastic in x and ŷ."""

from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.noise.mixture import LEAST_WIDTH, Mixture

_DEGREES = (4.0, 6.0, 10.0, 30.0)
_STEPS = 30
_MOST_CELLS = 400_000  # of features to learn from


class Noise(Component):
    """ln σ is `level` plus a piecewise linear function of each feature, flat beyond the data."""

    level: Any
    knots: NDArray  # (features, knots)
    heights: NDArray  # (features, knots)
    mixture: Mixture  # its width is in the units of y

    @classmethod
    def fit(cls, features: NDArray, errors: NDArray, weights: NDArray, floor: float) -> Self:
        """Maximise the likelihood by EM and Fisher scoring. Evidence sets each line's prior."""
        rows = slice(_MOST_CELLS // features.shape[1])
        features, errors, weights = features[rows], errors[rows], weights[rows]
        knots = _knots(features)
        count, basis = knots.shape[1], _basis(features, knots)
        centre = np.append(0, np.average(basis[:, 1:], axis=0, weights=weights))
        basis -= centre

        theta, precision = np.zeros(basis.shape[1]), np.full(len(knots), 30.0)
        theta[0] = np.log(max(np.median(np.abs(errors)) / MEDIAN_OF_NORMAL, floor))
        mixture = Mixture(degrees=6.0)
        width = max(mixture.reach, LEAST_WIDTH * np.exp(theta[0]))
        for step in range(_STEPS):
            scale, typical = np.exp(basis @ theta), np.exp(theta[0])
            z = np.clip(errors / scale, -1e12, 1e12)
            mixture = mixture.replace(width=width / scale)
            if step % 10 == 9:
                mixture = _likeliest_tails(mixture, z, weights)
            inliers = weights * (1 - mixture.outlier_probability(z))
            # Errors below the floor count as if they were at it.
            score = mixture.inlier_weight(z) * np.maximum(z**2, (floor / scale) ** 2) - 1
            prior = np.append(1e-3, np.repeat(precision, count - 1))
            information = 2 * mixture.degrees / (mixture.degrees + 3) * (basis.T * inliers) @ basis
            covariance = np.linalg.inv(information + np.diag(prior))
            change = covariance @ (basis.T @ (inliers * score) - prior * theta)
            theta += change / max(1, np.abs(basis @ change).max())
            determined = (1 - prior * np.diag(covariance))[1:].reshape(len(knots), -1).sum(1)
            precision = (determined + 1) / ((theta[1:].reshape(len(knots), -1) ** 2).sum(1) + 0.01)
            mixture, width = _refit_outliers(mixture, errors, z, weights, width, typical)
        heights = theta[1:].reshape(len(knots), -1) @ _rises(count)
        return cls(theta[0] - centre @ theta, knots, heights, mixture.replace(width=width))

    def scale(self, features: NDArray) -> NDArray:
        """σ for each row."""
        return np.exp(self.level + sum(map(np.interp, features.T, self.knots, self.heights)))

    def quantile(self, probability: float) -> float:
        """Of an inlier's error, in units of σ."""
        return scipy.special.stdtrit(self.mixture.degrees, probability)

    def outlier_probability(self, errors: NDArray, scale: NDArray) -> NDArray:
        mixture = self.mixture.replace(width=np.maximum(self.mixture.width / scale, 3))
        return mixture.outlier_probability(np.clip(errors / scale, -1e12, 1e12))


def _knots(features: NDArray) -> NDArray:
    count = 8 if features.shape[1] <= 3 else 5 if features.shape[1] <= 30 else 3
    knots = np.quantile(features, np.linspace(0.01, 0.99, count), axis=0).T
    if count == 8:  # so many would crowd where values do, and put a notch in the band
        knots = (knots + np.linspace(knots[:, 0], knots[:, -1], count).T) / 2
    return knots + 1e-9 * np.arange(count)  # so that they rise, also where values repeat


def _basis(features: NDArray, knots: NDArray) -> NDArray:
    """A constant, and then each feature's rises."""
    rises, pairs = _rises(knots.shape[1]), zip(features.T, knots, strict=True)
    lines = [np.interp(values, own, rise) for values, own in pairs for rise in rises]
    return np.column_stack([np.ones(len(features)), *lines])


def _rises(knots: int) -> NDArray:
    """Each row is 0 up to one knot and 1 from the next, so a prior on them favours a flat line."""
    return np.triu(np.ones((knots, knots)))[1:]


def _likeliest_tails(mixture: Mixture, z: NDArray, weights: NDArray) -> Mixture:
    mixtures = (mixture.replace(degrees=degrees) for degrees in _DEGREES)
    return max(mixtures, key=lambda mixture: weights @ np.log(sum(mixture.densities(z))))


def _refit_outliers(
    mixture: Mixture, errors: NDArray, z: NDArray, weights: NDArray, width: Any, typical: float
) -> tuple[Mixture, Any]:
    """Outliers have one width in the units of y, whatever the inliers' σ is at their row."""
    outliers = weights * mixture.outlier_probability(z)
    share, width = mixture.outlier_distribution(errors, outliers, weights, width)
    return mixture.replace(share=share.item()), max(
        width.item(), mixture.reach, LEAST_WIDTH * typical
    )
