"""Adding units during a recursive pass, Rudenko and Bezsonov's (7) and (8).

The model's `units` is the capacity. Units beyond the count in the state are dormant: they add
nothing to the output and are not trained.
"""

from typing import ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import Component, static
from jwnn._support.shapes import Number, Params, PerOutput, Sample, Scalar, UserUnits
from jwnn.losses import Cauchy
from jwnn.models.base import Growable
from jwnn.models.placement import spread
from jwnn.trainers.base import Rows, State


class Probes(State):
    """Neighbourhoods in which residuals are tallied."""

    centres: Array  # (probes, inputs)
    votes: Array  # (probes, outputs): the sum of the votes cast
    squares: Array  # (probes, outputs): the sum of their squares
    visits: Array  # (probes,): 0 marks a free slot
    idle: Array  # (probes,): samples since the last visit


class GrowthState(State):
    units: Array  # how many are awake
    reach: Scalar  # the distance threshold, in the units of x
    probes: Probes | None = None


class GrowthRule(Component, kind="growth"):
    """Wake a unit where the residual passes `error` and no centre is within `distance`."""

    start: int = static(default=1)
    error: Number = 1.0
    distance: Number = 0.3

    resets_covariance: ClassVar[bool] = False

    def init(self, rows: Rows) -> GrowthState:
        raise NotImplementedError

    def propose(
        self, state: GrowthState, x: Sample, residual: PerOutput, noise: PerOutput, far: Array
    ) -> tuple[GrowthState, Array, PerOutput]:
        """The new state, whether to add a unit at `x`, and that unit's weight."""
        raise NotImplementedError

    def step(
        self,
        model: Growable,
        params: Params,
        state: GrowthState,
        x: Sample,
        residual: PerOutput,
        noise: PerOutput,
    ) -> tuple[Params, GrowthState, Array]:
        """The parameters and state after one sample, and whether it added a unit."""
        centres = model.centres(params)
        slots = jnp.arange(centres.shape[1], dtype=jnp.int32)
        squares = ((x[:, None] - centres) ** 2).sum(0)
        nearest = jnp.sqrt(jnp.where(slots < state.units, squares, jnp.inf).min() + 1e-30)
        state, wanted, weight = self.propose(state, x, residual, noise, nearest > state.reach)
        grew = wanted & (state.units < len(slots))
        params = model.place(params, grew & (slots == state.units), x, weight, nearest)
        return params, state.replace(units=state.units + grew.astype(jnp.int32)), grew


class PublishedGrowth(GrowthRule):
    """The paper's rule: one large residual adds a unit, and P is reset.

    `error` is in the units of y, and `distance` in those of x as the trainer sees them.
    """

    resets_covariance: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._require_count("start")

    def rescaled(self, scaling: UserUnits) -> Self:
        return self.replace(error=self.error / scaling.y_spread)

    def init(self, rows: Rows) -> GrowthState:
        return GrowthState(jnp.int32(self.start), jnp.asarray(self.distance))

    def propose(
        self, state: GrowthState, x: Sample, residual: PerOutput, noise: PerOutput, far: Array
    ) -> tuple[GrowthState, Array, PerOutput]:
        return state, far & (jnp.abs(residual) > self.error).any(), residual


class Growth(GrowthRule):
    """The outlier-proof rule: a neighbourhood must confirm the need for a unit, and P is kept.

    Probes of three sizes lie where samples have fallen. Each sample inside one votes with its
    residual's Cauchy influence, which is bounded. A unit is added where Σvote / √Σvote² passes
    `error`, which takes at least `error`² samples that agree. `distance` is a share of the
    inputs' overall spread.
    """

    error: Number = 3.0
    distance: Number = 0.15
    probes: int = static(default=48)

    def __post_init__(self) -> None:
        self._require_count("start", "probes")

    def init(self, rows: Rows) -> GrowthState:
        centres, tally = (jnp.zeros((self.probes, a.shape[1]), a.dtype) for a in rows[:2])
        probes = Probes(centres, tally, tally, tally[:, 0], tally[:, 0])
        reach = self.distance * jnp.linalg.norm(spread(rows.X))
        return GrowthState(jnp.int32(self.start), reach, probes)

    def propose(
        self, state: GrowthState, x: Sample, residual: PerOutput, noise: PerOutput, far: Array
    ) -> tuple[GrowthState, Array, PerOutput]:
        old = state.probes
        assert old is not None
        # Neighbourhoods widen with the inputs, or in many dimensions they would stay empty.
        sizes = len(x) ** 0.5 * np.resize([0.8, 1.3, 2.5], self.probes)
        squares = ((old.centres - x[None]) ** 2).sum(1)
        inside = (old.visits > 0) & (squares < (state.reach * sizes.astype(x.dtype)) ** 2)
        vote = jnp.where(inside[:, None], Cauchy().influence(residual / noise)[None], 0)
        votes, squares = old.votes + vote, old.squares + vote**2
        visits = jnp.where(inside, old.visits + 1, old.visits)
        confirmed = far & inside & (votes**2 > self.error**2 * squares).any(1)
        mean_vote = jnp.where(confirmed[:, None], votes / jnp.maximum(visits, 1)[:, None], 0)
        weight = noise * mean_vote.sum(0) / jnp.maximum(confirmed.sum(dtype=x.dtype), 1)

        # A probe moves on once a unit has changed its residuals, or when it has nothing to tell.
        idle = jnp.where(inside, 0, old.idle + 1)
        free = (visits == 0) | (inside & confirmed.any()) | (visits > 500) | (idle > 1000)
        moved = free & (jnp.cumsum(free.astype(jnp.int32)) == 1)
        new = Probes(
            centres=jnp.where(moved[:, None], x[None], old.centres),
            votes=jnp.where(free[:, None], 0, votes),
            squares=jnp.where(free[:, None], 0, squares),
            visits=jnp.where(free, moved.astype(x.dtype), visits),
            idle=jnp.where(free, 0, idle),
        )
        return state.replace(probes=new), confirmed.any(), weight
