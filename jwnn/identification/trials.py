"""One candidate plant in training, on the errors of ever longer free runs."""

from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.identification import settling
from jwnn.identification.realisation import System, rebalanced
from jwnn.identification.segments import ALL, Segments
from jwnn.identification.structures import NARX, Signals, Structure, resized
from jwnn.loop import Status, run
from jwnn.losses import Cauchy
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.models.feedback.base import Feedback
from jwnn.priors import Evidence
from jwnn.scales import Learnt
from jwnn.trainers import LevenbergMarquardt, Rows

_BRIEF = 20  # errors that last no longer than this count as independent

# Candidates train in short rounds of one compiled program, so that any length costs no compiling.
# The errors of a simulation have long tails of their own, so the loss turns robust late.
TRAINER = LevenbergMarquardt(
    epochs=10, loss=Cauchy(8.0), prior=Evidence(1.0), convex_epochs=10, tolerance=1e-4
)


class SegmentSet(NamedTuple):
    """Segments to run on, and the few sizes of program that candidates are held in."""

    cut: Segments
    signals: Signals
    capacities: tuple[Structure, ...]
    persistence: float = 1.0  # how many samples the errors of a free run last

    def capacity(self, structure: Structure) -> Structure:
        return next((one for one in self.capacities if one.holds(structure)), structure)

    def rows(self, structure: Structure, horizon: int) -> Rows:
        capacity = self.capacity(structure)
        model = capacity.model(self.signals)
        # Until its lags are filled, a NARX model predicts from guesses.
        skip = max(capacity.order, capacity.input_lags) * (capacity.form == NARX)
        weights = self.cut.weights(min(skip, self.cut.warmup))
        # Where errors last, neighbouring samples repeat each other and count for less.
        weights *= np.clip(_BRIEF / min(self.persistence, horizon + 1), 0.02, 1)
        if not self.signals.inputs:  # the larger errors of far horizons would drown the near
            weights /= np.repeat(self.cut.alone(model, horizon).clip(1), model.outputs)
        X = self.cut.rows(model, structure.delays, horizon)
        return Rows._make([X, self.cut.targets(), weights])


class Trial(NamedTuple):
    """Call its methods in float64."""

    structure: Structure
    params: Params
    state: Any = None  # the trainer's, and so only of use on the same segments and horizon
    horizon: int = 0
    diverged: bool = False

    def run(self, segments: SegmentSet, horizon: int = ALL) -> tuple[NDArray, NDArray]:
        """The states and the outputs along each segment."""
        model, params = self._held_in(segments)
        return jax.device_get(
            _run(model, params, segments.cut.rows(model, self.structure.delays, horizon))
        )

    def trained(self, segments: SegmentSet, rounds: int, horizon: int = ALL) -> Trial:
        """After `rounds` more on the errors of running free for up to `horizon` samples."""
        if self.diverged:
            return self
        model, params = self._held_in(segments)
        rows, state = segments.rows(self.structure, horizon), self.state
        floor = segments.cut.records.scaling.noise_floor
        if state is None or horizon != self.horizon:
            _, y, weights = rows
            errors = np.abs(np.asarray(_run(model, params, rows.X)[1]).reshape(y.shape) - y)
            noise = np.median(errors[weights > 0]) / MEDIAN_OF_NORMAL
            if not noise < 100:
                return self._replace(diverged=True)
            noise, loss = max(noise, 1e-6), TRAINER.loss
            if horizon and not segments.signals.inputs:
                # In a chaotic series a few forecasts hold most of the error, and are no outliers.
                loss = Cauchy(max(loss.c, 4 / noise))
            starting = TRAINER.replace(loss=loss, scale=Learnt(2 * noise, floor=floor))
            state = _begin(cast_floats(starting, np.float64), model, params, rows)
        trainer = TRAINER.replace(scale=Learnt(floor=floor), convex_c=0.4 * float(state.loss.c))
        for _ in range(rounds):
            params, state, status, _curve = run(model, trainer, params, *rows[:2], state, rows[2])
            if status != Status.OK:
                return self._replace(diverged=True)
            if state.progress < trainer.tolerance:
                break
        sizes = segments.capacity(self.structure), self.structure, segments.signals
        return Trial(self.structure, resized(jax.device_get(params), *sizes), state, horizon)

    def held(self, segments: SegmentSet, levels: int = settling.COARSE) -> settling.Outcome:
        """What it does under constant inputs."""
        inputs = settling.held_inputs(segments.cut.records.u[segments.cut.samples.ravel()], levels)
        steps = int(np.clip(4 * segments.persistence, 256, 2048))
        return settling.outcome(*self._held_in(segments), inputs, steps)

    def as_system(self, segments: SegmentSet) -> System:
        """A linear state-space trial, as the start for a nonlinear one."""
        states, outputs = self.run(segments)
        states = states[..., : self.structure.order]
        return rebalanced(self.params["linear"], self.params["bias"], states, outputs)

    def _held_in(self, segments: SegmentSet) -> tuple[Feedback, Params]:
        capacity = segments.capacity(self.structure)
        params = resized(self.params, self.structure, capacity, segments.signals)
        return cast_floats(capacity.model(segments.signals), np.float64), params


@compiling.jit
def _begin(trainer: LevenbergMarquardt, model: Feedback, params: Params, rows: Rows) -> Any:
    state = trainer.init(model, params, rows)
    # Beside an integrator the output's bias does nothing, and undamped it would take any step.
    least = rows.weights.sum() / state.noise.max() ** 2
    return state.replace(sensitivity=state.sensitivity + least)


@compiling.jit
def _run(model: Feedback, params: Params, X: jax.Array) -> tuple[jax.Array, jax.Array]:
    def along(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        segment = model.unpack(x)
        return model.simulate(params, model.start(params, segment), segment)

    return jax.vmap(along)(X)
