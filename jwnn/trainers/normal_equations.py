"""JᵀWJ and JᵀWe, accumulated in chunks so that memory does not grow with the rows."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from jwnn.models.by_rows import jacobian
from jwnn.models.vector import Flat
from jwnn.shapes import Matrix, PerCell, Samples, Vector
from jwnn.trainers.base import Rows

_CHUNK_CELLS = 2**17  # a chunk of the Jacobian that stays in the processor's cache

_Sums = tuple[Matrix, Vector]


def residuals(flat: Flat, theta: Vector, rows: Rows) -> PerCell:
    """y − f̂, and zero where there is no weight."""
    blocks = rows.in_blocks(_chunk(len(rows.X), 4096))
    predictions = jax.lax.map(lambda X: flat.predict(theta, X), blocks.X)
    predictions = predictions.reshape(-1, rows.y.shape[1])[: len(rows.X)]
    return jnp.where(rows.weights > 0, rows.y - predictions, 0)


def normal_equations(
    flat: Flat, theta: Vector, X: Samples, residuals: PerCell, weights: PerCell
) -> tuple[Matrix, Vector]:
    """JᵀWJ and JᵀWe, for the Jacobian J at θ and the diagonal W of `weights`."""

    def add(sums: _Sums, chunk: Rows) -> _Sums:
        root = jnp.sqrt(chunk.weights).T
        derivatives = jacobian(flat.model, flat.unflatten(theta), chunk.X)
        weighted = flat.flatten(jax.tree.map(lambda array: array * root[None], derivatives))
        weighted = weighted.reshape(flat.size, -1)
        with jax.default_matmul_precision("highest"):
            return sums[0] + weighted @ weighted.T, sums[1] + weighted @ (root * chunk.y.T).ravel()

    def add_unless_weightless(sums: _Sums, chunk: Rows) -> tuple[_Sums, None]:
        return jax.lax.cond(
            (chunk.weights != 0).any(), add, lambda sums, _: sums, sums, chunk
        ), None

    cells = Rows(X, residuals.reshape(len(X), -1), weights.reshape(len(X), -1))
    fewest = max(
        8, (128 if flat.size < 400 else 256) * len(X) // len(residuals)
    )  # a row may be a long stretch of time
    most = max(fewest, min(len(X) // 12, _CHUNK_CELLS // (flat.size * cells.y.shape[1])))
    zeros = jnp.zeros((flat.size, flat.size), X.dtype)
    chunks = cells.in_blocks(_chunk(len(X), most))
    return jax.lax.scan(add_unless_weightless, (zeros, zeros[0]), chunks)[0]


def solve(matrix: Matrix, columns: Array) -> Array:
    """matrix⁻¹·columns for a semidefinite matrix; where that is singular, huge but finite."""
    diagonal = jnp.diag(matrix)[:, None]
    root = jnp.sqrt(jnp.where(diagonal > 0, diagonal, 1))
    jitter = 10 * len(matrix) * jnp.finfo(matrix.dtype).eps * jnp.eye(len(root), dtype=root.dtype)
    factor = jnp.linalg.cholesky(matrix / (root * root.T) + jitter)
    return cho_solve((factor, True), columns / root) / root


def _chunk(rows: int, most: int) -> int:
    """The size of equal chunks of at most `most` rows."""
    return -(-rows // -(-rows // most))
