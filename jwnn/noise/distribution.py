"""The noise model, in NumPy: the distribution of a measurement around its prediction."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.noise.bounds import Bounds
from jwnn.noise.mixture import Mixture

SIZE_SPREAD = 0.25  # of ln |error| within one class of outliers


class Noise(Component):
    """An inlier lies on one of the `bounds`, or its error is σ times a two-piece Student-t.

    That has its mode at `mode`, and is `skew` times as wide above it and 1/`skew` times below.
    ln σ is `level` plus a piecewise linear function of each feature, flat beyond the data, and
    each feature that is missing adds its `gap_variances` to σ².

    Outliers are as likely above the prediction as below it, which tells them from a skewed tail.
    Those of the usual `sizes` have a log-normal class each, and the rest the mixture's wide tails.

    Quantiles of the t are moved from the first row of `stretch` to the second.
    """

    level: Any
    knots: NDArray  # (features, knots)
    heights: NDArray  # (features, knots)
    mixture: Mixture  # its width is in the units of y
    mode: Any = 0.0
    skew: Any = 1.0
    sizes: NDArray | None = None  # (2, classes): ln |error|, and the part of the outliers
    bounds: Bounds | None = None
    gap_variances: NDArray | None = None
    stretch: NDArray | None = None

    def scale(self, features: NDArray) -> NDArray:
        """σ for each row."""
        lines = map(np.interp, np.nan_to_num(features).T, self.knots, self.heights, strict=False)
        scale = np.exp(self.level + sum(lines))
        if self.gap_variances is None:
            return scale
        return np.sqrt(scale**2 + np.isnan(features) @ self.gap_variances)

    def quantile(self, probability: Any, predicted: NDArray, scale: NDArray) -> NDArray:
        """Of an inlier's value."""
        on_floor, on_ceiling = self._masses(predicted)
        between = np.clip((probability - on_floor) / (1 - on_floor - on_ceiling), 0, 1)
        below = 1 / (1 + self.skew**2)  # the mode's own quantile
        is_low = between < below
        tail = np.where(is_low, between / below, (1 - between) / (1 - below)) / 2
        # The inverse is slow, and most rows ask for the same few tails.
        tails, index = np.unique(tail, return_inverse=True)
        distance = np.abs(scipy.special.stdtrit(self.mixture.degrees, tails))[index]
        if self.stretch is not None:
            within = np.clip(distance, *self.stretch[0, [0, -1]])
            distance *= np.interp(within, *self.stretch) / within
        error = self.mode + distance * np.where(is_low, -1 / self.skew, self.skew)
        return np.clip(predicted + scale * error, *self.limits)

    def interval(self, level: float, predicted: NDArray, scale: NDArray) -> tuple[NDArray, NDArray]:
        """It holds an inlier with probability `level`, and it holds the prediction.

        The tails are equal, unless one would end in a point mass. The other then takes its part.
        """
        tail = (1 - level) / 2
        ends_low, ends_high = self._masses(predicted) > tail
        low = tail * (1 - ends_low + (ends_high & ~ends_low))
        high = tail * (1 - ends_high + (ends_low & ~ends_high))
        lower, upper = (self.quantile(own, predicted, scale) for own in (low, 1 - high))
        return np.minimum(lower, predicted), np.maximum(upper, predicted)

    def deviation(self, predicted: NDArray, scale: NDArray) -> NDArray:
        """The root of an inlier's mean squared error."""
        masses, degrees = self._masses(predicted), self.mixture.degrees
        to_limits = np.where(masses > 0, self.limits[:, None] - predicted, 0)
        between = scale**2 * self.excess * degrees / (degrees - 2)
        return np.sqrt((1 - masses.sum(0)) * between + (masses * to_limits**2).sum(0))

    def outlier_probability(self, y: NDArray, predicted: NDArray, scale: NDArray) -> NDArray:
        inlier, outliers = self.densities(y, predicted, scale)
        return outliers.sum(0) / (inlier + outliers.sum(0))

    def densities(self, y: NDArray, predicted: NDArray, scale: NDArray) -> tuple[NDArray, NDArray]:
        """σ times the inliers' part of the density at y, and times each kind of outlier's."""
        z = np.clip((y - predicted) / scale, -1e12, 1e12)
        mixture = self.mixture.replace(width=np.maximum(self.mixture.width / scale, 3))
        inlier = mixture.inlier_density(self.folded(z)) * 2 / (self.skew + 1 / self.skew)
        outliers = mixture.outlier_density(z)[None]
        if self.sizes is not None:
            centres, parts = self.sizes[..., None]
            size = np.abs(z) + 1e-12
            away = (np.log(size * scale) - centres) / SIZE_SPREAD
            bells = np.exp(-np.minimum(away**2, 99) / 2)
            classes = mixture.share * parts * bells / (np.sqrt(8 * np.pi) * SIZE_SPREAD * size)
            outliers = np.vstack([(1 - parts.sum()) * outliers, classes])
        if self.bounds is not None:
            inlier *= (1 - self._masses(predicted).sum(0)) * ~self.bounds.excludes(y)
            held = self.bounds.holds(y)
            inlier, outliers = np.where(held, 1, inlier), outliers * ~held
        return inlier, outliers

    def folded(self, z: NDArray) -> NDArray:
        """Errors in units of σ, as those of the symmetric distribution."""
        return (z - self.mode) / self.width_at(z)

    def width_at(self, z: NDArray) -> NDArray:
        return np.where(z > self.mode, self.skew, 1 / self.skew)

    @property
    def limits(self) -> NDArray:
        return np.array([-np.inf, np.inf]) if self.bounds is None else self.bounds.limits

    @property
    def excess(self) -> float:
        """The mean square of errors between the bounds, over that of the symmetric distribution."""
        degrees, lean = self.mixture.degrees, self.skew - 1 / self.skew
        mean_size = 2 * np.sqrt(degrees) / (degrees - 1) / scipy.special.beta(degrees / 2, 0.5)
        off_centre = self.mode * (self.mode + 2 * lean * mean_size)
        return 1 + lean**2 + off_centre * (degrees - 2) / degrees

    def _masses(self, predicted: NDArray) -> NDArray:
        return np.zeros((2, len(predicted))) if self.bounds is None else self.bounds.mass(predicted)
