"""Now and then the filters' members replace the plant's, and its limits and bands catch up.

A filter keeps its state near the measurements, so it cannot tell how its model does on its own.
A free run beside it can, and only the errors of that run are kept.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.identification.batches import roll
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.runner import Runner, is_wild

PERIOD = 32  # rows from one review to the next
LONGEST_RUN = 256
_QUICK, _SLOW = 0.2, 0.05  # the share of a review in the bands, after a change and otherwise
_FAR_TOO_WIDE = 0.1  # squared errors, as a share of what the band allows for
_PROBE, _DIVERGED = 512, 10.0  # steps, and times the range of the outputs
_MOVES = 12  # of an input that is wild, after which it is taken to be real


class Evidence(Component):
    """What has been met since the last review, in standard units."""

    state: NDArray  # of the free run
    steps: int  # since that began
    errors: NDArray  # (2, PERIOD, outputs): its own, and the same over its band's; NaN for none
    ranges: NDArray  # of the inputs and the outputs, side by side
    wild_range: NDArray  # of the inputs
    wild_moves: int = 0

    @classmethod
    def none(cls, ensemble: Ensemble) -> Self:
        inputs, outputs = ensemble.inputs, ensemble.outputs
        errors, ranges = (
            np.full((2, PERIOD, outputs), np.nan),
            np.full((2, inputs + outputs), np.nan),
        )
        return cls(np.zeros(sum(ensemble.sizes)), 0, errors, ranges, ranges[:, :inputs])

    def running(self, runner: Runner, u: NDArray, trusted: NDArray, first: int) -> Self:
        """Through rows of this period from the `first` on. Spikes are NaN in `trusted`."""
        after = self.replace(ranges=_holding(self.ranges, np.hstack([u, trusted])))
        if not runner.ensemble.inputs:
            return after
        (state,), (free,) = roll(runner.ensemble, self.state[None], u[None])
        free, errors = np.clip(np.nan_to_num(free, nan=1e9), -1e9, 1e9), self.errors.copy()
        band = runner.forecast_errors.half_width(np.full(len(u), LONGEST_RUN), free, 0.95) / 2.05
        errors[:, first : first + len(u)] = trusted - free, (trusted - free) / band
        return after.replace(state=state, steps=self.steps + len(u), errors=errors)

    def passing(self, runner: Runner, u: NDArray) -> Self:
        """Over inputs that are not learnt from, of which the first was passed before."""
        moves = (is_wild(u, runner.input_range)[1:] & (np.abs(np.diff(u, axis=0)) > 0)).any(1)
        wild_range = _holding(self.wild_range, u[1:][moves])
        return self.replace(wild_range=wild_range, wild_moves=self.wild_moves + int(moves.sum()))

    def reviewed(
        self, runner: Runner, error: NDArray, challenger: Ensemble, changed: bool
    ) -> tuple[Self, Runner, NDArray]:
        """Also gives the next runner, and the RMSE of its free runs after `error`."""
        runner, error = _calibrated(runner, error, self.errors, _QUICK if changed else _SLOW)
        u, y = np.hsplit(self.ranges, [challenger.inputs])
        is_real, outputs = self.wild_moves >= _MOVES, _holding(runner.output_range, y)
        runner = runner._replace(
            input_range=_holding(
                runner.input_range, np.vstack([u, self.wild_range]) if is_real else u
            ),
            output_range=outputs,
            gate=runner.gate
            * np.fmax(np.ptp(outputs, axis=0) / np.ptp(runner.output_range, axis=0), 1),
        )
        rival = runner._replace(ensemble=challenger)
        reach = _reach(rival, self.state)
        if reach < _DIVERGED * np.abs(outputs).max() or reach < _reach(runner, self.state):
            runner = rival
        after = self.none(challenger).replace(state=self.state, steps=self.steps)
        if not is_real and np.isnan(u).all():
            after = after.replace(wild_range=self.wild_range, wild_moves=self.wild_moves)
        return after, runner, error


def _holding(limits: NDArray, values: NDArray) -> NDArray:
    both = np.vstack([limits, values])
    return np.stack([np.fmin.reduce(both), np.fmax.reduce(both)])


def _reach(runner: Runner, state: NDArray) -> float:
    """The largest output of a long free run on random steps within the range of the inputs."""
    low, high = runner.input_range
    steps = np.random.default_rng(0).uniform(low, high, (_PROBE // 8, len(low)))
    free = roll(runner.ensemble, state[None], np.repeat(steps, 8, axis=0)[None])[1]
    return np.nan_to_num(np.abs(free).max(), nan=np.inf, posinf=np.inf)


def _calibrated(runner: Runner, error: NDArray, errors: NDArray, step_size: float) -> tuple:
    """The far band and the RMSE, each moved towards these `errors`."""
    count = np.isfinite(errors[0]).sum(0)
    squares, standardised = (
        np.nansum(errors[0] ** 2, 0),
        np.nansum(np.minimum(errors[1] ** 2, 16), 0),
    )
    mean, latest = (standardised + 1e-3) / (count + 1e-3), squares / np.maximum(count, 1)
    # After a change, a band can be so wide that small steps would take long to mend it.
    change = step_size * (mean - 1) + np.minimum(np.log(mean / _FAR_TOO_WIDE), 0)
    share = np.where(latest < _FAR_TOO_WIDE * error**2, 2 * step_size, step_size) * count / PERIOD
    bands = runner.forecast_errors.widened(0 * change, change / 2 * count / PERIOD)
    return runner._replace(forecast_errors=bands), np.sqrt(error**2 + share * (latest - error**2))
