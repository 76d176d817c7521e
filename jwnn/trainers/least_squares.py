"""Robust least squares for the parameters in which a model is linear."""

from numbers import Real

import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.shapes import Number, Params, PerCell, PerOutput, Scalar
from jwnn.losses import Huber, Loss
from jwnn.models.base import LinearInWeights, Model
from jwnn.models.vector import Flat
from jwnn.scales import Learnt, Scale, median_scale
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute
from jwnn.trainers.normal_equations import normal_equations, residuals, solve

_NEAR = 0.01  # a change this small ends the convex start


class LeastSquaresState(State):
    noise: PerOutput
    progress: Scalar  # how far the last epoch moved the predictions and σ, in units of σ
    convex: Scalar  # 1 during the convex start, and then 0


class LeastSquares(Trainer):
    """Iteratively reweighted least squares. An epoch is one solve, and then a new σ:

        θ ← θ + (JᵀWJ + ridge·I)⁻¹ (JᵀWe − ridge·θ),    W = ω(e/σ)

    θ holds only the parameters in which the model is linear; centres and widths stay as they
    are. Until the fit is near, no row weighs less than under Huber's loss, because a
    redescending loss ignores whatever it starts far from. Training stops early once an epoch
    moves the predictions by less than `tolerance`·σ. `loss="squared"` needs one epoch.
    """

    epochs: int = static(default=100)
    loss: Loss = Huber()
    scale: Scale = Learnt()
    ridge: Number = 0.0
    tolerance: Number = 1e-6

    def __post_init__(self) -> None:
        self._require_count("epochs")
        self._resolve(loss=Loss, scale=Scale)
        if not (isinstance(self.ridge, Real) and self.ridge == 0):
            self._require_positive("ridge")

    def init(self, model: Model, params: Params, rows: Rows) -> LeastSquaresState:
        flat = self._linear_view(model, params)
        start = residuals(flat, flat.flatten(params), rows)
        one = jnp.ones((), rows.X.dtype)
        return LeastSquaresState(self._revise(self.scale.start(rows.y), start, rows), one, one)

    def converged(self, state: LeastSquaresState) -> Array:
        return state.progress < self.tolerance

    def update(
        self, model: Model, params: Params, state: LeastSquaresState, rows: Rows
    ) -> tuple[Params, LeastSquaresState, Array]:
        flat = self._linear_view(model, params)
        theta, convex = flat.flatten(params), state.convex > 0
        before = residuals(flat, theta, rows)
        judged = before / state.noise[None]
        trust = jnp.maximum(self.loss.weight(judged), state.convex * Huber().weight(judged))
        curvature, score = normal_equations(flat, theta, rows.X, before, rows.weights * trust)
        penalty = self.ridge * jnp.eye(flat.size, dtype=theta.dtype)
        theta += solve(curvature + penalty, (score - self.ridge * theta)[:, None])[:, 0]

        after = residuals(flat, theta, rows)
        noise = self._revise(state.noise, after, rows)
        moved = jnp.sum(rows.weights * jnp.abs(after - before) / noise[None])
        change = moved / jnp.maximum(rows.weights.sum(), 1e-30)
        change += jnp.abs(jnp.log(noise / state.noise)).max()
        state = state.replace(
            noise=noise,
            progress=jnp.where(convex, 1, change),
            convex=jnp.where(change < _NEAR, 0, state.convex),
        )
        return flat.unflatten(theta), state, mean_absolute(before, rows.weights)

    def _revise(self, noise: PerOutput, residuals: PerCell, rows: Rows) -> PerOutput:
        revised = self.scale.revise(noise, median_scale(residuals, rows.weights))
        return jnp.where(rows.weights.any(0), revised, noise)

    def _linear_view(self, model: Model, params: Params) -> Flat:
        if isinstance(model, LinearInWeights):
            flat = Flat(model, params, only=model.linear_part(params))
            if flat.size:
                return flat
        raise InputError(
            f"The {self.name} trainer solves for weights in which a model is linear, and the "
            f"{model.name} model has none. Use levenberg-marquardt."
        )
