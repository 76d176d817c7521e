"""Quick forecasts from a series' last values, which tell whether a search for a network can pay."""

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import lagged, regress, with_constant

_MOST_LAGS = 24
_ANALOGUE_LAGS = (1, 2, 4)


def can_beat(y: NDArray, densities: NDArray) -> bool:
    """Whether an autoregression or analogues clearly beat these log `densities` of `y`.

    Both are (samples, outputs). `y` has no gaps within a run, and `densities` are NaN in them.
    """
    outputs = y.shape[1]
    most = int(np.clip(np.isfinite(densities).all(1).sum() // (15 * outputs), 1, _MOST_LAGS))
    past = lagged(y, range(1, most + 1))
    rows = np.flatnonzero(np.isfinite(np.hstack([past, densities])).all(1))
    if len(rows) < 3 * (most * outputs + 1):
        return False
    past, y = past[rows], y[rows]

    def likelihoods(predicted: NDArray) -> NDArray:
        variances = np.mean((y - predicted) ** 2, axis=0) + 1e-20
        return -(np.log(2 * np.pi * variances) + (y - predicted) ** 2 / variances).sum(1) / 2

    def line(lags: int) -> NDArray:
        Z = with_constant(past[:, : lags * outputs])
        penalty = np.log(len(rows)) * Z.shape[1] * outputs / 2  # Schwarz's
        return likelihoods(Z @ regress(Z, y, 1e-10)) - penalty / len(rows)

    def analogues(lags: int) -> NDArray:
        """The mean of what followed the most similar pasts at other times."""
        own, count = past[:, : lags * outputs], int(len(rows) ** 0.5)
        nearest = scipy.spatial.KDTree(own).query(own, min(count + 2 * lags + 1, len(rows)))[1]
        is_apart = np.abs(rows[nearest] - rows[:, None]) > lags
        weights = is_apart / np.maximum(is_apart.cumsum(1), 1) + 1e-300
        return likelihoods(np.einsum("rk,rko->ro", weights / weights.sum(1)[:, None], y[nearest]))

    rivals = *map(line, range(1, most + 1)), *(analogues(min(k, most)) for k in _ANALOGUE_LAGS)
    gains = max(rivals, key=np.sum) - densities[rows].sum(1)
    return bool(gains.mean() > gains.std() / np.sqrt(len(rows)))
