"""Wavelets with a scaling function and bounded support, for multiresolution networks."""

from functools import cache
from math import comb, factorial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn.wavelets.base import Wavelet

_HIGHEST_ORDER = 10
_HALVINGS = 10  # a Daubechies function is exact at multiples of 2⁻¹⁰, and straight between them


class Pieces(NamedTuple):
    """A piecewise polynomial on [0, length), and zero elsewhere."""

    table: NDArray  # (powers, pieces): the highest power first, each piece over [0, 1)
    per_unit: int

    @property
    def length(self) -> int:
        return self.table.shape[1] // self.per_unit

    def __call__(self, x: Any) -> Any:
        """NumPy for a NumPy array, and JAX for anything else."""
        xp: Any = np if isinstance(x, np.ndarray) else jnp
        position = xp.clip(x * float(self.per_unit), -1, self.table.shape[1])
        start = xp.floor(position)
        piece = xp.nan_to_num(start).astype("int32") + 1
        value = 0 * position
        for coefficients in xp.asarray(np.pad(self.table, ((0, 0), (1, 1))), position.dtype):
            value = value * (position - start) + coefficients[piece]
        return value


class Dyadic(Wavelet, listed=False):
    """A wavelet ψ and its scaling function φ, tied by the refinement equations

        φ(x) = Σ pₖ φ(2x − k),    ψ(x) = Σ qₖ φ(2x − k),    k = 0, 1, ...

    Both start at x = 0, and ∫φ = 1. `order` is the number of vanishing moments of ψ.
    """

    order: int = static(default=3)

    def __post_init__(self) -> None:
        self._require_count("order")
        if self.order > _HIGHEST_ORDER:
            raise InputError(f"order must be at most {_HIGHEST_ORDER}, but it is {self.order}.")

    def filters(self) -> tuple[NDArray, NDArray]:
        """The coefficients p and q."""
        raise NotImplementedError

    def scaling_pieces(self) -> Pieces:
        raise NotImplementedError

    def scaling(self, x: Any) -> Any:
        """The scaling function φ."""
        return self.pair()[0](x)

    def __call__(self, x: Any) -> Any:
        return self.pair()[1](x)

    def pair(self) -> tuple[Pieces, Pieces]:
        """φ and ψ."""
        return _pair(self)


class BSpline(Dyadic, name="b-spline"):
    """Chui and Wang's spline wavelet. φ is the B-spline Nₘ of `order` m, so of degree m − 1.

        pₖ = 2¹⁻ᵐ C(m, k),    qₖ ∝ (−1)ᵏ Σₗ C(m, l) N₂ₘ(k + 1 − l)

    φ spans [0, m]. ψ spans [0, 2m − 1], has unit energy, and is orthogonal to every shift of φ,
    and so to the wavelets of other levels, but not to its own shifts.
    """

    def filters(self) -> tuple[NDArray, NDArray]:
        m = self.order
        low = np.array([comb(m, k) for k in range(m + 1)]) / 2 ** (m - 1)
        overlaps = _spline(2 * m).table[-1, 1:]  # of Nₘ with its shifts
        high = np.convolve(low, overlaps) * (-1) ** np.arange(3 * m - 1)
        energy = high @ np.convolve(high, overlaps, "same") / 2
        return low, high / np.sqrt(energy)

    def scaling_pieces(self) -> Pieces:
        return _spline(self.order)


class Haar(BSpline):
    """φ = 1 on [0, 1). ψ = 1 on [0, ½) and −1 on [½, 1)."""

    order: int = static(default=1)

    def __post_init__(self) -> None:
        if self.order != 1:
            raise InputError("Haar's wavelet has order 1. For others, use BSpline or Daubechies.")


class Daubechies(Dyadic):
    """Daubechies' orthonormal wavelet with `order` vanishing moments, on [0, 2·order − 1].

    p is the minimum-phase factor of her polynomial, and qₖ = (−1)ᵏ p₂ₘ₋₁₋ₖ. There is no closed
    form: φ is exact at multiples of 2⁻¹⁰, and straight between them.
    """

    def filters(self) -> tuple[NDArray, NDArray]:
        m = self.order
        middles = 1 - 2 * np.roots([comb(m - 1 + k, k) for k in reversed(range(m))]) + 0j
        roots = middles + np.sqrt(middles**2 - 1)
        low = np.poly([*[-1] * m, *np.where(abs(roots) < 1, roots, 1 / roots)]).real
        low = 2 * low / low.sum()
        return low, low[::-1] * (-1) ** np.arange(2 * m)

    def scaling_pieces(self) -> Pieces:
        if self.order == 1:  # Haar's, which has jumps
            return _spline(1)
        low = self.filters()[0]
        # At the integers, the refinement equation makes φ an eigenvector for the eigenvalue 1.
        integers = np.arange(len(low))
        refinement = np.pad(low, len(low))[2 * integers[:, None] - integers + len(low)]
        values = np.linalg.svd(refinement - np.eye(len(low)))[2][-1]
        values = values / values.sum()
        for halving in range(_HALVINGS):
            values = _shifted_sum(values, low, 2**halving)
        return Pieces(np.stack([np.diff(values), values[:-1]]), 2**_HALVINGS)


@cache
def _pair(wavelet: Dyadic) -> tuple[Pieces, Pieces]:
    scaling = wavelet.scaling_pieces()
    table = _shifted_sum(scaling.table, wavelet.filters()[1], scaling.per_unit)
    return scaling, Pieces(table, 2 * scaling.per_unit)


def _shifted_sum(values: NDArray, factors: NDArray, step: int) -> NDArray:
    """Σ factorsₖ · (`values`, moved k steps along the last axis)."""
    size = values.shape[-1]
    total = np.zeros((*values.shape[:-1], size + step * (len(factors) - 1)))
    for k, factor in enumerate(factors):
        total[..., k * step : k * step + size] += factor * values
    return total


def _spline(order: int) -> Pieces:
    """Nₘ(x) = Σ (−1)ᵏ C(m, k) (x − k)₊ᵐ⁻¹ / (m − 1)!, summed in integers so nothing cancels."""
    degree = order - 1

    def coefficient(piece: int, power: int) -> float:
        terms = (
            (-1) ** k * comb(order, k) * (piece - k) ** (degree - power) for k in range(piece + 1)
        )
        return comb(degree, power) * sum(terms) / factorial(degree)

    powers = range(degree, -1, -1)
    return Pieces(np.array([[coefficient(i, power) for i in range(order)] for power in powers]), 1)
