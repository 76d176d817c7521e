"""The Kalman filter of structural members. It rejects a spike, but not an error that repeats."""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn._support.shapes import Params
from jwnn.data.spikes import THRESHOLD, spike_probability
from jwnn.models.feedback.structural import LEAST_VARIANCE, Structural, Variances

_CHUNK = 256
_MEMORY = 20  # samples, over which the size of the errors is averaged
_FARTHEST = 1e15


class Filtered(NamedTuple):
    """For each sample and member: the state after it, and what was said of its outputs before."""

    states: NDArray
    mean: NDArray
    scale: NDArray
    outlier_probability: NDArray


class Belief(Component):
    """Members and outputs are on the first two axes."""

    mean: Any
    covariance: Any
    rejected: Any  # the errors of the last season that were not learnt, newest first
    excess: Any  # the recent mean square of the standardised errors
    samples: Any  # that were measured

    @classmethod
    def first(cls, model: Structural, params: Params) -> Self:
        variances, shape = params["variances"], params["bias"].shape
        first = [[model.covariances(own)[0] for own in member] for member in np.asarray(variances)]
        mean, rejected = np.zeros((*shape, len(model.reading))), np.zeros((*shape, model.season))
        return cls(mean, np.array(first), rejected, np.ones(shape), np.zeros(shape))

    def through(self, model: Structural, params: Params, y: NDArray) -> tuple[Self, Filtered]:
        """`y` is (samples, outputs), with NaN in its gaps."""
        belief, parts = self, []
        with jax.enable_x64():
            for first in range(0, len(y), _CHUNK):
                count = min(_CHUNK, len(y) - first)
                chunk = np.pad(y[first : first + _CHUNK], ((0, _CHUNK - count), (0, 0)))
                belief, found = jax.device_get(_advance(model, params, belief, chunk, count))
                parts.append(found[:count])
        found = np.concatenate(parts)
        states = found[..., 3:].reshape(len(y), -1, model.order)
        return belief, Filtered(states, *np.moveaxis(found[..., :3], -1, 0))


@compiling.jit
def _advance(
    model: Structural, params: Params, belief: Belief, y: Array, count: int
) -> tuple[Belief, Array]:
    def along(params: Params, belief: Belief, y: Array) -> tuple[Belief, Array]:
        sample = partial(_sample, model, params, model.covariances(params["variances"])[1])

        def step(index: int, carry: tuple[Belief, Array]) -> tuple[Belief, Array]:
            after, found = sample(carry[0], y[index])
            return after, jax.lax.dynamic_update_index_in_dim(carry[1], found, index, 0)

        return jax.lax.fori_loop(
            0, count, step, (belief, jnp.zeros((len(y), 3 + len(belief.mean))))
        )

    by_output = jax.vmap(along, (0, 0, 1), (0, 1))
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        return jax.vmap(by_output, (0, 0, None), (0, 1))(params, belief, y)


def _sample(
    model: Structural, params: Params, process_noise: Array, before: Belief, y: Array
) -> tuple[Belief, Array]:
    noise, reading = Variances(*params["variances"]).noise + LEAST_VARIANCE, model.reading
    signal, is_measured = reading @ before.mean, jnp.isfinite(y)
    error = jnp.clip(jnp.nan_to_num(model.warped(params, y) - signal), -_FARTHEST, _FARTHEST)
    error = jnp.where(is_measured, error, 0)
    variance = reading @ before.covariance @ reading + noise
    usual = jnp.sqrt(variance * jnp.maximum(before.excess, 1))
    spike: Any = spike_probability(error / usual * THRESHOLD / params["gate"])

    # The same error a sample ago shows a new level, and a season ago a new peak.
    alike = jnp.maximum(jnp.abs(error) / 10, 3 * usual)
    repeats = jnp.abs(error - before.rejected[np.array([0, -1])]) < alike
    repeats &= (spike > 0.5) & jnp.stack([True, ~repeats[0]])
    opened = (model.shifts.T * repeats * jnp.minimum(error**2, 1e12 * noise)) @ model.shifts
    covariance, spike = before.covariance + opened, jnp.where(repeats.any(), 0, spike)
    trust = spike <= 0.5

    across = covariance @ reading
    gain = is_measured * trust * across / (reading @ across + noise)
    mean = model.moved(before.mean + gain * error)
    covariance = model.moved(model.moved(covariance - jnp.outer(gain, across)).T) + process_noise
    square = jnp.minimum(
        error**2 / variance, (params["gate"] / 2) ** 2 * jnp.maximum(before.excess, 1)
    )
    after = Belief(
        mean,
        (covariance + covariance.T) / 2,
        jnp.append(~trust * error, before.rejected[:-1]),
        before.excess + is_measured * (square - before.excess) / _MEMORY,
        before.samples + is_measured,
    )
    predicted = model.unwarped(params, signal)
    scale = jnp.sqrt(variance * before.excess) * model.slope(params, predicted)
    said = jnp.stack([predicted, scale, jnp.where(is_measured, spike, jnp.nan)])
    return after, jnp.concatenate([said, mean])
