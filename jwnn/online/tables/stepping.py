"""The compiled program that takes a learner through some rows, predicting each and then learning.

One program serves every number of rows, so that the result is the same to the last bit however
a stream is cut into calls. A call costs little, since the learner travels as two arrays.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support import compiling
from jwnn._support.products import LANES, dot
from jwnn.loop import is_fusable
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.online import tracking
from jwnn.online.change_detector import Measurement
from jwnn.online.rows import Batch, Predictions
from jwnn.online.tables.places import WILD
from jwnn.online.tables.state import LATEST, Learner
from jwnn.trainers import Recursive

_NOISY = 3.0
ROWS = 128  # in one call, at most


class Halt(IntEnum):
    """Why a call stopped after a row: something is due that the program cannot do."""

    NONE = 0
    GROW = 1
    ALARM = 2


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
        rest, covariance = _split(learner._replace(state=learner.state.replace(origin=None)))
        leaves, structure = jax.tree.flatten(rest)
        layout = _Layout(structure, tuple(map(np.shape, leaves)))
        vector = np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=float)
        arrays = jax.device_put(
            (vector, np.pad(np.asarray(covariance, float), (0, -len(covariance) % LANES)))
        )
        program = _program(layout, is_fusable(learner.model, learner.trainer))
        settings = _Settings(learner.model, learner.trainer, learner.state.errors.mixture.degrees)
        return cls(program, layout, settings, *arrays)

    def unpack(self) -> Learner:
        rest = self.layout.unravel(np.asarray(self.vector))
        size = len(rest.state.tracking.prior)
        learner = _join(rest, np.asarray(self.covariance)[:size, :size])
        return learner._replace(model=self.settings.model, trainer=self.settings.trainer)

    def advance(self, rows: Batch) -> tuple[Packed, Predictions, Halt]:
        """Learn the first few of `rows`, and predict each that it gets to. Call in float64."""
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
            halt,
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
def _program(layout: _Layout, fuse: bool) -> Callable[..., Any]:
    def stream_rows(vector: Array, covariance: Array, table: Array) -> tuple[Array, Array, Array]:
        learner = _join(layout.unravel(vector), covariance)
        flat = Flat(learner.model, learner.params)
        widths = len(learner.scaling.x_centre), len(learner.scaling.y_centre)

        def unfinished(carry: tuple) -> Array:
            return (carry[0] < table[ROWS, 0].astype(jnp.int32)) & (carry[1] == Halt.NONE)

        def next_row(carry: tuple) -> tuple:
            index, _, theta, state, seen = carry
            now = learner._replace(state=state)
            x, y, (weight,) = jax.lax.split(table[index], (*widths, 1))
            theta, state, found, halt = _row(now, flat, theta, Batch(x, y, weight))
            return index + 1, halt, theta, state, seen.at[index].set(found)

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


def _row(learner: Learner, flat: Flat, theta: Array, row: Batch) -> tuple[Array, Any, Array, Array]:
    _, _, trainer, scaling, state = learner
    places, errors, detector = state.places, state.errors, state.tracking.detector
    x, y = scaling.standard_x(row.X), scaling.standard_y(row.y)
    predicted, jacobian = flat.linearize(theta, x)
    known = jnp.isfinite(x.sum() + predicted.sum() + dot(jacobian.ravel(), jacobian.ravel()))
    measured = known & ~jnp.isnan(y)
    weighing, weight = state.weighing.after(row.weights * measured.any())
    weights = jnp.where(measured, weight, 0)
    error = jnp.where(measured, jnp.clip(y - predicted, -1e15, 1e15), 0)
    remoteness = jnp.where(known, places.remoteness(x), 0)
    noise_ratio = jnp.where(known, errors.noise_ratio(x, predicted, detector), 1)

    # Beyond the data, y may move by half its spread for each spread of x.
    extra_variance = jnp.broadcast_to((remoteness / 2) ** 2, y.shape)
    learnt = jnp.where(remoteness < WILD, weights, 0)
    noise, slot = detector.noise * noise_ratio, errors.rows_used.astype(jnp.int32) % LATEST
    same = jax.tree.map(jnp.equal, row, state.latest[slot - 1])
    # A logger that repeats a row would make the noise seem to vanish, and a noisy sensor that is
    # stuck at one wrong value, such as a code for "missing", would seem to be a lasting change.
    stuck = same.y & (jnp.abs(error) > 3 * noise) & (noise > _NOISY * scaling.noise_floor)
    repeated = jnp.where(same.X.all() & same.y.all() & same.weights, jnp.abs(error) < noise, stuck)
    sample = Measurement(
        error, jnp.where(known, jacobian, 0), learnt, noise_ratio, extra_variance, repeated
    )
    theta, tracked, variance = tracking.learn(trainer, theta, state.tracking, sample)

    scale = errors.calibration * jnp.sqrt(noise**2 + variance + extra_variance)
    errors, outlier = errors.after(error, scale, weights, detector, ~repeated)
    places = places.after(x, remoteness, (jnp.abs(error) > noise).any(), (weights > 0).any())
    found = (
        jnp.where(known, scaling.user_y(predicted), jnp.nan),
        scale * scaling.y_spread,
        jnp.where(measured, outlier, jnp.nan),
    )
    newest = jax.tree.map(partial(jnp.where, (weights > 0).any()), row, state.latest[slot])
    latest = jax.tree.map(lambda ring, own: ring.at[slot].set(own), state.latest, newest)
    changed = (tracked.detector.alarms > detector.alarms).any()
    halt = jnp.where(changed, Halt.ALARM, jnp.where(places.want_a_unit, Halt.GROW, Halt.NONE))
    state = state.replace(
        tracking=tracked, places=places, errors=errors, latest=latest, weighing=weighing
    )
    return theta, state, jnp.stack(found), halt.astype(jnp.int32)
