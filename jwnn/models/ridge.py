"""The ridge, or compact, wavelet network: one hidden layer with a wavelet as its activation."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Number, Output, Params, Sample, Samples
from jwnn.models.network import Network, dot
from jwnn.models.placement import draw_normal, draw_rows, spread
from jwnn.wavelets import GaussianDerivative, Wavelet


class Ridge(Network):
    """f̂ = c₀ + Σ cᵢ ψ(aᵢ·x − bᵢ), with `weights` c, `directions` a and `shifts` b.

    Each unit starts on a sample, in a random direction. `width` multiplies its starting width.
    """

    wavelet: Wavelet = GaussianDerivative()
    width: Number = 1.0

    per_input_names: ClassVar[tuple[str, ...]] = ("directions",)

    def __post_init__(self) -> None:
        self._require_count("units")
        self._require_positive("width")
        self._resolve(wavelet=Wavelet)

    def init_units(self, key: Array, X: Samples, outputs: tuple[int, ...]) -> Params:
        inputs = X.shape[1]
        random = draw_normal(key, (self.units, inputs), X)
        random /= jnp.linalg.norm(random, axis=1, keepdims=True)
        # With few inputs, many units share a direction and must be narrower to differ.
        width = self.width * 2.4 * self.units ** (-1 / (inputs + 0.5))
        directions = random / (width * spread(X))[None]
        shifts = (directions * draw_rows(key, X, self.units)).sum(1)
        return {"directions": directions.T, "shifts": shifts}

    def unit(self, unit: Params, x: Sample) -> Output:
        return unit["weights"] * self.wavelet(dot(unit["directions"], x) - unit["shifts"])
