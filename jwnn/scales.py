"""The noise scale σ, in whose units a loss's c is measured: fixed or learnt."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import Component
from jwnn._support.shapes import Number, PerCell, PerOutput, UserUnits
from jwnn.metrics import MEDIAN_OF_NORMAL

__all__ = ["Fixed", "Learnt", "Scale"]


class Scale(Component, kind="scale"):
    """How a trainer gets σ, one per output. The trainer's state holds the current value."""

    value: Number = 1.0

    def __post_init__(self) -> None:
        self._require_positive("value")

    def start(self, targets: PerCell) -> PerOutput:
        return jnp.broadcast_to(self.value, targets.shape[1:]).astype(targets.dtype)

    def follow(self, noise: Array, residual: Array, weight: Array, seen: Array) -> Array:
        """σ after one more residual, when the weights of the earlier ones sum to `seen`."""
        return noise

    def revise(self, noise: PerOutput, estimate: PerOutput) -> PerOutput:
        """σ, given an estimate of it from all the residuals."""
        return noise

    def yardstick(self, noise: Array, model_variance: Array) -> Array:
        """What a residual is divided by before the loss judges it."""
        return noise


class Fixed(Scale):
    """σ = `value`, in the units of y. `Fixed(1.0)` leaves residuals as they are."""

    def rescaled(self, scaling: UserUnits) -> Self:
        return self.replace(value=self.value / scaling.y_spread)


class Learnt(Scale):
    """σ = median|e| / 0.6745, starting from `value` and never below `floor`.

    Sample by sample, ln σ steps towards the median by steps that shrink to `rate`.
    """

    rate: Number = 0.005
    floor: Number = 1e-6

    def rescaled(self, scaling: UserUnits) -> Self:
        return self.replace(floor=jnp.maximum(self.floor, scaling.noise_floor))

    def follow(self, noise: Array, residual: Array, weight: Array, seen: Array) -> Array:
        step_size = jnp.minimum(weight * jnp.maximum(2 / (seen + 10), self.rate), 0.5)
        above = jnp.abs(residual) > MEDIAN_OF_NORMAL * noise
        return jnp.maximum(
            jnp.where(above, noise * (1 + step_size), noise / (1 + step_size)), self.floor
        )

    def revise(self, noise: PerOutput, estimate: PerOutput) -> PerOutput:
        return jnp.maximum(estimate, self.floor)

    def yardstick(self, noise: Array, model_variance: Array) -> Array:
        # A large residual where the model has seen no data is not a sign of an outlier.
        return jnp.sqrt(noise**2 + model_variance)


def median_scale(residuals: PerCell, weights: PerCell) -> PerOutput:
    """The weighted median of |e| in each column, divided by 0.6745."""
    # Positive floats are ordered as their bits are, so the median can be found bit by bit, which
    # is many times faster than XLA's sort.
    sizes, half = jnp.abs(residuals), weights.sum(0, keepdims=True) / 2
    kind = np.dtype(f"i{sizes.dtype.itemsize}")
    ranks = jax.lax.bitcast_convert_type(sizes, kind)

    def decide(found: Array, bit: Array) -> tuple[Array, None]:
        below = jnp.where(ranks < found + bit, weights, 0).sum(0, keepdims=True)
        return jnp.where(below < half, found + bit, found), None

    bits = 1 << np.arange(8 * kind.itemsize - 1, dtype=kind)[::-1]
    found = jax.lax.scan(decide, jnp.zeros(half.shape, kind), jnp.asarray(bits))[0]
    return jnp.where(ranks >= found, sizes, jnp.inf).min(0) / MEDIAN_OF_NORMAL


def towards_median_scale(residuals: PerCell, weights: PerCell) -> PerOutput:
    """A step from 1 towards `median_scale` that needs no sort: Newton's, for normal residuals."""
    above = jnp.where(jnp.abs(residuals) > MEDIAN_OF_NORMAL, weights, 0).sum(0)
    return jnp.exp(2.3 * (above / jnp.maximum(weights.sum(0), 1e-30) - 0.5))
