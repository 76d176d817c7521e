"""Array types whose annotations carry their shapes."""

from typing import Annotated, Any, Protocol, TypeAlias

from jax import Array

Scalar: TypeAlias = Annotated[Array, ""]
Sample: TypeAlias = Annotated[Array, "inputs"]
Samples: TypeAlias = Annotated[Array, "rows inputs"]
Output: TypeAlias = Annotated[Array, "*outputs"]  # like one row of the user's y
Targets: TypeAlias = Annotated[Array, "rows *outputs"]
PerOutput: TypeAlias = Annotated[Array, "outputs"]  # always one axis, even for one output
PerCell: TypeAlias = Annotated[Array, "rows outputs"]
Vector: TypeAlias = Annotated[Array, "parameters"]
Jacobian: TypeAlias = Annotated[Array, "outputs parameters"]
Matrix: TypeAlias = Annotated[Array, "parameters parameters"]

Number: TypeAlias = float | Array  # a setting: a plain number, or traced in a sweep
Params: TypeAlias = Any  # a pytree of arrays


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
