"""Everything that a stream remembers. Its size does not depend on how many rows it has seen."""

import math
from typing import NamedTuple, Self

import numpy as np
from jax import Array

from jwnn._support.component import Component, static
from jwnn._support.shapes import Params
from jwnn._support.trees import verify_shapes
from jwnn.data.scaling import Scaling
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.online import tracking
from jwnn.online.errors import Innovations
from jwnn.online.rows import Batch
from jwnn.online.tables.places import Places
from jwnn.online.tables.weighing import Weighing
from jwnn.online.tracking import Tracking
from jwnn.trainers.recursive import Recursive

LATEST = 192


class Origin(Component):
    """How a stream that began with nothing starts, or starts again, in the user's units."""

    model: Model
    trainer: Recursive
    first_rows: Batch | None  # None once there are enough
    seed: int = static()
    output_shape: tuple[int, ...] = static()
    may_widen: bool = static(default=False)  # whether growth may add units, and not only move them


class StreamState(Component):
    tracking: Tracking
    places: Places
    errors: Innovations
    latest: Batch  # a ring of the last LATEST rows that were used
    weighing: Weighing
    origin: Origin | None = None  # None if the model must never be replaced

    @classmethod
    def begin(
        cls, tracking: Tracking, places: Places, errors: Innovations, origin: Origin | None
    ) -> Self:
        latest = Batch.zeros(LATEST, len(places.anchors), len(errors.outliers))
        return cls(tracking, places, errors, latest, Weighing(), origin)

    def last_rows(self, count: float) -> Batch:
        """Up to `count` of them, oldest first."""
        rows = self.latest[np.roll(np.arange(LATEST), -int(self.errors.rows_used))[-int(count) :]]
        return rows[rows.weights > 0]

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
    errors = Innovations.unknown(inputs, targets).replace(knots=knots, heights=knots)
    origin, detector = state.origin, state.tracking.detector
    verify_shapes("stream", state, StreamState.begin(tracked, places, errors, origin))
    if not np.isfinite(
        [
            state.errors.rows_used,
            state.errors.rows_skipped,
            *state.errors.outliers,
            *detector.alarms,
        ]
    ).all():
        raise ValueError("its counts are not finite")
    if not isinstance(trainer, Recursive):
        raise ValueError("its stream lacks the recursive trainer")
    if origin and math.prod(origin.output_shape) != targets:
        raise ValueError("its stream began with another number of targets")
    if origin and origin.first_rows is not None:
        verify_shapes("first rows", origin.first_rows[:0], state.latest[:0])
