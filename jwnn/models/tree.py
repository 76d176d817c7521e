"""The sharp level: Haar's nested halves, with smooth edges and at places that the data choose."""

from typing import Any

import jax.numpy as jnp

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample
from jwnn.models.base import FIXED, Model


class Tree(Model, listed=False):
    """Each unit is an oblivious tree: every level halves all its cells at the same edge.

    The share of a row that lies above an edge is ½ + ½·tanh(sharpness·(x[input] − shift)).
    `weights` is shaped (*outputs, cells, units), and the first level is a cell's lowest bit.
    """

    units: int = static(default=100)

    def apply(self, params: Params, x: Sample) -> Output:
        return self.respond(params["weights"], params[FIXED], jnp.atleast_1d(x))

    @staticmethod
    def respond(weights: Any, edges: Params, x: Any) -> Any:
        """For NumPy or JAX. The axes of `x` before the last must broadcast against the outputs."""
        xp = x.__array_namespace__()
        distances = x[..., edges["inputs"].astype(int)] - edges["shifts"]
        above = (1 + xp.tanh(edges["sharpness"] * distances)) / 2
        for level in reversed(range(len(edges["shifts"]))):
            low, high = weights[..., : 2**level, :], weights[..., 2**level :, :]
            weights = low + above[..., level, None, :] * (high - low)
        return weights.sum((-2, -1))
