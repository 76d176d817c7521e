"""Dyadic nodes on a set of rows: their values, and which of them would fit a residual.

A set of nodes is an integer array (nodes, inputs, 3) of each factor's kind, level and shift.
Inputs lie in [0, 1). Everything here takes time in proportion to the rows.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn.models.multiresolution import IGNORED, SCALING, WAVELET, Multiresolution
from jwnn.wavelets.dyadic import Dyadic

BINS = 4  # to a cell and an input, when residuals are binned
_BLOCK_ROWS = 512
_LEAST_MASS = 1.0  # Σ g² over the rows, for a node g: with less, there are no data under it


def near_order(U: NDArray) -> NDArray:
    """An order of the rows, Morton's, in which neighbours in the list are near in space."""
    ranks = U.argsort(0, kind="stable").argsort(0)
    code = np.zeros(len(U), np.int64)
    for bit, column in list(product(reversed(range(len(U).bit_length())), ranks.T))[:62]:
        code = 2 * code + (column >> bit & 1)
    return code.argsort(kind="stable")


class Design:
    """The columns 1, the inputs and the nodes, in blocks of rows that each meet only a few."""

    def __init__(self, wavelet: Dyadic, U: NDArray, X: NDArray, nodes: NDArray) -> None:
        affine = 1 + X.shape[1]
        self.size = affine + len(nodes)
        self._blocks: list[tuple[slice, NDArray, NDArray]] = []
        # Nodes share their factors, so each distinct one is evaluated once.
        inputs = np.broadcast_to(np.arange(U.shape[1])[:, None], (*nodes.shape[:2], 1))
        keyed = np.concatenate([inputs, nodes], -1)
        read = nodes[..., 0] != IGNORED
        first = np.argsort(~read, 1, kind="stable")[:, : read.sum(1).max(initial=1), None]
        keyed = np.take_along_axis(keyed, first, 1)
        factors, of_node = np.unique(keyed.reshape(-1, 4), axis=0, return_inverse=True)
        of_node = of_node.reshape(keyed.shape[:2])
        source, kind, level, shift = factors.T
        scaling, detail = wavelet.pair()
        length = np.array([np.inf, scaling.length, detail.length])[kind]

        for first_row in range(0, len(U), _BLOCK_ROWS):
            rows = slice(first_row, first_row + _BLOCK_ROWS)
            u = U[rows].T
            low, high = (end[source] * 2**level - shift for end in (u.min(1), u.max(1)))
            reached = (high >= 0) & (low < length)
            values = np.ones((len(factors), u.shape[1]))
            for wanted, function in ((SCALING, scaling), (WAVELET, detail)):
                own = np.flatnonzero(reached & (kind == wanted))
                values[own] = function(u[source[own]] * 2 ** level[own, None] - shift[own, None])
            met = np.flatnonzero(reached[of_node].all(1))
            block = np.vstack([np.ones(u.shape[1]), X[rows].T, values[of_node[met].T].prod(0)])
            self._blocks.append((rows, np.append(np.arange(affine), affine + met), block))

    def keep(self, columns: NDArray) -> None:
        """Drop all but `columns`, and number those in the order given."""
        renumbered = np.full(self.size, -1)
        renumbered[columns] = np.arange(len(columns))
        for index, (rows, met, block) in enumerate(self._blocks):
            kept = renumbered[met] >= 0
            self._blocks[index] = rows, renumbered[met][kept], block[kept]
        self.size = len(columns)

    def normal_equations(self, weights: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        """AᵀWA and AᵀWy."""
        gram, moments = np.zeros((self.size, self.size)), np.zeros((self.size, y.shape[1]))
        for rows, met, block in self._blocks:
            root = np.sqrt(weights[rows])
            weighted = block * root
            gram[np.ix_(met, met)] += weighted @ weighted.T
            moments[met] += weighted @ (root[:, None] * y[rows])
        return gram, moments

    def times(self, coefficients: NDArray, wanted: NDArray | None = None) -> NDArray:
        """A·coefficients, on all rows or on those that the mask `wanted` marks."""
        return np.concatenate(
            [
                (block if wanted is None else block[:, wanted[rows]]).T @ coefficients[met]
                for rows, met, block in self._blocks
            ]
        )


def promising(
    model: Multiresolution,
    U: NDArray,
    residuals: NDArray,
    weights: NDArray,
    level: int,
    subsets: Iterable[tuple[int, ...]],
    most: int,
) -> tuple[NDArray, NDArray]:
    """The `most` nodes of `level` that would each lower Σwe² most, and roughly by how much.

    Each reads one of the `subsets` of the inputs. Residuals are binned and then filtered, so
    the cost for each row does not grow with the number of nodes that overlap it.
    """
    bins = BINS * 2**level
    cells = (U.T * bins).astype(int)
    sampled = {
        kind: function((np.arange(BINS * function.length) + 0.5) / BINS)
        for kind, function in zip((SCALING, WAVELET), model.wavelet.pair(), strict=True)
    }
    sources = [weights, *(weights * residuals.T)]
    found, gains = [np.zeros((0, U.shape[1], 3), int)], [np.zeros(0)]
    for subset in subsets:
        shape = (bins,) * len(subset)
        index = np.ravel_multi_index(tuple(cells[list(subset)]), shape)
        binned = [np.bincount(index, s, bins ** len(subset)).reshape(shape) for s in sources]
        sums: dict[tuple[int, ...], NDArray] = {(): np.stack(binned)}
        for _ in subset:
            sums = {
                (*kinds, kind): _filtered(array, taps)
                for kinds, array in sums.items()
                for kind, taps in sampled.items()
            }
        for kinds, (mass, *moments) in sums.items():
            if level and WAVELET not in kinds and not model.fine_scaling:
                continue
            gain = (np.square(moments).sum(0) / np.maximum(mass, _LEAST_MASS)).ravel()
            best = np.flatnonzero(mass.ravel() >= _LEAST_MASS)
            if len(best) > most:
                best = best[np.argpartition(-gain[best], most)[:most]]
            nodes = np.zeros((len(best), U.shape[1], 3), int)
            for i, kind, at in zip(subset, kinds, np.unravel_index(best, mass.shape), strict=True):
                nodes[:, i, :2], nodes[:, i, 2] = (kind, level), at + 1 - len(sampled[kind]) // BINS
            found.append(nodes)
            gains.append(gain[best])
    ranked = np.argsort(-np.concatenate(gains), kind="stable")[:most]
    return np.concatenate(found)[ranked], np.concatenate(gains)[ranked]


def _filtered(sums: NDArray, taps: NDArray) -> NDArray:
    """Correlate axis 1 with every shift of g that reaches it, and move that axis to the end.

    `sums[0]` holds the weights, which meet g², and the rest hold residuals, which meet g.
    """
    moved = np.moveaxis(sums, 1, -1)
    margin = len(taps) - BINS
    padded = np.zeros((*moved.shape[:-1], moved.shape[-1] + 2 * margin))
    padded[..., margin : margin + moved.shape[-1]] = moved
    windows = sliding_window_view(padded, len(taps), -1)[..., ::BINS, :]
    return np.concatenate([windows[:1] @ taps**2, windows[1:] @ taps])
