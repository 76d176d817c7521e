"""Everything that a stream remembers. Its size does not depend on how many rows it has seen."""

from typing import NamedTuple

from jax import Array
from numpy.typing import NDArray

from jwnn.component import static
from jwnn.jobs.streams.errors import Errors
from jwnn.jobs.streams.places import Places
from jwnn.models.base import Model
from jwnn.scaling import Scaling
from jwnn.shapes import Params
from jwnn.trainers.base import State
from jwnn.trainers.recursive import Recursive
from jwnn.trainers.tracking import Tracking


class Origin(State, name="stream-origin"):
    """How a stream that began with nothing starts, or starts again, in the user's units."""

    model: Model
    trainer: Recursive
    first_rows: (
        NDArray | None
    )  # inputs, targets and weights side by side; None once there are enough
    seed: int = static()
    output_shape: tuple[int, ...] = static()


class StreamState(State):
    tracking: Tracking
    places: Places
    errors: Errors
    origin: Origin | None = None  # None for a stream that goes on from a fit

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
