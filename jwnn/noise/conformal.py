"""Widening a noise model's intervals until they hold rows that it was not fitted to."""

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.noise.distribution import Noise
from jwnn.noise.fitting import Errors, Form, cross_fitted

_LEVELS = np.array([0.5, 0.8, 0.9, 0.95, 0.98, 0.99])
_FEWEST_BEYOND = 4  # rows, for a level to be calibrated
_MOST_ROWS = 3000


def widened(noise: Noise, errors: Errors, inliers: NDArray, floor: float) -> Noise:
    """With the `stretch` that gives the `inliers` among the `errors` their due at each level.

    A σ that varies has followed its own rows' errors, and real tails may be longer than any t.
    """
    errors, inliers = errors.take(slice(_MOST_ROWS)), inliers[:_MOST_ROWS]
    if noise.bounds is not None:
        inliers = inliers & ~noise.bounds.holds(errors.y)
    levels = _LEVELS[(1 - _LEVELS) * inliers.sum() >= _FEWEST_BEYOND]
    if not len(levels):
        return noise

    def distances(fitted: Noise, new: Errors) -> NDArray:
        return np.abs(noise.folded((new.y - new.predicted) / fitted.scale(new.features)))

    found = cross_fitted(errors, floor, Form.of(noise), distances)[inliers]
    weights = errors.weights[inliers]
    observed = np.quantile(found, levels, weights=weights, method="inverted_cdf")
    nominal = scipy.special.stdtrit(noise.mixture.degrees, (1 + levels) / 2)
    return noise.replace(stretch=np.array([nominal, np.maximum(observed, nominal)]))
