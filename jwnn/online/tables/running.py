"""Driving the compiled step over any number of rows, and doing the rare things between calls."""

from typing import NamedTuple, Self

import jax
import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.online.errors import FEWEST_FOR_INTERVALS
from jwnn.online.rows import Batch, Predictions
from jwnn.online.tables import moving, starting
from jwnn.online.tables.state import Learner, Origin
from jwnn.online.tables.stepping import Packed


class Running(NamedTuple):
    """A learner that is ready for its next rows."""

    packed: Packed
    origin: Origin | None

    @classmethod
    def of(cls, learner: Learner) -> Self:
        with jax.enable_x64():
            return cls(Packed.of(learner), learner.state.origin)

    def learner(self) -> Learner:
        return self.packed.unpack().changing(origin=self.origin)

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
        if origin is None or origin.first_values is None:
            packed, seen, halted = self.packed.advance(rows)
            running = Running(packed, origin)
            return Running.of(moving.moved(running.learner())) if halted else running, seen

        # Each time the first values have doubled, it starts again with their scaling.
        due = 1 << len(origin.first_values).bit_length()
        packed, seen, _ = self.packed.advance(rows[:1])
        if len(origin.first_values) < FEWEST_FOR_INTERVALS:
            seen = Predictions(seen.mean, seen.scale + np.inf, 0 * seen.outlier_probability)
        rows = rows[: seen.rows]
        rows = rows[(rows.weights > 0) & np.isfinite(rows.X).all(1) & np.isfinite(rows.y).any(1)]
        values = np.sort(np.vstack([origin.first_values, np.hstack([rows.X, rows.y])]), axis=0)
        origin = origin.replace(first_values=values)
        running = Running(packed, origin)
        if len(values) < due:
            return running, seen
        learner = moving.succeeding(running.learner(), starting.untrained(origin))
        if due == starting.FIRST_VALUES:
            learner = learner.changing(origin=origin.replace(first_values=None))
        return Running.of(learner), seen
