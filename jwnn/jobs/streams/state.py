"""Everything that a stream remembers. Its size does not depend on how many rows it has seen."""

from typing import Any, NamedTuple, Self

import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn.component import static
from jwnn.jobs.streams.errors import Errors
from jwnn.jobs.streams.places import Places
from jwnn.jobs.streams.weighing import Weighing
from jwnn.models.base import Model
from jwnn.scaling import Scaling
from jwnn.shapes import Params
from jwnn.trainers.base import State
from jwnn.trainers.recursive import Recursive
from jwnn.trainers.tracking import Tracking

LATEST = 192


class Origin(State, name="stream-origin"):
    """How a stream that began with nothing starts, or starts again, in the user's units."""

    model: Model
    trainer: Recursive
    first_rows: NDArray | None  # inputs, targets and weights; None once there are enough
    seed: int = static()
    output_shape: tuple[int, ...] = static()
    may_widen: bool = static(default=False)  # whether growth may add units, and not only move them


class StreamState(State):
    tracking: Tracking
    places: Places
    errors: Errors
    latest: Any  # a ring of the last LATEST rows that were used, laid out like `first_rows`
    weighing: Weighing
    origin: Origin | None = None  # None if the model must never be replaced

    @classmethod
    def begin(
        cls, tracking: Tracking, places: Places, errors: Errors, origin: Origin | None
    ) -> Self:
        width = len(places.anchors) + len(errors.outliers) + 1
        return cls(tracking, places, errors, np.zeros((LATEST, width)), Weighing(), origin)

    def last_rows(self, count: float) -> NDArray:
        """Up to `count` of them, oldest first."""
        rows = np.roll(self.latest, -int(self.errors.rows[0]), axis=0)[-int(count) :]
        return rows[rows[:, -1] > 0]

    @property
    def covariance(self) -> Array:
        return self.tracking.covariance


class Learner(NamedTuple):
    """The parts of a `Fitted` or a `Classifier` that learning reads or changes."""

    model: Model
    params: Params
    trainer: Recursive
    scaling: Scaling
    state: StreamState
