"""Fitting the fine level, in NumPy: kernel ridge regression with learnt widths."""

from functools import reduce
from operator import add, iadd
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

MOST_CENTRES = 2000
_BLOCK_ROWS = 300
_EVALUATIONS = 25
_PRIOR_PRECISION = 2.0  # on the logarithm of each width


class Start(NamedTuple):
    """Where the search for a kernel begins."""

    sharpness: tuple[float, ...]  # of each level, times √inputs
    amplitudes: tuple[float, ...]
    blocks: int  # about how many to judge it on


NARROW = Start((1.5, 6.0), (0.4, 0.4), 8)  # for what networks leave
WIDE = Start((0.4, 1.5), (1000.0, 10.0), 2)  # for what a line leaves


class Kernel(NamedTuple):
    """k(x, t) = Σₗ aₗ exp(−½|sₗ∘(x − t)|²), relative to a noise variance of 1."""

    sharpness: NDArray  # (levels, inputs)
    amplitudes: NDArray  # (levels,)

    def levels(self, X: NDArray, centres: NDArray) -> list[NDArray]:
        def level(sharpness: NDArray, amplitude: float) -> NDArray:
            # ln a − ½|x − t|² as one product, since passes over the matrix are what takes time.
            first, second = X * sharpness, centres * sharpness
            left = np.column_stack([first, -(first**2).sum(1) / 2, np.ones(len(first))])
            rest = np.log(amplitude) - (second**2).sum(1) / 2
            exponent = left @ np.column_stack([second, np.ones(len(second)), rest]).T
            # The bound keeps out subnormal numbers, which are many times slower.
            return np.exp(np.maximum(exponent, -40, out=exponent), out=exponent)

        return list(map(level, self.sharpness, self.amplitudes))

    def __call__(self, X: NDArray, centres: NDArray) -> NDArray:
        return reduce(iadd, self.levels(X, centres))


def learn_kernel(X: NDArray, residuals: NDArray, weights: NDArray, start: Start) -> Kernel:
    """The kernel with the least leave-one-out error, within compact blocks of rows."""
    blocks = _blocks(X, np.arange(len(X)))
    blocks = blocks[:: max(1, len(blocks) // start.blocks)]
    rows = sum(map(len, blocks))
    inputs, levels = X.shape[1], len(start.amplitudes)
    first = np.log([*np.repeat(start.sharpness, inputs) / np.sqrt(inputs), *start.amplitudes])
    is_width = np.arange(len(first)) < levels * inputs

    def unpack(logs: NDArray) -> Kernel:
        return Kernel(np.exp(logs[is_width]).reshape(levels, inputs), np.exp(logs[~is_width]))

    def cost(logs: NDArray) -> tuple[float, NDArray]:
        parts = [_leave_one_out(unpack(logs), X[b], residuals[b], weights[b]) for b in blocks]
        error, gradient = sum(part[0] for part in parts) + 1e-300, sum(part[1] for part in parts)
        drift = (logs - first) * is_width
        return (
            (rows * np.log(error) + _PRIOR_PRECISION * drift @ drift) / 2,
            rows * gradient / error / 2 + _PRIOR_PRECISION * drift,
        )

    # An input that tells batches of rows apart needs a width far from any smooth one's, and no
    # slope leads there. So each input is first tried as that one.
    jumps = np.log(30) * np.eye(len(first))[is_width][-inputs:]
    logs = min([first, *(first + jumps)], key=lambda logs: cost(logs)[0])
    bounds = np.where(is_width[:, None], [-6, 7], np.add.outer(first, [-12, 10]))
    limits = {"maxfun": _EVALUATIONS, "maxiter": _EVALUATIONS, "gtol": 0.5}
    found = scipy.optimize.minimize(
        cost, logs, jac=True, method="L-BFGS-B", bounds=bounds, options=limits
    )
    return unpack(found.x)


def solve(
    kernel: Kernel, X: NDArray, residuals: NDArray, weights: NDArray
) -> tuple[NDArray, NDArray]:
    """Centres on the first rows of `X`, and their weights. The cost is linear in the rows."""
    if len(X) <= MOST_CENTRES:
        return X, scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(kernel(X, X) + np.diag(1 / weights)), residuals
        )
    centres = X[np.sort(np.unique(X, axis=0, return_index=True)[1])[:MOST_CENTRES]]
    matrix, score = kernel(centres, centres), np.zeros(len(centres))
    for chunk in np.array_split(np.arange(len(X)), len(X) // 1000):
        root = np.sqrt(weights[chunk])
        basis = kernel(X[chunk], centres) * root[:, None]
        matrix += basis.T @ basis
        score += basis.T @ (root * residuals[chunk])
    matrix[np.diag_indices_from(matrix)] *= 1 + 1e-10
    return centres, scipy.linalg.cho_solve(scipy.linalg.cho_factor(matrix), score)


def left_out_errors(kernel: Kernel, X: NDArray, residuals: NDArray, weights: NDArray) -> NDArray:
    """Each row's error when it is predicted from the rest of its block."""
    errors = np.empty(len(X))
    for rows in _blocks(X, np.arange(len(X))):
        inverse = _inverse(kernel(X[rows], X[rows]), weights[rows])
        errors[rows] = inverse @ residuals[rows] / np.diag(inverse)
    return errors


def _inverse(gram: NDArray, weights: NDArray) -> NDArray:
    """Of the kernel matrix plus the noise. `gram` is overwritten."""
    gram.flat[:: len(gram) + 1] += 1 / weights
    factor = scipy.linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    root = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root


def _leave_one_out(
    kernel: Kernel, X: NDArray, residuals: NDArray, weights: NDArray
) -> tuple[float, NDArray]:
    """The weighted sum of squared leave-one-out errors, and its gradient in the logarithms."""
    X = X - X.mean(0)
    levels = kernel.levels(X, X)
    inverse = _inverse(reduce(add, levels), weights)
    solved, diagonal = inverse @ residuals, np.diag(inverse)
    errors = solved / diagonal
    # The derivative of the sum with respect to each entry of the kernel matrix.
    root = inverse * (np.abs(errors) * np.sqrt(2 * weights / diagonal))
    pair = np.array([inverse @ (weights * errors / diagonal), solved])
    slope = root @ root.T
    slope -= pair.T @ pair[::-1]
    by_sharpness, by_amplitude = [], []
    for level, sharpness in zip(levels, kernel.sharpness, strict=True):
        level *= slope
        scaled, totals = X * sharpness, level.sum(1)
        by_sharpness.append(2 * ((level @ scaled * scaled).sum(0) - totals @ scaled**2))
        by_amplitude.append(totals.sum())
    return weights @ errors**2, np.append(by_sharpness, by_amplitude)


def _blocks(X: NDArray, rows: NDArray) -> list[NDArray]:
    """Halve along the widest input. A random sample would lose the near neighbours that count."""
    if len(rows) <= _BLOCK_ROWS:
        return [rows]
    ordered = rows[np.argsort(X[rows, X[rows].std(0).argmax()], kind="stable")]
    return [block for half in np.array_split(ordered, 2) for block in _blocks(X, half)]
