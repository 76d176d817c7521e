"""The exact step, with a padded covariance whose downdates wait to be written together."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.products import LANES, dot
from jwnn._support.shapes import Matrix, Scalar, Vector
from jwnn.trainers._fast.square_root import factor_gain, is_square_root, prior
from jwnn.trainers.base import Rows

_WAITING = 8

type Gains = Callable[[Scalar, Scalar, Scalar, Scalar], tuple[Scalar, Scalar]]


class Deferred(NamedTuple):
    """The stored covariance, as `matrix` − Σ leftᵢ rightᵢᵀ.

    Writing to the matrix costs more than reading it, so a few downdates wait in `left` and
    `right` and are then settled in one pass; the result is the same.
    """

    matrix: Matrix
    left: Array
    right: Array
    waiting: Array

    @classmethod
    def open(cls, matrix: Matrix, slots: int) -> Self:
        """Ready `matrix` for up to `slots` downdates between calls to `settle`."""
        matrix = jnp.pad(matrix, (0, -len(matrix) % LANES))
        empty = jnp.zeros((slots, len(matrix)), matrix.dtype)
        return cls(matrix, empty, empty, jnp.int32(0))

    def project(self, gradient: Vector) -> tuple[Vector, Scalar, Vector]:
        """Pg, gᵀPg, and the second factor of a downdate. The vectors are padded."""
        padded = jnp.pad(gradient, (0, len(self.matrix) - len(gradient)))
        if is_square_root(self.matrix):
            half = dot(padded, self.matrix) - dot(dot(self.left, padded), self.right)
            return self._times(half), dot(half, half), half
        direction = self._times(padded)
        return direction, dot(padded, direction), direction

    def downdate(self, left: Vector, right: Vector) -> Self:
        put = jax.lax.dynamic_update_index_in_dim
        return self._replace(
            left=put(self.left, left, self.waiting, 0),
            right=put(self.right, right, self.waiting, 0),
            waiting=self.waiting + 1,
        )

    def settle(self) -> Self:
        # Spelt out, so that XLA fuses it.
        waiting = sum(map(jnp.outer, self.left, self.right, strict=True))
        return self.open(self.matrix - waiting, len(self.left))

    def reset(self, when: Array, variance: Scalar) -> Self:
        """P = variance·I, if `when` holds."""
        matrix = jnp.where(when, prior(len(self.matrix), variance), self.matrix)
        return self._replace(matrix=matrix, left=jnp.where(when, 0, self.left))

    def _times(self, vector: Vector) -> Vector:
        return dot(self.matrix, vector) - dot(dot(self.right, vector), self.left)


def step(
    gains: Gains,
    theta: Vector,
    covariance: Deferred,
    gradient: Vector,
    residual: Scalar,
    noise: Scalar,
    weight: Scalar,
) -> tuple[Vector, Deferred]:
    """`Recursive.step`, with the `gains` of that trainer."""
    direction, variance, right = covariance.project(gradient)
    step_size, gain = gains(residual, variance, noise, weight)
    return (
        theta + step_size * direction[: len(theta)],
        covariance.downdate(factor_gain(gain, variance) * direction, right),
    )


def scan(learn: Callable, carry: Any, rows: Rows) -> tuple[Any, Array]:
    """`lax.scan` over `rows`, for a `carry` whose `covariance` is `Deferred` while it lasts."""
    (count, outputs), size = rows.y.shape, len(carry.covariance)
    samples = min(count, max(1, _WAITING // outputs))

    def learn_and_settle(carry: Any, some: Rows) -> tuple[Any, Array]:
        carry, errors = jax.lax.scan(learn, carry, some)
        return carry._replace(covariance=carry.covariance.settle()), errors

    start = carry._replace(covariance=Deferred.open(carry.covariance, samples * outputs))
    end, errors = jax.lax.scan(learn_and_settle, start, rows.in_blocks(samples))
    return end._replace(covariance=end.covariance.matrix[:size, :size]), errors.ravel()[:count]
