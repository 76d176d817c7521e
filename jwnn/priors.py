"""Gaussian priors on the parameters, which keep a batch fit smooth."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn.component import Component
from jwnn.shapes import Number, Vector

__all__ = ["Evidence", "Gaussian", "Prior"]


class Prior(Component, kind="prior"):
    prior_variance: Number = 1.0

    def __post_init__(self) -> None:
        self._require_positive("prior_variance")

    def refit(self, precision: Vector, offset: Vector, variance: Vector, groups: Array) -> Vector:
        """Each parameter's prior precision, given its posterior variance and mean.

        `offset` is the posterior mean less the prior's. `groups` is a matrix of zeros and ones,
        (groups, parameters).
        """
        return precision


class Gaussian(Prior):
    """The same `prior_variance` for every parameter."""


class Evidence(Prior):
    """A variance for each group of parameters, learnt from `prior_variance` by MacKay's rule.

    The variance becomes Σθ² / γ, where γ counts the parameters that the data determine.
    `shrinkage` adds that many of the parameters' starting variance to both sums.
    """

    shrinkage: Number = 0.1

    def refit(self, precision: Vector, offset: Vector, variance: Vector, groups: Array) -> Vector:
        determined = groups @ jnp.clip(1 - precision * variance, 0, 1)
        squares = groups @ offset**2
        wanted = ((determined + self.shrinkage) / (squares + 1e-3 * self.shrinkage)) @ groups
        return jnp.clip(wanted, precision / 3, precision * 3)


def membership(labels: np.ndarray) -> np.ndarray:
    """The `groups` matrix for one label per parameter."""
    return np.unique(labels)[:, None] == labels[None]
