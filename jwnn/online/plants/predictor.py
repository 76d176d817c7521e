"""What is said of each row before it is learnt: the members' mean, corrected by the part of
its last errors that lasts, with the scale of its error and the probability of a spike."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn.online import tracking
from jwnn.online.adaptation import Adaptation, Measurement
from jwnn.online.errors import Innovations
from jwnn.online.plants import creep
from jwnn.online.rows import Predictions
from jwnn.online.tracking import Tracking
from jwnn.trainers import Recursive

_LAGS = 3
_PRIOR_VARIANCE = 0.1


class Forecast(NamedTuple):
    """Each is (rows, outputs)."""

    y: NDArray
    predicted: NDArray  # by the members together
    noise_ratio: NDArray  # how many times σ its error is


class Predictor(Component):
    """In standard units. Outputs are on the first axis."""

    carry: Any  # (outputs, lags): how much of each of the last errors returns
    recent: Any  # those errors, newest first
    tracking: Tracking
    errors: Innovations
    memory: creep.Memory

    @classmethod
    def begin(cls, noise: NDArray) -> Self:
        zeros, prior = np.zeros((len(noise), _LAGS)), np.full(len(noise) * _LAGS, _PRIOR_VARIANCE)
        adaptation = Adaptation.begin(np.outer(0 * noise, prior), noise, 1000)
        adaptation = adaptation.replace(since=0 * noise + 20)
        tracked = Tracking(np.diag(prior), prior, adaptation)
        return cls(
            zeros,
            zeros,
            tracked,
            Innovations.unknown(0, len(noise)),
            creep.Memory.blank(len(noise)),
        )

    @property
    def noise(self) -> NDArray:
        return self.errors.calibration * self.tracking.adaptation.noise

    def advance(self, trainer: Recursive, rows: Forecast, count: int) -> tuple[Self, Predictions]:
        """Through the first `count` of `rows`. Call in float64."""
        after, found = jax.tree.map(np.asarray, _advance(trainer, self, np.stack(rows, 1), count))
        return after, Predictions(*found[:count].swapaxes(0, 1))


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
    trainer: Recursive, before: Predictor, y: Array, predicted: Array, noise_ratio: Array
) -> tuple[Predictor, Array]:
    recent, adaptation = before.recent, before.tracking.adaptation
    lasting = (before.carry * recent).sum(1)
    measured = jnp.isfinite(y - predicted) & jnp.isfinite(noise_ratio)
    error = jnp.where(measured, jnp.clip(y - predicted - lasting, -1e15, 1e15), 0)
    weights, known = measured * 1.0, jnp.where(measured, noise_ratio, 1)
    gradient = (jnp.eye(len(y))[..., None] * recent).reshape(len(y), -1)
    sample = Measurement(jnp.nan_to_num(y), error, gradient, weights, known, 0 * known)
    memory, crept = creep.believed(before.memory, lasting + error, before.noise * known, measured)
    rule = creep.lenient(trainer, jnp.max(crept * jnp.abs(error) / (adaptation.noise * known)))
    learnt = tracking.learn(rule, jnp.ravel(before.carry), before.tracking, sample)
    errors, spike = before.errors.after(error, before.noise * known, learnt)
    spike = jnp.where(crept & (y != adaptation.reading), jnp.minimum(spike, 0.1), spike)
    spike = jnp.where(learnt.tracking.adaptation.is_stuck, 1, spike)

    largest = jnp.abs(recent).max(1)  # what stands in must not grow through a gap
    trust = weights * (1 - spike)
    newest = trust * (lasting + error) + (1 - trust) * jnp.clip(lasting, -largest, largest)
    after = Predictor(
        learnt.theta.reshape(recent.shape),
        jnp.hstack([newest[:, None], recent[:, :-1]]),
        learnt.tracking,
        errors,
        memory,
    )
    found = predicted + lasting, before.noise * noise_ratio, jnp.where(measured, spike, jnp.nan)
    return after, jnp.stack(found)
