"""Any model as a function of one flat vector θ, which is how trainers see it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.shapes import Jacobian, Params, PerCell, PerOutput, Sample, Samples, Vector
from jwnn.models.base import FIXED, Model, PerInput
from jwnn.models.by_rows import jacobian


class Flat:
    """A view of `model` in which θ holds the trained numbers of `params`.

    `only`, a pytree like `params` with a bool for each array, narrows what counts as trained.
    """

    def __init__(self, model: Model, params: Params, only: Params = None) -> None:
        self.model, self._params = model, params
        chosen = _by_path(only)
        self._shapes = {
            path: jnp.shape(leaf)
            for path, leaf in _by_path(params).items()
            if jax.tree_util.DictKey(FIXED) not in path and chosen.get(path, True)
        }
        sizes = [int(np.prod(shape)) for shape in self._shapes.values()]
        self._starts = dict(zip(self._shapes, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.size = sum(sizes)

    def flatten(self, tree: Params) -> Vector:
        """θ, or any other pytree like the parameters, laid out in the same order."""
        return jnp.concatenate([jnp.ravel(leaf) for leaf in self._trained(tree)])

    def unflatten(self, theta: Vector) -> Params:
        def restore(path: Any, leaf: Array) -> Array:
            if path not in self._shapes:
                return leaf
            start = self._starts[path]
            return theta[start : start + jnp.size(leaf)].reshape(self._shapes[path])

        return jax.tree.map_with_path(restore, self._params)

    def inputs_served(self) -> np.ndarray:
        """For each entry of θ, the input that it serves, or −1."""
        if not isinstance(self.model, PerInput):
            return np.full(self.size, -1)
        served = _by_path(self.model.inputs_served(self._params))
        return np.concatenate([np.ravel(served[path]) for path in self._shapes])

    def physical(self) -> np.ndarray:
        """Which entries of θ are in the user's units, where no prior in standard ones applies."""
        marks = _by_path(self.model.physical_part(self._params))
        return np.concatenate([np.full(s, marks[path]).ravel() for path, s in self._shapes.items()])

    def groups(self) -> np.ndarray:
        """A label for each entry of θ, shared by those in one array that serve the same input."""
        sizes = [int(np.prod(shape)) for shape in self._shapes.values()]
        return np.repeat(np.arange(len(sizes)), sizes) + len(sizes) * (self.inputs_served() + 1)

    def predict(self, theta: Vector, X: Samples) -> PerCell:
        outputs = jax.vmap(self.model.apply, (None, 0))(self.unflatten(theta), X)
        return outputs.reshape(len(X), -1)

    def linearize(self, theta: Vector, x: Sample) -> tuple[PerOutput, Jacobian]:
        output, derivatives = self.model.linearize(self.unflatten(theta), x)
        blocks = [leaf.reshape(output.size, -1) for leaf in self._trained(derivatives)]
        return output.ravel(), jnp.concatenate(blocks, axis=1)

    def gradients(self, theta: Vector, X: Samples) -> Array:
        """Jᵀ for many rows: (parameters, outputs × rows), with the rows running fastest."""
        blocks = self._trained(jacobian(self.model, self.unflatten(theta), X))
        return jnp.concatenate([jax.lax.collapse(block, 1) for block in blocks])

    def _trained(self, tree: Params) -> list[Array]:
        leaves = _by_path(tree)
        return [leaves[path] for path in self._shapes]


def _by_path(tree: Params) -> dict[Any, Any]:
    return dict(jax.tree.leaves_with_path(tree))
