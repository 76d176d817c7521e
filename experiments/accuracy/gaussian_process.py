"""A Gaussian process with a Matérn 5/2 kernel and a length for each input.

scikit-learn's holds a gradient matrix for each length, which takes gigabytes and minutes on the
wide tables. This is the same model, with the gradient contracted as it is formed.
"""

import numpy as np
import scipy
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics.pairwise import euclidean_distances

TUNING_ROWS = 1500  # the likelihood is maximised on these; the posterior uses all
RESTARTED_ROWS = 700  # up to here it is cheap to try a second start against local optima


def _matern(A: NDArray, B: NDArray) -> tuple[NDArray, NDArray]:
    """The correlation, and −2 times its derivative by the squared distance."""
    r = np.sqrt(5) * euclidean_distances(A, B)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


def negative_log_likelihood(logs: NDArray, X: NDArray, y: NDArray) -> tuple[float, NDArray]:
    """With its gradient by the logarithms of the lengths, the signal and the noise."""
    Z, (signal, noise) = X / np.exp(logs[:-2]), np.exp(logs[-2:])
    correlation, slope = _matern(Z, Z)
    factor = scipy.linalg.cholesky(signal * correlation + noise * np.eye(len(y)), lower=True)
    inverse = scipy.linalg.lapack.dpotri(factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    alpha = inverse @ y
    W = inverse - np.outer(alpha, alpha)
    M = signal * W * slope
    by_lengths = M.sum(0) @ Z**2 - np.sum(Z * (M @ Z), 0)
    by_variances = signal * np.vdot(W, correlation) / 2, noise * np.trace(W) / 2
    return y @ alpha / 2 + np.log(np.diag(factor)).sum(), np.append(by_lengths, by_variances)


class GaussianProcess(RegressorMixin, BaseEstimator):
    def fit(self, X: NDArray, y: NDArray) -> GaussianProcess:
        inputs = X.shape[1]
        starts = [[*[np.sqrt(inputs)] * inputs, 1, 0.1], [*[1] * inputs, 1, 0.01]]
        optima = (
            scipy.optimize.minimize(
                negative_log_likelihood,
                np.log(start),
                (X[:TUNING_ROWS], y[:TUNING_ROWS]),
                "L-BFGS-B",
                jac=True,
                bounds=[np.log([1e-5, 1e5])] * (inputs + 2),
                options={"maxiter": 60, "ftol": 1e-5},
            )
            for start in starts[: 2 if len(y) <= RESTARTED_ROWS else 1]
        )
        found = min(optima, key=lambda optimum: optimum.fun)
        self.lengths_, self.X_ = np.exp(found.x[:-2]), X / np.exp(found.x[:-2])
        K = _matern(self.X_, self.X_)[0] + np.exp(found.x[-1] - found.x[-2]) * np.eye(len(y))
        self.alpha_ = scipy.linalg.cho_solve(scipy.linalg.cho_factor(K), y)
        return self

    def predict(self, X: NDArray) -> NDArray:
        return _matern(X / self.lengths_, self.X_)[0] @ self.alpha_
