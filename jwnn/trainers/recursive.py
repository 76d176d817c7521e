"""Robust recursive Gauss–Newton: Rudenko and Bezsonov's (18) to (21), as one scan."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError, unknown
from jwnn._support.products import dot
from jwnn._support.shapes import Matrix, Number, Params, PerOutput, Scalar, Vector
from jwnn.losses import Loss, Welsch
from jwnn.models.base import Growable, Model
from jwnn.models.vector import Flat
from jwnn.scales import Learnt, Scale
from jwnn.trainers._fast import blocks, deferred
from jwnn.trainers._fast.square_root import expand, prior
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute
from jwnn.trainers.growth import GrowthRule, GrowthState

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
    covariance: Any  # in the form that the step takes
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

    def step(
        self, theta: Vector, P: Matrix, g: Vector, e: Scalar, noise: Scalar, weight: Scalar
    ) -> tuple[Vector, Matrix]:
        """The two equations above, for one measurement."""
        Pg = dot(P, g)
        step_size, gain = self.gains(e, jnp.maximum(dot(g, Pg), 0), noise, weight)
        return theta + step_size * Pg, P - gain * jnp.outer(Pg, Pg)

    def gains(
        self, e: Scalar, variance: Scalar, noise: Scalar, weight: Scalar
    ) -> tuple[Scalar, Scalar]:
        """ρ′(e) and h, each over σ² + h gᵀPg, where gᵀPg is `variance`. Every form shares this."""
        standardised = e / self.scale.yardstick(noise, variance)
        omega = weight * self.loss.weight(standardised)
        h = omega if self.form == "weight" else weight * self.loss.curvature(standardised)
        h -= self._forgotten(variance, noise, weight)
        denominator = noise**2 + h * variance
        # Past zero, P is no longer a covariance. NaN carries that to the status.
        denominator = jnp.where(denominator > 0, denominator, jnp.nan)
        return omega * e / denominator, h / denominator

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
        if state.growth:
            units = jnp.arange(cast(Growable, model).centres(params).shape[1], dtype=jnp.int32)
            params = cast(Growable, model).silence(params, units >= state.growth.units)
        flat = Flat(model, params)
        start = _Carry(flat.flatten(params), state.matrix, state.noise, state.seen, state.growth)
        if self.block > 1:
            end, errors = blocks.scan(self.gains, self.scale, flat, self.block, start, rows)
        else:
            learn = partial(self._learn_sample, partial(deferred.step, self.gains), flat)
            end, errors = deferred.scan(learn, start, rows)
        state = RecursiveState(end.covariance, end.noise, end.seen, end.growth)
        return flat.unflatten(end.theta), state, errors

    def _learn_sample(
        self, step: Callable, flat: Flat, carry: _Carry, sample: Rows
    ) -> tuple[_Carry, Scalar]:
        """`step` is `self.step`, or a fast form of it that suits the covariance in `carry`."""
        theta, P, noise, seen, growth = carry
        prediction, jacobian = flat.linearize(theta, sample.X)
        residual = sample.y - prediction
        if growth:
            owners = flat.flatten(cast(Growable, flat.model).owners(flat.unflatten(theta)))
            jacobian = jnp.where(owners.astype(jnp.int32)[None] < growth.units, jacobian, 0)

        # With independent noise, several outputs are as many scalar measurements.
        for k, g in enumerate(jacobian):
            e = residual[k] - (g @ (theta - carry.theta) if k else 0)
            theta, P = step(theta, P, g, e, noise[k], sample.weights[k])

        noise = self.scale.follow(noise, residual, sample.weights, seen)
        after = _Carry(theta, P, noise, seen + sample.weights, growth)
        if growth:
            after = self._grow(flat, carry, after, sample, residual)
        return after, mean_absolute(residual, sample.weights)

    def _forgotten(self, variance: Scalar, noise: Scalar, weight: Scalar) -> Scalar:
        """What directional forgetting takes from h."""
        # Rows that are rejected add nothing back, so forgetting stops at a variance of σ².
        share = jnp.where(variance < noise**2, 1 - self.forgetting, 0) * jnp.minimum(weight, 1)
        # The floor keeps a gradient that all but vanishes from opening P without bound.
        return share * noise**2 / (variance + _LEAST_VARIANCE * noise**2)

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
