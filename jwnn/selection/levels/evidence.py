"""A Gaussian process in NumPy, whose covariance is learnt by the evidence.

    k(x, t) = 1 + Σⱼ vⱼ φⱼ(x) φⱼ(t) + Σₗ aₗ exp(−½·8ˡ·|s∘(x − t)|²)

The first sum is over a basis. The second is one scaling function at several dilations, so that the
amplitudes a say how rough the function is. Each input has its own sharpness s and variance v.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.models.places import squared_distances

DILATION = 8  # of squared distances, from one level to the next
JITTER = 1e-9  # of the prior variance, which is the least that the noise can be
_AMPLITUDES = 1, 0.1, 0.01, 0.002
_BLOCK_ROWS, _MOST_BLOCKS = 340, 6
_LEFT_OUT_ROWS = 1300
_LEVELS = 5  # of the basis


class Rows(NamedTuple):
    local: NDArray  # the inputs of the scaling function
    basis: NDArray
    y: NDArray  # (rows, outputs), with mean 0 and deviation 1
    weights: NDArray

    def take(self, rows: NDArray) -> Rows:
        return Rows._make(part[rows] for part in self)


class Covariance(NamedTuple):
    sharpness: NDArray
    variances: NDArray
    amplitudes: NDArray
    noise: float

    def levels(self, squares: NDArray) -> Iterator[NDArray]:
        """Each without its amplitude, from squared distances, which are overwritten."""
        if not len(self.amplitudes):
            return
        level = np.exp(np.maximum(np.multiply(squares, -0.5, out=squares), -40), out=squares)
        yield level
        for _ in self.amplitudes[1:]:
            level = np.maximum(level, 1e-4)  # keeps out subnormal numbers, which are slow
            for _ in range(DILATION.bit_length() - 1):
                level *= level
            yield level

    def local(self, X: NDArray, others: NDArray) -> NDArray:
        """The second sum."""
        squares = squared_distances(X * self.sharpness, others * self.sharpness)
        total = np.zeros_like(squares)
        for amplitude, level in zip(self.amplitudes, self.levels(squares), strict=True):
            total += amplitude * level
        return total


class Layout(NamedTuple):
    """Which columns share a sharpness or a variance. The logarithms of those are what is learnt."""

    local: NDArray  # a group, counted from 0, for each column
    basis: NDArray
    levels: NDArray  # of the basis: 0 for a line, and then ever finer wavelets
    spreads: NDArray  # of the local columns

    @property
    def sizes(self) -> list[int]:
        groups = [int(own.max(initial=-1)) + 1 for own in (self.local, self.basis)]
        return [*groups, _LEVELS, len(_AMPLITUDES) * bool(groups[0]), 1]

    def start(self) -> NDArray:
        local, basis, _, amplitudes, _ = self.sizes
        return np.concatenate(
            [
                np.full(local, -0.5 - np.log(max(local, 1)) / 2),
                np.zeros(basis),
                np.log(0.3 / basis) - np.append(0, 2 + 1.5 * np.arange(_LEVELS - 1)),
                np.log([*_AMPLITUDES[:amplitudes], 0.1]),
            ]
        )

    def split(self, logs: NDArray) -> list[NDArray]:
        return np.split(logs, np.cumsum(self.sizes)[:-1])

    def covariance(self, logs: NDArray) -> Covariance:
        sharpness, deviations, levels, amplitudes, noise = self.split(np.exp(logs))
        variances = deviations[self.basis] ** 2 * levels[self.levels]
        return Covariance(sharpness[self.local] / self.spreads, variances, amplitudes, noise.item())

    def gathered(self, slopes: Covariance) -> NDArray:
        """The gradient by the logarithms, from the one by the logarithm of each column's own."""
        return np.concatenate(
            [
                np.bincount(self.local, slopes.sharpness),
                2 * np.bincount(self.basis, slopes.variances),
                np.bincount(self.levels, slopes.variances, _LEVELS),
                [*slopes.amplitudes, slopes.noise],
            ]
        )

    def penalty(self, logs: NDArray) -> tuple[float, NDArray]:
        """Inputs are alike until the rows say otherwise, and may then differ without limit."""
        sharpness, deviations, *rest = self.split(logs - self.start())
        spread = np.append((sharpness - sharpness.sum() / max(len(sharpness), 1)) / 1.5, deviations)
        root, common = np.sqrt(1 + spread**2), np.concatenate(rest)
        by_sharpness, by_deviations = np.split(spread / root, [len(sharpness)])
        mean = sharpness.sum() / max(len(sharpness), 1)
        by_sharpness = by_sharpness / 1.5 + (mean / 4 - by_sharpness.sum() / 1.5) / max(
            len(sharpness), 1
        )
        cost = root.sum() + mean**2 / 8 + common @ common / 60
        return cost, np.concatenate([by_sharpness, by_deviations, common / 30])


def learn(layout: Layout, rows: Rows) -> NDArray:
    """The logarithms with the most evidence. Blocks are cut anew once it is known what is near."""
    logs, is_cut = layout.start(), len(rows.y) > _BLOCK_ROWS and rows.local.size > 0
    for evaluations in (20, 25, 30) if is_cut else (50,):
        logs = improve(layout, rows, logs, evaluations)
    return logs


def improve(layout: Layout, rows: Rows, logs: NDArray, evaluations: int) -> NDArray:
    """The evidence is summed over blocks of near rows, to keep the cost linear."""
    rows = rows.take(np.flatnonzero(rows.weights > rows.weights.max() / 1000))
    blocks = _blocks(rows.local * layout.covariance(logs).sharpness, _BLOCK_ROWS)
    if len(blocks) > _MOST_BLOCKS:
        # Near neighbours show the fine levels, and scattered rows the coarse ones.
        compact = blocks[:: len(blocks) // (_MOST_BLOCKS - 2)][: _MOST_BLOCKS - 2]
        blocks = [*compact, *np.split(np.arange(2 * _BLOCK_ROWS), 2)]
    parts = [rows.take(block) for block in blocks]

    def cost(logs: NDArray) -> tuple[float, NDArray]:
        total, gradient = layout.penalty(logs)
        for part in parts:
            own, slopes = negative_log_evidence(layout.covariance(logs), part)
            total, gradient = total + own, gradient + layout.gathered(slopes)
        return total, gradient

    highest = np.where(np.arange(len(logs)) < layout.sizes[0], 6, 10)
    limits = {"maxfun": evaluations, "maxiter": evaluations, "maxcor": 20, "ftol": 2e-5}
    bounds = scipy.optimize.Bounds(-20, highest)
    return scipy.optimize.minimize(
        cost, logs, jac=True, method="L-BFGS-B", bounds=bounds, options=limits
    ).x


def negative_log_evidence(covariance: Covariance, rows: Rows) -> tuple[float, Covariance]:
    """With its derivative by the logarithm of each number in `covariance`."""
    basis = rows.basis * np.sqrt(covariance.variances)
    scaled = (rows.local - rows.local.mean(0)) * covariance.sharpness
    levels = list(covariance.levels(squared_distances(scaled, scaled)))
    gram, decay = basis @ basis.T + 1, np.zeros((len(basis),) * 2 if levels else ())
    for index, (amplitude, level) in enumerate(zip(covariance.amplitudes, levels, strict=True)):
        level *= amplitude
        gram += level
        decay += DILATION**index * level
    inverse, log_root = _inverse(gram, covariance.noise / rows.weights)
    solved, outputs = inverse @ rows.y, rows.y.shape[1]
    slope = (outputs * inverse - solved @ solved.T) / 2  # by each entry of the matrix
    noise = covariance.noise * np.sum(np.diag(slope) / rows.weights)
    slope.flat[:: len(slope) + 1] *= 1 + JITTER
    decay = decay * slope
    slopes = Covariance(
        2 * ((decay @ scaled * scaled).sum(0) - decay.sum(0) @ scaled**2),
        (slope @ basis * basis).sum(0),
        np.array([np.vdot(slope, level) for level in levels]),
        noise,
    )
    return float(np.vdot(rows.y, solved)) / 2 + outputs * log_root, slopes


def left_out(covariance: Covariance, rows: Rows) -> tuple[NDArray, NDArray]:
    """Each row's prediction from the other rows near it, and the variance of its error."""
    predicted, variances = np.empty_like(rows.y), np.empty(len(rows.y))
    for block in _blocks(rows.local * covariance.sharpness, _LEFT_OUT_ROWS):
        local, basis, y, weights = rows.take(block)
        local = local - local.mean(0)
        gram = basis * covariance.variances @ basis.T + 1 + covariance.local(local, local)
        used, noise = weights > 0, covariance.noise / weights[weights > 0]
        inverse, cross = _inverse(gram[used][:, used], noise)[0], gram[~used][:, used]
        solved, precisions = inverse @ y[used], np.diag(inverse)
        predicted[block[used]] = y[used] - solved / precisions[:, None]
        variances[block[used]] = 1 / precisions - noise
        predicted[block[~used]] = cross @ solved
        variances[block[~used]] = np.diag(gram)[~used] - (cross @ inverse * cross).sum(1)
    return predicted, np.maximum(variances, JITTER) + covariance.noise


def _inverse(gram: NDArray, noise: NDArray) -> tuple[NDArray, float]:
    """Of `gram`, which is overwritten, plus the noise; and half the log of its determinant."""
    diagonal, lapack = np.diag(gram).copy(), scipy.linalg.lapack
    np.fill_diagonal(gram, diagonal * (1 + JITTER) + noise)
    factor, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
    if failed:  # by rounding, at a covariance so extreme that the search should turn back
        return np.diag(1 / (diagonal + noise)), 10.0 * len(gram)
    log_root = np.log(np.diag(factor)).sum()
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, log_root


def _blocks(X: NDArray, most: int, rows: NDArray | None = None) -> list[NDArray]:
    """Cut along the widest input. A random sample would lose the near neighbours that count."""
    rows = np.arange(len(X)) if rows is None else rows
    count = -(-len(rows) // most)
    if count == 1:
        return [rows]
    if X.shape[1]:
        rows = rows[np.argsort(X[rows, X[rows].std(0).argmax()], kind="stable")]
    halves = np.split(rows, [len(rows) * (count // 2) // count])
    return [block for half in halves for block in _blocks(X, most, half)]
