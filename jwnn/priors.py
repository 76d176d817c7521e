"""Gaussian priors on the parameters, which keep a batch fit smooth."""

import jax.numpy as jnp
import numpy as np

from jwnn._support.component import Component
from jwnn._support.shapes import Number, PerOutput, Vector

__all__ = ["Evidence", "Gaussian", "Prior"]


class Prior(Component, kind="prior"):
    prior_variance: Number = 1.0

    def __post_init__(self) -> None:
        self._require_positive("prior_variance")

    def starting_precision(self, noise: PerOutput) -> Number:
        """The precision before any is learnt, while the noise scale is `noise`."""
        return 1 / self.prior_variance

    def refit(
        self, precision: Vector, offset: Vector, determined: Vector, groups: np.ndarray
    ) -> Vector:
        """Each parameter's new prior precision.

        `offset` is its distance from the prior's mean, `determined` is how far the data and
        not the prior fix it, from 0 to 1, and `groups` labels those that share a precision.
        """
        return precision


class Gaussian(Prior):
    """The same `prior_variance` for every parameter."""


class Evidence(Prior):
    """A variance for each group of parameters, learnt from `prior_variance` by MacKay's rule.

    The variance becomes Σθ² / (`caution`·γ), where γ counts the parameters that the data
    determine. MacKay has a `caution` of 1, which overfits: γ comes from a linear view of the
    model, and misses the freedom of units to move. Set `most_variance` where two groups
    multiply each other, or one grows while the other shrinks until no prior holds their product.
    """

    caution: Number = 1.3
    most_variance: Number = 1e30

    def starting_precision(self, noise: PerOutput) -> Number:
        # Against a large σ the data are weak, and a fixed prior would shrink every unit to nothing.
        variance = self.prior_variance * jnp.maximum(noise.min(), 1) ** 2
        return 1 / jnp.minimum(variance, self.most_variance)

    def refit(
        self, precision: Vector, offset: Vector, determined: Vector, groups: np.ndarray
    ) -> Vector:
        members = jnp.asarray(membership(groups), precision.dtype)
        # The constants let a group that has been switched off stay finite, and come back.
        wanted = (members @ determined + 0.1) / (members @ offset**2 / self.caution + 1e-4)
        limited = jnp.clip(wanted @ members, precision / 3, precision * 3)
        return jnp.maximum(limited, 1 / self.most_variance)


def membership(labels: np.ndarray) -> np.ndarray:
    """A matrix (groups, parameters) that marks the members of each group."""
    return np.unique(labels)[:, None] == labels[None]
