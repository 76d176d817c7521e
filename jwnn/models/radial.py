"""The radial basis function network."""

import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Number, Output, Params, Sample, Samples
from jwnn.models.local import LocalNetwork
from jwnn.models.placement import cover
from jwnn.wavelets import Gaussian, Wavelet
from jwnn.wavelets.kernels import Kernel


class Radial(LocalNetwork):
    """f̂ = c₀ + Σ wₖ K(|(x − cₖ)/σₖ|), with `weights` w, `centres` c and `inverse_widths` 1/σ.

    `kernel` is any kernel or wavelet. Each unit has a width for each input, so that it can
    ignore one, or a single width if `isotropic`. `width` multiplies the width at which units
    start. With one input the argument of K keeps its sign, so an odd wavelet stays odd.

    >>> import jax
    >>> model = Radial(units=4, kernel="quartic")
    >>> model.init(jax.random.key(0), jnp.eye(3))["units"]["inverse_widths"].shape
    (3, 4)
    """

    kernel: Wavelet = Gaussian()
    width: Number = 1.0
    isotropic: bool = static(default=False)

    def __post_init__(self) -> None:
        self._require_count("units")
        self._require_positive("width")
        self._resolve(kernel=Wavelet)

    @property
    def per_input_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.isotropic else ("inverse_widths",)

    def init_units(self, key: Array, X: Samples, outputs: tuple[int, ...]) -> Params:
        centres, spacing = cover(key, X, self.units)
        spacing = spacing.mean(keepdims=True) if self.isotropic else spacing
        inverse_widths = self._inverse_width(0.7 * self.width * spacing)
        return {
            "centres": centres.T,
            "inverse_widths": jnp.repeat(inverse_widths[:, None], self.units, axis=1),
        }

    def unit(self, unit: Params, x: Sample) -> Output:
        offset = (x - unit["centres"]) * unit["inverse_widths"]
        return unit["weights"] * self.kernel(offset[0] if len(x) == 1 else _norm(offset))

    def round_unit(self, units: Params, weight: Array, width: Array) -> Params:
        peak = self.kernel(0 * width) if isinstance(self.kernel, Kernel) else 1
        return {"weights": weight / peak, "inverse_widths": self._inverse_width(width)}

    def _inverse_width(self, spacing: Array) -> Array:
        """1/σ for units that overlap when their centres are `spacing` apart."""
        return (self.kernel.breadth if isinstance(self.kernel, Kernel) else 1) / spacing


def _norm(offset: Sample) -> Array:
    """|offset|, with a gradient of zero and not NaN at a unit's centre."""
    square = (offset**2).sum()
    return jnp.where(square > 0, jnp.sqrt(jnp.where(square > 0, square, 1)), 0)
