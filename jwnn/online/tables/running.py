"""Driving the compiled step over any number of rows, and doing the rare things between calls."""

from typing import NamedTuple, Self

import jax
import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.models import Probabilities, Sum
from jwnn.online.change_detector import RECENT
from jwnn.online.errors import FEWEST_FOR_INTERVALS
from jwnn.online.rows import Batch, Predictions
from jwnn.online.tables import warm_up as warming
from jwnn.online.tables.growing import grow
from jwnn.online.tables.state import Learner, Origin
from jwnn.online.tables.stepping import Halt, Packed

_SETTLED = 256  # first rows, after which a change ends the warm-up: older rows would undo it
_USELESS_NOISE = 0.5  # of the spread of y
_SURELY_WRONG = 0.8  # an error in a probability
_LOST_NOISE, _LOST_SHIFT, _LOST_DISTANCE = 10.0, 1e14, 30.0  # in standard units


class Running(NamedTuple):
    """A learner that is ready for its next rows."""

    packed: Packed
    origin: Origin | None

    @classmethod
    def of(cls, learner: Learner) -> Self:
        with jax.enable_x64():
            return cls(Packed.of(learner), learner.state.origin)

    def learner(self) -> Learner:
        learner = self.packed.unpack()
        return learner._replace(state=learner.state.replace(origin=self.origin))

    def quantiles(self, probability: float) -> NDArray:
        """Of each target's inlier errors, in units of their scale."""
        return scipy.special.stdtrit(self.packed.settings.degrees, probability)

    def learn(self, rows: Batch) -> tuple[Running, Predictions]:
        """Also gives what was said of each row before it was learnt, in the user's units."""
        running, seen = self, []
        with jax.enable_x64():
            while True:
                running, found = running._some(rows)
                seen.append(found)
                if found.rows == len(rows):
                    return running, Predictions.joined(seen)
                rows = rows[found.rows :]

    def _some(self, rows: Batch) -> tuple[Running, Predictions]:
        """As many of `rows` as can be learnt before something else is due."""
        origin = self.origin
        if origin is None or origin.first_rows is None:
            packed, seen, halt = self.packed.advance(rows)
            running = Running(packed, origin)
            return running._attend(halt, rows.X[seen.rows - 1]) if halt else running, seen

        kept, milestone = origin.first_rows, warming.next_milestone(len(origin.first_rows))
        packed, seen, halt = self.packed.advance(rows[: milestone - len(kept)])
        if len(kept) < FEWEST_FOR_INTERVALS:
            seen = Predictions(seen.mean, np.inf * seen.scale, 0 * seen.outlier_probability)
        rows, judged = rows[: seen.rows], np.isfinite(seen.outlier_probability).any(1)
        kept = kept.followed_by(rows[(rows.weights > 0) & judged])
        running = Running(packed, origin.replace(first_rows=kept))
        if len(kept) == milestone:
            return running._relearnt(), seen
        if halt == Halt.ALARM and len(kept) > _SETTLED:
            running = running._replace(origin=origin.replace(first_rows=None))
        return running._attend(halt, rows.X[-1]) if halt else running, seen

    def _attend(self, halt: Halt, inputs: NDArray) -> Running:
        learner = self.learner()
        x = learner.scaling.standard_x(inputs)
        if self.origin and (count := _rows_to_start_again(learner, halt, x)):
            origin = self.origin.replace(first_rows=learner.state.last_rows(count))
            return self._replace(origin=origin)._relearnt()
        return Running.of(grow(learner, x) if halt == Halt.GROW else _unsheltered(learner))

    def _relearnt(self) -> Running:
        assert self.origin and self.origin.first_rows is not None
        before = self.learner()
        after = warming.untrained(self.origin)
        trainer = after.trainer
        for strictness, rows in warming.rehearsals(self.origin):
            loss = trainer.loss.replace(c=trainer.loss.c / strictness)
            strict = after._replace(trainer=trainer.replace(loss=loss))
            after = Running(Packed.of(strict), None).learn(rows)[0].learner()
        # Only errors made before a row was learnt say how good predictions are.
        errors = after.state.errors.replace(
            rows_used=before.state.errors.rows_used,
            rows_skipped=before.state.errors.rows_skipped,
            outliers=before.state.errors.outliers,
            calibration=before.state.errors.calibration,
        )
        enough = len(self.origin.first_rows) >= warming.FIRST_ROWS
        origin = self.origin.replace(first_rows=None) if enough else self.origin
        state = after.state.replace(
            errors=errors, origin=origin, latest=before.state.latest, weighing=before.state.weighing
        )
        state = state.replace(tracking=state.tracking.counting_on(before.state.tracking))
        return Running.of(after._replace(state=state, trainer=trainer))


def _unsheltered(learner: Learner) -> Learner:
    """Once the function has changed, what growth has sheltered may be forgotten too."""
    tracking = learner.state.tracking
    if not tracking.detector.opened.any():
        return learner
    prior = warming.prior_variances(*learner[:3]) * (tracking.prior > 0)
    return learner._replace(state=learner.state.replace(tracking=tracking.replace(prior=prior)))


def _rows_to_start_again(learner: Learner, halt: Halt, x: NDArray) -> float:
    """How many of the last rows a new start should learn from, or 0 if the model is worth keeping.

    It is not if the stream has left its units of measure far behind, as one does that began on a
    machine at rest, or if it explains next to nothing any more and is quick to learn again.
    """
    detector, anchors = learner.state.tracking.detector, learner.state.places.anchors
    if halt == Halt.GROW:
        return RECENT * (np.abs(x[:, None] - anchors).max(0).min() > _LOST_DISTANCE)
    if isinstance(learner.model, Probabilities):  # which has no gradient where it is sure and wrong
        return RECENT * (np.median(np.abs(detector.recent_residuals).max(0)) > _SURELY_WRONG)
    if detector.noise.max() > _LOST_NOISE or np.abs(detector.shifted).max() > _LOST_SHIFT:
        return RECENT
    useless = (detector.opened == detector.alarms) & (
        detector.noise > np.maximum(2 * detector.usual, _USELESS_NOISE)
    )
    holds_a_fit = isinstance(learner.model, Sum)
    return (
        max(float(detector.unusual_for.min()), RECENT / 4)
        if useless.all() and not holds_a_fit
        else 0
    )
