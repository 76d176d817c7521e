"""Samples as counts in bins that follow the data, so that a fit's cost is free of their number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_EQUAL_SHARES = 128  # bins that resolve the peaks
_EQUAL_STEPS = 64  # bins that resolve the gaps and the tails


class Bins(NamedTuple):
    edges: NDArray  # the first and the last are the best guess at where the distribution could end
    counts: NDArray
    rounding: float
    end_errors: NDArray  # how far off each of those two guesses may be


def rounding_step(ordered: NDArray) -> float:
    """The step to which sorted samples seem to be rounded, or zero."""
    values, counts = np.unique(ordered, return_counts=True)
    if np.mean(counts > 1) < 0.25:
        return 0.0
    return float(np.quantile(np.diff(values), 0.25, method="lower"))


def widening_steps(low: float, high: float, count: int) -> NDArray:
    """Points that are evenly spaced near zero, and geometrically far from it."""
    return np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), count))


def adaptive_bins(ordered: NDArray, rounding: float) -> Bins:
    """Bins for sorted samples in standard units. No edge splits the interval of a rounded value."""
    size = len(ordered)
    # A distribution with an edge ends about one spacing beyond its last sample.
    near = min(5, size - 1)
    end_errors = abs(ordered[[0, -1]] - ordered[[near, -1 - near]]) / near
    end_errors = np.maximum(end_errors, 1e-9 * np.maximum(abs(ordered[[0, -1]]), 1))
    low, high = ordered[[0, -1]] + [-1, 1] * np.maximum(end_errors, rounding / 2)

    tail = 2 ** np.arange((size // _EQUAL_SHARES).bit_length())
    shares = np.arange(1, _EQUAL_SHARES) * size // _EQUAL_SHARES
    ranks = np.clip(np.concatenate([shares, tail, size - tail]), 1, size - 1)
    steps = widening_steps(ordered[0], ordered[-1], _EQUAL_STEPS + 1)
    wanted = np.concatenate([(ordered[ranks - 1] + ordered[ranks]) / 2, steps[1:-1]])

    values = np.unique(ordered)
    if not rounding:  # a value that recurs is a peak, and needs an edge on each side
        wanted = np.append(wanted, np.nextafter(wanted[np.isin(wanted, values)], np.inf))
    after = np.clip(np.searchsorted(values, wanted), 1, len(values) - 1)
    below, above = values[after - 1], values[after]
    margin = np.minimum(max(rounding / 2, 1e-3 / size), (above - below) / 2)
    edges = np.unique([low, *np.clip(wanted, below + margin, above - margin), high])
    edges = edges[np.append(True, np.diff(edges) > 1e-12)]
    return Bins(edges, np.diff(np.searchsorted(ordered, edges)), rounding, end_errors)
