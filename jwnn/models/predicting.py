"""Predicting any number of rows, from one to millions, with a few compiled programs."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.parallel import in_parallel
from jwnn._support.shapes import Params
from jwnn.models.base import Model

_CHUNKS = (1, 64, 2048)  # rows; the largest still fits the processor's cache
_ROWS_FOR_A_CORE = 32 * _CHUNKS[-1]


def predict(model: Model, params: Params, X: NDArray) -> NDArray:
    """(rows, targets), in float64."""
    # Handing an array to XLA takes longer than predicting a row, so all go as one.
    leaves, structure = jax.tree.flatten((model, params))
    leaves = [np.asarray(leaf) for leaf in leaves]
    numbers = np.concatenate(leaves, axis=None, dtype=np.float64)
    shapes = tuple(leaf.shape for leaf in leaves)
    with jax.enable_x64():
        return in_chunks(partial(_apply, structure, shapes, numbers), X)


def in_chunks(function: Callable[[NDArray], Any], X: NDArray) -> NDArray:
    """A compiled function of rows, on any number of them. Call in float64."""
    if len(X) > _ROWS_FOR_A_CORE:
        parts = np.split(X, range(_ROWS_FOR_A_CORE, len(X), _ROWS_FOR_A_CORE))
        return np.concatenate(in_parallel(partial(in_chunks, function), parts))
    size = next((size for size in _CHUNKS if size >= len(X)), _CHUNKS[-1])
    padded = np.zeros((max(1, -(-len(X) // size)), size, X.shape[1]))
    padded.reshape(-1, X.shape[1])[: len(X)] = X
    return np.concatenate([np.asarray(function(chunk)) for chunk in padded])[: len(X)]


@partial(compiling.jit, static_argnums=(0, 1))
def _apply(structure: Any, shapes: tuple, numbers: jax.Array, X: jax.Array) -> jax.Array:
    # The barrier keeps the slicing out of the loops over rows.
    pieces = jax.lax.optimization_barrier(jax.lax.split(numbers, list(map(math.prod, shapes))))
    model, params = structure.unflatten(map(jax.lax.reshape, pieces, shapes, strict=True))
    return jax.vmap(model.apply, (None, 0))(params, X).reshape(len(X), -1)
