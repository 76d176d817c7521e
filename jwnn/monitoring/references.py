"""A fitted model or a plant as a reference. Each reads its inputs and then its targets."""

from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import runs
from jwnn.identification.batches import roll, start
from jwnn.identification.result import Dynamics
from jwnn.monitoring.baseline import Residuals
from jwnn.noise.distribution import Noise
from jwnn.regression.result import Regression

_IMAGINED = 20_000  # rows, drawn from a model's own noise where there are no healthy ones
_LONG_RUN, _ECHOES = 512, 64  # steps
_SLOW = 0.9  # the pole of errors that a plant's forecasts know nothing of


class Predictions(NamedTuple):
    """A residual is in units of the noise that the model expects at its row."""

    fitted: Regression

    def residuals(self, rows: NDArray) -> tuple[Self, Residuals]:
        fitted, uncertainty = self.fitted, self.fitted.uncertainty
        X, y = np.hsplit(rows, [len(fitted.inputs.features)])
        X, y = fitted._standard(X), fitted.scaling.standard_y(y)
        predicted = fitted._predict(X)
        values = (y - predicted) / uncertainty.whole_scale(X, predicted)
        for target, noise in enumerate(uncertainty.noises):
            if noise.bounds is not None:  # a value may rest on one, where the model expects it to
                side = y[:, target] == noise.limits[:, None]
                rests = (side & (noise.bounds.mass(predicted[:, target]) > 0.01)).any(0)
                values[rests, target] = y[rests, target] = np.nan
        return self, _plain(values, y)

    def imagined(self) -> Residuals:
        rng, uncertainty = np.random.default_rng(0), self.fitted.uncertainty
        X = uncertainty.landmarks
        usual = np.median(uncertainty.noise(X, self.fitted._predict(X)), axis=0)

        def drawn(noise: Noise, scale: float) -> NDArray:
            free = noise.replace(bounds=None)
            inliers = free.quantile(rng.random(_IMAGINED), np.zeros(1), np.ones(1))
            outliers = rng.standard_t(2, _IMAGINED) * noise.mixture.width / scale
            return np.where(rng.random(_IMAGINED) < noise.mixture.share, outliers, inliers)

        values = np.column_stack(list(map(drawn, uncertainty.noises, usual, strict=True)))
        return _plain(values, _rounded(values * usual, self.fitted.scaling.noise_floor))


class FreeRun(NamedTuple):
    """A plant's free run, which no fault of a sensor can lead astray, in units of its band."""

    plant: Dynamics
    first_rows: NDArray  # since the last break, until they are enough to find the state from
    state: NDArray | None = None
    steps: int = 0

    @classmethod
    def of(cls, plant: Dynamics) -> Self:
        return cls(plant, np.zeros((0, plant.ensemble.inputs + plant.ensemble.outputs)))

    def residuals(self, rows: NDArray) -> tuple[FreeRun, Residuals]:
        u, y = np.hsplit(rows, [self.plant.ensemble.inputs])
        u, y = self.plant.scaling.standard_x(u), self.plant.scaling.standard_y(y)
        live = self.plant._runner.is_live(u)
        after, values = self, np.full_like(y, np.nan)
        for first, stop in runs(live):
            after = self.of(self.plant) if first else after
            after, found = after._unbroken(u[first:stop], y[first:stop])
            values[stop - len(found) : stop] = found
        return after if live[-1] else self.of(self.plant), _plain(values, y)

    def imagined(self) -> Residuals:
        """Errors that last as the plant's forecasts expect, and slow ones up to a long run's."""
        plant, rng = self.plant, np.random.default_rng(0)
        middle = plant.output_range.mean(0, keepdims=True)
        near, far = (_band(plant, np.array([steps]), middle)[0] for steps in (1, _LONG_RUN))
        echoes = _echoes(plant, near) / far
        quick, slow = rng.standard_normal((2, _IMAGINED, len(far)))
        slow = scipy.signal.lfilter([np.sqrt(1 - _SLOW**2)], [1, -_SLOW], slow, axis=0)
        values = scipy.signal.fftconvolve(quick, echoes, axes=0)[:_IMAGINED]
        values += slow * np.sqrt(np.maximum(1 - (echoes**2).sum(0), 0))
        return _plain(values, _rounded(values * far, plant.scaling.noise_floor))

    def _unbroken(self, u: NDArray, y: NDArray) -> tuple[Self, NDArray]:
        """Gives the residuals of the last of these rows, from where the state is known."""
        plant, ensemble, state = self.plant, self.plant.ensemble, self.state
        if state is None:
            rows = np.vstack([self.first_rows, np.hstack([u, y])])
            u, y = np.hsplit(rows, [ensemble.inputs])
            ready = plant._runner.can_start(np.ones(len(y), bool), y)
            if not ready.any():
                return self._replace(first_rows=rows[-ensemble.reach :]), y[:0]
            origin = ready.argmax(keepdims=True) + 1
            state = start(ensemble, u, y, origin, plant.gate).states
            u, y = u[origin[0] :], y[origin[0] :]
        if not len(u):
            return self._replace(state=state), y
        state, (free,) = roll(ensemble, state, u[None])
        horizons = np.maximum(self.steps + 1 + np.arange(len(u)), _LONG_RUN)
        after = self._replace(state=state, steps=self.steps + len(u))
        return after, (y - free) / _band(plant, horizons, free)


class NextSample(NamedTuple):
    """A series has no input to run on, so each sample is forecast from those before it."""

    plant: Dynamics
    latest: NDArray

    def residuals(self, rows: NDArray) -> tuple[Self, Residuals]:
        plant = self.plant
        y = np.vstack([self.latest, plant.scaling.standard_y(rows)])
        # It runs away from readings far beyond any that it knows, and those alarm anyway.
        known = np.clip(y, *(plant.output_range + np.outer([-3, 3], np.ptp(plant.output_range, 0))))
        predicted = plant._runner.ahead(y[:, :0], known, 1)[-len(rows) :]
        values = (y[-len(rows) :] - predicted) / _band(plant, np.ones(len(rows)), predicted)
        return self._replace(latest=y[-plant.ensemble.reach :]), _plain(values, rows)

    def imagined(self) -> Residuals:
        plant, shape = self.plant, (_IMAGINED, self.plant.ensemble.outputs)
        values = np.random.default_rng(0).standard_normal(shape)
        noise = _band(plant, np.ones(1), plant.output_range.mean(0, keepdims=True))
        return _plain(values, _rounded(values * noise, plant.scaling.noise_floor))


def _echoes(plant: Dynamics, errors: NDArray) -> NDArray:
    """These `errors` in the last sample before a forecast at rest, and how far they move it."""
    runner, ensemble = plant._runner, plant.ensemble
    u = np.zeros((ensemble.reach + _ECHOES, ensemble.inputs))
    y = roll(ensemble, runner.at_rest(u[0]).state[None], u[None, : ensemble.reach])[1][0]

    def forecast(y: NDArray) -> NDArray:
        started = runner.started(u, y)
        free = roll(ensemble, started.states, u[None, :_ECHOES])[1]
        return plant.forecast_errors.corrected(free, started.errors)[0]

    return np.vstack([errors, forecast(np.vstack([y[:-1], y[-1] + errors])) - forecast(y)])


def _band(plant: Dynamics, horizons: NDArray, predicted: NDArray) -> NDArray:
    """The standard deviation of normal errors that have the plant's 95 % band."""
    return plant.forecast_errors.half_width(horizons, predicted, 0.95) / 1.96


def _plain(values: NDArray, readings: NDArray) -> Residuals:
    return Residuals(values, np.zeros_like(values), np.zeros_like(values), readings)


def _rounded(noise: NDArray, floor: NDArray) -> NDArray:
    """What the sensors would read at rest. A floor is a quarter of their resolution."""
    return np.round(noise / (4 * floor))
