"""The classic training of a radial network: place the units, then solve for their weights."""

from typing import cast

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.shapes import Number, Params, Samples, Scalar
from jwnn.models.base import Growable, Model
from jwnn.models.placement import k_means
from jwnn.trainers.base import Rows
from jwnn.trainers.least_squares import LeastSquares, LeastSquaresState


class KMeansState(LeastSquaresState):
    placed: Scalar  # 1 once the units are placed; training that goes on leaves them there


class KMeans(LeastSquares, name="k-means"):
    """`steps` of k-means move the centres, and `LeastSquares` then finds the weights.

    Each unit is made round, and wide enough to overlap units at `overlap` times the mean
    distance to its two nearest neighbours. Distances are Euclidean, so under `run` the inputs
    should be of like size; `fit` sees to that.
    """

    steps: int = static(default=25)
    overlap: Number = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_count("steps")
        self._require_positive("overlap")

    def init(self, model: Model, params: Params, rows: Rows) -> KMeansState:
        if not isinstance(model, Growable):
            raise InputError(
                f"The {model.name} model has no local units for k-means to place. "
                "Use a radial or an elliptical one."
            )
        start = super().init(model, params, rows)
        return KMeansState(**vars(start), placed=0 * start.convex)

    def update(
        self, model: Model, params: Params, state: LeastSquaresState, rows: Rows
    ) -> tuple[Params, LeastSquaresState, Array]:
        placed = cast(KMeansState, state).placed
        wanted = (placed == 0) & rows.weights.any()
        params = jax.lax.cond(
            wanted, lambda: self._place(cast(Growable, model), params, rows), lambda: params
        )
        return super().update(
            model, params, state.replace(placed=jnp.where(wanted, 1, placed)), rows
        )

    def _place(self, model: Growable, params: Params, rows: Rows) -> Params:
        weights = rows.weights.mean(1)
        centres = k_means(rows.X, model.centres(params).T, self.steps, weights)
        widths = self.overlap * _spacing(centres, rows.X, weights)
        masks, silent = jnp.eye(len(centres), dtype=bool), jnp.zeros_like(rows.y[0])

        def place(params: Params, unit: tuple[Array, Array, Array]) -> tuple[Params, None]:
            mask, centre, width = unit
            return model.place(params, mask, centre, silent, width), None

        return jax.lax.scan(place, params, (masks, centres, widths))[0]


def _spacing(centres: Samples, X: Samples, weights: Array) -> Array:
    """Each centre's mean distance to its two nearest others; if none, the data's diameter."""
    squares = ((centres[:, None] - centres[None]) ** 2).sum(-1)
    nearest = jnp.sort(jnp.where(squares > 0, squares, jnp.inf), axis=1)[:, :2]
    variance = jnp.average(((X - centres[:1]) ** 2).sum(1), weights=weights)
    alone = jnp.where(variance > 0, 4 * variance, 1)
    return jnp.sqrt(jnp.where(jnp.isfinite(nearest), nearest, alone)).mean(1)
