"""The compiled program that takes a learner through some rows, predicting each and then learning.

One program serves every number of rows, so that the result is the same to the last bit however
a stream is cut into calls. A call costs little, since the learner travels as two arrays.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support import compiling
from jwnn._support.products import LANES, dot
from jwnn.loop import is_fusable
from jwnn.models import Model, Probabilities
from jwnn.models.vector import Flat
from jwnn.online import tracking
from jwnn.online.adaptation import Measurement
from jwnn.online.rows import Batch, Predictions
from jwnn.online.tables.places import WILD
from jwnn.online.tables.state import Learner
from jwnn.trainers import Recursive

_SURELY_WRONG = 0.7  # of the worst Brier score
_LOST_NOISE = 10.0  # in standard units
ROWS = 128  # in one call, at most


class Packed(NamedTuple):
    """A learner as its covariance and one vector of all its other numbers."""

    program: Callable[..., Any]
    layout: _Layout
    settings: _Settings
    vector: Array
    covariance: Array

    @classmethod
    def of(cls, learner: Learner) -> Self:
        """Without its origin. Call in float64."""
        rest, covariance = _split(learner.changing(origin=None))
        leaves, structure = jax.tree.flatten(rest)
        layout = _Layout(structure, tuple(map(np.shape, leaves)))
        vector = np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=float)
        arrays = jax.device_put(
            (vector, np.pad(np.asarray(covariance, float), (0, -len(covariance) % LANES)))
        )
        program = _program(
            layout, is_fusable(learner.model, learner.trainer), bool(learner.state.origin)
        )
        settings = _Settings(learner.model, learner.trainer, learner.state.errors.mixture.degrees)
        return cls(program, layout, settings, *arrays)

    def unpack(self) -> Learner:
        rest = self.layout.unravel(np.asarray(self.vector))
        size = len(rest.state.tracking.prior)
        learner = _join(rest, np.asarray(self.covariance)[:size, :size])
        return learner._replace(model=self.settings.model, trainer=self.settings.trainer)

    def advance(self, rows: Batch) -> tuple[Packed, Predictions, bool]:
        """Learn the first few of `rows`, and predict each that it gets to. Call in float64.

        Also says whether it has stopped since the learner must move.
        """
        # Each argument costs microseconds, so rows travel as one table, with their count below.
        rows = rows[:ROWS] if len(rows) > ROWS else rows
        count, inputs = len(rows), rows.X.shape[1]
        table = np.empty((ROWS + 1, inputs + rows.y.shape[1] + 1))
        table[:count, :inputs], table[:count, inputs:-1] = rows.X, rows.y
        table[:count, -1], table[ROWS, 0] = rows.weights, count
        vector, covariance, seen = self.program(self.vector, self.covariance, table)
        seen = np.asarray(seen)
        done, halt = seen[ROWS, :2, 0].tolist()
        return (
            Packed(*self[:3], vector, covariance),
            Predictions(*seen[: int(done)].swapaxes(0, 1)),
            bool(halt),
        )


class _Settings(NamedTuple):
    """What learning never changes, as it was given."""

    model: Model
    trainer: Recursive
    degrees: Any


class _Layout(NamedTuple):
    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def unravel(self, vector: Any) -> Learner:
        leaves, start = [], 0
        for shape in self.shapes:
            leaves.append(vector[start : (start := start + math.prod(shape))].reshape(shape))
        return self.structure.unflatten(leaves)


def _split(learner: Learner) -> tuple[Learner, Any]:
    return _join(learner, None), learner.state.covariance


def _join(learner: Learner, covariance: Any) -> Learner:
    state = learner.state
    return learner._replace(
        state=state.replace(tracking=state.tracking.replace(covariance=covariance))
    )


@lru_cache(maxsize=64)
def _program(layout: _Layout, fuse: bool, may_restart: bool) -> Callable[..., Any]:
    def stream_rows(vector: Array, covariance: Array, table: Array) -> tuple[Array, Array, Array]:
        learner = _join(layout.unravel(vector), covariance)
        flat = Flat(learner.model, learner.params)
        widths = len(learner.scaling.x_centre), len(learner.scaling.y_centre)

        def unfinished(carry: tuple) -> Array:
            return (carry[0] < table[ROWS, 0].astype(jnp.int32)) & (carry[1] == 0)

        def next_row(carry: tuple) -> tuple:
            index, _, theta, state, seen = carry
            now = learner._replace(state=state)
            x, y, (weight,) = jax.lax.split(table[index], (*widths, 1))
            theta, state, found = _row(now, flat, theta, Batch(x, y, weight))
            halt = state.places.have_moved | (may_restart & is_lost(now._replace(state=state)))
            return index + 1, halt.astype(jnp.int32), theta, state, seen.at[index].set(found)

        seen = jnp.zeros((ROWS + 1, 3, len(learner.scaling.y_centre)))
        start = jnp.int32(0), jnp.int32(0), flat.flatten(learner.params), learner.state, seen
        done, halt, theta, state, seen = jax.lax.while_loop(unfinished, next_row, start)
        rest, covariance = _split(learner._replace(params=flat.unflatten(theta), state=state))
        vector = jnp.concatenate([jnp.ravel(leaf) for leaf in jax.tree.leaves(rest)])
        return vector, covariance, seen.at[ROWS, :2, 0].set(jnp.stack([done, halt]).astype(float))

    def program(*arrays: Array) -> Any:
        with jax.numpy_dtype_promotion("standard"):
            return (compiling.as_one_kernel(stream_rows) if fuse else stream_rows)(*arrays)

    return compiling.outermost(program, fuse=fuse)


def is_lost(learner: Learner) -> Any:
    """Whether the errors have left the scaling far behind, as after a start at rest."""
    adaptation = learner.state.tracking.adaptation
    if isinstance(learner.model, Probabilities):  # which has no gradient where it is sure and wrong
        return adaptation.recent.square.sum() > _SURELY_WRONG * min(len(adaptation.noise), 2)
    centre, spread = learner.scaling.y_centre, learner.scaling.y_spread
    wakes = (spread <= 1e-9 * abs(centre) + 1e-300) & (abs(adaptation.reading) > 1e6)
    return ((adaptation.noise > _LOST_NOISE) | (wakes & (adaptation.reading < 1e301))).any()


def _row(learner: Learner, flat: Flat, theta: Array, row: Batch) -> tuple[Array, Any, Array]:
    _, _, trainer, scaling, state = learner
    places, errors, adaptation = state.places, state.errors, state.tracking.adaptation
    x, y = scaling.standard_x(row.X), jnp.clip(scaling.standard_y(row.y), -1e300, 1e300)
    predicted, jacobian = flat.linearize(theta, x)
    known = jnp.isfinite(x.sum() + predicted.sum() + dot(jacobian.ravel(), jacobian.ravel()))
    measured = known & ~jnp.isnan(y)
    weighing, weight = state.weighing.after(row.weights * measured.any())
    error = jnp.where(measured, jnp.clip(y - predicted, -1e15, 1e15), 0)
    remoteness = jnp.where(known, places.remoteness(x), 0)
    noise_ratio = jnp.where(known, errors.noise_ratio(x, predicted, adaptation), 1)

    # Beyond the data, y may move by half its spread for each spread of x.
    extra_variance = jnp.broadcast_to((remoteness / 2) ** 2, y.shape)
    weights = jnp.where(measured & (remoteness < WILD), weight, 0)
    jacobian = jnp.where(known, jacobian, 0)
    reading = y * jnp.nan if isinstance(learner.model, Probabilities) else y  # labels do repeat
    sample = Measurement(reading, error, jacobian, weights, noise_ratio, extra_variance)
    learnt = tracking.learn(trainer, theta, state.tracking, sample)

    variance = (adaptation.noise * noise_ratio) ** 2 + learnt.variance + extra_variance
    scale = errors.calibration * jnp.sqrt(variance)
    errors, outlier = errors.after(error, scale, learnt)
    places = places.after(x, remoteness, measured.any() & (weight > 0), errors.rows_used)
    found = (
        jnp.where(known, scaling.user_y(predicted), jnp.nan),
        scale * scaling.y_spread,
        jnp.where(measured, outlier, jnp.nan),
    )
    state = state.replace(tracking=learnt.tracking, places=places, errors=errors, weighing=weighing)
    return learnt.theta, state, jnp.stack(found)
