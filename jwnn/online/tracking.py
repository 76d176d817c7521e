"""The recursive step for a world that changes: it forgets as much as the data ask for.

Process noise is added as P ← P + a(P₀ − P). That never leads past the prior P₀, so nothing winds
up while the inputs stand still. The share a is zero until the change detector finds that θ lags,
or that the function has changed; a shift of the level moves the bias alone.

Nothing here knows a model, only residuals and gradients. P is kept plainly, so use float64.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.products import dot
from jwnn._support.shapes import Matrix, PerOutput, Vector
from jwnn.online.change_detector import TINY, ChangeDetector, Measurement, Response
from jwnn.scales import Scale
from jwnn.trainers.recursive import Recursive

_RESOLUTION = 1e-12


class Tracking(Component):
    covariance: Matrix  # may be padded with zeros, which makes it faster
    prior: Vector  # the diagonal of P₀
    detector: ChangeDetector

    def counting_on(self, earlier: Tracking) -> Tracking:
        """With the count of alarms that `earlier` had."""
        return self.replace(
            detector=self.detector.replace(
                alarms=earlier.detector.alarms, opened=earlier.detector.opened
            )
        )


def start(covariance: Any, prior: Any, level: Any, noise: Any, seen: Any = 0.0) -> Tracking:
    """Go on from a fit to `seen` samples, or start from nothing with `covariance` = P₀.

    A row of zeros in `level` means that the model has no bias for that output.
    """
    return Tracking(covariance, prior, ChangeDetector.begin(level, noise, seen))


def pinned(covariance: NDArray, precision: NDArray) -> NDArray:
    """(P⁻¹ + diag(`precision`))⁻¹, in NumPy. P may be singular."""
    result = np.linalg.solve(np.eye(len(precision)) + covariance * precision, covariance)
    return (result + result.T) / 2


def learn(
    trainer: Recursive, theta: Vector, tracking: Tracking, measurement: Measurement
) -> tuple[Vector, Tracking, PerOutput]:
    """θ and the state after one sample, and each output's gᵀPg before it."""
    variances = jnp.stack([dot(g, _times(tracking.covariance, g)) for g in measurement.jacobian])

    # With independent noise, several outputs are as many scalar measurements.
    def one_output(
        carry: tuple[Vector, Matrix], own: tuple[Scale, ChangeDetector, Measurement]
    ) -> tuple:
        (moved, covariance), (scale, detector, sample) = carry, own
        sample = sample._replace(residual=sample.residual - dot(sample.jacobian, moved - theta))
        rule = trainer.replace(scale=scale)
        moved, covariance, detector = _step(
            rule, moved, covariance, tracking.prior, detector, sample
        )
        return (moved, covariance), detector

    scales = jax.tree.map(lambda value: jnp.broadcast_to(value, variances.shape), trainer.scale)
    begin, each = (theta, tracking.covariance), (scales, tracking.detector, measurement)
    if len(variances) == 1:  # without a loop, XLA finds Pg once for both uses
        (theta, covariance), detector = one_output(begin, jax.tree.map(lambda a: a[0], each))
        detector = jax.tree.map(lambda a: a[None], detector)
    else:
        (theta, covariance), detector = jax.lax.scan(one_output, begin, each)
    return theta, Tracking(covariance, tracking.prior, detector), variances


def _step(
    trainer: Recursive,
    theta: Vector,
    covariance: Matrix,
    prior: Vector,
    detector: ChangeDetector,
    sample: Measurement,
) -> tuple[Vector, Matrix, ChangeDetector]:
    residual, gradient, weight, noise_ratio, extra_variance, _ = sample
    direction = _times(covariance, gradient)
    variance = jnp.maximum(dot(gradient, direction), 0)
    # Rows that repeat exactly would take gᵀPg below what rounding leaves of it.
    resolved = variance > _RESOLUTION * dot(gradient**2, jnp.diagonal(covariance)[: len(theta)])
    noise = jnp.sqrt((detector.noise * noise_ratio) ** 2 + extra_variance)
    moved, downdated = trainer.step(
        _padded(theta, covariance),
        covariance,
        _padded(gradient, covariance),
        residual,
        noise,
        weight * resolved,
    )

    judged = residual / jnp.sqrt(noise**2 + variance)
    after = detector.after_size(trainer.scale, sample, judged, prior)
    after = after.after_sign(sample, judged, jnp.stack([direction, prior * gradient]))
    calm = after, Response(*jnp.zeros(3, noise.dtype))
    after, response = jax.lax.cond(
        after.is_alarmed, partial(after.respond, trainer.scale), lambda: calm
    )

    used = weight > 0
    wanted = used * (response.opening + after.process_noise * noise**2)
    share = jnp.minimum(wanted / (after.scope + TINY), 1)
    added = share * prior + response.level_variance * after.level**2
    covariance = _add_to_diagonal(
        (1 - share) * downdated, added, share + response.level_variance > 0
    )
    theta = moved[: len(theta)] + response.shift * after.level
    return theta, covariance, jax.tree.map(partial(jnp.where, used), after, detector)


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
