"""Starting and running an ensemble on records with gaps, and noticing when it diverges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import DivergenceError, InputError
from jwnn._support.notes import note
from jwnn.data.lags import age, interpolated
from jwnn.data.spikes import screen, spike_probability
from jwnn.identification.batches import Started, roll, start
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.forecast_errors import ForecastErrors
from jwnn.identification.records import find_live
from jwnn.identification.resting import Rest, find_rest

_DIVERGED = 300.0  # times the training range
_WILD = 10.0  # times the training range
_SETTLING = 10
_ORIGINS_AT_ONCE = 4096


class Runner(NamedTuple):
    """The parts of a plant that its predictions need. Everything is in standard units."""

    ensemble: Ensemble
    forecast_errors: ForecastErrors
    gate: NDArray
    input_range: NDArray
    output_range: NDArray

    def _has_history(self, u: NDArray, y: NDArray) -> NDArray:
        """For each sample, whether the state after it can be found."""
        run = np.minimum(age(np.isfinite(u).all(1)) + 1, self.ensemble.warmup)
        counts = np.append(0, np.cumsum(np.isfinite(y).any(1)))
        return counts[1:] - counts[np.arange(1, len(counts)) - run] >= self.ensemble.history

    def _has_lead(self, u: NDArray) -> NDArray:
        """For each sample, whether the inputs are known that act in the history before it."""
        return age(np.isfinite(u).all(1)) + 1 >= self.ensemble.lead + self.ensemble.history

    def is_live(self, u: NDArray) -> NDArray:
        """For each sample, whether all its inputs are there and are measurements."""
        return (np.isfinite(u) & ~is_wild(u, self.input_range)).all(1)

    def can_start(self, live: NDArray, y: NDArray) -> NDArray:
        """For each sample, whether a stream's state after it can be found from the `live` ones.

        It takes more than the fewest, so that noise or a spike does not decide the state.
        """
        ensemble, u = self.ensemble, np.where(live, 0, np.nan)[:, None]
        settled = age(live) + 1 >= min(ensemble.history + _SETTLING, ensemble.warmup)
        return settled & self._has_history(u, y) & self._has_lead(u)

    def started(self, u: NDArray, y: NDArray) -> Started:
        reach = slice(max(len(y) - self.ensemble.warmup - self.ensemble.span, 0), len(y))
        u, y = u[reach], y[reach]
        if not (len(y) and self._has_history(u, y)[-1]):
            whole = (
                np.isfinite(y).any(1)
                & (age(np.isfinite(u).all(1)[::-1]) == np.arange(len(y)))[::-1]
            )
            raise InputError(
                f"This model needs at least {self.ensemble.history} past outputs to start from, "
                f"and reads up to {self.ensemble.warmup}, with no gap in the inputs among them; "
                f"there are {whole[-self.ensemble.warmup :].sum()}."
            )
        if not self._has_lead(u)[-1]:
            note(
                f"Inputs take up to {self.ensemble.lead} samples to act, so those before the "
                f"first row are taken to equal it. A warm-up of {self.ensemble.reach} avoids that."
            )
        return start(self.ensemble, u, y, np.array([len(y)]), self.gate)

    def at_rest(self, u: NDArray, y: NDArray | None = None) -> Rest:
        if not np.isfinite(u).all():
            raise InputError("To start from rest, every input must have a value.")
        ensemble, rows = self.ensemble, self.ensemble.warmup + self.ensemble.span
        held = np.zeros((1, ensemble.outputs)) if y is None else y
        state = self.started(np.tile(u, (rows, 1)), np.tile(held, (rows, 1))).states
        return find_rest(ensemble, state[0], u)

    def free_run(self, state: NDArray, u: NDArray) -> NDArray:
        def through(filler: NDArray) -> NDArray:
            return roll(self.ensemble, state, np.where(np.isnan(u), filler, u)[None])[1][0]

        if not len(u):
            return np.zeros((0, self.ensemble.outputs))
        if not np.isnan(u).any():
            return self._checked(through(self.input_range[0]), u)
        # No lag bridges a gap: a row stands only once the missing value no longer matters to it.
        free = self._checked(through(interpolated(u)), u)
        spread = np.abs(through(self.input_range[0]) - through(self.input_range[1]))
        spread = np.maximum(spread, np.roll(spread, -1, 0) * (spread > 0))  # it can cross zero
        noise = self.forecast_errors.half_width(np.full(len(u), len(u)), free, 0.68)
        unknown = ~(spread <= noise) | np.isnan(u).any(1, keepdims=True)
        note(f"{unknown.any(1).sum()} sample(s) lack an input or depend on one, and stay empty.")
        return np.where(unknown, np.nan, free)

    def extrapolated(self, state: NDArray, u: NDArray, free: NDArray) -> NDArray:
        """How much of the `free` run may be owed to inputs beyond the training range.

        Where the model levels off there, the same move back into the range stands for it.
        """
        u = interpolated(u)
        within = np.clip(u, *self.input_range)
        if np.allclose(u, within):
            return np.zeros_like(free)
        mirrored = np.clip(2 * within - u, *self.input_range)
        held, back = (roll(self.ensemble, state, own[None])[1][0] for own in (within, mirrored))
        return np.fmax(np.abs(free - held), np.abs(back - held))

    def ahead(self, u: NDArray, y: NDArray, steps: int) -> NDArray:
        predicted = np.full_like(y, np.nan)
        ready = self._has_history(u, y) & self._has_lead(u)
        origins = np.flatnonzero(ready[: max(len(y) - steps, 0)]) + 1
        origins = origins[age(np.isfinite(u).all(1))[origins + steps - 1] >= steps]
        at_once = max(1, _ORIGINS_AT_ONCE // (1 + steps // 64))
        for first in range(0, len(origins), at_once):
            own = origins[first : first + at_once]
            started = start(self.ensemble, u, y, own, self.gate)
            free = roll(self.ensemble, started.states, u[own[:, None] + np.arange(steps)])[1]
            free = self._checked(
                self.forecast_errors.corrected(free, started.errors)[:, -1], u, own + steps
            )
            predicted[own + steps - 1] = free
        return predicted

    def cleaned(self, u: NDArray, y: NDArray, floor: NDArray) -> tuple[NDArray, NDArray]:
        """`y` with spikes and gaps filled from both sides, and its outlier probabilities."""
        filled, suspect, standardised = screen(u, y, find_live(u, y), floor)
        # What a line through the neighbours cannot explain, the model often can.
        predicted = self.ahead(u, np.where(suspect, np.nan, y), 1)
        sigma = self.forecast_errors.half_width(np.ones(len(y)), predicted, 0.68)
        probability = spike_probability(np.fmin(standardised, np.abs(y - predicted) / sigma))
        return filled, np.where(suspect, probability, np.minimum(probability, 0.49))

    def _checked(self, free: NDArray, u: NDArray, rows: NDArray | None = None) -> NDArray:
        size = np.abs(self.output_range).max() * max(1, np.fmax.reduce(np.abs(u), None, initial=1))
        if (wild := ~(np.abs(free) < _DIVERGED * max(size, 1)).all(1)).any():
            where = f"{wild.argmax() + 1} steps into the free run"
            where = where if rows is None else f"in the forecast of row {rows[wild.argmax()]}"
            far = beyond(u, self.input_range)
            cause = f"{far} row(s) have an input far outside the training data. " * bool(far)
            raise DivergenceError(
                f"The model diverges, {where}. {cause}Identify it from records that cover this "
                "range, or without the polynomial term."
            )
        if (far := beyond(free, self.output_range)) and not self.ensemble.structural:
            note(f"{far} prediction(s) lie far outside the outputs of the training data.")
        return free


def beyond(values: NDArray, limits: NDArray) -> int:
    """The rows with a value more than a quarter of the range outside it."""
    margin = (limits[1] - limits[0]) / 4 + 1e-9
    return int(((values < limits[0] - margin) | (values > limits[1] + margin)).any(1).sum())


def is_wild(u: NDArray, limits: NDArray) -> NDArray:
    """Marks inputs too remote to be measurements, as codes for "missing" are."""
    reach = _WILD * np.maximum(limits[1] - limits[0], 1)
    return (u < limits[0] - reach) | (u > limits[1] + reach)
