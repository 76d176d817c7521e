"""How far to trust a prediction: noise, the parameters' variance, and distance from the data."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats, verify_shapes
from jwnn.models.base import Model
from jwnn.models.places import beside_rows, squared_distances
from jwnn.models.predicting import in_chunks
from jwnn.models.vector import Flat
from jwnn.noise.distribution import Noise

_LANDMARKS = 256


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
    """Everything here is in standard units. A missing input is NaN, and has its mean at 0."""

    noises: tuple[Noise, ...]  # one for each target, fitted to held-out errors
    posteriors: tuple[Posterior, ...]  # whose outputs, side by side, are the targets
    landmarks: NDArray  # places among the training inputs
    reach: float  # how far from a landmark those lie

    @classmethod
    def around(cls, seen: NDArray, noises: list[Noise], posteriors: list[Posterior]) -> Self:
        """`seen` holds the training inputs, shuffled."""
        sample = seen[: 10 * _LANDMARKS]
        landmarks = beside_rows(sample, _LANDMARKS, seed=0)
        # The nearest landmark may be a row's own, which a new row does not have.
        squares = np.sort(squared_distances(sample, landmarks), axis=1)[:, :2]
        reach = float(np.sqrt(np.quantile(squares[:, -1], 0.99)))
        return cls(tuple(noises), tuple(posteriors), landmarks, reach)

    def noise(self, X: NDArray, predicted: NDArray) -> NDArray:
        """The scale of held-out errors at each row, (rows, targets)."""
        scales = [noise.scale(features(X, own)) for noise, own in self._each(predicted)]
        return np.column_stack(scales)

    def remoteness(self, X: NDArray) -> NDArray:
        """How much further each row is from the data than their own rows are from each other."""
        chunks = np.array_split(np.nan_to_num(X), len(X) // 4096 + 1)
        squares = [squared_distances(chunk, self.landmarks).min(1) for chunk in chunks]
        return np.maximum(np.sqrt(np.concatenate(squares)) - self.reach, 0)

    def interval(self, X: NDArray, predicted: NDArray, level: float) -> NDArray:
        """The lower and the upper bounds, (2, rows, targets)."""
        parts = self._each(predicted, self.whole_scale(X, predicted))
        return np.stack([noise.interval(level, *own) for noise, *own in parts], axis=-1)

    def deviation(self, X: NDArray, predicted: NDArray) -> NDArray:
        """The standard deviation of a new measurement that is not an outlier."""
        parts = self._each(predicted, self.whole_scale(X, predicted))
        return np.column_stack([noise.deviation(*own) for noise, *own in parts])

    def extra_variance(self, X: NDArray) -> NDArray | float:
        """From the parameters. Held-out errors contain what is usual among the data."""
        if not self.posteriors:
            return 0.0
        both = np.concatenate([self.landmarks, np.nan_to_num(X)])
        variance = np.hstack([posterior.variance(both) for posterior in self.posteriors])
        usual = np.quantile(variance[: len(self.landmarks)], 0.9, axis=0)
        return np.maximum(variance[len(self.landmarks) :] - usual, 0)

    def outlier_probability(self, X: NDArray, predicted: NDArray, y: NDArray) -> NDArray:
        parts = self._each(y, predicted, self.scale(X, predicted))
        return np.column_stack([noise.outlier_probability(*own) for noise, *own in parts])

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
        for found in (*plain.interval(X, y, 0.5), plain.outlier_probability(X, y, y)):
            verify_shapes("noise", found, y)
        knots = np.ones((inputs + 1, self.noises[0].knots.shape[-1]))
        for noise in self.noises:
            verify_shapes("noise", (noise.level, noise.knots, noise.heights), (0.0, knots, knots))

    def whole_scale(self, X: NDArray, predicted: NDArray) -> NDArray:
        return np.sqrt(self.scale(X, predicted) ** 2 + self.extra_variance(X))

    def _each(self, *tables: NDArray) -> Iterator[Any]:
        """Each target's noise, with its column of each of `tables`."""
        return zip(self.noises, *(table.T for table in tables), strict=True)


class StreamUncertainty(Uncertainty):
    """What a filter says of a row before it learns it. Its noise leaves the parameters out."""

    calibration: NDArray

    def scale(self, X: NDArray, predicted: NDArray) -> NDArray:
        variance = self.posteriors[0].variance(np.nan_to_num(X))
        return self.calibration * np.sqrt(super().scale(X, predicted) ** 2 + variance)

    def extra_variance(self, X: NDArray) -> NDArray | float:
        return 0.0


def features(X: NDArray, predicted: NDArray) -> NDArray:
    """What one target's σ may depend on."""
    return np.column_stack([X, predicted])


@compiling.jit
def _variance(posterior: Posterior, X: jax.Array) -> jax.Array:
    flat = Flat(posterior.model, posterior.params)
    gradients = flat.gradients(flat.flatten(posterior.params), X)
    return ((posterior.covariance @ gradients) * gradients).sum(0).reshape(-1, len(X)).T
