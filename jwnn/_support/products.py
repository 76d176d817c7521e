"""The recursive step's matrix products: at full precision, in the forms that XLA runs fastest."""

import jax
import jax.numpy as jnp
from jax import Array

LANES = 8  # rows padded to a multiple of this stay aligned for vector instructions
TERMS = 8  # of a product, added in one sweep: as many as stay in the processor's registers


def full_precision() -> str:
    """A CPU always has it. Asked for there, it makes a product with a vector ten times slower.

    So there it also overrides the global setting, which other libraries raise on import.
    """
    return "default" if jax.default_backend() == "cpu" else "highest"


def dot(first: Array, second: Array) -> Array:
    return jnp.matmul(first, second, precision=full_precision())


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
