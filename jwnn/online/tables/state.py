"""Everything that a stream remembers: no row, and nothing that grows with their number."""

import math
from typing import NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.component import Component, static
from jwnn._support.shapes import Params
from jwnn._support.trees import verify_shapes
from jwnn.data.scaling import Scaling
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.online.adaptation import Adaptation
from jwnn.online.errors import Innovations
from jwnn.online.tables.places import Places
from jwnn.online.tables.weighing import Weighing
from jwnn.online.tracking import Tracking
from jwnn.trainers.recursive import Recursive


class Origin(Component):
    """How a stream starts, or starts again, in the user's units."""

    model: Model
    trainer: Recursive
    seed: int = static()
    output_shape: tuple[int, ...] = static()
    may_widen: bool = static(default=False)  # whether a new region may get more units
    first_values: NDArray | None = None  # each column sorted on its own, until it has a scaling


class StreamState(Component):
    tracking: Tracking
    places: Places
    errors: Innovations
    weighing: Weighing = Weighing()
    origin: Origin | None = None  # None if the model must never be replaced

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

    def changing(self, **parts: object) -> Learner:
        return self._replace(state=self.state.replace(**parts))


def verify_stream(learner: Learner, targets: int) -> None:
    """Its state is shaped like that of a stream that begins with the same model."""
    model, params, trainer, scaling, state = learner
    inputs, size, origin = len(scaling.x_centre), Flat(model, params).size, state.origin
    adaptation = Adaptation.begin(np.ones((targets, size)), np.ones(targets))
    tracked = Tracking(np.broadcast_to(0, (size, size)), np.ones(size), adaptation)
    places = Places(np.ones((inputs, state.places.anchors.shape[-1])), 1.0, np.ones((3, inputs)))
    knots = np.ones((targets, inputs + 1, max(state.errors.knots.shape[-1], 2)))
    errors = Innovations.unknown(inputs, targets).replace(knots=knots, heights=knots)
    verify_shapes("stream", state, StreamState(tracked, places, errors, Weighing(), origin))
    errors, adaptation = state.errors, state.tracking.adaptation
    counts = errors.rows_used, errors.rows_skipped, *errors.outliers, *adaptation.changes
    if not np.isfinite([*counts, *adaptation.stuck_rows]).all():
        raise ValueError("its counts are not finite")
    if not isinstance(trainer, Recursive):
        raise ValueError("its stream lacks the recursive trainer")
    if origin and math.prod(origin.output_shape) != targets:
        raise ValueError("its stream began with another number of targets")
    if origin and origin.first_values is not None:
        verify_shapes("first values", origin.first_values[:0], np.ones((0, inputs + targets)))
