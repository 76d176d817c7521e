"""Array types whose annotations carry their shapes."""

from typing import Annotated, Any, Protocol

from jax import Array

type Scalar = Annotated[Array, ""]
type Sample = Annotated[Array, "inputs"]
type Samples = Annotated[Array, "rows inputs"]
type Output = Annotated[Array, "*outputs"]  # like one row of the user's y
type Targets = Annotated[Array, "rows *outputs"]
type PerOutput = Annotated[Array, "outputs"]  # always one axis, even for one output
type PerCell = Annotated[Array, "rows outputs"]
type Vector = Annotated[Array, "parameters"]
type Jacobian = Annotated[Array, "outputs parameters"]
type Matrix = Annotated[Array, "parameters parameters"]

type Number = float | Array  # a setting: a plain number, or traced in a sweep
type Params = Any  # a pytree of arrays


class UserUnits(Protocol):
    """What the core needs to know of a job's scaling, to restate a setting in standard units."""

    @property
    def x_centre(self) -> Any: ...
    @property
    def x_spread(self) -> Any: ...
    @property
    def y_spread(self) -> Any: ...
    @property
    def noise_floor(self) -> Any: ...

    def user_x(self, x: Any) -> Any: ...
    def standard_y(self, y: Any) -> Any: ...
