"""The elliptical wavelet network of Rudenko and Bezsonov (2010), their (3) to (5)."""

from functools import reduce
from operator import add
from typing import ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError, unknown
from jwnn._support.shapes import Number, Output, Params, Sample, Samples
from jwnn.models.local import LocalNetwork
from jwnn.models.network import FEW_INPUTS, dot
from jwnn.models.placement import cover, draw_normal


class Elliptical(LocalNetwork):
    """f̂ = c₀ + Σ (cᵢ + vᵢ·x)(1 − Aᵢ)exp(−Aᵢ), with Aᵢ = |Lᵢ(x − tᵢ)|².

    The parameters are `bias` c₀ and, per unit, `weights` c, `slopes` v (for `order=1` only),
    `centres` t and `shapes` L. L is lower triangular, diagonal, or, if `rank` is given, has that
    many full rows. `width` multiplies the width at which units start.

    >>> import jax
    >>> model = Elliptical(units=4, rank=1)
    >>> params = model.init(jax.random.key(0), jnp.eye(3))
    >>> params["units"]["shapes"].shape
    (1, 3, 4)
    """

    order: int = static(default=0)
    shape: Literal["triangular", "diagonal"] = static(default="triangular")
    rank: int | None = static(default=None)
    width: Number = 1.0

    weight_names: ClassVar[tuple[str, ...]] = ("weights", "slopes")
    per_input_names: ClassVar[tuple[str, ...]] = ("shapes", "slopes")

    def __post_init__(self) -> None:
        self._require_count("units", *([] if self.rank is None else ["rank"]))
        self._require_positive("width")
        if self.order not in (0, 1):
            raise InputError(f"order must be 0 or 1, but it is {self.order!r}.")
        if self.shape not in ("triangular", "diagonal"):
            raise unknown("shape", self.shape, ["triangular", "diagonal"])
        if self.rank and self.shape == "diagonal":
            raise InputError("A diagonal shape has no rank to choose; give one or the other.")

    def init_units(self, key: Array, X: Samples, outputs: tuple[int, ...]) -> Params:
        centres, widths = cover(key, X, self.units)
        inverse_widths = 1 / (self.width * widths)
        if self.rank:
            directions = draw_normal(key, (self.rank, X.shape[1], self.units), X)
            shapes = directions * inverse_widths[None, :, None] / self.rank**0.5
        else:
            shapes = jnp.repeat(self._along_axes(inverse_widths)[:, None], self.units, axis=1)
        units = {"centres": centres.T, "shapes": shapes}
        if self.order == 1:
            units["slopes"] = jnp.zeros((*outputs, X.shape[1], self.units), X.dtype)
        return units

    def unit(self, unit: Params, x: Sample) -> Output:
        distance = self._distance(unit["shapes"], unit["centres"], x)
        weight = unit["weights"] + (dot(unit["slopes"], x) if self.order else 0)
        return weight * ((1 - distance) * jnp.exp(-distance))

    def inputs_served(self, params: Params) -> Params:
        served = super().inputs_served(params)
        if self.shape == "triangular" and not self.rank:
            columns = np.tril_indices(len(self.centres(params)))[1]
            served["units"]["shapes"] = columns[served["units"]["shapes"]]
        return served

    def round_unit(self, units: Params, weight: Array, width: Array) -> Params:
        inputs, shapes = len(units["centres"]), units["shapes"]
        if self.rank and self.rank < inputs:
            # Too few rows to be round: keep the unit's directions, and set only its width.
            shapes = shapes / jnp.linalg.norm(shapes, axis=1, keepdims=True)
        else:
            shapes = self._along_axes(jnp.ones(inputs, shapes.dtype))[..., None]
        return {"weights": weight, "shapes": shapes / width}

    def _distance(self, shape: Array, centre: Sample, x: Sample) -> Array:
        """|L(x − t)|²."""
        if self.rank or self.shape == "diagonal" or not 1 < len(centre) <= FEW_INPUTS:
            return (self._stretch(shape, x - centre) ** 2).sum()
        # Spelt out, so that XLA vectorises over the units and not over these short rows.
        offsets, entries = [x[j] - centre[j] for j in range(len(centre))], iter(shape)
        rows = ([next(entries) * o for o in offsets[: i + 1]] for i in range(len(offsets)))
        return reduce(add, (reduce(add, row) ** 2 for row in rows))

    def _stretch(self, shape: Array, offset: Sample) -> Array:
        """L(x − t), from L as it is stored."""
        if self.rank:
            return dot(shape, offset)
        if self.shape == "diagonal":
            return shape * offset
        position = np.full((len(offset), len(offset)), len(shape))
        position[np.tril_indices(len(offset))] = np.arange(len(shape))
        return dot(jnp.append(shape, 0)[position], offset)

    def _along_axes(self, diagonal: Sample) -> Array:
        """The stored form of a diagonal L."""
        if self.rank:
            return jnp.eye(self.rank, len(diagonal), dtype=diagonal.dtype) * diagonal[None]
        if self.shape == "diagonal":
            return diagonal
        return jnp.diag(diagonal)[np.tril_indices(len(diagonal))]
