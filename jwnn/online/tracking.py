"""The recursive step for a world that changes: it forgets as much as the data ask for.

Process noise is added as P ← P + a(P₀ − P). That never leads past the prior P₀, so nothing winds
up while the inputs stand still. A shift of the level moves the bias alone.

Nothing here knows a model, only residuals and gradients. P is kept plainly, so use float64.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import Component
from jwnn._support.products import dot
from jwnn._support.shapes import Matrix, PerOutput, Vector
from jwnn.online.adaptation import TINY, Adaptation, Measurement
from jwnn.scales import Scale
from jwnn.trainers.recursive import Recursive

_RESOLUTION = 1e-12
_SETTLED = 2000  # rows
_SHIFT_DOUBT = 0.2  # the variance of a new level, in σ²


class Tracking(Component):
    covariance: Any  # may be padded with zeros, which makes it faster
    prior: Any  # the diagonal of P₀
    adaptation: Adaptation


class Learnt(NamedTuple):
    theta: Vector
    tracking: Tracking
    variance: PerOutput  # gᵀPg, from before the sample
    weights: PerOutput  # the sample's, or 0 where the sensor is stuck
    informs: PerOutput  # whether it tells of the noise


def learn(trainer: Recursive, theta: Vector, tracking: Tracking, sample: Measurement) -> Learnt:
    variances = jnp.stack([dot(g, _times(tracking.covariance, g)) for g in sample.jacobian])

    # With independent noise, several outputs are as many scalar measurements.
    def one_output(carry: tuple[Vector, Matrix], own: tuple[Scale, Adaptation, Measurement]) -> Any:
        (moved, covariance), (scale, adaptation, sample) = carry, own
        sample = sample._replace(residual=sample.residual - dot(sample.jacobian, moved - theta))
        before = Tracking(covariance, tracking.prior, adaptation)
        moved, covariance, *rest = _step(trainer.replace(scale=scale), moved, before, sample)
        return (moved, covariance), rest

    scales = jax.tree.map(lambda value: jnp.broadcast_to(value, variances.shape), trainer.scale)
    begin, each = (theta, tracking.covariance), (scales, tracking.adaptation, sample)
    if len(variances) == 1:  # without a loop, XLA finds Pg once for both uses
        (theta, covariance), rest = one_output(begin, jax.tree.map(lambda a: a[0], each))
        rest = jax.tree.map(lambda a: a[None], rest)
    else:
        (theta, covariance), rest = jax.lax.scan(one_output, begin, each)
    adaptation, informs = rest
    weights = sample.weights * ~adaptation.is_stuck
    return Learnt(
        theta, Tracking(covariance, tracking.prior, adaptation), variances, weights, informs
    )


def _step(
    trainer: Recursive, theta: Vector, before: Tracking, sample: Measurement
) -> tuple[Vector, Matrix, Adaptation, Array]:
    covariance, prior, gradient = before.covariance, before.prior, sample.jacobian
    direction = _times(covariance, gradient)
    variance = jnp.maximum(dot(gradient, direction), 0)
    noise = jnp.sqrt((before.adaptation.noise * sample.noise_ratio) ** 2 + sample.extra_variance)
    judged = sample.residual / jnp.sqrt(noise**2 + variance)
    read, informs = before.adaptation.after_reading(sample, judged)
    read = _either(sample.weights > 0, read, before.adaptation)
    used = (sample.weights > 0) & ~read.is_stuck

    # Rows that repeat exactly would take gᵀPg below what rounding leaves of it.
    resolved = variance > _RESOLUTION * dot(gradient**2, jnp.diagonal(covariance)[: len(theta)])
    loss = trainer.loss.replace(c=trainer.loss.c * read.leniency)
    padded = _padded(theta, covariance), covariance, _padded(gradient, covariance)
    # Where the model is unsure, so is its gradient, and a long step could spoil what it has learnt.
    wary = jnp.sqrt(noise**2 + variance / 2 * jnp.minimum(read.seen / _SETTLED, 1))
    weight = sample.weights * used * resolved * ~read.is_waiting
    moved, covariance = trainer.replace(loss=loss).step(*padded, sample.residual, wary, weight)

    steps = jnp.stack([direction, prior * gradient])
    after = read.after_residual(trainer.scale, sample, variance, steps, prior)
    after, shift, opening = after.responding(trainer.scale)
    informs &= used
    after, shift = _either(informs, after, read), informs * shift
    share = jnp.minimum(
        informs * (after.process_noise * noise**2 + opening) / (after.scope + TINY), 1
    )
    added = share * prior + (shift != 0) * _SHIFT_DOUBT * (noise * after.level) ** 2
    # Tied readings hide the noise at first, so P keeps in step with what σ turns out to be.
    kept = (1 - share) * jnp.where(after.is_tied, (after.noise / read.noise) ** 2, 1)
    covariance = _add_to_diagonal(kept * covariance, added, (share > 0) | (shift != 0))
    return moved[: len(theta)] + shift * after.level, covariance, after, informs


def _either[Tree](condition: Array, first: Tree, second: Tree) -> Tree:
    return jax.tree.map(partial(jnp.where, condition), first, second)


def _times(covariance: Matrix, gradient: Vector) -> Vector:
    return dot(covariance, _padded(gradient, covariance))[: len(gradient)]


def _padded(vector: Vector, covariance: Matrix) -> Vector:
    return jnp.pad(vector, (0, len(covariance) - len(vector)))


def _add_to_diagonal(matrix: Matrix, added: Vector, needed: Array) -> Matrix:
    """In place, and at no cost unless `needed`."""

    def add(index: Array, matrix: Matrix) -> Matrix:
        entry = jax.lax.dynamic_slice(matrix, (index, index), (1, 1))
        return jax.lax.dynamic_update_slice(matrix, entry + added[index], (index, index))

    return jax.lax.fori_loop(0, jnp.where(needed, len(added), 0), add, matrix)
