"""Ridge units that may level off where a wavelet would fade."""

import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Output, Params, Sample, Samples
from jwnn.models.base import FIXED
from jwnn.models.network import dot
from jwnn.models.ridge import Ridge


class Saturating(Ridge, listed=False):
    """A ridge network with a fixed switch for each unit, which makes it tanh in place of ψ.

    ψ is always the derivative of a Gaussian.
    Friction and stops keep their value beyond the data. Wavelets can only piece that together
    where they have seen it.
    """

    def init_units(self, key: Array, X: Samples, outputs: tuple[int, ...]) -> Params:
        return super().init_units(key, X, outputs) | {FIXED: jnp.ones(self.units, X.dtype)}

    def unit(self, unit: Params, x: Sample) -> Output:
        along = dot(unit["directions"], x) - unit["shifts"]
        # One exponential serves both, since it is most of the time that a simulation takes.
        levels_off = unit[FIXED] > 0
        decay = jnp.exp(jnp.clip(jnp.where(levels_off, -2 * along, -(along**2) / 2), -80, 40))
        return unit["weights"] * jnp.where(levels_off, 2 / (1 + decay) - 1, -along * decay)
