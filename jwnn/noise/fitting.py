"""Fitting the noise model to held-out errors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.noise.bounds import Bounds
from jwnn.noise.distribution import SIZE_SPREAD, Noise
from jwnn.noise.mixture import LEAST_WIDTH, Mixture

FOLDS = 3
_DEGREES = (4.0, 6.0, 10.0, 30.0)
_SKEWED_DEGREES = (2.5, 3.0, *_DEGREES)  # a log-normal tail is that long
_STEPS = 30
_KNOTS, _FEWER_KNOTS = 8, 5
_MOST_SKEW = 2.5
_LEAST_SIZE = 5.0  # of a class of outliers, in typical σ
_MOST_ROWS = 20_000


class Errors(NamedTuple):
    """Of one target, on rows in a random order, in standard units."""

    features: NDArray  # that σ may depend on; NaN where one is missing
    y: NDArray
    predicted: NDArray
    weights: NDArray

    def take(self, rows: NDArray | slice) -> Errors:
        return Errors._make(part[rows] for part in self)


class Form(NamedTuple):
    """What is left open when a noise model is fitted."""

    varies_with: Sequence[int] = ()  # features
    skewed: bool = False
    bounds: Bounds | None = None
    gap_variances: NDArray | None = None  # to start from

    @classmethod
    def of(cls, noise: Noise) -> Self:
        varying = np.flatnonzero(noise.heights.any(1)).tolist()
        return cls(varying, noise.skew != 1, noise.bounds, noise.gap_variances)


def cross_fitted(
    errors: Errors, floor: float, form: Form, measure: Callable[[Noise, Errors], NDArray]
) -> NDArray:
    """The `measure` of each row, under a noise model that was fitted to other rows."""
    found, folds = np.empty(len(errors.y)), np.arange(len(errors.y)) % FOLDS
    for own in (folds == fold for fold in range(FOLDS)):
        found[own] = measure(fit_noise(errors.take(~own), floor, form), errors.take(own))
    return found


def fit_noise(errors: Errors, floor: float, form: Form) -> Noise:
    """Maximise the likelihood by EM and Fisher scoring. Evidence sets each line's prior.

    Errors below `floor` count as if they were at it.
    """
    errors = errors.take(slice(_MOST_ROWS))
    if form.bounds is not None and np.count_nonzero(free := ~form.bounds.holds(errors.y)) > 1:
        errors, massed = errors.take(free), errors.weights[~free].sum()
    else:
        massed = 0.0
    features, y, predicted, weights = errors
    lines = _Lines(np.nan_to_num(features), form.varies_with, weights)
    noise = _start(errors, floor, form, lines)
    gaps = np.isnan(features)
    for step in range(_STEPS):
        steady = lines.scale()
        scale = steady if noise.gap_variances is None else _with_gaps(steady, gaps, noise)
        if step % 10 == 9:
            noise = _likeliest_tails(noise, errors, scale)
        inlier, outliers = noise.densities(y, predicted, scale)
        total = inlier + outliers.sum(0)
        inliers = weights * inlier / total
        z = np.clip((y - predicted) / scale, -1e12, 1e12)
        if form.skewed:
            noise = _refit_skew(noise, z, inliers)
        score, information = _scale_score(noise, z, floor / scale)
        part = (steady / scale) ** 2
        lines.step(inliers * part * score, inliers * part**2 * information)
        if noise.gap_variances is not None and gaps.any():
            parts = gaps * noise.gap_variances / scale[:, None] ** 2
            change = (inliers * score) @ parts / (inliers @ parts**2 * information + 2)
            noise = noise.replace(
                gap_variances=noise.gap_variances * np.exp(np.clip(change, -1, 1))
            )
        outliers = weights * outliers / total
        noise = _refit_outliers(
            noise, y - predicted, outliers, weights.sum() + massed, lines.typical
        )
    return noise.replace(**lines.fields())


def _start(errors: Errors, floor: float, form: Form, lines: _Lines) -> Noise:
    """A symmetric form starts narrow. A skewed one starts with the longer tail as its own."""
    values = errors.y - errors.predicted
    low, middle, high = np.quantile(values, [0.15, 0.5, 0.85])
    scale = max(np.median(np.abs(values - form.skewed * middle)) / MEDIAN_OF_NORMAL, floor)
    lines.theta[0] = np.log(scale)
    mixture = Mixture(degrees=4.0 if form.skewed else 6.0)
    # Rows beyond a bound are outliers for certain, and show how small those can be.
    certain = np.abs(values[form.bounds.excludes(errors.y)]) if form.bounds else []
    least = np.log(max(np.min(certain, initial=_LEAST_SIZE * scale), mixture.reach))
    steps = np.unique(np.round((np.log(np.abs(values) + 1e-300) - least) / (2 * SIZE_SPREAD)))
    centres = least + 2 * SIZE_SPREAD * steps[steps >= 0]
    noise = Noise(
        **lines.fields(),
        mixture=mixture.replace(width=max(mixture.reach, LEAST_WIDTH * scale)),
        sizes=np.array([centres, np.full(len(centres), 0.5 / max(len(centres), 1))]),
        bounds=form.bounds,
        gap_variances=form.gap_variances,
    )
    if not form.skewed:
        return noise
    skew = np.clip((high - middle + floor) / (middle - low + floor), 1 / _MOST_SKEW, _MOST_SKEW)
    return noise.replace(skew=skew, mode=middle / scale - 0.6 * (skew - 1 / skew))


def _scale_score(noise: Noise, z: NDArray, floor: NDArray) -> tuple[NDArray, float]:
    """Each inlier's derivative of the log likelihood by ln σ, and its variance."""
    folded, degrees = noise.folded(z), noise.mixture.degrees
    squares = np.where(np.abs(z) < floor, floor**2, folded * z / noise.width_at(z))
    information = 2 * degrees / (degrees + 3) + noise.mode**2
    return noise.mixture.inlier_weight(folded) * squares - 1, information


def _with_gaps(steady: NDArray, gaps: NDArray, noise: Noise) -> NDArray:
    assert noise.gap_variances is not None
    return np.sqrt(steady**2 + gaps @ noise.gap_variances)


def log_likelihoods(noise: Noise, errors: Errors, scale: NDArray | None = None) -> NDArray:
    """Up to a term for the rows on a point mass, which all forms with those bounds share."""
    scale = noise.scale(errors.features) if scale is None else scale
    inlier, outliers = noise.densities(errors.y, errors.predicted, scale)
    free = True if noise.bounds is None else ~noise.bounds.holds(errors.y)
    return np.log(inlier + outliers.sum(0)) - free * np.log(scale)


def _likeliest_tails(noise: Noise, errors: Errors, scale: NDArray) -> Noise:
    degrees = _SKEWED_DEGREES if max(noise.skew, 1 / noise.skew) > _MOST_SKEW**0.5 else _DEGREES
    options = (noise.replace(mixture=noise.mixture.replace(degrees=one)) for one in degrees)
    return max(options, key=lambda one: errors.weights @ log_likelihoods(one, errors, scale))


def _refit_skew(noise: Noise, z: NDArray, inliers: NDArray) -> Noise:
    """The likeliest mode of a few near the last, with the skew that then suits both sides."""
    weights = inliers * noise.mixture.inlier_weight(noise.folded(z))
    modes = noise.mode + np.linspace(-0.2, 0.2, 9)
    below, above = (
        np.maximum(side * (z - modes[:, None]), 0) ** 2 @ weights + 1 for side in (-1, 1)
    )
    skews = np.clip((above / below) ** (1 / 6), 1 / _MOST_SKEW, _MOST_SKEW)
    best = np.argmin((below * skews**2 + above / skews**2) * (skews + 1 / skews) ** 2)
    return noise.replace(mode=float(modes[best]), skew=float(skews[best]))


def _refit_outliers(
    noise: Noise, errors: NDArray, outliers: NDArray, rows: float, typical: float
) -> Noise:
    """`outliers` holds the part of each row that each kind has. Their sizes ignore the row's σ."""
    assert noise.sizes is not None
    mixture, counts = noise.mixture, outliers.sum(1)
    share = mixture.outlier_share(counts.sum(), rows)
    width = mixture.outlier_width(errors, outliers[0], mixture.width).item()
    # A class must pay for itself with a row, or each far value would have its own.
    parts = np.maximum(counts[1:] - 1, 0)
    parts /= parts.sum() + counts[0] + 1
    return noise.replace(
        mixture=mixture.replace(
            share=float(share), width=max(width, mixture.reach, LEAST_WIDTH * typical)
        ),
        sizes=np.array([noise.sizes[0], parts])[:, parts > 0],
    )


class _Lines:
    """ln σ while it is learnt: a constant, and the rises of a line for each chosen feature."""

    def __init__(self, features: NDArray, chosen: Sequence[int], weights: NDArray) -> None:
        self.chosen, count = list(chosen), _KNOTS if len(chosen) <= 3 else _FEWER_KNOTS
        self.knots = np.quantile(features, np.linspace(0.01, 0.99, count), axis=0).T
        if count == _KNOTS:  # so many would crowd where values do, and put a notch in the band
            even = np.linspace(self.knots[:, 0], self.knots[:, -1], count).T
            self.knots = (self.knots + even) / 2
        self.knots += 1e-9 * np.arange(count)  # so that they rise, also where values repeat
        # Each rise is 0 up to one knot and 1 from the next, so a prior favours a flat line.
        self.rises = np.triu(np.ones((count, count)))[1:]
        columns = [
            np.interp(features[:, j], self.knots[j], rise) for j in chosen for rise in self.rises
        ]
        self.basis = np.column_stack([np.ones(len(features)), *columns])
        self.centre = np.append(0, np.average(self.basis[:, 1:], axis=0, weights=weights))
        self.basis -= self.centre
        self.theta, self.precision = np.zeros(len(self.centre)), np.full(len(chosen), 30.0)

    @property
    def typical(self) -> float:
        return float(np.exp(self.theta[0]))

    def scale(self) -> NDArray:
        return np.exp(self.basis @ self.theta)

    def step(self, scores: NDArray, information: NDArray) -> None:
        """One of Fisher scoring, from each row's own, and then MacKay's rule for the priors."""
        shape = len(self.chosen), len(self.rises)
        prior = np.append(1e-3, np.repeat(self.precision, shape[1]))
        covariance = np.linalg.inv((self.basis.T * information) @ self.basis + np.diag(prior))
        change = covariance @ (self.basis.T @ scores - prior * self.theta)
        self.theta += change / max(1, np.abs(self.basis @ change).max())
        determined = (1 - prior * np.diag(covariance))[1:].reshape(shape).sum(1)
        self.precision = (determined + 1) / ((self.theta[1:].reshape(shape) ** 2).sum(1) + 0.01)

    def fields(self) -> dict[str, NDArray]:
        heights = np.zeros_like(self.knots)
        heights[self.chosen] = self.theta[1:].reshape(-1, len(self.rises)) @ self.rises
        level = self.theta[0] - self.centre @ self.theta
        # A stream stacks the noises of its targets, so all get as many knots. The rest is flat.
        spare = np.arange(1, _KNOTS - heights.shape[1] + 1)
        return {
            "level": level,
            "knots": np.hstack([self.knots, self.knots[:, -1:] + spare]),
            "heights": np.hstack([heights, heights[:, -1:] + 0 * spare]),
        }
