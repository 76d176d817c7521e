"""JᵀWJ and JᵀWe, accumulated in chunks so that memory does not grow with the rows."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve

from jwnn._support.products import full_precision
from jwnn._support.shapes import Matrix, PerCell, Samples, Vector
from jwnn.models.vector import Flat
from jwnn.trainers.base import Rows

_CHUNK_CELLS = 2**17  # a chunk of the Jacobian that stays in the processor's cache
_BAND_ROWS = 160  # at most, for up to four bands; narrower ones multiply slowly

_Sums = tuple[list[Matrix], Vector]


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
        root = jnp.sqrt(chunk.weights).T.ravel()
        weighted = flat.gradients(theta, chunk.X) * root[None]
        with jax.default_matmul_precision(full_precision()):
            bands = [weighted[first:last] @ weighted[:last].T for first, last in edges]
            return jax.tree.map(jnp.add, sums, (bands, weighted @ (root * chunk.y.T.ravel())))

    def add_unless_weightless(sums: _Sums, chunk: Rows) -> tuple[_Sums, None]:
        wanted = (chunk.weights != 0).any()
        return jax.lax.cond(wanted, add, lambda sums, _: sums, sums, chunk), None

    # The matrix is symmetric, so each band of its rows stops at the diagonal.
    cuts = np.linspace(0, flat.size, min(flat.size // _BAND_ROWS, 3) + 2, dtype=int)
    edges = list(itertools.pairwise(cuts.tolist()))
    bands = [jnp.zeros((last - first, last), X.dtype) for first, last in edges]
    cells = Rows(X, residuals.reshape(len(X), -1), weights.reshape(len(X), -1))
    chunks = cells.in_blocks(_chunk(len(X), _most_rows(flat.size, cells, len(residuals))))
    start = bands, jnp.zeros(flat.size, X.dtype)
    bands, score = jax.lax.scan(add_unless_weightless, start, chunks)[0]
    lower = jnp.concatenate([jnp.pad(b, ((0, 0), (0, flat.size - b.shape[1]))) for b in bands])
    return jnp.where(jnp.tri(flat.size, dtype=bool), lower, lower.T), score


def solve(matrix: Matrix, columns: Array) -> Array:
    """matrix⁻¹·columns for a semidefinite matrix; where that is singular, huge but finite."""
    diagonal = jnp.diag(matrix)[:, None]
    root = jnp.sqrt(jnp.where(diagonal > 0, diagonal, 1))
    jitter = 10 * len(matrix) * jnp.finfo(matrix.dtype).eps * jnp.eye(len(root), dtype=root.dtype)
    factor = jnp.linalg.cholesky(matrix / (root * root.T) + jitter)
    return cho_solve((factor, True), columns / root) / root


def _most_rows(parameters: int, cells: Rows, samples: int) -> int:
    """In a chunk: enough for a fast product, and few enough that most padding is skipped."""
    rows, width = cells.y.shape
    enough = (128 if parameters < 400 else 256) * rows // samples  # a row may be a long segment
    return max(8, enough, min(rows // 12, _CHUNK_CELLS // (parameters * width)))


def _chunk(rows: int, most: int) -> int:
    """The size of equal chunks of at most `most` rows."""
    return -(-rows // -(-rows // most))
