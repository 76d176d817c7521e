"""Which rows of one target are inliers: those that the others explain, under the noise model."""

from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.losses import Loss
from jwnn.noise.choosing import table_noise
from jwnn.noise.distribution import Noise
from jwnn.noise.fitting import Errors
from jwnn.noise.mixture import Mixture
from jwnn.noise.uncertainty import features
from jwnn.selection.levels import evidence
from jwnn.selection.levels.base import Problem
from jwnn.selection.levels.kernels import Kernel, Solved, solve, standardised

_LEAST_TRUST = 0.02
_PASSES = 6
_EVALUATIONS = 15  # in each pass
_SETTLED = 0.003  # of the rows, that may still change sides


class Judge(NamedTuple):
    """Of the rows of `data`, which has the user's columns and one target."""

    data: Data
    loss: Loss  # a user's own takes the noise model's place

    def noise(self, rows: NDArray, predicted: NDArray, clues: NDArray) -> Noise:
        """From held-out predictions. σ may vary with them, and with the columns of `clues`."""
        data, predicted = self.data, predicted.ravel()
        errors = Errors(features(clues, predicted), data.y[rows, 0], predicted, data.weights[rows])
        return table_noise(
            errors, data.scaling.noise_floor.item(), data.scaling.standard_y(0.0).item()
        )

    def review(self, rows: NDArray, predicted: NDArray) -> tuple[Noise, NDArray]:
        """The noise, where it may vary with the inputs, and the trust in each row under it."""
        X = self.data.with_gaps(rows)
        noise = self.noise(rows, predicted, X)
        return noise, self.trust(noise, rows, predicted, X)

    def trust(self, noise: Noise, rows: NDArray, predicted: NDArray, clues: NDArray) -> NDArray:
        """For each of `rows`, from 0 for an outlier to 1."""
        y, predicted = self.data.y[rows, 0], predicted.ravel()
        scale = noise.scale(features(clues, predicted))
        if not isinstance(self.loss, Mixture):
            with jax.enable_x64():
                return np.minimum(self.loss.weight(jax.numpy.asarray((y - predicted) / scale)), 1)
        trust = 1 - noise.outlier_probability(y, predicted, scale)
        return np.where(trust < _LEAST_TRUST, 0, trust)


class Pilot(NamedTuple):
    """A first, robust fit to some rows."""

    left_out: NDArray  # each row's prediction from the others
    trust: NDArray
    noise: Noise
    solved: Solved


def pilot(judge: Judge, problem: Problem, rows: NDArray, seed: int, vetted: bool = False) -> Pilot:
    """Expectation–maximisation with a Gaussian process. `problem` has the rows in the view.

    Unless the rows are `vetted`, it starts from those near the median.
    """
    X, y, counts = problem.data.X[rows], judge.data.y[rows], judge.data.weights[rows]
    distances = np.abs(y[:, 0] - np.median(y)) * (not vetted)
    usual = np.quantile(distances[distances > 0], 0.6) if distances.any() else 1
    trust = 1 / (1 + (distances / usual / 3) ** 2) ** 2
    design = Kernel(ranked=False, local=True).design(problem.view, X, y, trust * counts, [])
    logs = design.layout.start()
    for step in range(_PASSES):
        standard, centre, spread = standardised(y, trust * counts)
        table = design.rows(X, standard, trust * counts)
        logs = evidence.improve(design.layout, table, logs, _EVALUATIONS)
        left_out, variances = evidence.left_out(design.layout.covariance(logs), table)
        left_out = centre + spread * left_out
        # While outliers on one side still pull at the fit, the inliers lie to the other side of it.
        shifted = left_out + np.median(y - left_out)
        # A row that few others are near, or that lacks an input, is harder to predict.
        clues = np.column_stack([np.log(variances), judge.data.gaps[rows].any(1)])
        noise = judge.noise(rows, shifted, clues)
        before, trust = trust, judge.trust(noise, rows, shifted, clues)
        if step and np.mean(np.abs(trust - before) > 0.5) <= _SETTLED:
            break
    kept = trust > 0
    return Pilot(
        left_out, trust, noise, solve(design, logs, X[kept], y[kept], (trust * counts)[kept], seed)
    )
