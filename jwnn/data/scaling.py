"""The change between the user's units and the standard ones in which whole jobs train."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.errors import InputError
from jwnn._support.trees import verify_shapes
from jwnn.data.columns import Columns

_FARTHEST = 1e30  # spreads; the powers of more could overflow, and turn a prediction into NaN


class Scaling(Component):
    """An offset and a spread for each input and target. Works on NumPy and JAX arrays alike."""

    x_centre: Any
    x_spread: Any
    y_centre: Any
    y_spread: Any
    noise_floor: Any  # per target, in standard units: the least noise that y can resolve

    def standard_x(self, x: Any) -> Any:
        return ((x - self.x_centre) / self.x_spread).clip(-_FARTHEST, _FARTHEST)

    def standard_row(self, x: Any, inputs: Columns) -> jax.Array:
        """One row for a JAX function. Unless it is traced, it is centred before any rounding.

        Whatever is missing becomes NaN.
        """
        x = jnp.atleast_1d(x) if isinstance(x, jax.Array) else np.atleast_1d(np.asarray(x, float))
        if x.shape != (len(inputs.features),):
            raise InputError(f"Expected one row of {len(inputs.features)} input(s), not {x.shape}.")
        if x.dtype == np.float32 and np.max(np.abs(self.x_centre) / self.x_spread) > 1e4:
            raise InputError(
                "An input's offset is too large for float32 to tell its values apart. "
                "Work inside `with jax.enable_x64():`."
            )
        x = x.__array_namespace__().where(inputs.is_missing(x), np.nan, x)
        return jnp.asarray(self.standard_x(inputs.with_markers(x)))

    def standard_y(self, y: Any) -> Any:
        return (y - self.y_centre) / self.y_spread

    def user_x(self, x: Any) -> Any:
        return x * self.x_spread + self.x_centre

    def user_y(self, y: Any) -> Any:
        return y * self.y_spread + self.y_centre

    def as_written(self, standard: float, target: int) -> float:
        """The shortest decimal that one target turns into exactly this standard value."""
        centre, spread = self.y_centre[target], self.y_spread[target]
        near = standard * spread + centre
        values = [0.0, *(float(f"{near:.{digits}e}") for digits in range(17))]
        return next((one for one in values if (one - centre) / spread == standard), near)

    def verify(self, inputs: int, targets: int) -> None:
        verify_shapes("scaling", self, Scaling(*np.ones((2, inputs)), *np.ones((3, targets))))

    def convert[Tree](self, tree: Tree) -> Tree:
        """Restate, in standard units, every setting in `tree` that is given in the user's.

        A component with such settings has a method `rescaled(scaling)`.
        """

        def has_units(node: Any) -> bool:
            return hasattr(node, "rescaled")

        return jax.tree.map(
            lambda node: node.rescaled(self) if has_units(node) else node, tree, is_leaf=has_units
        )


def find_scaling(X: NDArray, y: NDArray) -> Scaling:
    """Offsets and spreads that outliers do not move. Inputs may have gaps."""
    low, high = np.nanmin(X, 0), np.nanmax(X, 0)
    # By its deviation, the indicator of a rare category would be huge where it is set.
    two_valued = ((low == X) | (high == X) | np.isnan(X)).all(0)
    unit = np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])  # so that squares stay in range
    X = X / unit
    x_spread = np.where(two_valued, high / 2 - low / 2, np.nanstd(X, 0) * unit)
    constant = high - low <= 1e-14 * np.abs(high)
    centre, spread, floor = target_units(y.T)
    x_spread = np.where(constant, np.maximum(abs(high), 1), x_spread)
    return Scaling(np.nanmean(X, 0) * unit, x_spread, centre, spread, floor)


def target_units(columns: Iterable[NDArray]) -> NDArray:
    """The centres, the spreads and the noise floors of columns without gaps, of any lengths."""
    return np.transpose([_target_scaling(column) for column in columns])


def _target_scaling(y: NDArray) -> tuple[float, float, float]:
    """The centre, the spread and the noise floor of one target."""
    lowest, low, centre, high, highest = np.quantile(y, [0.02, 0.15, 0.5, 0.85, 0.98])
    spread = (high - low) / 2.07 or (highest - lowest) / 4.1 or 1e-9 * abs(centre) or 1e-300
    ordered, half = np.sort(y), len(y) // 2
    shortest_half = np.min(ordered[half:] - ordered[: len(y) - half])
    spread = min(spread, 10 * shortest_half or np.inf)  # for many outliers on one side
    # Where many values are equal, most residuals can be zero although the others are real.
    values, counts = np.unique(y[(y >= lowest) & (y <= highest)], return_counts=True)
    repeated = values[counts >= 3]
    stepped = len(repeated) > 1 and counts[counts >= 3].sum() > 0.8 * counts.sum()
    step = np.median(np.diff(repeated)) / 4 if stepped else 0.0
    spread = max(spread, step / 100)
    return centre, spread, max(1e-6, step / spread, 0.05 if counts.max() > 0.3 * len(y) else 0.0)
