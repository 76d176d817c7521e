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
