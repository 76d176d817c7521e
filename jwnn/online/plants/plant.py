"""`Plant`: identified dynamics that can go on learning."""

from typing import Any, Self

import jax
import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn._support.checks import require_level
from jwnn._support.component import fields_of
from jwnn._support.trees import verify_shapes
from jwnn.data.sampling import on_grid
from jwnn.data.single_rows import as_rows
from jwnn.identification import identifying
from jwnn.identification.clock import Clock
from jwnn.identification.kalman import Belief
from jwnn.identification.records import encode_inputs
from jwnn.identification.result import Dynamics
from jwnn.online.errors import DEGREES
from jwnn.online.jobs import with_learning
from jwnn.online.plants.following import Follower, Learning
from jwnn.online.plants.warm_up import WarmUp, reach_of
from jwnn.online.rows import Predictions, Seen


class Observer:
    """`update` and `observe`, for a plant and for one that is still to be identified."""

    def update(self: Any, u: Any, y: Any, time: Any = None) -> Any:
        """A new value that has also learnt these rows, in order: many, or a single one.

        They continue the rows of the last call. This value stays as it is.
        """
        return self.observe(u, y, time=time)[0]

    def observe(
        self: Any, u: Any, y: Any, level: float = 0.95, time: Any = None
    ) -> tuple[Any, Seen]:
        """`update`, with the prediction, interval and spike probability from before each row.

        They are NaN while the state is being found: in the first rows, and after a break.
        """
        require_level(level)
        y = self.targets.encode(as_rows(y, self.targets), "y")
        is_given = self.inputs.used and u is not None
        u = encode_inputs(self.inputs, as_rows(u, self.inputs) if is_given else u, len(y))
        clock, places = self.clock.placed(time, len(y), self.calendar, self.dt)
        rows = on_grid(np.hstack([u, y]), places)
        given = np.isin(np.arange(len(rows)), places)

        after, parts = self, [Predictions.unknown(0, y.shape[1])]
        while len(rows):
            count = after.warm_up.due_in() if after.warm_up else len(rows)
            after, found = after._learn(rows[:count], given[:count])
            after = after._warmed_up(rows[:count]) if after.warm_up else after
            rows, given = rows[count:], given[count:]
            parts.append(found)
        found = Predictions(*(part[places] for part in Predictions.joined(parts)))
        quantile = scipy.special.stdtrit(DEGREES, (1 + level) / 2)
        return after.replace(clock=clock), found.as_seen(quantile, self.output_shape)

    def _warmed_up(self: Any, learnt: NDArray) -> Any:
        """This value after it has `learnt` these rows, or a new plant in its place."""
        warm_up, found = self.warm_up.after(learnt, self._reach())
        if found is None:
            return self.replace(warm_up=warm_up)
        plant = Plant(**fields_of(found.dynamics))._continuing(found.rows)
        kept = ("inputs", "target", "rows_used", "rows_skipped")
        return plant.replace(
            inputs=self.inputs,
            targets=self.targets,
            output_shape=self.output_shape,
            summary=plant.summary.replace(**{name: getattr(self.summary, name) for name in kept}),
            warm_up=warm_up,
        )


class Plant(Dynamics, Observer):
    """A fitted dynamic system. Given a `level`, such as 0.95, its predictions come as a `Band`.

    Given `time`, a stamp for each row, samples that it skips count as missing.
    """

    learning: Learning | None = None  # takes the place of `sample` at the first update
    warm_up: WarmUp | None = None  # of a plant that started from nothing
    clock: Clock = Clock()
    belief: Belief | None = None  # what a structural model has made of its stream

    def verify(self) -> None:
        super().verify()
        if model := self.ensemble.structural:
            first = Belief.first(model, self.ensemble.groups[0].params)
            verify_shapes("stream", self.belief or first, first)
        elif self.learning:
            self.learning.verify(self.ensemble)
        else:
            one_row = np.ones((1, self.ensemble.inputs + self.ensemble.outputs))
            verify_shapes("sample", np.asarray(self.sample)[:1], one_row)

    def _reach(self) -> float:
        return reach_of(self)

    def _follower(self) -> Follower:
        if self.learning:
            return Follower(self._runner, self.learning)
        assert self.sample is not None
        error = np.array(self.summary.held_out_error) / self.scaling.y_spread
        trained = self.sample, self.summary.rows_used, error, self.scaling.noise_floor
        return Follower.begin(self._runner, *trained)

    def _standard_rows(self, rows: NDArray) -> NDArray:
        u, y = np.hsplit(rows, [self.ensemble.inputs])
        return np.hstack([self.scaling.standard_x(u), self.scaling.standard_y(y)])

    def _continuing(self, rows: NDArray) -> Self:
        """Ready for the rows after these, on which it was trained."""
        if self.ensemble.structural:
            return self._filtered(self._standard_rows(rows))[0]
        with jax.enable_x64():
            learning = self._follower().remembering(self._standard_rows(rows)).learning
        return self.replace(sample=None, learning=learning)

    def _learn(self, rows: NDArray, given: NDArray) -> tuple[Self, Predictions]:
        learn = self._filtered if self.ensemble.structural else self._followed
        after, seen = learn(self._standard_rows(rows))
        seen = seen._replace(
            mean=self.scaling.user_y(seen.mean), scale=seen.scale * self.scaling.y_spread
        )
        summary = counted(after.summary, rows, given, seen.outlier_probability)
        return after.replace(summary=summary), seen

    def _followed(self, rows: NDArray) -> tuple[Self, Predictions]:
        with jax.enable_x64(), np.errstate(all="ignore"):
            (runner, learning), seen = self._follower().learn(rows)
        summary = self.summary.replace(
            validation="the latest rows, before they were learnt",
            held_out_error=tuple((learning.error * self.scaling.y_spread).tolist()),
            linear_error=None,
            changes=tuple(map(round, learning.of_most_members("changes"))),
            stuck_rows=tuple(map(round, learning.predictor.tracking.adaptation.stuck_rows)),
        )
        after = self.replace(**runner._asdict(), summary=summary, sample=None, learning=learning)
        return after, seen

    def _filtered(self, y: NDArray) -> tuple[Self, Predictions]:
        """All that a structural model learns is in its state: the level, trend and season."""
        model, params = self.ensemble.structural, self.ensemble.groups[0].params
        assert model is not None
        before = self.belief or Belief.first(model, params)
        belief, (_, *said) = before.through(model, params, y)
        read = before.samples[0] + np.cumsum(np.isfinite(y), axis=0) - np.isfinite(y)
        seen = (np.where(read >= self.ensemble.history, own.mean(1), np.nan) for own in said)
        return self.replace(belief=belief), Predictions(*seen)


def counted(summary: Any, rows: NDArray, given: NDArray, spikes: NDArray) -> Any:
    """`summary` after `rows`, of which those not `given` fill jumps in time."""
    whole = int(np.isfinite(rows).all(1).sum())
    return summary.replace(
        rows_used=summary.rows_used + whole,
        rows_skipped=summary.rows_skipped + int(given.sum()) - whole,
        outliers=tuple((summary.outliers + (spikes > 0.5).sum(0)).tolist()),
    )


identify = with_learning(identifying.identify, lambda found: Plant(**fields_of(found)))
