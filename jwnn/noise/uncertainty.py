"""How far to trust a prediction: noise, the parameters' variance, and distance from the data."""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats, verify_shapes
from jwnn.models.base import Model
from jwnn.models.predicting import in_chunks
from jwnn.models.vector import Flat
from jwnn.noise.distribution import Noise

_LANDMARKS = 256


class Residuals(NamedTuple):
    X: NDArray
    predicted: NDArray
    values: NDArray
    weights: NDArray


class Posterior(Component):
    """A trained model with the covariance P of its parameters."""

    model: Model
    params: Params
    covariance: NDArray

    @classmethod
    def kept_by(cls, model: Model, params: Params, state: Any) -> list[Self]:
        """One, or none if the trainer's `state` keeps no covariance."""
        covariance = getattr(state, "covariance", np.zeros(0))
        whole = np.shape(covariance) == (Flat(model, params).size,) * 2
        return [cls(model, params, np.asarray(covariance))] if whole else []

    def variance(self, X: NDArray) -> NDArray:
        """gᵀPg, (rows, outputs)."""
        with jax.enable_x64():
            return in_chunks(partial(_variance, jax.device_put(cast_floats(self, np.float64))), X)


class Uncertainty(Component):
    """Everything here is in standard units."""

    noises: tuple[Noise, ...]  # one for each target, fitted to held-out errors
    posteriors: tuple[Posterior, ...]  # whose outputs, side by side, are the targets
    landmarks: NDArray  # some of the training inputs
    reach: float  # how far from a landmark the others lie

    @classmethod
    def fit(
        cls, residuals: Residuals, floors: NDArray, seen: NDArray, posteriors: list[Posterior]
    ) -> Self:
        """`residuals` are like those on new rows. `seen` holds the training inputs, shuffled."""
        X, predicted, values, weights = residuals
        noises = tuple(
            Noise.fit(_features(X, predicted, k), values[:, k], weights, floor)
            for k, floor in enumerate(floors)
        )
        sample = seen[: 10 * _LANDMARKS]
        distances = _distances(sample, sample[:_LANDMARKS])
        np.fill_diagonal(distances, np.inf)
        reach = float(np.quantile(distances.min(1), 0.99))
        return cls(noises, tuple(posteriors), sample[:_LANDMARKS].copy(), reach)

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
        """From the parameters. Held-out errors contain what is usual among the data."""
        if not self.posteriors:
            return 0.0
        both = np.concatenate([self.landmarks, X])
        variance = np.hstack([posterior.variance(both) for posterior in self.posteriors])
        usual = np.quantile(variance[: len(self.landmarks)], 0.9, axis=0)
        return np.maximum(variance[len(self.landmarks) :] - usual, 0)

    def outlier_probability(self, X: NDArray, predicted: NDArray, y: NDArray) -> NDArray:
        columns = zip(self.noises, (y - predicted).T, self.scale(X, predicted).T, strict=True)
        return np.column_stack([noise.outlier_probability(*own) for noise, *own in columns])

    def scale(self, X: NDArray, predicted: NDArray) -> NDArray:
        # Beyond the data, y may move by half its spread for each spread of x.
        return np.hypot(self.noise(X, predicted), self.remoteness(X)[:, None] / 2)

    def verify(self, inputs: int, targets: int) -> None:
        X, y = np.zeros((2, inputs)), np.zeros((2, targets))
        outputs = 0
        for posterior in self.posteriors:
            with jax.enable_x64():
                outputs += jax.eval_shape(posterior.model.apply, posterior.params, X[0]).size
            size = Flat(posterior.model, posterior.params).size
            verify_shapes("covariance", posterior.covariance, np.broadcast_to(0, (size, size)))
        if outputs not in (0, targets):
            raise ValueError("its covariances and its targets differ in number")
        plain = Uncertainty(self.noises, (), self.landmarks, self.reach)
        for found in (plain.half_width(X, y, 0.5), plain.outlier_probability(X, y, y)):
            verify_shapes("noise", found, y)
        knots = np.ones((inputs + 1, self.noises[0].knots.shape[-1]))
        for noise in self.noises:
            verify_shapes("noise", (noise.level, noise.knots, noise.heights), (0.0, knots, knots))


class StreamUncertainty(Uncertainty):
    """What a filter says of a row before it learns it. Its noise leaves the parameters out."""

    calibration: NDArray

    def scale(self, X: NDArray, predicted: NDArray) -> NDArray:
        variance = self.posteriors[0].variance(X)
        return self.calibration * np.sqrt(super().scale(X, predicted) ** 2 + variance)

    def extra_variance(self, X: NDArray) -> NDArray | float:
        return 0.0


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
