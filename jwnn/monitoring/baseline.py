"""How each sensor's residual behaves in health, and how unusual a later one is.

Its own past foretells a part of it. What is left is white, so the detector's limits hold for it.
A fault is kept out of that past, or it would soon be foretold too.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.data.lags import runs
from jwnn.monitoring.autoregression import WINDOWS, autoregression
from jwnn.monitoring.normal_scores import SCORES, quantiles, resolution, student
from jwnn.monitoring.past import UNKNOWN
from jwnn.monitoring.stepwise import spread

_GATE, _RETURN = 5.0, 2.0  # in σ: an innovation that is kept out, and one that ends a fault
_CAUTION = 20.0  # an error in a coefficient lasts, so it adds up as that many rows of noise do
_REPEAT_TAIL = 6.0  # runs of equal readings thin out with this power of their length
_LEVEL = 9  # rows, whose median is the level
_STRETCH = 32  # rows. However white they look, so many count as one in judging the level.
_BLUR = 0.7  # of a coarse sensor's step, so that a flicker between two is no fault
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and so follow no signal
_SPANS = np.array([1, 2, 4, 8, 16, 32])


class Residuals(NamedTuple):
    """What a reference makes of some rows, with the sensors on the last axis."""

    values: Any
    doubts: Any  # from gaps in what the prediction reads
    leverage: Any  # the variance of the prediction, over that of the noise
    readings: Any


class Unusual(NamedTuple):
    """Of one row. In health the first two are standard normal."""

    innovation: Array
    level: Array
    repeat_surprise: Array
    residual: Array  # in standard deviations, and without a bound
    size: Array  # the same for the larger of the residual and its innovation


class Baseline(Component):
    """Of one sensor. Those of several are stacked. All but the first two are in `spread`s."""

    centre: Any
    spread: Any
    coefficients: Any  # of the autoregression, with their `covariance`
    covariance: Any
    noise: Any  # σ of its innovations
    innovations: Any  # those that have each of the normal scores, in σ
    levels: Any  # the same for the residuals themselves
    wander: Any  # how far those move in each of some spans of rows
    farthest: Any  # and in any span
    repeats: Any  # how often a reading is usually repeated
    past: Any  # the latest residuals, oldest first, over the doubt of each
    latest: Any  # the last few, whether or not they are sound
    sound: Any = 0.0  # the last that was
    held_for: Any = 0.0  # rows since then
    reading: Any = np.nan
    repeated: Any = 0.0

    @classmethod
    def fit(cls, healthy: Residuals, floor: float) -> Self:
        """`floor` is the least noise that the sensor can show."""
        values = np.where(healthy.doubts > floor, np.nan, healthy.values)
        # A reading says only roughly where, within its step, the truth lies.
        blur = max(floor, _BLUR * resolution(values))
        dither = blur * scipy.special.ndtri(np.arange(1, len(values) + 1) * _GOLDEN % 1)
        centre, size = np.nanmedian(values + dither), spread(values + dither, blur)
        values, dither, blur = (values - centre) / size, dither / size, blur / size
        usual = np.where(np.abs(values) < 2 * _GATE, values, np.nan)
        own_past, foretold = autoregression(usual, blur)
        errors = values - foretold + dither
        noise = spread(errors, blur)

        # The long-run variance says how many independent values the record is worth.
        reversion, count = max(1 - own_past.coefficients[:-1].sum(), 0), np.isfinite(values).sum()
        degrees = max(count * (reversion / noise) ** 2 - 3, 1)
        medians = np.median(sliding_window_view((values + dither)[np.isfinite(values)], _LEVEL), 1)
        levels = student(min(degrees, count / _STRETCH)) * max(medians.std(), blur / 2)
        moves = [np.sqrt(np.nanmean((usual[lag:] - usual[:-lag]) ** 2)) for lag in _SPANS]
        farthest = np.sqrt(2) * np.interp(_GATE, SCORES, student(degrees)) / _GATE
        return cls(
            centre,
            size,
            *own_past,
            noise,
            quantiles(errors / noise),
            levels,
            np.fmax.accumulate(np.fmax(moves, noise)),
            farthest,
            _usual_repeats(healthy.readings),
            np.outer([0, farthest], np.ones(len(WINDOWS))),
            np.zeros(_LEVEL),
        )

    def after(self, row: Residuals, suspect: Array) -> tuple[Self, Unusual]:
        """One row on. `suspect` says whether the sensor's level is in alarm."""
        value, doubt = (row.values - self.centre) / self.spread, row.doubts / self.spread
        terms, doubts = self.past @ WINDOWS
        terms, slopes = jnp.append(terms, 1), self.coefficients[:-1]
        uncertain = terms @ self.covariance @ terms + row.leverage * (1 - slopes.sum()) ** 2
        variance = self.noise**2 * (1 + _CAUTION * uncertain) + row.leverage * self.noise**2
        variance += doubt**2 + (doubts @ jnp.abs(slopes)) ** 2
        innovation = (value - terms @ self.coefficients) / jnp.sqrt(variance)
        level = value / jnp.sqrt(1 + _CAUTION * row.leverage * self.noise**2 + doubt**2)

        latest = jnp.append(self.latest[1:], jnp.nan_to_num(level))
        is_sound = jnp.abs(innovation) < jnp.where(suspect, _RETURN, _GATE)
        after = self._remembering(value, doubt, is_sound & (doubt < UNKNOWN / 100))
        after, surprise = after.replace(latest=latest)._counting_repeats(row.readings)
        return after, Unusual(
            jnp.interp(innovation, self.innovations, SCORES),
            jnp.interp(jnp.median(latest) + 0 * level, self.levels, SCORES),
            surprise,
            level,
            jnp.maximum(jnp.abs(innovation), jnp.abs(level) * np.sqrt(2) / self.farthest),
        )

    def _remembering(self, value: Array, doubt: Array, is_sound: Array) -> Self:
        """The last sound value stands in for others, and fades as a healthy one would."""
        held_for = jnp.where(is_sound, 0, self.held_for + 1)
        moved = jnp.interp(held_for, _SPANS, self.wander) * jnp.maximum(held_for / _SPANS[-1], 1)
        moved = jnp.minimum(moved, self.farthest)
        held = self.sound * (1 - (moved / self.farthest) ** 2), jnp.maximum(self.past[1, -1], moved)
        newest = jnp.where(is_sound, jnp.stack([value, doubt]), jnp.stack(held))
        return self.replace(
            past=jnp.column_stack([self.past[:, 1:], newest]),
            sound=jnp.where(is_sound, value, self.sound),
            held_for=held_for,
        )

    def _counting_repeats(self, reading: Array) -> tuple[Self, Array]:
        """With −ln of a repeat's chance, for a geometric run whose mean is uncertain."""
        repeats, missing = reading == self.reading, jnp.isnan(reading)
        surprise = jnp.log1p(1 / (self.repeats + self.repeated / _REPEAT_TAIL))
        after = self.replace(
            reading=jnp.where(missing, self.reading, reading),
            repeated=jnp.where(repeats, self.repeated + 1, self.repeated * missing),
        )
        return after, jnp.select([repeats, missing], [surprise, jnp.nan], -jnp.inf)


def fit_baselines(healthy: Residuals, floors: NDArray) -> Baseline:
    each = (Residuals(*own) for own in np.transpose(healthy, (2, 0, 1)))
    fitted = map(Baseline.fit, each, floors, strict=True)
    return jax.tree.map(lambda *own: np.stack(own), *fitted)


def _usual_repeats(readings: NDArray) -> float:
    """The mean number of repeats in the run that a row lies in, which long runs dominate."""
    present = readings[np.isfinite(readings)]
    lengths = np.diff(runs(np.diff(present) == 0))[:, 0]
    return float((lengths @ (lengths + 1.0) + 1) / (len(present) + 1))
