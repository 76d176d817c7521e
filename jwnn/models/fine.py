"""The fine level: many narrow units with fixed places, for detail that a network leaves."""

import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import FIXED, Model, output_shape
from jwnn.models.network import as_samples, dot
from jwnn.models.placement import cover


class Fine(Model, listed=False):
    """f̂ = Σⱼ wⱼ Σₗ aₗ exp(−½|sₗ∘(x − tⱼ)|²).

    Only the `weights` w are trained. Every unit has the same shape: for each level l, an
    amplitude aₗ and a `sharpness` sₗ, which holds an inverse width for each input.
    """

    units: int = static(default=100)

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
        # Loops over inputs and levels are spelt out, so that XLA vectorises over the units.
        squares = [(x[index] - row) ** 2 for index, row in enumerate(fixed["centres"])]
        heights = jnp.zeros_like(squares[0])
        for amplitude, sharpness in zip(fixed["amplitudes"], fixed["sharpness"], strict=True):
            distance = sum(square * sharpness[index] ** 2 for index, square in enumerate(squares))
            heights += amplitude * jnp.exp(-distance / 2)
        return dot(params["weights"], heights)

    def linear_part(self, params: Params) -> Params:
        return {"weights": True, FIXED: dict.fromkeys(params[FIXED], False)}
