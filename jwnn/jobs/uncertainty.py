"""How far to trust a prediction: noise, doubt about the parameters, and distance from the data."""

from functools import partial
from typing import Self

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn import compiling
from jwnn.component import Component
from jwnn.jobs.intake.data import Data
from jwnn.jobs.predicting import in_chunks
from jwnn.jobs.training import Trained
from jwnn.loop import cast_floats
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.noise import Noise
from jwnn.shapes import Params

_LANDMARKS = 256


class Posterior(Component, kind="posterior"):
    """A trained model with the covariance P of its parameters."""

    model: Model
    params: Params
    covariance: NDArray

    @classmethod
    def kept_by(cls, trained: Trained) -> list[Self]:
        """One, or none if the trainer keeps no covariance."""
        covariance = getattr(trained.state, "covariance", np.zeros(0))
        whole = np.shape(covariance) == (Flat(trained.model, trained.params).size,) * 2
        return [cls(trained.model, trained.params, np.asarray(covariance))] if whole else []

    def variance(self, X: NDArray) -> NDArray:
        """gᵀPg, (rows, outputs)."""
        with jax.enable_x64():
            return in_chunks(partial(_variance, jax.device_put(cast_floats(self, np.float64))), X)


class Uncertainty(Component, kind="uncertainty"):
    """Everything here is in standard units."""

    noises: tuple[Noise, ...]  # one for each target, fitted to held-out errors
    posteriors: tuple[Posterior, ...]  # whose outputs, side by side, are the targets
    landmarks: NDArray  # some of the training inputs
    reach: float  # how far from a landmark the others lie

    @classmethod
    def fit(
        cls,
        data: Data,
        rows: NDArray,
        predicted: NDArray,
        posteriors: list[Posterior],
        inflation: NDArray | float = 1.0,
    ) -> Self:
        """From predictions for `rows`, whose errors times `inflation` are like new rows'."""
        X, weights = data.X[rows], data.weights[rows]
        errors = (data.y[rows] - predicted) * inflation
        noises = tuple(
            Noise.fit(_features(X, predicted, k), errors[:, k], weights, floor)
            for k, floor in enumerate(data.scaling.noise_floor)
        )
        sample = data.X[data.training()[: 10 * _LANDMARKS]]
        distances = _distances(sample, sample[:_LANDMARKS])
        np.fill_diagonal(distances, np.inf)
        reach = float(np.quantile(distances.min(1), 0.99))
        return cls(noises, tuple(posteriors), sample[:_LANDMARKS], reach)

    def noise(self, X: NDArray, predicted: NDArray) -> NDArray:
        """The scale of held-out errors at each row, (rows, targets)."""
        scales = [noise.scale(_features(X, predicted, k)) for k, noise in enumerate(self.noises)]
        return np.column_stack(scales)

    def remoteness(self, X: NDArray) -> NDArray:
        """How much further each row is from the data than their own rows are from each other."""
        chunks = np.array_split(X, len(X) // 4096 + 1)
        nearest = np.concatenate([_distances(chunk, self.landmarks).min(1) for chunk in chunks])
        return np.maximum(nearest - self.reach, 0)

    def half_width(self, X: NDArray, predicted: NDArray, level: float) -> NDArray:
        quantiles = [noise.quantile((1 + level) / 2) for noise in self.noises]
        return np.sqrt(self.scale(X, predicted) ** 2 + self.extra_variance(X)) * quantiles

    def deviation(self, X: NDArray, predicted: NDArray) -> NDArray:
        """The standard deviation of a new measurement that is not an outlier."""
        degrees = np.array([noise.mixture.degrees for noise in self.noises])
        variance = self.scale(X, predicted) ** 2 + self.extra_variance(X)
        return np.sqrt(variance * degrees / (degrees - 2))

    def extra_variance(self, X: NDArray) -> NDArray | float:
        """Doubt about the parameters. Held-out errors contain what is usual among the data."""
        if not self.posteriors:
            return 0.0
        both = np.concatenate([self.landmarks, X])
        doubt = np.hstack([posterior.variance(both) for posterior in self.posteriors])
        usual = np.quantile(doubt[: len(self.landmarks)], 0.9, axis=0)
        return np.maximum(doubt[len(self.landmarks) :] - usual, 0)

    def outlier_probability(self, X: NDArray, predicted: NDArray, y: NDArray) -> NDArray:
        columns = zip(self.noises, (y - predicted).T, self.scale(X, predicted).T, strict=True)
        return np.column_stack([noise.outlier_probability(*own) for noise, *own in columns])

    def scale(self, X: NDArray, predicted: NDArray) -> NDArray:
        # Beyond the data, y may move by half its spread for each spread of x.
        return np.hypot(self.noise(X, predicted), self.remoteness(X)[:, None] / 2)


def _distances(X: NDArray, others: NDArray) -> NDArray:
    X = np.clip(X, -1e150, 1e150)
    squares = (X**2).sum(1)[:, None] + (others**2).sum(1) - 2 * X @ others.T
    return np.sqrt(np.maximum(squares, 0))


def _features(X: NDArray, predicted: NDArray, target: int) -> NDArray:
    return np.column_stack([X, predicted[:, target]])


@compiling.jit
def _variance(posterior: Posterior, X: jax.Array) -> jax.Array:
    flat = Flat(posterior.model, posterior.params)
    gradients = flat.gradients(flat.flatten(posterior.params), X)
    return ((posterior.covariance @ gradients) * gradients).sum(0).reshape(-1, len(X)).T
