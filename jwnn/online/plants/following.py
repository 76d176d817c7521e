"""Taking a plant through rows: finding its state after each break, filtering, and reviewing.

All that happens depends on the count of rows alone, and never on how they are cut into calls.
"""

from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.trees import verify_shapes
from jwnn.data.lags import age, lagged
from jwnn.identification.batches import start
from jwnn.identification.ensemble import Ensemble, interquartile_mean
from jwnn.identification.records import LONGEST_BRIDGE
from jwnn.identification.runner import Runner
from jwnn.online.adaptation import QUIET
from jwnn.online.plants.filters import Chunk, Filters
from jwnn.online.plants.predictor import Forecast, Predictor
from jwnn.online.plants.reviews import LONGEST_RUN, PERIOD, Evidence
from jwnn.online.rows import Predictions
from jwnn.scales import Learnt
from jwnn.trainers import Recursive

_LARGEST = 1e12


class Learning(Component):
    """All that a plant remembers of its stream, in standard units. Its size is fixed."""

    trainer: Recursive
    filters: tuple[Filters, ...]  # one for each group
    predictor: Predictor
    evidence: Evidence
    # Until the state is found, the rows to find it from. Then only the inputs that are part of it.
    rows: NDArray
    error: NDArray  # of the plant's free runs on rows that it had not learnt
    noise: NDArray  # the predictor's σ at the last review
    since_review: int = 0
    has_state: bool = False

    @classmethod
    def blank(cls, ensemble: Ensemble, error: NDArray, noise: NDArray, floor: Any) -> Self:
        members_noise = np.maximum(error, noise) if ensemble.inputs else noise
        return cls(
            Recursive(scale=Learnt(floor=floor)),
            tuple(Filters.blank(group, members_noise) for group in ensemble.groups),
            Predictor.begin(noise),
            Evidence.none(ensemble),
            np.full((ensemble.reach + LONGEST_BRIDGE, ensemble.inputs + ensemble.outputs), np.nan),
            error,
            noise,
        )

    def verify(self, ensemble: Ensemble) -> None:
        """Raise unless its arrays are shaped like those of a new start for `ensemble`."""
        one = np.ones(ensemble.outputs)
        like = self.blank(ensemble, one, one, 1.0).replace(trainer=self.trainer)
        verify_shapes("stream", self, like)
        arrays = jax.tree.leaves((self.filters, self.predictor))
        if any(np.asarray(array).dtype != float for array in arrays):
            raise ValueError("its stream is not in float64")

    def of_most_members(self, name: str) -> NDArray:
        """The median of a figure in their adaptations, for each output."""
        each = np.concatenate([getattr(own.tracking.adaptation, name) for own in self.filters])
        return np.sort(each, axis=0)[(len(each) - 1) // 2]


class Follower(NamedTuple):
    """Call its methods in float64."""

    runner: Runner
    learning: Learning

    @classmethod
    def begin(
        cls, runner: Runner, sample: NDArray, rows_used: int, error: NDArray, floor: Any
    ) -> Self:
        """From a plant that was trained on `rows_used` rows like those of `sample`."""
        ensemble, middle = runner.ensemble, runner.output_range.mean(0)[None]
        noise = np.maximum(runner.forecast_errors.half_width(np.ones(1), middle, 0.68)[0], floor)
        learning, weight = Learning.blank(ensemble, error, noise, floor), rows_used / len(sample)
        rehearsed = cls(runner, learning).learn(sample.astype(float), max(weight, 1))[0].learning
        noise = np.maximum(error, noise) if ensemble.inputs else noise
        filters = tuple(own.informed(noise, rows_used) for own in rehearsed.filters)
        return cls(runner, learning.replace(filters=filters))

    def learn(self, rows: NDArray, rehearsal: float = 0.0) -> tuple[Self, Predictions]:
        """`rows` holds inputs and outputs. Also gives what was said of each beforehand."""
        follower, done, rows = self, 0, np.clip(rows, -_LARGEST, _LARGEST)
        seen = [Predictions.unknown(0, self.runner.ensemble.outputs)]
        while done < len(rows):
            room = PERIOD - follower.learning.since_review % PERIOD
            follower, found = follower._some(rows[done : done + room], rehearsal)
            follower = follower.remembering(rows[done : done + found.rows])
            seen.append(found)
            done += found.rows
            follower = follower._with(since_review=(PERIOD - room + found.rows) % PERIOD)
            if found.rows == room and not rehearsal:
                follower = follower._reviewed()
        return follower, Predictions.joined(seen)

    def remembering(self, rows: NDArray) -> Self:
        """With these as its latest rows."""
        kept, ensemble = self.learning.rows, self.runner.ensemble
        kept = np.vstack([kept, rows])[-len(kept) :]
        if self.learning.has_state:  # so it matters only where the gaps were
            state = np.arange(len(kept))[:, None] >= len(kept) - ensemble.span
            state = state & (np.arange(kept.shape[1]) < ensemble.inputs)
            kept = np.where(state | np.isnan(kept), kept, 0)
        return self._with(rows=kept)

    def _some(self, rows: NDArray, rehearsal: float) -> tuple[Self, Predictions]:
        """As many of `rows` as are alike in whether they can be predicted."""
        ensemble, past = self.runner.ensemble, len(self.learning.rows)
        u, y = np.hsplit(np.vstack([self.learning.rows, rows]), [ensemble.inputs])
        if ensemble.inputs:
            live = self.runner.is_live(u)
        else:  # with no input, it cannot run far on its own
            missing = np.isnan(y).all(1)
            live = (age(missing) < LONGEST_BRIDGE) & (np.cumsum(~missing) > 0)
        can_start = self.runner.can_start(live, y)[past - 1 : -1] & live[past:]
        if not (live[past] if self.learning.has_state else can_start[0]):
            count = int(np.append(can_start[1:], True).argmax()) + 1
            evidence = self.learning.evidence.passing(self.runner, u[past - 1 : past + count])
            follower = self._with(has_state=False, evidence=evidence)
            return follower, Predictions.unknown(count, ensemble.outputs)
        u = np.where(live[:, None], u, np.nan)
        follower = self if self.learning.has_state else self._placed(u[:past], y[:past])
        count = int(np.append(live[past:], False).argmin())
        own = slice(past, past + count)
        recent = lagged(u[past - ensemble.span + 1 :], range(ensemble.span))[ensemble.span - 1 :]
        padding = (0, PERIOD - count), (0, 0)
        chunk = Chunk(np.pad(recent[:count], padding), np.pad(y[own], padding), count, rehearsal)
        follower, seen = follower._filtered(chunk)
        if rehearsal:
            return follower, seen
        trusted, learning = (
            np.where(seen.outlier_probability < 0.5, y[own], np.nan),
            follower.learning,
        )
        evidence = learning.evidence.running(self.runner, u[own], trusted, learning.since_review)
        return follower._with(evidence=evidence), seen

    def _placed(self, u: NDArray, y: NDArray) -> Self:
        ensemble, learning = self._challenger(), self.learning
        state = start(ensemble, u, y, np.array([len(y)]), self.runner.gate).states[0]
        states = np.split(state, np.cumsum(ensemble.sizes)[:-1])[1:]
        return self._with(
            filters=tuple(
                map(Filters.placed, learning.filters, ensemble.groups, states, strict=True)
            ),
            predictor=learning.predictor.replace(recent=np.zeros_like(learning.predictor.recent)),
            evidence=learning.evidence.replace(state=state, steps=0),
            has_state=True,
        )

    def _filtered(self, chunk: Chunk) -> tuple[Self, Predictions]:
        learning = self.learning
        pairs = zip(learning.filters, self.runner.ensemble.groups, strict=True)
        filters, found = zip(
            *(own.advance(group, learning.trainer, chunk) for own, group in pairs), strict=True
        )
        predicted, variance = interquartile_mean(np.concatenate(found))
        rows = Forecast(chunk.y, predicted, np.sqrt(1 + np.maximum(variance, 0)))
        predictor, seen = learning.predictor.advance(learning.trainer, rows, chunk.length)
        return self._with(filters=filters, predictor=predictor), seen

    def _reviewed(self) -> Self:
        runner, learning, challenger = self.runner, self.learning, self._challenger()
        # The band of the next sample follows the predictor, and so do all those of a series.
        noise, error = learning.predictor.noise, learning.error
        rise, is_series = np.log(noise / learning.noise), not challenger.inputs
        bands = runner.forecast_errors.widened(rise, rise * is_series)
        bands = bands.evened() if learning.of_most_members("changes").any() else bands
        if learning.of_most_members("noise").max() > 1:  # they explain nothing just now
            challenger = runner.ensemble
        changed = bool(learning.of_most_members("calm").min() < QUIET)
        evidence = learning.evidence
        if changed or is_series or evidence.steps >= LONGEST_RUN:
            evidence = evidence.replace(state=self.state(), steps=0)
        evidence, runner, error = evidence.reviewed(
            runner._replace(forecast_errors=bands),
            error * np.exp(rise * is_series),
            challenger,
            changed,
        )
        return type(self)(
            runner, learning.replace(evidence=evidence, error=error, noise=noise)
        )._recovered()

    def _recovered(self) -> Self:
        """A member that has lost its way starts again from its place in the plant."""
        pairs = list(zip(self.learning.filters, self.runner.ensemble.groups, strict=True))
        if not any(own.lost.any() for own, _ in pairs):
            return self
        filters = tuple(own.recovered(group, self.learning.error) for own, group in pairs)
        return self._with(filters=filters, has_state=False, rows=np.nan * self.learning.rows)

    def _challenger(self) -> Ensemble:
        ensemble = self.runner.ensemble
        groups = map(Filters.as_group, self.learning.filters, ensemble.groups, strict=True)
        return ensemble.replace(groups=tuple(groups))

    def state(self) -> NDArray:
        """The challenger's, as the filters have it."""
        ensemble = self.runner.ensemble
        inputs = self.learning.rows[::-1, : ensemble.inputs][: ensemble.span - 1]
        states = map(Filters.states, self.learning.filters, ensemble.groups, strict=True)
        return np.nan_to_num(np.concatenate([inputs, *states], axis=None))

    def _with(self, **changes: object) -> Self:
        return self._replace(learning=self.learning.replace(**changes))
