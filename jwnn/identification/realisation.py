"""Linear systems from least squares alone: where training starts."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import age, drives, lagged, regress, with_constant
from jwnn.identification.records import Records

_MOST_ROWS = 20_000


class System(NamedTuple):
    """v = `linear`·z + `bias`, as in `Feedback`. `gain` is the size of a change in each v."""

    linear: NDArray
    bias: NDArray
    gain: NDArray
    whitened: NDArray | None = None


def autoregression(
    records: Records, chosen: NDArray, lags: int, input_lags: int, delays: tuple[int, ...]
) -> System:
    """The ARX model with the least one-step error."""
    rows = _rows(records, chosen, max(lags, input_lags))
    past = lagged(records.y, range(1, lags + 1))[rows]
    moments = past.T @ past / len(rows) + 1e-13 * np.eye(past.shape[1])
    whitened = np.linalg.inv(np.linalg.cholesky(moments))
    drive = drives(records.u, delays, input_lags * len(delays), rows)
    Z = with_constant(past @ whitened.T, drive)
    solved = regress(Z, records.y[rows], 1e-10).T
    errors = np.sqrt(np.mean((records.y[rows] - Z @ solved.T) ** 2, axis=0))
    return System(solved[:, :-1], solved[:, -1], 2 * errors, whitened)


def subspace(
    records: Records,
    chosen: NDArray,
    order: int,
    delays: tuple[int, ...],
    horizon: int,
    ridge: float,
) -> System:
    """A state-space model whose state is what the past tells best about the future."""
    rows = _rows(records, chosen, 2 * horizon + 1) - horizon
    end = rows[-1] + horizon + 1
    u, y = drives(records.u[:end], delays, len(delays), np.arange(end)), records.y[:end]
    both = np.hstack([y, u])
    past, next_past = (lagged(both, range(1, horizon + 1))[at] for at in (rows, rows + 1))
    ahead = range(0, -horizon, -1)
    known = with_constant(past, lagged(u, ahead)[rows])
    effect = regress(known, lagged(y, ahead)[rows], ridge)[: past.shape[1]]
    centre = past.mean(0)
    _, sizes, directions = np.linalg.svd((past - centre) @ effect, full_matrices=False)
    to_state = effect @ directions[:order].T / (sizes[:order] / np.sqrt(len(rows)) + 1e-12)
    Z = with_constant((past - centre) @ to_state, u[rows])
    solved = regress(Z, np.hstack([y[rows], (next_past - centre) @ to_state]), 1e-10).T
    transition = solved[y.shape[1] :, :order]
    poles, modes = np.linalg.eig(transition)
    if np.abs(poles).max() > 1:
        transition[:] = (modes * poles / np.maximum(abs(poles), 1) @ np.linalg.pinv(modes)).real
    return System(solved[:, :-1], solved[:, -1], np.zeros(len(solved)))


def rebalanced(linear: NDArray, bias: NDArray, states: NDArray, outputs: NDArray) -> System:
    """The same system, in states that are white over these runs and go from slow to fast."""
    order, count = states.shape[-1], outputs.shape[-1]
    changes = np.diff(states, axis=1).reshape(-1, order)
    centre = states.mean((0, 1))
    spread = np.atleast_2d(np.cov(states.reshape(-1, order).T))
    spread += 1e-10 * (np.trace(spread) + 1e-10) * np.eye(order)
    speeds, change = scipy.linalg.eigh(changes.T @ changes / len(changes), spread)
    linear, bias = linear.copy(), bias + linear[:, :order] @ centre
    linear[:, :order] = linear[:, :order] @ np.linalg.inv(change.T)
    linear[count:], bias[count:] = change.T @ linear[count:], change.T @ (bias[count:] - centre)
    gain = np.append(np.diff(outputs, axis=1).std((0, 1)), np.sqrt(np.maximum(speeds, 1e-12)))
    return System(linear, bias, gain)


def likely_lags(records: Records, most: int) -> int:
    """The order of the autoregression with the least BIC."""
    rows = _rows(records, records.live, most)
    past, outputs = lagged(records.y, range(1, most + 1))[rows], records.y.shape[1]

    def cost(lags: int) -> float:
        Z = with_constant(past[:, : lags * outputs])
        errors = records.y[rows] - Z @ regress(Z, records.y[rows], 1e-10)
        deviance = len(rows) * np.log(np.mean(errors**2, axis=0) + 1e-20).sum()
        return deviance + np.log(len(rows)) * lags * outputs**2

    return min(range(1, most + 1), key=cost)


def _rows(records: Records, chosen: NDArray, reach: int) -> NDArray:
    return np.flatnonzero(age(chosen & records.live) >= reach)[:_MOST_ROWS]
