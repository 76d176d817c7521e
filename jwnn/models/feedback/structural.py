"""Harvey's structural model of a series: a trend, a season and what passes, each with its noise."""

from itertools import accumulate
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array

from jwnn._support.shapes import Params
from jwnn.models.feedback.base import Feedback

# The state of one output: level, drift, slope, a brief and a lasting deviation, and the season.
_DECAYS = np.array([1, 1, 0.9, 0.6, 0.92])
_UNKNOWN_LEVEL = 1e3  # a variance, in standard units
LEAST_VARIANCE = 1e-10  # that the noise has beside its own
_ROUGHNESS = np.array([[3], [0]])  # the powers of the frequency by which harmonics fade


class Variances(NamedTuple):
    """Of the measurement, and of each part: in a step, or in all if the part stays as it is."""

    noise: Any
    level: Any
    drift: Any
    slope: Any
    brief: Any
    lasting: Any
    smooth_season: Any
    rough_season: Any
    smooth_change: Any
    rough_change: Any


class Structural(Feedback, listed=False):
    """v = (y, next state), with y = bias + knee·sinh((signal + shift)/gain) for each output.

    With a low knee the parts multiply, and with a high one they add. A Kalman filter finds the
    state, from the "variances". The methods that name no output are for one, in NumPy or JAX.
    """

    @classmethod
    def with_season(cls, season: int, outputs: int = 1) -> Structural:
        """A `season` of 1 is none."""
        return cls(None, (len(_DECAYS) + season) * outputs, 0, outputs)

    @property
    def season(self) -> int:
        return self.order // self.outputs - len(_DECAYS)

    @property
    def reading(self) -> Any:
        """The signal is this times the state."""
        return np.append([1.0, 0, 0, 1, 1], np.eye(1, self.season))

    def readings(self, steps: int) -> Any:
        """The same for the signal at each of the next `steps`."""
        transition = scipy.sparse.csr_array(self.moved(np.eye(len(self.reading))).T)
        return np.array(
            list(
                accumulate(range(steps - 1), lambda row, _: transition @ row, initial=self.reading)
            )
        )

    @property
    def shifts(self) -> Any:
        """The directions in which a change lasts: of the level, and of this phase of the season."""
        return np.eye(len(self.reading))[[0, len(_DECAYS)]]

    def moved(self, state: Any) -> Any:
        """A step later. The state is on the first axis."""
        xp, season = state.__array_namespace__(), state[len(_DECAYS) :]
        level = state[0] + state[1] + state[2]
        others = (decay * state[index] for index, decay in enumerate(_DECAYS.tolist()) if index)
        return xp.concat([xp.stack([level, *others]), season[1:], season[:1]])

    def covariances(self, variances: Any) -> tuple[Any, Any]:
        """Of the first state, and of what each step adds to it."""
        xp, own, count = variances.__array_namespace__(), Variances(*variances), len(_DECAYS)
        steps = xp.stack([own.level, 0 * own.drift, own.slope, own.brief, own.lasting])
        first = xp.stack([0 * own.level + _UNKNOWN_LEVEL, own.drift])
        first = xp.concat([first, steps[2:] / (1 - _DECAYS[2:] ** 2)])

        phases = np.arange(self.season)
        powers = np.minimum(phases, self.season - phases).clip(1.0) ** -_ROUGHNESS * (phases > 0)
        by_lag = np.fft.ifft(powers / (powers.mean(1, keepdims=True) + 1e-300)).real

        def joined(trend: Any, smooth: Any, rough: Any) -> Any:
            season = (smooth * by_lag[0] + rough * by_lag[1])[phases[:, None] - phases]
            return xp.pad(xp.diag(trend), (0, self.season)) + xp.pad(season, (count, 0))

        # A season changes as much in one cycle, however many samples that has.
        changes = own.smooth_change / self.season, own.rough_change / self.season
        return joined(first, own.smooth_season, own.rough_season), joined(steps, *changes)

    @staticmethod
    def warped(params: Params, y: Any) -> Any:
        xp = y.__array_namespace__()
        return params["gain"] * xp.asinh((y - params["bias"]) / params["knee"]) - params["shift"]

    @staticmethod
    def unwarped(params: Params, signal: Any) -> Any:
        xp = signal.__array_namespace__()
        return params["bias"] + params["knee"] * xp.sinh(
            (signal + params["shift"]) / params["gain"]
        )

    @staticmethod
    def slope(params: Params, y: Any) -> Any:
        """Of y by the signal."""
        return (params["knee"] ** 2 + (y - params["bias"]) ** 2) ** 0.5 / params["gain"]

    def respond(self, params: Params, state: Array, drive: Array) -> Array:
        by_output = state.reshape(self.outputs, -1)
        y = self.unwarped(params, by_output @ self.reading.astype(state.dtype))
        return jnp.concatenate([y, self.moved(by_output.T).T.ravel()])

    def advance(self, state: Array, v: Array, measured: Array | int, trust: Array) -> Array:
        return v[self.outputs :]
