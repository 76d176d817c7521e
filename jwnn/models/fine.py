"""The fine level: many narrow units with fixed places, for detail that a network leaves."""

from functools import reduce
from operator import add

import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import FIXED, Model, output_shape
from jwnn.models.network import as_samples, dot
from jwnn.models.placement import cover

_FEW_INPUTS = 8


class Fine(Model, listed=False):
    """f̂ = Σⱼ wⱼ Σₗ aₗ exp(−½|sₗ∘(x − tⱼ)|²).

    Only the `weights` w are trained. Every unit has the same shape: for each level l, an
    amplitude aₗ and a `sharpness` sₗ, which holds an inverse width for each input. With a
    `dilation`, each sₗ² is that many times the last, and one exponential serves all the levels.
    """

    units: int = static(default=100)
    dilation: int | None = static(default=None)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        centres, widths = cover(key, as_samples(X), self.units)
        weights = jnp.zeros((*output_shape(y), self.units), centres.dtype)
        return self.assemble(weights, centres, 2 / widths[None], jnp.ones(1, centres.dtype))

    @staticmethod
    def assemble(weights: Params, centres: Params, sharpness: Params, amplitudes: Params) -> Params:
        fixed = {"centres": centres.T, "sharpness": sharpness, "amplitudes": amplitudes}
        return {"weights": weights, FIXED: fixed}

    def apply(self, params: Params, x: Sample) -> Output:
        fixed = params[FIXED]
        total, level = 0, None
        for amplitude, sharpness in zip(fixed["amplitudes"], fixed["sharpness"], strict=True):
            if self.dilation and level is not None:
                level = level**self.dilation
            else:
                level = jnp.exp(-_distances(x, fixed["centres"], sharpness**2) / 2)
            total += amplitude * level
        return dot(params["weights"], jnp.asarray(total))

    def linear_part(self, params: Params) -> Params:
        return {"weights": True, FIXED: dict.fromkeys(params[FIXED], False)}


def _distances(x: Sample, centres: Array, metric: Array) -> Array:
    """Squared, from x to each column of `centres`."""
    if len(centres) > _FEW_INPUTS:
        cross = jnp.matmul(metric * x, centres, precision="highest")
        return (metric * x**2).sum() - 2 * cross + (metric[:, None] * centres**2).sum(0)
    # Spelt out, so that XLA vectorises over the units.
    return reduce(add, ((x[index] - row) ** 2 * metric[index] for index, row in enumerate(centres)))
