"""Weights as a stream meets them. Near 1 they are counts; far from it they only compare rows."""

from typing import Any, Self

import jax.numpy as jnp

from jwnn._support.component import Component
from jwnn._support.shapes import Scalar

_MOST_USUAL = 4.0  # the usual weight is brought within this factor of 1
_SLOWEST = 0.01


class Weighing(Component):
    logarithm: Any = 0.0  # the mean of the latest weights'
    rows: Any = 0.0

    def after(self, weight: Scalar) -> tuple[Self, Scalar]:
        """Also gives the weight to learn with."""
        used = weight > 0
        step_size = used * jnp.maximum(1 / (self.rows + 1), _SLOWEST)
        mean = self.logarithm + step_size * (jnp.log(jnp.where(used, weight, 1)) - self.logarithm)
        allowed = jnp.clip(mean, -jnp.log(_MOST_USUAL), jnp.log(_MOST_USUAL))
        return self.replace(logarithm=mean, rows=self.rows + used), weight * jnp.exp(allowed - mean)
