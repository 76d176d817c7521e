"""A table of healthy rows as a reference: each sensor is predicted from those that tell most of it.

The regression allows for errors that last, so sensors that merely wander do not seem related.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import interpolated, with_constant
from jwnn.monitoring.autoregression import WINDOWS, autoregression
from jwnn.monitoring.baseline import Residuals
from jwnn.monitoring.past import Doubted, Past
from jwnn.monitoring.stepwise import Stepwise, chosen_terms, spread

_MOST_NEIGHBOURS = 6
_LAGS = (0, 1, 2, 3, 5, 9)
_CENTRES = np.array([-1.5, -0.5, 0.5, 1.5, *np.linspace(-1.75, 1.75, 8)])  # of the wavelets
_WIDTHS = np.repeat([1.0, 0.5], [4, 8])
_SPIKE = 6.0
_ROUNDS = 3


class Relation(NamedTuple):
    """Of one sensor to its `neighbours`: their windows, wavelets of each, and their products."""

    neighbours: NDArray
    regression: Stepwise

    def residuals(self, own: NDArray, windows: Doubted) -> tuple[NDArray, NDArray, NDArray]:
        values, doubts = (part[:, self.neighbours] for part in windows)
        terms = _terms(values)
        moved = np.abs(_terms(values + doubts) - terms) if doubts.any() else 0 * terms
        doubt = moved @ np.abs(self.regression.coefficients[:-1])
        return own - self.regression.predict(terms), doubt, self.regression.leverage(terms)


class Neighbours(NamedTuple):
    """It reads rows in standard units."""

    relations: tuple[Relation, ...]
    past: Past

    @classmethod
    def fit(cls, rows: NDArray, floors: NDArray) -> Self:
        rows = _without_spikes(rows, floors)
        past, filled = Past.before(rows, _LAGS), interpolated(rows)
        first = past.latest.values + filled[0]
        windows = past._replace(latest=Doubted(first, first)).through(filled)[1]
        relations = (
            _relation(own, windows.values, _neighbours(sensor, filled), floor)
            for sensor, (own, floor) in enumerate(zip(rows.T, floors, strict=True))
        )
        return cls(tuple(relations), past)

    def residuals(self, rows: NDArray) -> tuple[Self, Residuals]:
        past, windows = self.past.through(rows)
        found = [own.residuals(rows[:, k], windows) for k, own in enumerate(self.relations)]
        values, doubts, leverage = np.transpose(found, (1, 2, 0))
        return self._replace(past=past), Residuals(values, doubts, leverage, rows)


def _terms(windows: NDArray) -> NDArray:
    now, (first, second) = windows[..., 0], np.triu_indices(windows.shape[1])
    squares = ((now[..., None] - _CENTRES) / _WIDTHS) ** 2
    each = np.concatenate([windows, (1 - squares) * np.exp(-squares / 2)], axis=2)
    return np.hstack([each.reshape(len(now), -1), now[:, first] * now[:, second]])


def _without_spikes(rows: NDArray, floors: NDArray) -> NDArray:
    filled = interpolated(rows)
    off = filled - scipy.ndimage.median_filter(filled, (7, 1), mode="mirror")
    steps = map(spread, np.diff(filled, axis=0).T, floors, strict=True)
    return np.where(np.abs(off) > _SPIKE * np.array(list(steps)), np.nan, rows)


def _neighbours(sensor: int, rows: NDArray) -> NDArray:
    """All the others if they are few. Otherwise those whose steps, or else values, explain most."""
    others = np.delete(np.arange(rows.shape[1]), sensor)
    if len(others) <= _MOST_NEIGHBOURS:
        return others
    found = [
        chosen_terms(with_constant(own[:, others]), own[:, sensor], 1e-6)[1:]
        for own in (np.diff(rows, axis=0), rows)
    ]
    ranked = sorted((rank, own) for chosen in found for rank, own in enumerate(chosen))
    return others[list(dict.fromkeys(own for _, own in ranked))[:_MOST_NEIGHBOURS]]


def _relation(own: NDArray, windows: NDArray, neighbours: NDArray, floor: float) -> Relation:
    """Cochrane and Orcutt's rounds: an autoregression on the errors, then a whitened regression."""
    terms, errors = _terms(windows[:, neighbours]), own
    both = np.column_stack([terms, interpolated(own[:, None])])
    for _ in range(_ROUNDS):
        taps = np.append(1, -(WINDOWS @ autoregression(errors, floor)[0].coefficients[:-1])[::-1])
        white = scipy.signal.lfilter(np.trim_zeros(taps), 1, both - both[0], axis=0)[1:]
        white[np.isnan(own[1:]), -1] = np.nan
        found = Stepwise.fit(white[:, :-1], white[:, -1], floor)
        errors = own - found.predict(terms)
    # The baseline finds the constant, and allows for its error.
    slopes, covariance = found.coefficients[:-1], found.covariance[:-1, :-1]
    centring = np.vstack([np.eye(len(slopes)), -terms.mean(0)])
    return Relation(neighbours, Stepwise(centring @ slopes, centring @ covariance @ centring.T))
