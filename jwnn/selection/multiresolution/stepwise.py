"""Adding and removing the columns of a least-squares problem, given its normal equations.

`gram` is AᵀA, positive definite, and `moments` is AᵀY with one column for each output.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_LEAST_NOVELTY = 1e-6  # the share of a column's energy that the others must leave unexplained


def forward(gram: NDArray, moments: NDArray, given: int, penalty: float, most: int) -> list[int]:
    """Up to `most` columns to add to the first `given`, each lowering Σe² by over `penalty`."""
    explained = np.linalg.solve(gram[:given, :given], gram[:given, given:])
    rest = gram[given:, given:] - gram[given:, :given] @ explained
    moments = moments[given:] - explained.T @ moments[:given]
    energy, least = rest.diagonal().copy(), _LEAST_NOVELTY * gram.diagonal()[given:]
    factor = np.zeros((min(most, len(rest)), len(rest)))  # Cholesky's, pivoted on the gain
    chosen: list[int] = []
    for step in range(len(factor)):
        gains = (moments**2).sum(1) / np.where(energy > least, energy, np.inf)
        best = int(gains.argmax())
        if gains[best] <= penalty:
            break
        root = np.sqrt(energy[best])
        factor[step] = (rest[best] - factor[:step, best] @ factor[:step]) / root
        moments = moments - np.outer(factor[step], moments[best] / root)
        energy -= factor[step] ** 2
        chosen.append(given + best)
    return chosen


def backward(
    gram: NDArray, moments: NDArray, given: int
) -> Iterator[tuple[NDArray, NDArray, float]]:
    """Remove the least useful column after the first `given`, again and again.

    Yields a mask of the columns left, their solution, and what the next removal adds to Σe².
    """
    inverse = np.linalg.inv(gram)
    solution, left = inverse @ moments, np.ones(len(gram), bool)
    while len(removable := given + np.flatnonzero(left[given:])):
        costs = (solution[removable] ** 2).sum(1) / inverse.diagonal()[removable]
        yield left.copy(), solution, float(costs.min())
        worst = removable[costs.argmin()]
        direction = inverse[:, worst] / inverse[worst, worst]
        solution = solution - np.outer(direction, solution[worst])
        inverse -= np.outer(direction, inverse[worst])
        left[worst] = False
    yield left, solution, np.inf
