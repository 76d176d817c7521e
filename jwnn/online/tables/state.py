"""Everything that a stream remembers. Its size does not depend on how many rows it has seen."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.component import static
from jwnn._support.shapes import Params
from jwnn._support.trees import verify_shapes
from jwnn.data.scaling import Scaling
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.online import tracking
from jwnn.online.errors import Errors
from jwnn.online.tables.places import Places
from jwnn.online.tables.weighing import Weighing
from jwnn.online.tracking import Tracking
from jwnn.trainers.base import State
from jwnn.trainers.recursive import Recursive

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


def verify_stream(learner: Learner, targets: int) -> None:
    """Its state is shaped like that of a stream that begins with the same model."""
    model, params, trainer, scaling, state = learner
    inputs, size = len(scaling.x_centre), Flat(model, params).size
    tracked = tracking.start(
        np.broadcast_to(0, (size, size)), np.ones(size), np.ones((targets, size)), np.ones(targets)
    )
    units = max(len(state.places.ages), 1)
    places = Places(np.ones((inputs, units)), np.ones(units), 1.0, 1.0)
    knots = np.ones((targets, inputs + 1, max(state.errors.knots.shape[-1], 2)))
    errors = Errors.unknown(inputs, targets).replace(knots=knots, heights=knots)
    origin, watch = state.origin, state.tracking.watch
    verify_shapes("stream", state, StreamState.begin(tracked, places, errors, origin))
    if not np.isfinite([*state.errors.rows, *state.errors.outliers, *watch.alarms]).all():
        raise ValueError("its counts are not finite")
    if not isinstance(trainer, Recursive):
        raise ValueError("its stream lacks the recursive trainer")
    if origin and math.prod(origin.output_shape) != targets:
        raise ValueError("its stream began with another number of targets")
    if origin and origin.first_rows is not None:
        verify_shapes("first rows", origin.first_rows[:0], state.latest[:0])
