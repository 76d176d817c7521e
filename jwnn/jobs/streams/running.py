"""Driving the compiled step over any number of rows, and doing the rare things between calls."""

from typing import NamedTuple, Self

import jax
import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.jobs.streams import warming
from jwnn.jobs.streams.describing import FEWEST_FOR_INTERVALS
from jwnn.jobs.streams.growing import grow
from jwnn.jobs.streams.state import Learner, Origin
from jwnn.jobs.streams.stepping import Halt, Packed

_SETTLED = 256  # first rows, after which a change ends the warm-up: older rows would undo it
_LOST_NOISE, _LOST_SHIFT, _LOST_DISTANCE = 10.0, 1e6, 30.0  # in standard units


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

    def learn(self, rows: NDArray) -> tuple["Running", NDArray]:
        """`rows` holds inputs, targets and a weight in the user's units, with NaN for missing.

        Also gives (rows, 3, targets): from before each row was learnt, the prediction, the scale
        of its error and the probability that the target is an outlier.
        """
        running, seen = self, []
        with jax.enable_x64():
            while len(rows) or not seen:
                running, found = running._some(rows)
                rows = rows[len(found) :]
                seen.append(found)
        return running, seen[0] if len(seen) == 1 else np.concatenate(seen)

    def _some(self, rows: NDArray) -> tuple["Running", NDArray]:
        """As many of `rows` as can be learnt before something else is due."""
        origin = self.origin
        if origin is None or origin.first_rows is None:
            packed, seen, halt = self.packed.advance(rows)
            running = Running(packed, origin)
            return running._attend(halt, rows[len(seen) - 1]) if halt else running, seen

        kept, milestone = origin.first_rows, warming.next_milestone(len(origin.first_rows))
        packed, seen, halt = self.packed.advance(rows[: milestone - len(kept)])
        if len(kept) < FEWEST_FOR_INTERVALS:
            seen = seen * [[1], [np.inf], [0]]
        rows = rows[: len(seen)]
        kept = np.vstack([kept, rows[(rows[:, -1] > 0) & np.isfinite(seen[:, 2]).any(1)]])
        running = Running(packed, origin.replace(first_rows=kept))
        if len(kept) == milestone:
            running = running._relearnt()
        elif halt == Halt.GROW:
            running = running._grown(rows[-1])
        if len(kept) == warming.FIRST_ROWS or (halt == Halt.CHANGED and len(kept) > _SETTLED):
            running = running._replace(origin=origin.replace(first_rows=None))
        return running, seen

    def _attend(self, halt: Halt, row: NDArray) -> "Running":
        if self.origin and self._is_lost(halt, row):
            return self._replace(origin=self.origin.replace(first_rows=row[None][:0]))
        return self._grown(row) if halt == Halt.GROW else self

    def _is_lost(self, halt: Halt, row: NDArray) -> bool:
        """Whether the stream has left its units of measure so far behind that it must start again,
        as when it began on a machine at rest."""
        _, _, _, scaling, state = self.learner()
        watch, x = state.tracking.watch, scaling.standard_x(row[: len(scaling.x_centre)])
        if halt == Halt.GROW:
            return np.abs(x[:, None] - state.places.anchors).max(0).min() > _LOST_DISTANCE
        return watch.noise.max() > _LOST_NOISE or np.abs(watch.shifted).max() > _LOST_SHIFT

    def _grown(self, row: NDArray) -> "Running":
        learner = self.learner()
        x = learner.scaling.standard_x(row[: len(learner.scaling.x_centre)])
        return Running.of(grow(learner, x))

    def _relearnt(self) -> "Running":
        assert self.origin
        before = self.learner()
        fresh = Running(Packed.of(warming.untrained(self.origin)), None)
        after = fresh.learn(warming.rehearsal(self.origin))[0].learner()
        # Only errors made before a row was learnt say how good predictions are.
        errors = after.state.errors.replace(
            rows=before.state.errors.rows,
            outliers=before.state.errors.outliers,
            calibration=before.state.errors.calibration,
        )
        return Running.of(
            after._replace(state=after.state.replace(errors=errors, origin=self.origin))
        )
