"""`update` and `observe`, for a plant and for one that is still to be identified."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.checks import require_level
from jwnn.jobs.dynamics.records import encode_inputs
from jwnn.jobs.dynamics.sampling import on_grid
from jwnn.jobs.streams.errors import DEGREES
from jwnn.jobs.streams.rows import Seen, as_rows


class Observer:
    """For a `Product` with `targets`, `output_shape`, `dt`, `clock`, `youth` and `_learn`."""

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
        clock, places = self.clock.placed(time, len(y), self.dt)
        rows = on_grid(np.hstack([u, y]), places)
        given = np.isin(np.arange(len(rows)), places)

        after, parts = self, [np.zeros((0, 3, y.shape[1]))]
        while len(rows):
            count = after.youth.due_in() if after.youth else len(rows)
            after, found = after._learn(rows[:count], given[:count])
            after = after.youth.grown(after, rows[:count]) if after.youth else after
            rows, given = rows[count:], given[count:]
            parts.append(found)
        predicted, scale, spike = np.concatenate(parts)[places].swapaxes(0, 1)
        half = scale * scipy.special.stdtrit(DEGREES, (1 + level) / 2)
        band = predicted, predicted - half, predicted + half
        band = tuple(part.reshape(len(part), *self.output_shape) for part in band)
        return after.replace(clock=clock), Seen(*band, np.fmax.reduce(spike, axis=1))


def counted(summary: Any, rows: NDArray, given: NDArray, spikes: NDArray) -> Any:
    """`summary` after `rows`, of which those not `given` fill jumps in time."""
    whole = int(np.isfinite(rows).all(1).sum())
    return summary.replace(
        rows_used=summary.rows_used + whole,
        rows_skipped=summary.rows_skipped + int(given.sum()) - whole,
        outliers=tuple((summary.outliers + (spikes > 0.5).sum(0)).tolist()),
    )
