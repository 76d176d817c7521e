"""Robust Levenberg–Marquardt: damped Gauss–Newton on all rows at once."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from jwnn._support.component import static
from jwnn._support.shapes import Matrix, Number, Params, PerCell, PerOutput, Scalar, Vector
from jwnn.losses import Huber, Loss, OneOf
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.noise.mixture import Mixture
from jwnn.priors import Evidence, Prior
from jwnn.scales import Learnt, Scale, median_scale, towards_median_scale
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute
from jwnn.trainers.normal_equations import normal_equations, residuals, solve

_TRIES = 12  # dampings tried in one epoch
_FASTEST_FALL = 0.8  # of σ in one epoch; faster, and signal not yet fitted looks like outliers


class BatchState(State):
    loss: Loss  # with what it has learnt
    noise: PerOutput
    prior_mean: Vector
    prior_precision: Vector
    covariance: Matrix  # of the posterior, in Laplace's approximation
    sensitivity: Vector  # the largest diagonal of JᵀWJ so far
    damping: Scalar
    iterations: Scalar
    progress: Scalar


class _Search(NamedTuple):
    theta: Vector
    residuals: PerCell
    damping: Scalar
    gain: Scalar  # the fall in cost; zero until a step is accepted


class LevenbergMarquardt(Trainer):
    """Minimises Σ ρ(e/σ) + ½ Σ α(θ − μ)². An epoch is one step, and then new σ and α.

        θ ← θ + (JᵀWJ + α + λD)⁻¹ (JᵀWe − α(θ − μ)),    W = ω(e/σ)/σ²

    The damping λ rises until the cost falls. The first `convex_epochs` use Huber's loss with
    `convex_c` and the starting prior, because a redescending loss ignores whatever it starts far
    from. Training stops early once an epoch gains less than `tolerance` per row. With
    `prior=None` there is no regularisation, and D is Marquardt's scaling, so parameters may differ
    in size; a user's own `Function` is always treated so.
    """

    epochs: int = static(default=100)
    loss: Loss = Mixture(reach=3.0)
    scale: Scale = Learnt()
    prior: Prior | None = Evidence(2.0)
    convex_epochs: Number = 15
    convex_c: Number = 0.7
    tolerance: Number = 1e-5

    def __post_init__(self) -> None:
        self._require_count("epochs")
        self._resolve(loss=Loss, scale=Scale)

    def init(self, model: Model, params: Params, rows: Rows) -> BatchState:
        flat = Flat(model, params)
        targets = rows.y.reshape(-1, model.noise_channels(rows.y.shape[1]))
        theta, noise = flat.flatten(params), self.scale.start(targets)
        zero = jnp.zeros((), theta.dtype)
        loss, precision = self.loss, self.prior.starting_precision(noise) if self.prior else 0
        if isinstance(loss, Mixture):
            zeros = jnp.zeros_like(targets[:1])  # one share and one width for each output
            loss = loss.replace(share=loss.share + zeros, width=loss.width + zeros)
        return BatchState(
            loss=loss,
            noise=noise,
            prior_mean=jnp.where(flat.inputs_served() >= 0, 0, theta),
            prior_precision=jnp.where(flat.physical(), 0, 0 * theta + precision),
            covariance=jnp.zeros((flat.size, flat.size), theta.dtype),
            sensitivity=0 * theta,
            damping=zero + 0.01,
            iterations=zero,
            progress=zero + 1,
        )

    def converged(self, state: BatchState) -> Array:
        return state.progress < self.tolerance

    def update(
        self, model: Model, params: Params, state: BatchState, rows: Rows
    ) -> tuple[Params, BatchState, Array]:
        flat = Flat(model, params)
        theta, noise, precision = flat.flatten(params), state.noise[None], state.prior_precision
        convex = state.iterations < self.convex_epochs
        loss = OneOf(family=(state.loss, Huber(self.convex_c)), index=convex)

        counts = rows.weights.reshape(-1, noise.size)  # a column for each noise level

        def residuals_at(theta: Vector) -> PerCell:
            return residuals(flat, theta, rows).reshape(counts.shape)

        def cost(theta: Vector, residuals: PerCell) -> Scalar:
            penalty = jnp.sum(precision * (theta - state.prior_mean) ** 2) / 2
            return jnp.sum(counts * loss.rho(residuals / noise)) + penalty

        before = residuals_at(theta)
        weights = counts * loss.weight(before / noise) / noise**2
        curvature, score = normal_equations(flat, theta, rows.X, before, weights)
        sensitivity = jnp.maximum(state.sensitivity, jnp.diag(curvature))
        free = flat.physical() | (self.prior is None)
        metric = jnp.where(free, sensitivity, jnp.diag(curvature).mean(where=~free))
        curvature += jnp.diag(precision)
        score -= precision * (theta - state.prior_mean)
        found = _search(
            _Search(theta, before, state.damping, 0 * state.damping),
            curvature,
            score,
            jnp.where(metric > 0, metric, 1),
            residuals_at,
            cost,
        )

        state = state.replace(
            covariance=solve(curvature, jnp.eye(flat.size, dtype=theta.dtype)),
            sensitivity=sensitivity,
        )
        refitted = self._refit(flat, state, found, counts, convex)
        change = jnp.abs(jnp.log(refitted.noise / state.noise)).max()
        progress = found.gain / jnp.maximum(counts.sum(), 1e-30) + change**2 * 100
        state = refitted.replace(
            damping=found.damping,
            iterations=state.iterations + 1,
            progress=jnp.where(convex, 1, progress),
        )
        return flat.unflatten(found.theta), state, mean_absolute(before, counts)

    def _refit(
        self, flat: Flat, state: BatchState, found: _Search, counts: PerCell, convex: Array
    ) -> BatchState:
        """The loss, the noise scale and the prior that suit the new parameters."""
        loss, precision, noise = state.loss, state.prior_precision, state.noise
        determined = jnp.clip(1 - precision * jnp.diag(state.covariance), 0, 1)
        count = counts.sum(0, keepdims=True) * (1 - getattr(loss, "share", 0))
        used = determined.sum() / jnp.maximum(count.sum(), 1e-30) if self.prior else 0
        # Residuals understate the noise by what the fit has used up of the data. The correction
        # is stronger than a linear model would need, or σ and the prior chase each other to zero.
        standard = found.residuals / noise[None] / jnp.maximum(1 - used, 0.05) ** 1.5
        if isinstance(loss, Mixture):
            loss, factor = loss.refit(standard, counts, noise[None])
            # From a large σ, EM would take a big group of outliers for inliers, and stay there.
            factor = jnp.where(convex, towards_median_scale(standard, counts), factor)
        else:
            factor = median_scale(standard, counts)
        noise = self.scale.revise(noise, noise * jnp.clip(factor, _FASTEST_FALL, 2))
        if self.prior:
            offset = found.theta - state.prior_mean
            learnt = self.prior.refit(precision, offset, determined, flat.groups())
            learnt = jnp.where(convex, self.prior.starting_precision(noise), learnt)
            precision = jnp.where(flat.physical(), 0, learnt)
        return state.replace(loss=loss, noise=noise, prior_precision=precision)


def _search(
    start: _Search,
    curvature: Matrix,
    score: Vector,
    metric: Vector,
    residuals_at: Callable[[Vector], PerCell],
    cost: Callable[[Vector, PerCell], Scalar],
) -> _Search:
    """The first of ever more damped steps that lowers the cost, or `start` if none does."""
    start_cost = cost(start.theta, start.residuals)

    def attempt(search: _Search) -> _Search:
        damped = search.damping * metric
        factor = jax.lax.linalg.cholesky(curvature + jnp.diag(damped), symmetrize_input=False)
        step = cho_solve((factor, True), score)
        theta = start.theta + step
        residuals = residuals_at(theta)
        gain = start_cost - cost(theta, residuals)
        # Nielsen's rule: the better the quadratic model foretold the gain, the less damping.
        foretold = jnp.sum(step * (score + damped * step)) / 2
        relief = jnp.maximum(1 / 3, 1 - (2 * gain / foretold - 1) ** 3)
        accepted = _Search(theta, residuals, jnp.maximum(search.damping * relief, 1e-18), gain)
        refused = search._replace(damping=jnp.minimum(search.damping * 4, 1e6))
        return jax.tree.map(lambda yes, no: jnp.where(gain > 0, yes, no), accepted, refused)

    def until_accepted(search: _Search, _: None) -> tuple[_Search, None]:
        return jax.lax.cond(search.gain > 0, lambda: search, lambda: attempt(search)), None

    found = jax.lax.scan(until_accepted, start, length=_TRIES)[0]
    # No step can mend a start whose cost is not finite. NaN carries that to the status.
    return found._replace(gain=found.gain + 0 * start_cost + 0 * score.sum())
