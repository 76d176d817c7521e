"""Offsets and spreads for the user's columns that outliers do not move."""

import numpy as np
from numpy.typing import NDArray

from jwnn.scaling import Scaling


def find_scaling(X: NDArray, y: NDArray) -> Scaling:
    low, high = X.min(0), X.max(0)
    # By its deviation, the indicator of a rare category would be huge where it is set.
    two_valued = ((low == X) | (high == X)).all(0)
    unit = np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])  # so that squares stay in range
    X = X / unit
    x_spread = np.where(two_valued, high / 2 - low / 2, X.std(0) * unit)
    constant = high - low <= 1e-14 * np.abs(high)
    centre, spread, floor = np.transpose([_target_scaling(column) for column in y.T])
    x_spread = np.where(constant, np.maximum(abs(high), 1), x_spread)
    return Scaling(X.mean(0) * unit, x_spread, centre, spread, floor)


def _target_scaling(y: NDArray) -> tuple[float, float, float]:
    """The centre, the spread and the noise floor of one target."""
    lowest, low, centre, high, highest = np.quantile(y, [0.02, 0.15, 0.5, 0.85, 0.98])
    spread = (high - low) / 2.07 or (highest - lowest) / 4.1 or 1e-9 * abs(centre) or 1e-300
    ordered, half = np.sort(y), len(y) // 2
    shortest_half = np.min(ordered[half:] - ordered[: len(y) - half])
    spread = min(spread, 10 * shortest_half or np.inf)  # for many outliers on one side
    # Where many values are equal, most residuals can be zero although the others are real.
    values, counts = np.unique(y[(y >= lowest) & (y <= highest)], return_counts=True)
    repeated = values[counts >= 3]
    stepped = len(repeated) > 1 and counts[counts >= 3].sum() > 0.8 * counts.sum()
    step = np.median(np.diff(repeated)) / 4 if stepped else 0.0
    spread = max(spread, step / 100)
    return centre, spread, max(1e-6, step / spread, 0.05 if counts.max() > 0.3 * len(y) else 0.0)
