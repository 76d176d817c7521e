"""Tables that turn a sensor's errors, whatever their distribution, into standard normal ones."""

import numpy as np
import scipy
from numpy.typing import NDArray

SCORES = np.linspace(-8, 8, 65)
_ANCHORS = np.array([-2.0, -1.0, 1.0, 2.0])
_DEGREES = np.geomspace(1, 128, 15)


def student(degrees: float) -> NDArray:
    """The quantiles of Student's distribution at the `SCORES`."""
    return -np.sign(SCORES) * scipy.special.stdtrit(degrees, scipy.special.ndtr(-np.abs(SCORES)))


def quantiles(values: NDArray) -> NDArray:
    """At the `SCORES`: the record's own within two, and a fitted Student distribution's beyond."""
    values = values[np.isfinite(values)]
    squares, scales = (values - np.median(values))[:, None] ** 2, np.ones(len(_DEGREES))
    for _ in range(10):
        weights = 1 / (_DEGREES + squares / scales)
        scales = (weights * squares).sum(0) / weights.sum(0)
    misfit = (_DEGREES + 1) / 2 * np.log1p(squares / scales / _DEGREES).mean(0)
    misfit += np.log(scales * _DEGREES) / 2 + scipy.special.betaln(_DEGREES / 2, 0.5)
    fitted = student(_DEGREES[misfit.argmin()])
    own = np.quantile(values, scipy.special.ndtr(_ANCHORS))
    middle = np.median(values)
    stretch = (own - middle) / np.interp(_ANCHORS, SCORES, fitted)
    return np.maximum.accumulate(middle + fitted * np.interp(SCORES, _ANCHORS, stretch))


def resolution(values: NDArray) -> float:
    """The step in which most moves of a coarse sensor come, or 0 if there is none."""
    moves = np.abs(np.diff(values[np.isfinite(values)]))
    for step in np.quantile(moves[moves > 0], [0.98, 0.9, 0.7, 0.5]) if moves.any() else ():
        whole = np.round(moves / step)
        fits = np.abs(moves / step - whole) < 0.1
        if min(fits.mean(), fits[whole > 0].mean()) > 0.7 and np.sum(whole > 0) > 3:
            return float(step)
    return 0.0
