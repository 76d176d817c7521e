"""Past values of a series as columns, and the unbroken runs that they may not leave."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def lagged(values: NDArray, lags: Sequence[int]) -> NDArray:
    """(samples, lags × columns), lag after lag, with NaN for what lies outside the record."""
    rows = np.arange(len(values))[:, None] - np.asarray(lags, int)
    taken = values[np.clip(rows, 0, len(values) - 1)]
    taken[(rows < 0) | (rows >= len(values))] = np.nan
    return taken.reshape(len(values), -1)


def taps(delays: Sequence[int], count: int) -> NDArray:
    """Where, in the columns of `lagged`, each input's delay and the next lags are."""
    inputs = len(delays)
    lags, columns = np.divmod(np.arange(count), max(inputs, 1))
    return (np.asarray(delays, int)[columns] + lags) * inputs + columns


def drives(u: NDArray, delays: Sequence[int], count: int, samples: NDArray) -> NDArray:
    """`count` delayed inputs for each of `samples`. Before a run begins, its first is held."""
    lags, columns = np.divmod(taps(delays, count), max(len(delays), 1))
    reach = np.maximum(age(np.isfinite(u).all(1)), 0)[samples, None]
    return u[samples[..., None] - np.minimum(lags, reach), columns]


def runs(marked: NDArray) -> NDArray:
    """The start and the stop of each run of marked samples, (runs, 2)."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def age(marked: NDArray) -> NDArray:
    """How many samples of its own run precede each sample; −1 where it is not marked."""
    index = np.arange(len(marked))
    return index - np.maximum.accumulate(np.where(marked, -1, index)) - 1


def interpolated(values: NDArray) -> NDArray:
    """Each column with straight lines through its gaps; zero if it is empty."""
    index, filled = np.arange(len(values)), np.zeros_like(values)
    for column, known in enumerate(np.isfinite(values).T):
        if known.any():
            filled[:, column] = np.interp(index, index[known], values[known, column])
    return filled


def regress(X: NDArray, y: NDArray, ridge: float = 1e-13) -> NDArray:
    """Least-squares coefficients from the rows that have no gap."""
    whole = np.isfinite(X).all(1) & np.isfinite(y.reshape(len(y), -1)).all(1)
    X, y = X[whole], y[whole]
    return np.linalg.solve(X.T @ X + ridge * max(len(X), 1) * np.eye(X.shape[1]), X.T @ y)


def with_constant(*blocks: NDArray) -> NDArray:
    return np.hstack([*blocks, np.ones((len(blocks[0]), 1))])
