"""The recursive step's matrix products: at full precision, in the forms that XLA runs fastest."""

import jax
import jax.numpy as jnp
from jax import Array

LANES = 8  # rows padded to a multiple of this stay aligned for vector instructions
TERMS = 8  # of a product, added in one sweep: as many as stay in the processor's registers


def dot(first: Array, second: Array) -> Array:
    """On a CPU, XLA's own product of a matrix and a vector takes ten times as long as this."""
    if {first.ndim, second.ndim} != {1, 2} or jax.default_backend() != "cpu":
        return jnp.matmul(first, second, precision="highest")
    if first.ndim == 2:
        return (first * second[None]).sum(1)
    return spelt_out(first[None], second)[0]


def symmetric_dot(matrix: Array, vector: Array) -> Array:
    """A symmetric `matrix` can be multiplied from the side that is faster."""
    return dot(vector, matrix)


def spelt_out(
    left: Array,
    right: Array,
    start: Array | None = None,
    axis: int = 1,
    first: int = 0,
    terms: int = TERMS,
) -> Array:
    """`start` + `left` @ `right`, summing over `axis` of `left` and from row `first` of `right`.

    It is spelt out as sums of outer products, which XLA fuses into the scan's one kernel, and
    takes no slice or transpose, which XLA would copy.
    """
    total = (
        jnp.zeros((left.shape[1 - axis], right.shape[1]), left.dtype) if start is None else start
    )

    def term(index: Array | int) -> Array:
        return jnp.outer(pick(left, index, axis)[: len(total)], pick(right, first + index))

    def sweep(index: Array, total: Array) -> Array:
        return sum((term(index * terms + k) for k in range(terms)), total)

    sweeps = left.shape[axis] // terms
    total = jax.lax.fori_loop(0, sweeps, sweep, total) if sweeps and total.size else total
    return sum(map(term, range(sweeps * terms, left.shape[axis])), total)


def pick(array: Array, index: Array | int, axis: int = 0) -> Array:
    return jax.lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)
