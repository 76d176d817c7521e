"""Each input's dead time, from where a short ARX model errs least."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn.data.lags import age, drives, lagged, regress, with_constant
from jwnn.identification.records import Records

_MOST_ROWS = 5000
_CLEAR, _CLOSE = 6, 2  # differences in deviance, in logarithms of the rows


def likely_delays(records: Records, near: int, far: int) -> tuple[int, ...]:
    """Up to `near`, unless an input clearly acts later than that, up to `far`."""
    nearby = _search(records, (0,) * records.u.shape[1], 0, near)
    return _search(records, nearby, near + 1, far) if far > near else nearby


def _search(records: Records, known: tuple[int, ...], first: int, last: int) -> tuple[int, ...]:
    """Each input in turn keeps its `known` delay, unless one from `first` on is clearly better."""
    signals, delays = len(known) + records.y.shape[1], list(known)
    lags = int(np.clip(records.live.sum() // (30 * signals), 1, 4))
    rows = np.flatnonzero(age(records.live) >= last + lags)[:_MOST_ROWS]
    if len(rows) < 5 * lags * signals:
        return known
    u, y = records.u[: rows[-1] + 1], records.y[: rows[-1] + 1]
    past = lagged(y, range(1, lags + 1))[rows]
    for index in range(len(delays)):
        others = drives(u, delays, lags * len(delays), rows).reshape(len(rows), lags, -1)
        given = with_constant(past, np.delete(others, index, axis=2).reshape(len(rows), -1))
        shifted = u[rows[:, None] - np.arange(last + lags), index]
        costs = _deviances(given, shifted, y[rows], lags) / np.log(len(rows))
        rival = costs[:first].min() if first else costs.max()
        if costs[first:].min() < rival - _CLEAR:
            # Several windows hold the same response. The last of them starts where it starts.
            close = np.flatnonzero(costs < costs.min() + _CLOSE)
            delays[index] = int(close[close < costs.argmin() + lags][-1])
    return tuple(delays)


def _deviances(given: NDArray, shifted: NDArray, y: NDArray, lags: int) -> NDArray:
    """Of y's regression on the `given` columns and each window of `lags` of the `shifted` ones."""
    shifted, y = (own - given @ regress(given, own, 1e-10) for own in (shifted, y))
    windows = sliding_window_view(shifted, lags, axis=1)
    moments = np.einsum("rdi,rdj->dij", windows, windows) + 1e-10 * len(y) * np.eye(lags)
    cross = sliding_window_view(shifted.T @ y, lags, axis=0).swapaxes(1, 2)
    squares = (y**2).sum(0) - (cross * np.linalg.solve(moments, cross)).sum(1)
    return len(y) * np.log(np.maximum(squares / len(y), 1e-20)).sum(1)
