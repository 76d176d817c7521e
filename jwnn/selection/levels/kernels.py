"""The levels that are linear in their weights: a line, a wavelet neuron on ranks, fine units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.models import Linear, Neuron
from jwnn.models.base import FIXED
from jwnn.models.fine import Fine
from jwnn.models.places import beside_rows
from jwnn.models.synapses import level_sizes
from jwnn.selection.levels import evidence
from jwnn.selection.levels.base import MOST_ROWS, Member, Problem, relevance_of
from jwnn.selection.levels.evidence import Covariance, Layout
from jwnn.selection.merging import Term
from jwnn.selection.view import HIGHEST_RANK, View

_MOST_LOCAL, _MOST_BENT = 100, 48  # columns
_MOST_CENTRES = 3000

_NEURON = Neuron(units=31, levels=4)
_SIZES = level_sizes(_NEURON.units - 1, _NEURON.levels)
_LEVELS = np.repeat(1 + np.arange(len(_SIZES)), _SIZES)
_STEPS = np.repeat(2.2 * HIGHEST_RANK / np.array(_SIZES), _SIZES)
_SHIFTS = _STEPS * np.concatenate([np.arange(size) - (size - 1) / 2 for size in _SIZES])
_DILATIONS = 0.8 * _STEPS


class Design(NamedTuple):
    """The columns of the view that each part reads."""

    kernel: Kernel
    view: View
    straight: NDArray
    bent: NDArray  # by the neuron's wavelets
    local: NDArray
    centre: NDArray  # of each column in the rows that are learnt, which may be those of one region
    spread: NDArray

    def basis(self, X: NDArray) -> NDArray:
        squares = ((X[:, self.bent, None] - _SHIFTS) / _DILATIONS) ** 2
        hats = (1 - squares) * np.exp(-np.minimum(squares, 80) / 2)
        lines = (X - self.centre)[:, self.straight] / self.spread[self.straight]
        return np.hstack([lines, hats.reshape(len(X), len(self.bent) * len(_LEVELS))])

    @property
    def basis_columns(self) -> NDArray:
        return np.append(self.straight, np.repeat(self.bent, len(_LEVELS)))

    @property
    def layout(self) -> Layout:
        local, basis = (
            np.unique(self.view.groups[own], return_inverse=True)[1]
            for own in (self.local, self.basis_columns)
        )
        levels = np.append(0 * self.straight, np.tile(_LEVELS, len(self.bent)))
        return Layout(local, basis, levels, self.spread[self.local])

    def rows(self, X: NDArray, y: NDArray, weights: NDArray) -> evidence.Rows:
        return evidence.Rows(X[:, self.local], self.basis(X), y, weights)


class Solved(NamedTuple):
    design: Design
    logs: NDArray
    covariance: Covariance
    centres: NDArray
    bias: NDArray
    coefficients: NDArray  # of the basis, (columns, outputs)
    weights: NDArray  # of the centres
    relevance: NDArray

    def predict(self, X: NDArray) -> NDArray:
        def chunk(X: NDArray) -> NDArray:
            near = self.covariance.local(X[:, self.design.local], self.centres) @ self.weights
            return self.bias + self.design.basis(X) @ self.coefficients + near

        return np.vstack([chunk(own) for own in np.array_split(X, len(X) // 500 + 1)])

    def left_out(self, problem: Problem, rows: NDArray) -> NDArray:
        """For the `rows` that it has learnt, as if it had not learnt each in turn."""
        X, y, weights = targets_of(problem, rows)
        standard, centre, spread = standardised(y, weights)
        found = evidence.left_out(self.covariance, self.design.rows(X, standard, weights))[0]
        predicted = np.zeros_like(problem.data.y[rows])
        predicted[problem.data.weights[rows] > 0] = centre + spread * found
        return predicted

    def terms(self) -> list[Term]:
        _, view, straight, bent, local, centre, spread = self.design
        slopes, bends = np.split(self.coefficients.T, [len(straight)], axis=1)
        slopes = slopes / spread[straight]
        line = {"bias": self.bias - slopes @ centre[straight], "linear": slopes}
        terms = [Term(Linear(), line, straight)]
        if len(bent):
            weights = np.zeros((len(bends), len(view.ranks), len(_LEVELS)))
            weights[:, bent - view.ranks[0]] = bends.reshape(len(bends), len(bent), -1)
            places = {"shifts": _SHIFTS, "dilations": _DILATIONS}
            bank = {
                "constants": np.zeros(weights.shape[:2]),
                "weights": tuple(np.split(weights, np.cumsum(_SIZES)[:-1], axis=-1)),
                FIXED: {name: np.tile(own, (len(view.ranks), 1)) for name, own in places.items()},
            }
            terms.append(Term(_NEURON, bank, view.ranks))
        if len(self.centres):
            sharpness, _, amplitudes, _ = self.covariance
            by_level = np.outer(evidence.DILATION ** (np.arange(len(amplitudes)) / 2), sharpness)
            fine = Fine.assemble(self.weights.T, self.centres, by_level, amplitudes)
            terms.append(Term(Fine(len(self.centres), evidence.DILATION), fine, local))
        return terms


@dataclass(frozen=True)
class Kernel:
    """With `ranked`, it reads ranks and has the neuron. With `local`, inputs may interact."""

    ranked: bool
    local: bool

    @property
    def family(self) -> Kernel:
        return self

    def fit(self, problem: Problem, rows: NDArray, seed: int, earlier: Sequence[Member]) -> Solved:
        X, y, weights = targets_of(problem, rows)
        design = self.design(problem.view, X, y, weights, earlier)
        logs = evidence.learn(design.layout, design.rows(X, standardised(y, weights)[0], weights))
        return solve(design, logs, X, y, weights, seed)

    def finish(self, problem: Problem, members: Sequence[Member], seed: int) -> list[Solved]:
        """Each fold's covariance gives a member, for as long as there is room for its centres."""
        rows = targets_of(problem, problem.data.training()[:MOST_ROWS])
        solved = cast(Sequence[Solved], members)
        count = max(1, _MOST_CENTRES // max(1, *(len(one.centres) for one in solved)))
        return [solve(*one[:2], *rows, seed + index) for index, one in enumerate(solved[:count])]

    def design(
        self, view: View, X: NDArray, y: NDArray, weights: NDArray, earlier: Sequence[Member]
    ) -> Design:
        relevance = relevance_of(earlier, X, y, weights)
        seen, none = view.ordinal if self.ranked else view.plain, np.zeros(0, int)
        return Design(
            self,
            view,
            np.arange(X.shape[1]) if self.ranked else view.plain,
            view.strongest(view.ranks, relevance, _MOST_BENT) if self.ranked else none,
            view.strongest(seen, relevance, _MOST_LOCAL) if self.local else none,
            X.mean(0),
            np.where(np.isin(view.sources, view.ranked) & (X.std(0) > 1e-6), X.std(0), 1),
        )


def targets_of(problem: Problem, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """X, y and weights. Labels are scaled so that their regression is roughly their score."""
    data, shares = problem.data, problem.shares
    rows = rows[data.weights[rows] > 0]
    y = data.y[rows]
    if shares is not None:
        own = shares[-y.shape[1] :]
        y = (y - own) / np.sqrt(own * (1 - own) * np.mean(own * (1 - own)))
    return data.X[rows], y, data.weights[rows]


def standardised(y: NDArray, weights: NDArray) -> tuple[NDArray, NDArray, float]:
    """With the centre and the spread that were taken out."""
    centre = np.average(y, axis=0, weights=weights)
    spread = np.sqrt(np.average(((y - centre) ** 2).mean(1), weights=weights)) + 1e-30
    return (y - centre) / spread, centre, spread


def solve(
    design: Design, logs: NDArray, X: NDArray, y: NDArray, weights: NDArray, seed: int
) -> Solved:
    """The posterior mean on inducing points, at a cost that is linear in the rows.

    What those points miss at a row counts as noise there (Snelson and Ghahramani's FITC).
    """
    covariance, (y, centre, spread) = design.layout.covariance(logs), standardised(y, weights)
    centres, root = _inducing_points(covariance, X[:, design.local], seed)
    deviations = np.sqrt(covariance.variances)
    size = 1 + len(deviations) + len(centres)
    matrix, score, squares = np.eye(size), np.zeros((size, y.shape[1])), 0
    for chunk in np.array_split(np.arange(len(X)), len(X) // 1500 + 1):
        near = covariance.local(X[chunk][:, design.local], centres)
        near = scipy.linalg.solve_triangular(root, near.T, lower=True, check_finite=False).T
        basis = design.basis(X[chunk])
        features = np.hstack([np.ones((len(chunk), 1)), basis * deviations, near])
        missed = np.maximum(covariance.amplitudes.sum() - (near**2).sum(1), 0)
        noise = covariance.noise / weights[chunk] + missed + evidence.JITTER * (features**2).sum(1)
        features /= np.sqrt(noise)[:, None]
        matrix += features.T @ features
        score += features.T @ (y[chunk] / np.sqrt(noise)[:, None])
        squares += ((basis - basis.mean(0)) ** 2).sum(0)
    solution = scipy.linalg.cho_solve(scipy.linalg.cho_factor(matrix, check_finite=False), score)
    bias, coefficients, near = np.split(spread * solution, [1, 1 + len(deviations)])
    coefficients *= deviations[:, None]
    near = scipy.linalg.solve_triangular(root, near, lower=True, trans="T")

    relevance = np.bincount(
        design.basis_columns, squares * (coefficients**2).sum(1), X.shape[1]
    ) / len(X)
    changes = -np.expm1(-(covariance.sharpness**2) * X[:, design.local].var(0))
    relevance[design.local] += spread**2 * min(covariance.amplitudes.sum(), 1) * changes
    return Solved(
        design, logs, covariance, centres, centre + bias[0], coefficients, near, relevance
    )


def _inducing_points(covariance: Covariance, X: NDArray, seed: int) -> tuple[NDArray, NDArray]:
    """Only as many as it takes to leave far less than the noise, with their Cholesky factor."""
    enough = max(covariance.noise / 100, evidence.JITTER * covariance.amplitudes.sum())
    if covariance.amplitudes.sum() <= enough:
        return X[:0], np.zeros((0, 0))
    places = beside_rows(X, _MOST_CENTRES, seed, covariance.sharpness)
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(
        covariance.local(places, places), enough, lower=True
    )
    return places[order[:rank] - 1], np.tril(factor[:rank, :rank])
