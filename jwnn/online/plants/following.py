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
from jwnn.identification.runner import Runner, is_wild
from jwnn.online.plants.filters import Chunk, Filters
from jwnn.online.plants.predictor import Forecast, Predictor
from jwnn.online.plants.reviews import JUDGED, PERIOD, Window, review
from jwnn.online.rows import Predictions
from jwnn.scales import Learnt
from jwnn.trainers import Recursive

_OPENING = 4.0  # since few of the directions that are opened can mend a misfit
_LARGEST = 1e12
_SETTLING = 10  # samples beyond the fewest, so that noise or a spike does not decide the state


class Learning(Component):
    """All that a plant remembers of its stream, in standard units. Its size is fixed."""

    trainer: Recursive
    filters: tuple[Filters, ...]  # one for each group
    predictor: Predictor
    rows: NDArray  # the latest: inputs, outputs, and each one's probability of a spike
    error: NDArray  # of the plant's free runs on rows that it had not learnt
    first_noise: NDArray  # the predictor's σ at the start
    louder: NDArray  # the logarithm of its rise by the last review, which the bands follow at once
    alarms: NDArray  # that most members had raised by then, for each output
    changes: NDArray  # the same, less those that follow closely on another
    calm: NDArray  # rows since the last alarm
    since_review: int = 0
    has_state: bool = False

    def verify(self, ensemble: Ensemble) -> None:
        """Raise unless its arrays are shaped like those of a new start for `ensemble`."""
        one = np.ones(ensemble.outputs)
        filters = tuple(Filters.blank(group, one) for group in ensemble.groups)
        rows = np.ones((JUDGED + ensemble.reach, ensemble.inputs + 2 * ensemble.outputs))
        like = Learning(
            self.trainer, filters, Predictor.begin(one), rows, one, one, one, one, one, one
        )
        verify_shapes("stream", self, like)
        if any(
            np.asarray(a).dtype != float for a in jax.tree.leaves((self.filters, self.predictor))
        ):
            raise ValueError("its stream is not in float64")

    def counting_changes(self) -> Self:
        each = np.concatenate([own.tracking.detector.alarms for own in self.filters])
        alarms = np.sort(each, axis=0)[(len(each) - 1) // 2]
        raised = alarms > self.alarms
        changes = self.changes + (raised & (self.calm >= JUDGED))
        return self.replace(alarms=alarms, changes=changes, calm=(self.calm + PERIOD) * ~raised)


class Follower(NamedTuple):
    """Call its methods in float64."""

    runner: Runner
    learning: Learning

    @classmethod
    def begin(
        cls, runner: Runner, sample: NDArray, rows_used: int, error: NDArray, floor: Any
    ) -> Self:
        """From a plant that was trained on `rows_used` rows like those of `sample`."""
        ensemble = runner.ensemble
        middle = runner.output_range.mean(0)[None]
        noise = np.maximum(runner.forecast_errors.half_width(np.ones(1), middle, 0.68)[0], floor)
        members_noise = np.maximum(error, noise) if ensemble.inputs else noise
        filters = tuple(Filters.blank(group, members_noise) for group in ensemble.groups)
        rows = np.full((JUDGED + ensemble.reach, sample.shape[1] + ensemble.outputs), np.nan)
        trainer, none = Recursive(scale=Learnt(floor=floor)), np.zeros(len(noise))
        counts = none, none, none + 2 * JUDGED
        learning = Learning(
            trainer, filters, Predictor.begin(noise), rows, error, noise, none, *counts
        )
        rehearsed = cls(runner, learning).learn(
            sample.astype(float), max(rows_used / len(sample), 1)
        )
        filters = tuple(
            own.informed(members_noise, rows_used) for own in rehearsed[0].learning.filters
        )
        return cls(runner, learning.replace(filters=filters))

    def after_rows(self, rows: NDArray) -> Self:
        """As if these, which it has learnt already, had been its latest rows."""
        return self._remembering(rows, Predictions.unknown(len(rows), self.runner.ensemble.outputs))

    def learn(self, rows: NDArray, rehearsal: float = 0.0) -> tuple[Self, Predictions]:
        """`rows` holds inputs and outputs. Also gives what was said of each beforehand."""
        follower, done, rows = self, 0, np.clip(rows, -_LARGEST, _LARGEST)
        seen = [Predictions.unknown(0, self.runner.ensemble.outputs)]
        while done < len(rows):
            room = PERIOD - follower.learning.since_review % PERIOD
            follower, found = follower._some(rows[done : done + room], rehearsal)
            follower = follower._remembering(rows[done : done + found.rows], found)
            seen.append(found)
            done += found.rows
            follower = follower._with(since_review=(PERIOD - room + found.rows) % PERIOD)
            if found.rows == room and not rehearsal:
                follower = follower._reviewed()
        return follower, Predictions.joined(seen)

    def _some(self, rows: NDArray, rehearsal: float) -> tuple[Self, Predictions]:
        """As many of `rows` as are alike in whether they can be predicted."""
        ensemble, past = self.runner.ensemble, len(self.learning.rows)
        u, y, _, live = self._window(rows)
        run = np.minimum(age(live) + 1, ensemble.warmup)
        counts = np.append(0, np.cumsum(np.isfinite(y).any(1)))
        measured = counts[1:] - counts[np.arange(1, len(counts)) - run]
        settled = run >= min(ensemble.history + _SETTLING, ensemble.warmup)
        settled &= age(live) >= ensemble.lead + ensemble.history - 1
        can_start = (settled & (measured >= ensemble.history))[past - 1 : -1] & live[past:]
        if not (live[past] if self.learning.has_state else can_start[0]):
            count = int(np.append(can_start[1:], True).argmax()) + 1
            return self._with(has_state=False), Predictions.unknown(count, ensemble.outputs)
        u = np.where(live[:, None], u, np.nan)
        follower = self if self.learning.has_state else self._placed(u[:past], y[:past])
        count = int(np.append(live[past:], False).argmin())
        own = slice(past, past + count)
        recent = lagged(u[past - ensemble.span + 1 :], range(ensemble.span))[ensemble.span - 1 :]
        recent, y = (
            np.pad(part, ((0, PERIOD - count), (0, 0))) for part in (recent[:count], y[own])
        )
        return follower._filtered(Chunk(recent, y, count, float(rehearsal)))

    def _placed(self, u: NDArray, y: NDArray) -> Self:
        ensemble, learning = self._challenger(), self.learning
        state = start(ensemble, u, y, np.array([len(y)]), self.runner.gate).states[0]
        states = np.split(state, np.cumsum(ensemble.sizes)[:-1])[1:]
        filters = tuple(map(Filters.placed, learning.filters, ensemble.groups, states, strict=True))
        predictor = learning.predictor.replace(recent=np.zeros_like(learning.predictor.recent))
        return self._with(filters=filters, predictor=predictor, has_state=True)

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
        runner, learning = self.runner, self.learning.counting_changes()
        louder = np.log(np.maximum(learning.predictor.noise / learning.first_noise, 1))
        rise = louder - learning.louder
        runner = runner._replace(forecast_errors=runner.forecast_errors.widened(rise, rise))
        if learning.changes.any():
            runner = runner._replace(forecast_errors=runner.forecast_errors.evened())
        changed = bool(learning.calm.min() < 2 * JUDGED)
        runner, error, misfit = review(
            runner, learning.error, self._challenger(), self._window(), changed
        )
        filters = tuple(own.opened(_OPENING * misfit) for own in learning.filters)
        follower = type(self)(runner, learning.replace(error=error, louder=louder, filters=filters))
        return follower._recovered()

    def _recovered(self) -> Self:
        """A member that has lost its way starts again from its place in the plant."""
        pairs = list(zip(self.learning.filters, self.runner.ensemble.groups, strict=True))
        if not any(own.lost.any() for own, _ in pairs):
            return self
        filters = tuple(own.recovered(group, self.learning.error) for own, group in pairs)
        return self._with(filters=filters, has_state=False)

    def _challenger(self) -> Ensemble:
        ensemble = self.runner.ensemble
        groups = map(Filters.as_group, self.learning.filters, ensemble.groups, strict=True)
        return ensemble.replace(groups=tuple(groups))

    def _window(self, coming: NDArray | None = None) -> Window:
        rows, ensemble = self.learning.rows, self.runner.ensemble
        if coming is not None:
            rows = np.vstack([rows, np.hstack([coming, np.nan * coming[:, ensemble.inputs :]])])
        u, y, spikes = np.hsplit(rows, [ensemble.inputs, -ensemble.outputs])
        if ensemble.inputs:
            live = (np.isfinite(u) & ~is_wild(u, self.runner.input_range)).all(1)
        else:  # with no input, it cannot run far on its own
            missing = np.isnan(y).all(1)
            live = (age(missing) < LONGEST_BRIDGE) & (np.cumsum(~missing) > 0)
        return Window(u, y, spikes, live)

    def _remembering(self, rows: NDArray, seen: Predictions) -> Self:
        kept = self.learning.rows
        return self._with(
            rows=np.vstack([kept, np.hstack([rows, seen.outlier_probability])])[-len(kept) :].copy()
        )

    def _with(self, **changes: object) -> Self:
        return self._replace(learning=self.learning.replace(**changes))
