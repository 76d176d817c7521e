"""Robust recursive Gauss–Newton: Rudenko and Bezsonov's (18) to (21), as one scan."""

from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError, unknown
from jwnn._support.shapes import Matrix, Number, Params, PerOutput, Scalar, Vector
from jwnn.losses import Loss, Welsch
from jwnn.models.base import Growable, Model
from jwnn.models.vector import Flat
from jwnn.scales import Learnt, Scale
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute
from jwnn.trainers.blocks import Banded
from jwnn.trainers.covariance import Covariance, expand, prior
from jwnn.trainers.growth import GrowthRule, GrowthState
from jwnn.trainers.products import dot

_WAITING_DOWNDATES = 8
_LEAST_VARIANCE = 1e-6


class RecursiveState(State):
    matrix: Matrix  # the covariance as it is stored
    noise: PerOutput
    seen: PerOutput  # the total weight of the samples so far
    growth: GrowthState | None

    @property
    def covariance(self) -> Matrix:
        return expand(self.matrix)


class _Carry(NamedTuple):
    theta: Vector
    covariance: Covariance
    noise: PerOutput
    seen: PerOutput
    growth: GrowthState | None


class Recursive(Trainer):
    """For each sample, with the residual e, the gradient g = ∂f̂/∂θ and the noise scale σ:

        θ ← θ + Pg ρ′(e) / (σ² + h gᵀPg)
        P ← P − h Pg gᵀP / (σ² + h gᵀPg)

    from P = `prior_variance`·I. With `form="weight"`, h = ω(e), which is (20) and (21). With
    `form="curvature"`, h = ρ″(e), which is (18) and (19) and can diverge. `scale=Fixed(1.0)`
    gives the equations as published.

    With `block` above 1, the model is linearised once for that many samples, which is faster
    and nearly as accurate. 16 suits a CPU best.

    With `forgetting` λ below 1, each sample first takes away the share 1 − λ of what is known
    along its own gradient, as in Kulhavý's directional forgetting. Directions that the samples
    do not probe are left alone, so P cannot wind up.
    """

    loss: Loss = Welsch()
    scale: Scale = Learnt()
    prior_variance: Number = 0.75
    form: Literal["weight", "curvature"] = static(default="weight")
    growth: GrowthRule | None = None
    block: int = static(default=1)
    forgetting: Number = 1.0

    fusable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._require_count("epochs", "block")
        self._require_positive("prior_variance", "forgetting")
        if isinstance(self.forgetting, float | int) and self.forgetting > 1:
            raise InputError(f"forgetting must be at most 1, but it is {self.forgetting}.")
        self._resolve(loss=Loss, scale=Scale)
        if self.form not in ("weight", "curvature"):
            raise unknown("form", self.form, ["weight", "curvature"])
        if self.growth and self.block > 1:
            raise InputError("Growth needs the exact step; leave block at 1.")

    def init(self, model: Model, params: Params, rows: Rows) -> RecursiveState:
        if self.growth and not isinstance(model, Growable):
            raise InputError(f"The {model.name} model has no local units, so it cannot grow.")
        noise = self.scale.start(rows.y)
        matrix = prior(Flat(model, params).size, jnp.asarray(self.prior_variance))
        growth = self.growth.init(rows) if self.growth else None
        return RecursiveState(matrix, noise, jnp.zeros_like(noise), growth)

    def update(
        self, model: Model, params: Params, state: RecursiveState, rows: Rows
    ) -> tuple[Params, RecursiveState, Array]:
        if self.block > 1:
            return self._update_in_blocks(Flat(model, params), params, state, rows)
        if state.growth:
            units = jnp.arange(cast(Growable, model).centres(params).shape[1], dtype=jnp.int32)
            params = cast(Growable, model).silence(params, units >= state.growth.units)
        flat = Flat(model, params)
        count, outputs = rows.y.shape
        block = min(count, max(1, _WAITING_DOWNDATES // outputs))

        def learn_block(carry: _Carry, samples: Rows) -> tuple[_Carry, Array]:
            carry, errors = jax.lax.scan(partial(self._learn_sample, flat), carry, samples)
            return carry._replace(covariance=carry.covariance.settle()), errors

        covariance = Covariance.open(state.matrix, block * outputs)
        start = _Carry(flat.flatten(params), covariance, state.noise, state.seen, state.growth)
        end, errors = jax.lax.scan(learn_block, start, rows.in_blocks(block))
        matrix = end.covariance.matrix[: flat.size, : flat.size]
        state = RecursiveState(matrix, end.noise, end.seen, end.growth)
        return flat.unflatten(end.theta), state, errors.ravel()[:count]

    def _learn_sample(self, flat: Flat, carry: _Carry, sample: Rows) -> tuple[_Carry, Scalar]:
        theta, covariance, noise, seen, growth = carry
        prediction, jacobian = flat.linearize(theta, sample.X)
        residual = sample.y - prediction
        if growth:
            owners = flat.flatten(cast(Growable, flat.model).owners(flat.unflatten(theta)))
            jacobian = jnp.where(owners.astype(jnp.int32)[None] < growth.units, jacobian, 0)

        # With independent noise, several outputs are as many scalar measurements.
        for output, gradient in enumerate(jacobian):
            explained = gradient @ (theta - carry.theta) if output else 0
            theta, covariance = self._step(
                theta,
                covariance,
                gradient,
                residual[output] - explained,
                noise[output],
                sample.weights[output],
            )

        noise = self.scale.follow(noise, residual, sample.weights, seen)
        after = _Carry(theta, covariance, noise, seen + sample.weights, growth)
        if growth:
            after = self._grow(flat, carry, after, sample, residual)
        return after, mean_absolute(residual, sample.weights)

    def _step(
        self,
        theta: Vector,
        covariance: Covariance,
        gradient: Vector,
        residual: Scalar,
        noise: Scalar,
        weight: Scalar,
    ) -> tuple[Vector, Covariance]:
        projection = covariance.project(gradient)
        pace, gain = self.gains(residual, projection.variance, noise, weight)
        return (
            theta + projection.direction[: len(theta)] * pace,
            covariance.downdate(projection, gain),
        )

    def gains(
        self, residual: Scalar, variance: Scalar, noise: Scalar, weight: Scalar
    ) -> tuple[Scalar, Scalar]:
        """The factors of Pg in the step of θ, and of Pg gᵀP in that of P."""
        judged = residual / self.scale.yardstick(noise, variance)
        trust = weight * self.loss.weight(judged)
        curvature = trust if self.form == "weight" else weight * self.loss.curvature(judged)
        # Rows that are rejected add nothing back, so forgetting stops at a doubt as large as σ.
        fading = jnp.where(variance < noise**2, 1 - self.forgetting, 0)
        forgotten = fading * jnp.minimum(weight, 1) * noise**2
        # The floor keeps a gradient that all but vanishes from opening P without bound.
        kept = curvature - forgotten / (variance + _LEAST_VARIANCE * noise**2)
        denominator = noise**2 + kept * variance
        # Past zero, P is no longer a covariance. NaN carries that to the status.
        denominator = jnp.where(denominator > 0, denominator, jnp.nan)
        return trust * residual / denominator, kept / denominator

    def _update_in_blocks(
        self, flat: Flat, params: Params, state: RecursiveState, rows: Rows
    ) -> tuple[Params, RecursiveState, Array]:
        covariance = Banded.open(state.matrix, self.block * rows.y.shape[1])
        start = flat.flatten(params), covariance, state.noise, state.seen
        blocks = rows.in_blocks(self.block)
        end, errors = jax.lax.scan(partial(self._learn_block, flat), start, blocks)
        theta, covariance, noise, seen = end
        state = RecursiveState(covariance.close(flat.size), noise, seen, None)
        return flat.unflatten(theta), state, errors.ravel()[: len(rows.X)]

    def _learn_block(self, flat: Flat, carry: Any, samples: Rows) -> tuple[Any, Array]:
        """The same recursion, on the model as it is linearised at the start of the block."""
        theta, covariance, noise, seen = carry
        predictions, jacobians = jax.vmap(flat.linearize, (None, 0))(theta, samples.X)
        covariance, block = covariance.project(jacobians.reshape(-1, flat.size))
        indices = jnp.arange(samples.y.size, dtype=jnp.uint32).reshape(samples.y.shape)

        def learn(carry: Any, sample: tuple[Array, PerOutput, PerOutput]) -> tuple[Any, Scalar]:
            # `moved` is the step of θ so far, laid out like a row of the block.
            (block, moved, noise, seen), (indices, residual, weights) = carry, sample
            met = residual - jnp.stack([moved[index] for index in indices])
            for output, index in enumerate(indices):
                row, variance = block.row(index)
                left = residual[output] - moved[index]
                pace, gain = self.gains(left, variance, noise[output], weights[output])
                block, moved = block.downdate(index, row, variance, gain), moved + pace * row
            noise = self.scale.follow(noise, met, weights, seen)
            return (block, moved, noise, seen + weights), mean_absolute(met, weights)

        start = block, jnp.zeros_like(block.rows[0]), noise, seen
        each = indices, samples.y - predictions, samples.weights
        (block, moved, noise, seen), errors = jax.lax.scan(learn, start, each)
        step = dot(block.directions, moved[indices.size : 2 * indices.size])
        return (theta + step[: flat.size], covariance.downdate(block), noise, seen), errors

    def _grow(
        self, flat: Flat, before: _Carry, after: _Carry, sample: Rows, residual: PerOutput
    ) -> _Carry:
        """A sample that adds a unit is explained by that unit, and so does not move θ."""
        assert self.growth and before.growth
        params, growth, grew = self.growth.step(
            cast(Growable, flat.model),
            flat.unflatten(before.theta),
            before.growth,
            sample.X,
            jnp.where(sample.weights > 0, residual, 0),
            before.noise,
        )
        growth = jax.tree.map(partial(jnp.where, sample.weights.any()), growth, before.growth)
        covariance = after.covariance
        if self.growth.resets_covariance:
            covariance = covariance.reset(grew, jnp.asarray(self.prior_variance))
        theta = jnp.where(grew, flat.flatten(params), after.theta)
        return after._replace(theta=theta, covariance=covariance, growth=growth)
