"""Robust losses. Each gives ρ, its derivatives ρ′ and ρ″, and the weight ω = ρ′(e)/e.

A loss is defined for c = 1 and stretched as c²ρ(e/c), with ω(0) = 1 where that is finite.
Each default c gives 95 % efficiency under normal noise.

>>> float(Huber(c=1.0).weight(4.0))
0.25
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jwnn._support.component import Component
from jwnn._support.shapes import Number

__all__ = [
    "Absolute",
    "Andrews",
    "Arctan",
    "Cauchy",
    "Fair",
    "GemanMcClure",
    "Huber",
    "LogCosh",
    "Loss",
    "OneOf",
    "Power",
    "Squared",
    "Tukey",
    "Welsch",
]


class Loss(Component, kind="loss"):
    """A new loss defines `unit_rho` and `unit_weight` of z = |e|/c."""

    c: Number = 1.0

    def __post_init__(self) -> None:
        self._require_positive("c")

    def unit_rho(self, z: Array) -> Array:
        raise NotImplementedError

    def unit_weight(self, z: Array) -> Array:
        raise NotImplementedError

    def rho(self, residual: ArrayLike) -> Array:
        """The loss ρ(e)."""
        return self.c**2 * self.unit_rho(self._size(residual))

    def weight(self, residual: ArrayLike) -> Array:
        """The weight ω(e) = ρ′(e)/e."""
        return self.unit_weight(self._size(residual))

    def influence(self, residual: ArrayLike) -> Array:
        """The first derivative ρ′(e)."""
        return self.weight(residual) * residual

    def curvature(self, residual: ArrayLike) -> Array:
        """The second derivative ρ″(e), which is negative in the tails of a redescending loss."""
        residual = jnp.asarray(residual) * 1.0
        return jax.jvp(self.influence, (residual,), (jnp.ones_like(residual),))[1]

    def _size(self, residual: ArrayLike) -> Array:
        return jnp.minimum(jnp.abs(residual) / self.c, 1e18)  # so that z² fits in float32


class Squared(Loss):
    """ρ = z²/2: least squares, which is not robust. c has no effect."""

    def unit_rho(self, z: Array) -> Array:
        return z**2 / 2

    def unit_weight(self, z: Array) -> Array:
        return jnp.ones_like(z)


class Power(Loss):
    """ρ = z^λ/λ for an `exponent` λ up to 2.

    ω is unbounded at zero, so below `floor` the loss is the parabola with ω(floor).
    """

    exponent: Number = 1.5
    floor: Number = 0.01

    def __post_init__(self) -> None:
        self._require_positive("c", "exponent", "floor")

    def unit_rho(self, z: Array) -> Array:
        core = self.unit_weight(z * 0) * jnp.minimum(z, self.floor) ** 2 / 2
        return core + self._tail(jnp.maximum(z, self.floor)) - self._tail(z * 0 + self.floor)

    def unit_weight(self, z: Array) -> Array:
        return jnp.maximum(z, self.floor) ** (self.exponent - 2)

    def _tail(self, z: Array) -> Array:
        return z**self.exponent / self.exponent


class Absolute(Power):
    """ρ = z: least absolute deviations."""

    exponent: Number = 1.0


class Arctan(Power):
    """ρ = arctan(z^λ)/λ, with the floor of `Power`."""

    c: Number = 2.571
    exponent: Number = 2.0

    def unit_weight(self, z: Array) -> Array:
        bounded = jnp.clip(z, self.floor, 1e6)
        return super().unit_weight(z) / (1 + bounded ** (2 * self.exponent))

    def _tail(self, z: Array) -> Array:
        return jnp.arctan(z**self.exponent) / self.exponent


class Huber(Loss):
    """ρ = z²/2 up to 1, then z − 1/2."""

    c: Number = 1.345

    def unit_rho(self, z: Array) -> Array:
        return jnp.where(z <= 1, z**2 / 2, z - 0.5)

    def unit_weight(self, z: Array) -> Array:
        return 1 / jnp.maximum(z, 1)


class LogCosh(Loss):
    """ρ = ln cosh z."""

    c: Number = 1.205

    def unit_rho(self, z: Array) -> Array:
        return jnp.logaddexp(z, -z) - jnp.log(2.0)

    def unit_weight(self, z: Array) -> Array:
        z = jnp.maximum(z, 1e-9)
        return jnp.tanh(z) / z


class Fair(Loss):
    """ρ = z − ln(1 + z)."""

    c: Number = 1.4

    def unit_rho(self, z: Array) -> Array:
        return z - jnp.log1p(z)

    def unit_weight(self, z: Array) -> Array:
        return 1 / (1 + z)


class Cauchy(Loss):
    """ρ = ln(1 + z²)/2."""

    c: Number = 2.385

    def unit_rho(self, z: Array) -> Array:
        return jnp.log1p(z**2) / 2

    def unit_weight(self, z: Array) -> Array:
        return 1 / (1 + z**2)


class GemanMcClure(Loss, name="geman-mcclure"):
    """ρ = z²/(2(1 + z²))."""

    c: Number = 3.787

    def unit_rho(self, z: Array) -> Array:
        return z**2 / (2 * (1 + z**2))

    def unit_weight(self, z: Array) -> Array:
        return (1 / (1 + z**2)) ** 2


class Welsch(Loss):
    """ρ = (1 − exp(−z²))/2."""

    c: Number = 2.985

    def unit_rho(self, z: Array) -> Array:
        return -jnp.expm1(-(z**2)) / 2

    def unit_weight(self, z: Array) -> Array:
        return jnp.exp(-(z**2))


class Andrews(Loss):
    """ρ = 1 − cos z up to π, then 2."""

    c: Number = 1.339

    def unit_rho(self, z: Array) -> Array:
        return 2 * jnp.sin(jnp.minimum(z, jnp.pi) / 2) ** 2

    def unit_weight(self, z: Array) -> Array:
        z = jnp.maximum(z, 1e-9)
        return jnp.where(z < jnp.pi, jnp.sin(z) / z, 0)


class Tukey(Loss):
    """The biweight: ρ = (1 − (1 − z²)³)/6 up to 1, then 1/6."""

    c: Number = 4.685

    def unit_rho(self, z: Array) -> Array:
        square = jnp.minimum(z, 1) ** 2
        return square * (3 - 3 * square + square**2) / 6

    def unit_weight(self, z: Array) -> Array:
        return (1 - jnp.minimum(z, 1) ** 2) ** 2


class OneOf(Loss, listed=False):
    """The member of `family` at a traced `index`, so that one program serves several losses.

    Each member keeps its own c, and this loss's c multiplies it.
    """

    family: tuple[Loss, ...] = ()
    index: Number = 0

    def unit_rho(self, z: Array) -> Array:
        return self._switch([loss.rho for loss in self.family], z)

    def unit_weight(self, z: Array) -> Array:
        return self._switch([loss.weight for loss in self.family], z)

    def _switch(self, branches: list[Callable[[Array], Array]], z: Array) -> Array:
        return jax.lax.switch(jnp.asarray(self.index, jnp.int32), branches, z)
