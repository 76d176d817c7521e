"""The least and the greatest value that a target can take, and the point masses there."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component

_KNOTS = 12
_FEWEST_ROWS = 5
_LEAST_MASS = 0.02
_MAJOR_MASS = 1 / 3  # of the rows. So many are no fault, however far they lie from the rest.


class Bounds(Component):
    """The share of rows that lie on a bound is a piecewise linear function of the prediction."""

    limits: NDArray  # the floor and the ceiling; infinite where there is none
    knots: NDArray
    masses: NDArray  # (2, knots)

    @classmethod
    def fit(cls, y: NDArray, predicted: NDArray, zero: float) -> Self | None:
        """None if the rows show no bound. `zero` is where the user's 0 lies on the scale of y."""
        errors = np.abs(y - predicted)
        reach = 2 * np.minimum(errors, np.quantile(errors, 0.85)).mean()
        floors, ceilings = _point_masses(y), -_point_masses(-y)
        between = y[(y >= min(floors, default=-np.inf)) & (y <= max(ceilings, default=np.inf))]
        limits = np.array(
            [
                _floor(y, floors, between[~np.isin(between, ceilings)], zero, reach),
                -_floor(-y, -ceilings, -between[~np.isin(between, floors)], -zero, reach),
            ]
        )
        # Rows beyond a limit that were predicted there are no outliers, so they refute it.
        beyond = np.array([limits[0] - y, y - limits[1]])
        refuted = np.count_nonzero(errors < beyond / 2, axis=1) >= _FEWEST_ROWS
        limits = np.where(refuted, [-np.inf, np.inf], limits)
        if np.isinf(limits).all() or limits[0] >= limits[1]:
            return None
        knots = np.unique(np.quantile(predicted, np.linspace(0.02, 0.98, _KNOTS)))
        hats = np.array([np.interp(predicted, knots, peak) for peak in np.eye(len(knots))])
        on_bound, inside = y == limits[:, None], (y >= limits[0]) & (y <= limits[1])
        # The extra row keeps every value between the bounds possible.
        return cls(limits, knots, on_bound @ hats.T / (hats @ inside + 1))

    def mass(self, predicted: NDArray) -> NDArray:
        """On the floor and on the ceiling, (2, rows)."""
        return np.array([np.interp(predicted, self.knots, own) for own in self.masses])

    def holds(self, y: NDArray) -> NDArray:
        """Marks the values that lie on a point mass."""
        return np.isin(y, self.limits[self.masses.any(1)])

    def excludes(self, y: NDArray) -> NDArray:
        return (y < self.limits[0]) | (y > self.limits[1])


def _point_masses(y: NDArray) -> NDArray:
    """The lowest value that many rows share, unless it is only one step of several."""
    values, counts = np.unique(y, return_counts=True)
    steps_below = np.cumsum(counts * (counts > 1)) - counts
    lowest = np.flatnonzero(counts >= max(_FEWEST_ROWS, _LEAST_MASS * len(y)))[:1]
    found = values[lowest[steps_below[lowest] < counts[lowest] / 2]]
    return found[[_is_low(value, y) for value in found]]


def _is_low(value: float, y: NDArray) -> bool:
    return bool(np.sum(y > value) >= 2 * np.sum(y < value) + _FEWEST_ROWS)


def _floor(y: NDArray, masses: NDArray, others: NDArray, zero: float, reach: float) -> float:
    """A point mass or zero, if the rows stop there although errors of `reach` would cross it.

    `others` are the rows that a point mass at the other end neither holds nor excludes.
    """

    def count(low: float, high: float) -> int:
        return int(np.count_nonzero((y >= low) & (y < high)))

    def stops_the_rows(value: float) -> bool:
        # A tail thins out beyond the value, and outliers do not.
        near, far = count(value - reach, value), count(value - 5 * reach, value - reach)
        inside = count(value if value in sound else np.nextafter(value, np.inf), value + reach)
        return near <= far / 2 and inside >= max(_FEWEST_ROWS, 4 * near)

    def is_no_fault(value: float) -> bool:
        values, counts = np.unique(y[y >= value], return_counts=True)
        joins_the_rest = values[1] - value < reach and counts[0] >= 2 * np.median(counts[1:4])
        return bool(joins_the_rest or counts[0] > _MAJOR_MASS * len(others))

    sound = [value for value in masses if is_no_fault(value)]
    return next(filter(stops_the_rows, [*sound, *[zero] * _is_low(zero, y)]), -np.inf)
