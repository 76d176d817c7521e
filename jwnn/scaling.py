"""The change between the user's units and the standard ones in which whole jobs train."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jwnn.component import Component
from jwnn.errors import InputError

Tree = TypeVar("Tree")
_FARTHEST = 1e30  # spreads; the powers of more could overflow, and turn a prediction into NaN


class Scaling(Component, kind="scaling"):
    """An offset and a spread for each input and target. Works on NumPy and JAX arrays alike."""

    x_centre: Any
    x_spread: Any
    y_centre: Any
    y_spread: Any
    noise_floor: Any  # per target, in standard units: the least noise that y can resolve

    def standard_x(self, x: Any) -> Any:
        return ((x - self.x_centre) / self.x_spread).clip(-_FARTHEST, _FARTHEST)

    def standard_row(self, x: Any) -> jax.Array:
        """One row for a JAX function. Unless it is traced, it is centred before any rounding."""
        x = jnp.atleast_1d(x) if isinstance(x, jax.Array) else np.atleast_1d(np.asarray(x, float))
        if x.shape != np.shape(self.x_centre):
            raise InputError(f"Expected one row of {len(self.x_centre)} input(s), not {x.shape}.")
        if x.dtype == np.float32 and np.max(np.abs(self.x_centre) / self.x_spread) > 1e4:
            raise InputError(
                "An input's offset is too large for float32 to tell its values apart. "
                "Work inside `with jax.enable_x64():`."
            )
        return jnp.asarray(self.standard_x(x))

    def standard_y(self, y: Any) -> Any:
        return (y - self.y_centre) / self.y_spread

    def user_x(self, x: Any) -> Any:
        return x * self.x_spread + self.x_centre

    def user_y(self, y: Any) -> Any:
        return y * self.y_spread + self.y_centre

    def convert(self, tree: Tree) -> Tree:
        """Restate, in standard units, every setting in `tree` that is given in the user's.

        A component with such settings has a method `rescaled(scaling)`.
        """

        def has_units(node: Any) -> bool:
            return hasattr(node, "rescaled")

        return jax.tree.map(
            lambda node: node.rescaled(self) if has_units(node) else node, tree, is_leaf=has_units
        )
