"""Now and then the filters' members may replace the plant's, and its limits and bands catch up.

A filter keeps its state near the measurements, so it can drift into a model that is poor or
unstable on its own without noticing. Only free runs over the latest rows can tell.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.data.lags import age, drives, lagged, regress, runs, with_constant
from jwnn.data.spikes import gate_for
from jwnn.identification.batches import Started, roll, start
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.plans import SERIES_HORIZON
from jwnn.identification.runner import Runner

PERIOD = 32  # rows from one review to the next
JUDGED = 256  # the latest rows, on which ensembles are compared
_ORIGINS = 128
_FADING = 128  # rows, in which the weight of an error falls by e
_QUICK, _SLOW = 0.2, 0.05  # the share of a review in the bands, after a change and otherwise
_FAR_TOO_WIDE = 0.1  # squared errors, as a share of what the band allows for
_CLEAR = 0.2  # of the squared errors
_PROBE = 1024
_WILD = 10.0  # times a range


class Window(NamedTuple):
    """The latest rows, oldest first, in standard units."""

    u: NDArray
    y: NDArray
    spikes: NDArray  # the probability of one; NaN where a row was not judged
    live: NDArray  # False where no lag may reach across

    @property
    def trusted(self) -> NDArray:
        return np.where(self.spikes < 0.5, self.y, np.nan)

    def started(self, runner: Runner, origins: NDArray) -> Started:
        y = np.where(self.spikes > 0.5, np.nan, self.y)
        u = np.where(self.live[:, None], self.u, np.nan)
        return start(runner.ensemble, u, y, origins, runner.gate)


class _Forecasts(NamedTuple):
    """Each is (origins, steps) or (origins, steps, outputs)."""

    rows: NDArray
    predicted: NDArray
    errors: NDArray  # NaN where there is nothing to compare


class Review(NamedTuple):
    runner: Runner
    error: NDArray  # the RMSE of the plant's free runs on rows that it had not learnt
    misfit: float = 0.0  # the variance in the challenger's errors that it ought to explain


def review(
    runner: Runner, error: NDArray, challenger: Ensemble, window: Window, changed: bool
) -> Review:
    runner = _with_limits(runner, window)
    origins, steps = _origins(runner.ensemble, window)
    if not len(origins):
        return Review(runner, error)
    rival = runner._replace(ensemble=challenger)
    old, new = (_forecasts(one, window, origins, steps) for one in (runner, rival))
    forecast_errors, error = _calibrated(
        runner, error, old, len(window.y), _QUICK if changed else _SLOW
    )
    if _loss(new) < _loss(old):
        reach = _reach(rival, window, origins[-1:])
        bound = _WILD * np.abs(runner.output_range).max()
        runner = rival if reach < bound or reach < _reach(runner, window, origins[-1:]) else runner
    return Review(
        runner._replace(forecast_errors=forecast_errors), error, _misfit(new, window, challenger)
    )


def _misfit(run: _Forecasts, window: Window, ensemble: Ensemble) -> float:
    """What a linear correction, found on each half of a free run, takes off the other's errors.

    Wrong dynamics show in brief, smooth errors after each move of the inputs. Sample by sample,
    those look like a disturbance, but that does not answer the inputs alike in both halves.
    """
    if not ensemble.inputs or run.rows.size < JUDGED // 2:
        return 0.0
    rows, predicted, errors = (part[0, -JUDGED * 3 // 4 :] for part in run)
    inputs = drives(window.u, ensemble.groups[0].delays, 2 * ensemble.inputs, rows)
    X = with_constant(lagged(predicted, range(3)), inputs)
    X /= np.fmax.reduce(np.abs(X), initial=1)  # so that the ridge holds however large they are
    halves = np.array_split(np.arange(len(rows))[2:], 2)
    left = [
        errors[other] - X[other] @ regress(X[own], errors[own], 1e-7)
        for own, other in (halves, halves[::-1])
    ]
    before = np.array([np.nansum(errors[half] ** 2, 0) for half in halves[::-1]])
    gained = before - [np.nansum(own**2, 0) for own in left]
    clear = (gained > _CLEAR * before).all(0)
    return float(np.max(clear * gained.min(0) / len(halves[0])))


def _with_limits(runner: Runner, window: Window) -> Runner:
    """A wild input counts once it has lasted, and a spike never does."""

    def holding(limits: NDArray, values: NDArray) -> NDArray:
        both = np.vstack([limits, values])
        return np.stack([np.nanmin(both, 0), np.nanmax(both, 0)])

    middle = np.sort(window.u[-PERIOD:], axis=0)[[PERIOD // 4, -PERIOD // 4]]
    return runner._replace(
        gate=np.fmax(runner.gate, gate_for(window.trusted)),
        input_range=holding(runner.input_range, np.vstack([window.u[window.live], middle])),
        output_range=holding(runner.output_range, window.trusted),
    )


def _origins(ensemble: Ensemble, window: Window) -> tuple[NDArray, int]:
    """Where the runs that judge an ensemble start, and how many steps they take."""
    if not ensemble.inputs:
        ages = age(window.live)
        ready = ages[SERIES_HORIZON - 1 :] >= ensemble.warmup + SERIES_HORIZON - 1
        ready &= np.isfinite(lagged(window.trusted, [1, 2])).all(1)[: len(ready)]
        return np.flatnonzero(ready)[-_ORIGINS:], SERIES_HORIZON
    for first, stop in runs(window.live)[::-1]:
        origin = first + min(ensemble.reach, (stop - first) // 2)
        if np.isfinite(window.y[first:origin]).any(1).sum() >= max(ensemble.history, 8):
            return np.array([origin]), stop - origin
    return np.zeros(0, int), 0


def _forecasts(runner: Runner, window: Window, origins: NDArray, steps: int) -> _Forecasts:
    rows = origins[:, None] + np.arange(steps)
    started = window.started(runner, origins)
    free = roll(runner.ensemble, started.states, window.u[rows])[1]
    free = np.clip(
        np.nan_to_num(runner.forecast_errors.corrected(free, started.errors), nan=1e9), -1e9, 1e9
    )
    return _Forecasts(rows, free, window.trusted[rows] - free)


def _loss(forecasts: _Forecasts) -> float:
    squares = forecasts.errors**2 * np.exp(forecasts.rows / _FADING)[..., None]
    return np.log(np.nansum(squares, (0, 1)) + 1e-300).sum()


def _reach(runner: Runner, window: Window, origin: NDArray) -> float:
    """The largest output of a long free run on the latest inputs, over and over."""
    states = window.started(runner, origin).states
    u = window.u[window.live]
    free = roll(runner.ensemble, states, u[None, np.arange(_PROBE) % len(u)])[1]
    return np.nan_to_num(np.abs(free).max(), nan=np.inf, posinf=np.inf)


def _calibrated(
    runner: Runner, error: NDArray, old: _Forecasts, rows: int, step_size: float
) -> tuple:
    """The bands and the RMSE, each moved towards the errors on the rows since the last review."""
    forecast_errors, new = runner.forecast_errors, old.rows >= rows - PERIOD
    horizons = (old.rows - old.rows[:, :1] + 1)[new]
    errors, predicted = old.errors[new], old.predicted[new]
    known = np.isfinite(errors)
    squares = np.where(known, errors, 0) ** 2
    standardised = np.minimum(
        squares / (forecast_errors.half_width(horizons, predicted, 0.95) / 2.05) ** 2, 16
    )
    far = forecast_errors.farness(horizons)[:, None]

    def step(weights: NDArray) -> NDArray:
        total = weights.sum(0)
        mean = ((weights * standardised).sum(0) + 1e-3) / (total + 1e-3)
        # After a change, a band can be so wide that small steps would take long to mend it.
        change = step_size * (mean - 1) + np.minimum(np.log(mean / _FAR_TOO_WIDE), 0)
        return change / 2 * total / (total + PERIOD / 8)

    latest = squares.sum(0) / np.maximum(known.sum(0), 1)
    share = np.where(latest < _FAR_TOO_WIDE * error**2, 2 * step_size, step_size)
    error = np.sqrt(error**2 + share * known.sum(0) / max(len(known), PERIOD) * (latest - error**2))
    return forecast_errors.widened(step(known * (1 - far)), step(known * far)), error
