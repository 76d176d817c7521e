"""Wavelets with a closed form and unbounded support."""

import jax.numpy as jnp
from jax import Array

from jwnn.wavelets.base import Wavelet


class MexicanHat(Wavelet):
    """(1 − x²)·exp(−x²/2)."""

    def __call__(self, x: Array) -> Array:
        return (1 - x**2) * jnp.exp(-(x**2) / 2)


class Morlet(Wavelet):
    """cos(1.75x)·exp(−x²/2)."""

    def __call__(self, x: Array) -> Array:
        return jnp.cos(1.75 * x) * jnp.exp(-(x**2) / 2)


class GaussianDerivative(Wavelet):
    """−x·exp(−x²/2)."""

    def __call__(self, x: Array) -> Array:
        return -x * jnp.exp(-(x**2) / 2)


class Rasp1(Wavelet):
    """2.7435·x·cos x / (x² + 1)."""

    def __call__(self, x: Array) -> Array:
        return 2.7435 * x * jnp.cos(x) / (x**2 + 1)


class Rasp2(Wavelet):
    """0.6111·sin(πx) / (x² − 1)."""

    def __call__(self, x: Array) -> Array:
        # The same by partial fractions, which have no poles at ±1.
        return 0.6111 * jnp.pi / 2 * (_sinc(x + 1) - _sinc(x - 1))


class Polywog1(Wavelet):
    """√e·x·exp(−x²/2)."""

    def __call__(self, x: Array) -> Array:
        return x * jnp.exp((1 - x**2) / 2)


class Polywog2(Wavelet):
    """0.7246·(x³ − 3x)·exp(−x²/2)."""

    def __call__(self, x: Array) -> Array:
        return 0.7246 * (x**3 - 3 * x) * jnp.exp(-(x**2) / 2)


class Polywog3(Wavelet):
    """(x⁴ − 6x² + 3)·exp(−x²/2)/3."""

    def __call__(self, x: Array) -> Array:
        return (x**4 - 6 * x**2 + 3) * jnp.exp(-(x**2) / 2) / 3


class Polywog4(MexicanHat):
    """The Mexican hat, under its other name."""


def _sinc(x: Array) -> Array:
    """sin(πx)/(πx), by its series near zero, where the quotient's derivative loses its digits."""
    angle, near = jnp.pi * x, jnp.abs(x) < 0.02
    safe = jnp.where(near, 1, angle)
    series = 1 - angle**2 / 6 * (1 - angle**2 / 20 * (1 - angle**2 / 42))
    return jnp.where(near, series, jnp.sin(safe) / safe)
