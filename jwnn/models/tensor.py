"""The tensor-product wavelet network of Zhang and Benveniste (1992)."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Number, Output, Params, Sample, Samples
from jwnn.models.base import FIXED
from jwnn.models.network import Network
from jwnn.models.placement import cover
from jwnn.models.synapses import wavelet_samples
from jwnn.wavelets import GaussianDerivative, Wavelet


class Tensor(Network):
    """f̂ = c₀ + Σᵢ cᵢ Πⱼ ψ(aᵢⱼxⱼ − bᵢⱼ)/ψ*, with `weights` c, `stretches` a and `shifts` b.

    A factor has the dilation 1/a and the centre b/a, and ψ* is the wavelet's peak. An odd wavelet
    is zero at its centre, and a product of many would vanish with its gradient. So each unit
    starts with the peak of every factor on a cluster of the data, where the product is 1.
    `width` multiplies the width at which units start.

    >>> params = Tensor(units=4).init(jax.random.key(0), jnp.eye(3))
    >>> params["units"]["shifts"].shape
    (3, 4)
    """

    wavelet: Wavelet = GaussianDerivative()
    width: Number = 1.0

    per_input_names: ClassVar[tuple[str, ...]] = ("stretches",)

    def __post_init__(self) -> None:
        self._require_count("units")
        self._require_positive("width")
        self._resolve(wavelet=Wavelet)

    def init_units(self, key: Array, X: Samples, outputs: tuple[int, ...]) -> Params:
        centres, widths = cover(key, X, self.units)
        grid, values = wavelet_samples(self.wavelet, X.dtype)
        summit = grid[jnp.argmax(jnp.abs(values))]
        # Mirrored at random, or every unit would have its other lobes on the same side.
        mirrors = jax.random.rademacher(jax.random.fold_in(key, 1), centres.shape, "f4")
        stretches = mirrors.astype(X.dtype) / (self.width * widths)[None]
        return {
            "stretches": stretches.T,
            "shifts": (stretches * centres - summit).T,
            FIXED: jnp.full(self.units, 1 / self.wavelet(summit)),
        }

    def unit(self, unit: Params, x: Sample) -> Output:
        factors = unit[FIXED] * self.wavelet(unit["stretches"] * x - unit["shifts"])
        return unit["weights"] * factors.prod()
