"""The covariance P of recursive Gauss–Newton, under rank-one downdates."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Matrix, Scalar, Vector
from jwnn.trainers.products import dot, symmetric_dot

LANES = 8  # rows padded to a multiple of this stay aligned for vector instructions


class Covariance(NamedTuple):
    """M = `matrix` − Σ leftᵢ rightᵢᵀ, where P = M in float64 and P = MMᵀ in float32.

    Writing to the matrix costs more than reading it, so a few downdates wait in `left` and
    `right` and are then settled in one pass; the result is the same. In float32, rounding can
    make P indefinite, which Potter's square-root form rules out.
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

    def project(self, gradient: Vector) -> "Projection":
        """Pg and gᵀPg."""
        padded = jnp.pad(gradient, (0, len(self.matrix) - len(gradient)))
        if is_square_root(self.matrix):
            half = dot(padded, self.matrix) - dot(dot(self.left, padded), self.right)
            return Projection(self._times(half), dot(half, half), half)
        direction = self._times(padded)
        return Projection(direction, dot(padded, direction), direction)

    def downdate(self, projection: "Projection", gain: Scalar) -> Self:
        """P − gain·Pg(Pg)ᵀ."""
        gain = factor_gain(gain, projection.variance)
        put = jax.lax.dynamic_update_index_in_dim
        return self._replace(
            left=put(self.left, gain * projection.direction, self.waiting, 0),
            right=put(self.right, projection.right, self.waiting, 0),
            waiting=self.waiting + 1,
        )

    def settle(self) -> Self:
        waiting = sum(map(jnp.outer, self.left, self.right))  # spelt out, so that XLA fuses it
        return self.open(self.matrix - waiting, len(self.left))

    def reset(self, when: Array, variance: Scalar) -> Self:
        """P = variance·I, if `when` holds."""
        matrix = jnp.where(when, prior(len(self.matrix), variance), self.matrix)
        return self._replace(matrix=matrix, left=jnp.where(when, 0, self.left))

    def _times(self, vector: Vector) -> Vector:
        product = dot if is_square_root(self.matrix) else symmetric_dot
        return product(self.matrix, vector) - dot(dot(self.right, vector), self.left)


class Projection(NamedTuple):
    direction: Vector  # Pg, padded
    variance: Scalar  # gᵀPg
    right: Vector  # the downdate's second factor


def prior(size: int, variance: Scalar) -> Matrix:
    """The stored form of P = variance·I."""
    diagonal = jnp.sqrt(variance) if is_square_root(variance) else variance
    return diagonal * jnp.eye(size, dtype=variance.dtype)


def factor_gain(gain: Scalar, variance: Scalar) -> Scalar:
    """What the stored form is downdated by, so that P is by `gain`."""
    if not is_square_root(variance):
        return gain
    return gain / (1 + jnp.sqrt(jnp.maximum(1 - gain * variance, 1e-10)))


def expand(matrix: Matrix) -> Matrix:
    """P from its stored form."""
    return dot(matrix, matrix.mT) if is_square_root(matrix) else matrix


def is_square_root(array: Array) -> bool:
    return array.dtype.itemsize < 8
