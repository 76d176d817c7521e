"""Choosing the nodes of a multiresolution network: grown from coarse to fine, then pruned."""

from itertools import combinations
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.metrics import MEDIAN_OF_NORMAL, robust_rmse
from jwnn.models.multiresolution import IGNORED, SCALING, Multiresolution, box, in_box
from jwnn.selection.multiresolution.nodes import BINS, Design, near_order, promising
from jwnn.selection.multiresolution.stepwise import backward, forward

MOST_NODES = 300  # unless `units` says otherwise
_MOST_ROWS = 2**16  # that choose the nodes; the trainer then fits the weights to all rows
_FRESH_EVERY = 6  # one row in so many is kept from the growth, to judge it
_CANDIDATES = 250  # of one level, at a time
_SUBSETS = 60  # of one size
_PASSES = 4
_PATIENCE = 2  # levels in a row that fresh rows may refuse
_PENALTY = 9.0  # what a node must gain, in noise variances
_PRIOR_VARIANCE = 10.0


class _Wariness(NamedTuple):
    neighbours: int  # most of them must agree before a large residual counts as signal
    cutoff: float  # Welsch's c


# The tip of a narrow peak looks like an outlier, so both views are tried, and fresh rows decide.
_WARY, _TRUSTING = _Wariness(13, 3.5), _Wariness(5, 8.0)


def grown(
    model: Multiresolution, seed: np.uint32, data: Data, rows: NDArray
) -> tuple[Multiresolution, Params]:
    """The model with the nodes that suit `rows`, and their weights."""
    low, span = box(data.X[rows])
    rows = rows[:_MOST_ROWS][near_order(data.X[rows[:_MOST_ROWS]])]
    U = in_box(data.X[rows], low, span)
    wary, trusting = (_Growth(model, seed, data, rows, U, view) for view in (_WARY, _TRUSTING))
    first, second = wary.pruned(wary.grown()), trusting.pruned(trusting.grown())
    growth, fit = (trusting, second) if wary.fresh_gain(first, second) > 0 else (wary, first)
    fit = growth.finished(fit)
    nodes, affine = fit.nodes, 1 + len(low)
    coefficients = fit.coefficients.T.reshape(*data.output_shape, -1)
    params = model.with_nodes(nodes, low, span, data.output_shape) | {
        "bias": coefficients[..., 0],
        "linear": coefficients[..., 1:affine],
        "weights": coefficients[..., affine:],
    }
    return model.replace(units=len(nodes)), params


def most_nodes(model: Multiresolution, rows: int) -> int:
    return model.units or min(MOST_NODES, max(1, rows // 2))


class _Fit(NamedTuple):
    nodes: NDArray
    coefficients: NDArray  # of 1, the inputs and the nodes
    residuals: NDArray
    noise: NDArray  # for each output
    scales: NDArray  # for each residual: what would be an ordinary size for it


class _Growth:
    """The rows, in an order that keeps neighbours together, and the steps taken on them."""

    def __init__(
        self,
        model: Multiresolution,
        seed: np.uint32,
        data: Data,
        rows: NDArray,
        U: NDArray,
        wariness: _Wariness,
    ) -> None:
        self.model, self.most, self.wariness = model, most_nodes(model, len(rows)), wariness
        self.X, self.y, self.weights = data.X[rows], data.y[rows], data.weights[rows]
        self.U, self.floor = U, data.scaling.noise_floor
        self.affine = 1 + self.X.shape[1]
        # At even steps, so that fresh rows leave no gap and every node has some.
        self.fresh = (np.arange(len(rows)) + int(seed)) % _FRESH_EVERY == _FRESH_EVERY // 2

    def grown(self) -> _Fit:
        """Sweep the levels until fresh rows stop gaining.

        Coarse nodes that one sweep finds too weak may stand out once finer ones have lowered
        the residual, so there can be several.
        """
        node = np.zeros((1, self.U.shape[1], 3), int)
        node[0, 0, 0] = SCALING  # a network has at least one
        fit = self._judged(node, np.zeros((0, 0)), self.y)
        fit = self._refitted(fit, self._design(node), node, ~self.fresh, steps=4)
        for _ in range(_PASSES):
            before, refusals = fit, 0
            for level in range(self.model.levels):
                if self._meets_target(fit):
                    return fit
                if finer := self._with_level(fit, level):
                    refusals = 0 if self.fresh_gain(fit, finer) > 0 else refusals + 1
                    fit = fit if refusals else finer
                if refusals == _PATIENCE:
                    break
            if self.fresh_gain(before, fit) < 0.03:
                break
        return fit

    def pruned(self, fit: _Fit) -> _Fit:
        """Drop the weakest nodes as far as that helps fresh rows."""
        design = self._design(fit.nodes)
        path = list(backward(*self._equations(design, fit, ~self.fresh), self.affine))[:-1]
        predicted = design.times(np.hstack([solution for _, solution, _ in path]), self.fresh)
        predicted = predicted.reshape(len(predicted), len(path), -1).swapaxes(0, 1) * fit.noise
        losses = [self._fresh_loss(self.y[self.fresh] - one, fit) for one in predicted]
        left = path[len(path) - 1 - int(np.argmin(losses[::-1]))][0]
        design.keep(np.flatnonzero(left))
        return self._refitted(fit, design, fit.nodes[left[self.affine :]], ~self.fresh, steps=1)

    def finished(self, fit: _Fit) -> _Fit:
        """The same nodes, fitted to the fresh rows too."""
        return self._refitted(fit, self._design(fit.nodes), fit.nodes, True, steps=2)

    def _with_level(self, fit: _Fit, level: int) -> _Fit | None:
        """`fit` with the nodes of `level` that are worth their penalty, if there are any."""
        subsets, trust = self._subsets(fit, level), self._trust(fit, ~self.fresh)
        found, gains = promising(
            self.model, self.U, fit.residuals / fit.noise, trust, level, subsets, _CANDIDATES
        )
        # Noise alone gains more with each output, and with each place where it is looked for.
        penalty = _PENALTY + 2 * (self.y.shape[1] - 1) + 3 * np.log(len(self._subsets(fit, 0)) or 1)
        # A node that overlaps those already there gains more than it seems to alone.
        if not len(found) or (level > 1 and gains[0] < penalty):
            return None
        nodes = np.concatenate([fit.nodes, found])
        design = self._design(nodes)
        gram, moments = self._equations(design, fit, ~self.fresh)
        given = self.affine + len(fit.nodes)
        if not (added := forward(gram, moments, given, penalty, self.most)):
            return None
        columns = np.array([*range(given), *added])
        for left, _, cost in backward(
            gram[np.ix_(columns, columns)], moments[columns], self.affine
        ):
            count = left.sum() - self.affine
            if count == 1 or (count <= self.most and cost > penalty):
                break
        columns = columns[left]
        if columns.max() < given:
            return None
        design.keep(columns)
        nodes = nodes[columns[self.affine :] - self.affine]
        return self._refitted(fit, design, nodes, ~self.fresh, steps=2)

    def _subsets(self, fit: _Fit, level: int) -> list[tuple[int, ...]]:
        """The groups of inputs that new nodes may read: the busiest, if there are too many."""
        use = (fit.nodes[..., 0] != IGNORED).sum(0)
        varying = [int(i) for i in np.argsort(-use, kind="stable") if np.ptp(self.U[:, i])]
        subsets: list[tuple[int, ...]] = []
        for size in range(1, self.model.interactions + 1):
            if (BINS * 2**level) ** size > max(16 * len(self.U), 4096):
                break  # cells would outnumber the rows
            pool = varying
            while size > 1 and comb(len(pool), size) > _SUBSETS:
                pool = pool[:-1]
            subsets += combinations(pool, size)
        return subsets

    def _design(self, nodes: NDArray) -> Design:
        return Design(self.model.wavelet, self.U, self.X, nodes)

    def _equations(self, design: Design, fit: _Fit, used: Any) -> tuple[NDArray, NDArray]:
        """The normal equations on the `used` rows, with each output in units of its noise."""
        gram, moments = design.normal_equations(self._trust(fit, used), self.y / fit.noise)
        ridge = np.mean(fit.noise**2) / _PRIOR_VARIANCE + 1e-10 * gram.diagonal()
        return gram + np.diag(ridge), moments

    def _refitted(self, fit: _Fit, design: Design, nodes: NDArray, used: Any, steps: int) -> _Fit:
        """Iteratively reweighted least squares, from the residuals of `fit`."""
        for _ in range(steps):
            coefficients = np.linalg.solve(*self._equations(design, fit, used)) * fit.noise
            fit = self._judged(nodes, coefficients, self.y - design.times(coefficients))
        return fit

    def _judged(self, nodes: NDArray, coefficients: NDArray, residuals: NDArray) -> _Fit:
        # A peak that no level has resolved yet leaves large residuals, as outliers do, but they
        # lie side by side. So a residual is measured against those of its neighbours too.
        noise = np.maximum(np.median(np.abs(residuals), 0) / MEDIAN_OF_NORMAL, self.floor)
        half = self.wariness.neighbours // 2
        windows = sliding_window_view(
            np.pad(residuals, ((half,), (0,)), "reflect"), 2 * half + 1, 0
        )
        local = np.abs(np.sort(windows)[..., half]) / MEDIAN_OF_NORMAL
        return _Fit(nodes, coefficients, residuals, noise, np.maximum(local, noise))

    def _trust(self, fit: _Fit, used: Any) -> NDArray:
        worst = np.abs(fit.residuals / fit.scales).max(1)
        return used * self.weights * np.exp(-((worst / self.wariness.cutoff) ** 2))

    def _fresh_loss(self, residuals: NDArray, fit: _Fit) -> float:
        """Huber's loss on the fresh rows, in the scales of `fit`."""
        sizes = np.abs(residuals) / fit.noise
        core = np.minimum(sizes, 2 * fit.scales[self.fresh] / fit.noise)
        return float(self.weights[self.fresh] @ (core * (2 * sizes - core)).sum(1))

    def fresh_gain(self, before: _Fit, after: _Fit) -> float:
        """The fall in the fresh rows' loss, as a share of what their noise alone would give."""
        old, new = (self._fresh_loss(fit.residuals[self.fresh], before) for fit in (before, after))
        return (old - new) / (self.weights[self.fresh].sum() * self.y.shape[1] + 1e-300)

    def _meets_target(self, fit: _Fit) -> bool:
        if self.model.target_error is None:
            return False
        error = robust_rmse(fit.residuals, 0 * fit.residuals, self.weights, self.floor)
        return bool((error <= np.asarray(self.model.target_error)).all())
