"""What a trainer must have, and the data that it is given."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import Component, static
from jwnn._support.shapes import Params, PerCell, Samples
from jwnn.models.base import Model


class Rows(NamedTuple):
    """Finite training data. A row to leave out has weight zero and must change nothing."""

    X: Samples
    y: PerCell
    weights: PerCell

    def in_blocks(self, size: int) -> Rows:
        """The same rows under a new leading axis of blocks, filled up with weightless ones."""
        filler = ((0, -len(self.X) % size), (0, 0))
        X, y = jnp.pad(self.X, filler, "edge"), jnp.pad(self.y, filler)
        padded = Rows(X, y, jnp.pad(self.weights, filler))
        return jax.tree.map(lambda array: array.reshape(-1, size, array.shape[1]), padded)

    def shuffled(self, key: Array) -> Rows:
        order = jax.random.permutation(key, len(self.X))
        return Rows(*(array[order] for array in self))


class State(Component, kind="state"):
    """What a trainer carries from one epoch, or one call, to the next."""


class Trainer(Component, kind="trainer"):
    """A rule that improves parameters. A new trainer defines `init` and `update`."""

    epochs: int = static(default=1)
    shuffle: bool = static(default=False)  # a new order of the rows in each epoch

    # Whether `update` is a scan of plain arithmetic, with no sort, scatter or factorisation.
    fusable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self._require_count("epochs")

    def init(self, model: Model, params: Params, rows: Rows) -> Any:
        """The starting state. Raises `InputError` if this trainer cannot train `model`."""
        raise NotImplementedError

    def update(
        self, model: Model, params: Params, state: Any, rows: Rows
    ) -> tuple[Params, Any, Array]:
        """One epoch. Also gives the mean absolute residual that each of its steps met."""
        raise NotImplementedError

    def converged(self, state: Any) -> Array | None:
        """Whether more epochs would change nothing; None if this trainer cannot tell."""
        return None


def mean_absolute(residuals: Array, weights: Array) -> Array:
    """One point of a learning curve: NaN if no residual has any weight."""
    return jnp.sum(weights * jnp.abs(residuals)) / jnp.sum(weights)
