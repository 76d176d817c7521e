"""How P is stored: as it is in float64, and as Potter's square root in float32.

There, rounding could make P itself indefinite.
"""

import jax.numpy as jnp
from jax import Array

from jwnn._support.products import dot
from jwnn._support.shapes import Matrix, Scalar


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
