"""A structural model as a Gaussian process: its evidence, and each sample from all the others."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import runs
from jwnn.models.feedback.structural import LEAST_VARIANCE, Structural, Variances

# Log-normal priors. They hold for the ratios of the variances, whose common scale is free.
# They are for 100 samples. In more, a trend is taken to be as much slower.
_MEANS = np.array(Variances(0, -2.5, -4.5, -7, -1.5, -2.5, -0.5, -1.5, -4, -4.5))
_SPREADS = np.array(Variances(2, 2, 2, 2, 2, 2, 3, 3, 2, 2))
_BY_LENGTH = np.array(Variances(0, -2, -3, -2, 0, 0, 0, 0, 0, 0))
_PRECISION = np.linalg.inv(np.diag(_SPREADS**2.0) + 1e3)
_SHORTEST, _LONGEST, _CYCLES = 400, 1500, 4  # of a block
_LONGEST_STEP = 2.0  # in a logarithm


class LeftOut(NamedTuple):
    mean: NDArray
    variance: NDArray


class Process:
    """Over the `live` samples, in independent blocks. A sample that is NaN is not read."""

    def __init__(self, season: int, live: NDArray) -> None:
        self.model, most = (
            Structural.with_season(season),
            np.clip(_CYCLES * season, _SHORTEST, _LONGEST),
        )
        whole = (np.arange(*run) for run in runs(live))
        self.blocks = [part for one in whole for part in np.array_split(one, -(-len(one) // most))]
        self._means = _MEANS + _BY_LENGTH * np.log(max(np.diff(runs(live)).max() / 100, 1))

    @cached_property
    def _kernels(self) -> NDArray:
        """The covariance of a block if all variances are zero, and what a unit of each adds."""
        length, model, units = max(map(len, self.blocks)), self.model, np.eye(len(_MEANS))
        readings = model.readings(length)

        def kernel(variances: NDArray) -> NDArray:
            first, step = (readings @ own @ readings.T for own in model.covariances(variances))
            added = np.zeros_like(step)
            for t in range(1, length):
                added[t, 1:] = added[t - 1, :-1] + step[t - 1, :-1]
            return first + added + Variances(*variances).noise * np.eye(length)

        constant = kernel(0 * units[0])
        parts = (kernel(unit) - constant for unit in units)
        return np.array([constant + LEAST_VARIANCE * np.eye(length), *parts])

    def log_prior(self, logs: NDArray) -> float:
        return float(-(logs - self._means) @ _PRECISION @ (logs - self._means) / 2)

    def start(self, z: NDArray) -> NDArray:
        """The logarithms of the variances."""
        return self._means + np.log(
            np.nanmean(np.diff(z[np.isfinite(z)]) ** 2) / 3 + LEAST_VARIANCE
        )

    def improved(self, z: NDArray, logs: NDArray, steps: int) -> NDArray:
        """By Newton's method on the average information (Gilmour et al., 1995)."""
        for _ in range(steps):
            gradient, information = -_PRECISION @ (logs - self._means), _PRECISION.copy()
            for rows, covariance, kept in self._each(z, logs):
                inverse, values = _inverse(covariance, kept), np.nan_to_num(z[rows])
                kernels, weights = self._kernels[1:, : len(rows), : len(rows)], inverse @ values
                pulls = np.exp(logs)[:, None] * (kernels @ weights)
                traces = np.exp(logs) * np.einsum("kij,ij->k", kernels, inverse)
                gradient += (pulls @ weights - traces) / 2
                # The last term damps the fall of a variance that the series does not need.
                information += pulls @ inverse @ pulls.T / 2
                information += np.diag(np.maximum(traces - pulls @ weights, 0)) / 2
            step = np.linalg.solve(information, gradient)
            logs = np.clip(logs + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), -30, 30)
            if np.abs(step).max() < 0.15:
                break
        return logs

    def left_out(self, z: NDArray, logs: NDArray) -> LeftOut:
        mean, variance = np.zeros(len(z)), np.ones(len(z))
        for rows, covariance, kept in self._each(z, logs):
            inverse, values = _inverse(covariance, kept), np.nan_to_num(z[rows])
            weights, across, own = inverse @ values, covariance[~kept], np.diag(inverse)[kept]
            mean[rows[kept]], variance[rows[kept]] = values[kept] - weights[kept] / own, 1 / own
            mean[rows[~kept]] = across @ weights
            variance[rows[~kept]] = np.diag(covariance)[~kept] - ((across @ inverse) * across).sum(
                1
            )
        return LeftOut(mean, np.maximum(variance, np.exp(logs[0]) + LEAST_VARIANCE))

    def innovations(self, z: NDArray, logs: NDArray) -> tuple[NDArray, NDArray]:
        """Each sample's error from those before it, standardised, and its standard deviation."""
        errors, spreads = np.full((2, len(z)), np.nan)
        for rows, covariance, kept in self._each(z, logs):
            root = _root(covariance, kept)
            errors[rows[kept]] = scipy.linalg.solve_triangular(root, z[rows[kept]], lower=True)
            spreads[rows[kept]] = np.diag(root)
        return errors, spreads

    def _each(self, z: NDArray, logs: NDArray) -> list[tuple[NDArray, NDArray, NDArray]]:
        """The samples of each block that has any, their covariance, and which are there."""
        whole = np.tensordot(np.append(1, np.exp(logs)), self._kernels, 1)
        found = ((rows, np.isfinite(z[rows])) for rows in self.blocks)
        return [(rows, whole[: len(rows), : len(rows)], kept) for rows, kept in found if kept.any()]


def _root(covariance: NDArray, kept: NDArray) -> NDArray:
    own = covariance[np.ix_(kept, kept)]
    return np.linalg.cholesky(own + np.diag(1e-13 * np.diag(own)))


def _inverse(covariance: NDArray, kept: NDArray) -> NDArray:
    """Of the `kept` samples' covariance, with zeros for the others."""
    half = scipy.linalg.lapack.dpotri(_root(covariance, kept), lower=True)[0]
    inverse = np.zeros_like(covariance)
    inverse[np.ix_(kept, kept)] = half + np.tril(half, -1).T
    return inverse
