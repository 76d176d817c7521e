"""What is said of each row before it is learnt: the members' consensus, corrected by the part of
its last errors that lasts, with the scale of its error and the probability of a spike."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn.online import tracking
from jwnn.online.change_detector import Measurement
from jwnn.online.errors import Errors
from jwnn.online.plants import creep
from jwnn.online.tracking import Tracking
from jwnn.trainers import Recursive
from jwnn.trainers.base import State

_LAGS = 3
_PRIOR_VARIANCE = 0.1


class Predictor(State, name="plant-predictor"):
    """In standard units. Outputs are on the first axis."""

    carry: Any  # (outputs, lags): how much of each of the last errors returns
    recent: Any  # those errors, newest first
    tracking: Tracking
    errors: Errors
    memory: Any  # for `creep`

    @classmethod
    def begin(cls, noise: NDArray) -> Self:
        zeros, prior = np.zeros((len(noise), _LAGS)), np.full(len(noise) * _LAGS, _PRIOR_VARIANCE)
        tracked = tracking.start(np.diag(prior), prior, np.outer(0 * noise, prior), noise, 20)
        return cls(zeros, zeros, tracked, Errors.unknown(0, len(noise)), np.zeros((2, len(noise))))

    @property
    def noise(self) -> NDArray:
        return self.errors.calibration * self.tracking.watch.noise

    def advance(self, trainer: Recursive, rows: NDArray, count: int) -> tuple[Self, NDArray]:
        """Each row has y, the consensus, and how many times σ its error is. Call in float64.

        Gives for each the prediction, the scale of its error and the probability of a spike.
        """
        after = _advance(trainer, self, rows, count)
        return jax.tree.map(np.asarray, after)


@compiling.jit
def _advance(
    trainer: Recursive, predictor: Predictor, rows: Array, count: int
) -> tuple[Predictor, Array]:
    def next_row(index: int, carry: tuple[Predictor, Array]) -> tuple[Predictor, Array]:
        after, found = _row(trainer, carry[0], *rows[index])
        return after, jax.lax.dynamic_update_index_in_dim(carry[1], found, index, 0)

    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        return jax.lax.fori_loop(0, count, next_row, (predictor, jnp.zeros_like(rows)))


def _row(
    trainer: Recursive, before: Predictor, y: Array, consensus: Array, stretch: Array
) -> tuple[Predictor, Array]:
    recent, watch = before.recent, before.tracking.watch
    lasting = (before.carry * recent).sum(1)
    measured = jnp.isfinite(y - consensus) & jnp.isfinite(stretch)
    error = jnp.where(measured, jnp.clip(y - consensus - lasting, -1e15, 1e15), 0)
    weights, known = measured * 1.0, jnp.where(measured, stretch, 1)
    gradient = (jnp.eye(len(y))[..., None] * recent).reshape(len(y), -1)
    sample = Measurement(error, gradient, weights, known, 0 * known)
    memory, crept = creep.believed(before.memory, lasting + error, before.noise * known, measured)
    rule = creep.lenient(trainer, jnp.max(crept * jnp.abs(error) / (watch.noise * known)))
    carry, tracked, _ = tracking.learn(rule, jnp.ravel(before.carry), before.tracking, sample)
    errors, spike = before.errors.after(error, before.noise * known, weights, watch)
    spike = jnp.where(crept, jnp.minimum(spike, 0.1), spike)

    largest = jnp.abs(recent).max(1)  # what stands in must not grow through a gap
    trust = weights * (1 - spike)
    newest = trust * (lasting + error) + (1 - trust) * jnp.clip(lasting, -largest, largest)
    after = Predictor(
        carry.reshape(recent.shape),
        jnp.hstack([newest[:, None], recent[:, :-1]]),
        tracked,
        errors,
        memory,
    )
    found = consensus + lasting, before.noise * stretch, jnp.where(measured, spike, jnp.nan)
    return after, jnp.stack(found)
