"""Places among the data that are none of its rows, so that a model can keep them."""

import numpy as np
from numpy.typing import NDArray


def squared_distances(X: NDArray, others: NDArray) -> NDArray:
    """(rows, others), as one product, since passes over the matrix are what takes time."""
    left = np.column_stack([X, (X**2).sum(1), np.ones(len(X))])
    right = np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(1)])
    squares = left @ right.T
    return np.maximum(squares, 0, out=squares)


def beside_rows(X: NDArray, count: int, seed: int, sharpness: NDArray | float = 1.0) -> NDArray:
    """A place for each of the first `count` distinct rows, in a random direction from it.

    It lies a quarter as far away as the second nearest of the others, with each input measured by
    its `sharpness`. An input that counts for little is therefore moved most, up to a standard unit.
    """
    rows = X[np.sort(np.unique(X[: 4 * count], axis=0, return_index=True)[1])[:count]]
    scaled = (rows - rows.mean(0)) * sharpness
    rank = min(2, len(rows) - 1)
    reach = np.sqrt(np.partition(squared_distances(scaled, scaled), rank, axis=1)[:, [rank]]) / 4
    directions = np.random.default_rng(seed).standard_normal(rows.shape)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return rows + np.tanh((reach if rank else 1) * directions / sharpness)
