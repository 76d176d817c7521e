"""The recursive step for a block of measurements whose gradients G are all taken at one θ.

The block needs PG once, and after that only the small matrix GᵀPG. P is read once and written
once for the block, at the speed of the processor's arithmetic and not of its cache. For a model
that is linear in θ, the result is that of the exact step.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.products import TERMS, dot, pick, spelt_out
from jwnn._support.shapes import Matrix, PerOutput, Scalar, Vector
from jwnn.models.vector import Flat
from jwnn.scales import Scale
from jwnn.trainers._fast.deferred import Gains
from jwnn.trainers._fast.square_root import factor_gain, is_square_root
from jwnn.trainers.base import Rows, mean_absolute

_BANDS = 3


def scan(
    gains: Gains, scale: Scale, flat: Flat, size: int, carry: Any, rows: Rows
) -> tuple[Any, Array]:
    """The recursion over `rows`, on a model that is linearised once for each block of `size`."""
    start = carry._replace(covariance=Banded.open(carry.covariance, size * rows.y.shape[1]))
    end, errors = jax.lax.scan(
        partial(_learn_block, gains, scale, flat), start, rows.in_blocks(size)
    )
    return end._replace(covariance=end.covariance.close(flat.size)), errors.ravel()[: len(rows.X)]


def _learn_block(
    gains: Gains, scale: Scale, flat: Flat, carry: Any, samples: Rows
) -> tuple[Any, Array]:
    predictions, jacobians = jax.vmap(flat.linearize, (None, 0))(carry.theta, samples.X)
    covariance, block = carry.covariance.project(jacobians.reshape(-1, flat.size))
    indices = jnp.arange(samples.y.size, dtype=jnp.uint32).reshape(samples.y.shape)

    def learn(inner: Any, sample: tuple[Array, PerOutput, PerOutput]) -> tuple[Any, Scalar]:
        # `moved` is the step of θ so far, laid out like a row of the block.
        (block, moved, noise, seen), (indices, residual, weights) = inner, sample
        met = residual - jnp.stack([moved[index] for index in indices])
        for output, index in enumerate(indices):
            row, variance = block.row(index)
            left = residual[output] - moved[index]
            step_size, gain = gains(left, variance, noise[output], weights[output])
            block, moved = block.downdate(index, row, variance, gain), moved + step_size * row
        noise = scale.follow(noise, met, weights, seen)
        return (block, moved, noise, seen + weights), mean_absolute(met, weights)

    start = block, jnp.zeros_like(block.rows[0]), carry.noise, carry.seen
    each = indices, samples.y - predictions, samples.weights
    (block, moved, noise, seen), errors = jax.lax.scan(learn, start, each)
    theta = carry.theta + dot(block.directions, moved[indices.size : 2 * indices.size])[: flat.size]
    covariance = covariance.downdate(block)
    return carry._replace(theta=theta, covariance=covariance, noise=noise, seen=seen), errors


class Banded(NamedTuple):
    """The stored covariance in bands of rows. Each band of a symmetric P ends at the diagonal,
    which saves a third of the downdate. The square root that float32 uses is one band."""

    bands: tuple[Array, ...]
    gradients: Array  # room for G, padded, since XLA pads slowly

    @classmethod
    def open(cls, matrix: Matrix, measurements: int) -> Self:
        lanes = 64 // matrix.dtype.itemsize
        matrix = jnp.pad(matrix, (0, -len(matrix) % lanes))
        count = 1 if is_square_root(matrix) else _BANDS
        edges = sorted({len(matrix) // lanes * k // count * lanes for k in range(count + 1)})
        bands = tuple(matrix[start:end, :end] for start, end in pairwise(edges))
        return cls(bands, jnp.zeros((len(matrix), measurements), matrix.dtype))

    def close(self, size: int) -> Matrix:
        width = len(self.gradients)
        whole = jnp.vstack([jnp.pad(b, ((0, 0), (0, width - b.shape[1]))) for b in self.bands])
        whole = whole if is_square_root(whole) else jnp.tril(whole) + jnp.tril(whole, -1).T
        return whole[:size, :size]

    def project(self, jacobian: Array) -> tuple[Self, BlockRecursion]:
        """`jacobian` has a row for each measurement."""
        gradients = jax.lax.dynamic_update_slice(self.gradients, jacobian.T, (0, 0))
        if is_square_root(gradients):
            right = probed = spelt_out(self.bands[0], gradients, axis=0)
            directions = spelt_out(self.bands[0], right)
        else:
            directions = gradients[:0]
            for band in self.bands:
                above = spelt_out(band, gradients, directions, axis=0, first=len(directions))
                directions = jnp.vstack([above, spelt_out(band, gradients)])
            right, probed = directions, gradients
        block = BlockRecursion.open(directions, right, spelt_out(probed, right, axis=0))
        return self._replace(gradients=gradients), block

    def downdate(self, block: BlockRecursion) -> Self:
        size = len(block.met)
        mixing = spelt_out(block.met[:, size : 2 * size], -block.scaled[:, -size:], axis=0)
        left, right = spelt_out(block.directions, mixing), _transposed(block.right)

        def lowered(band: Array) -> Array:
            end = band.shape[1]
            return spelt_out(left[end - len(band) : end], right[:, :end], band, terms=2 * TERMS)

        return self._replace(bands=tuple(map(lowered, self.bands)))


class BlockRecursion(NamedTuple):
    """The recursion within a block, on one short row for each measurement j.

    The row holds gⱼᵀPG, and then Pgⱼ as a combination of the `directions`. For a square root M,
    it ends with Mᵀgⱼ as a combination of the columns of `right`.
    """

    directions: Array  # PG
    right: Array  # the downdate's second factor: PG, or MᵀG
    rows: Array  # at the start of the block
    met: Array  # as each was when its turn came; zero until then
    scaled: Array  # the same, times the gain of its downdate

    @classmethod
    def open(cls, directions: Array, right: Array, overlaps: Array) -> Self:
        identity = jnp.eye(len(overlaps), dtype=overlaps.dtype)
        # What is left of a variance is known only to the rounding of what it was.
        overlaps *= 1 + len(identity) * jnp.finfo(identity.dtype).eps * identity
        rows = jnp.hstack([overlaps, *[identity] * (1 + is_square_root(identity))])
        return cls(directions, right, rows, jnp.zeros_like(rows), jnp.zeros_like(rows))

    def row(self, index: Array) -> tuple[Vector, Scalar]:
        """After the earlier measurements, and its gᵀPg."""
        row = pick(self.rows, index) - dot(pick(self.met, index, 1), self.scaled)
        return row, jnp.maximum(pick(row, index), 0)

    def downdate(self, index: Array, row: Vector, variance: Scalar, gain: Scalar) -> Self:
        gains = jnp.where(
            jnp.arange(len(row)) < 2 * len(self.met), gain, factor_gain(gain, variance)
        )
        put = jax.lax.dynamic_update_index_in_dim
        return self._replace(
            met=put(self.met, row, index, 0, allow_negative_indices=False),
            scaled=put(self.scaled, gains * row, index, 0, allow_negative_indices=False),
        )


def _transposed(array: Array) -> Array:
    """As a copy. XLA would otherwise read across the rows, one number at a time."""
    return jax.lax.optimization_barrier(array.T.ravel()).reshape(array.shape[::-1])
