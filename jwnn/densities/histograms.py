"""The published density fit: a radial network trained on the heights of a histogram."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import DivergenceError, InputError
from jwnn._support.shapes import Params
from jwnn.loop import Status, run
from jwnn.losses import Squared
from jwnn.metrics import rmse
from jwnn.models import Radial
from jwnn.models.predicting import predict
from jwnn.scales import Fixed
from jwnn.trainers import KMeans, Optax

METHODS = ("k-means", "backpropagation")
MOST_BINS = 10_000
_MOST_EPOCHS = 500
_OVERLAPS = np.geomspace(0.5, 2, 13).tolist()  # the paper does not say how much; the best fit wins

_init = jax.jit(Radial.init)


class Histogram(NamedTuple):
    edges: NDArray
    heights: NDArray

    @classmethod
    def of(cls, samples: NDArray, bins: int, rounding: float) -> Histogram:
        """Equal bins, at most `bins`. Each holds the same number of a rounded scale's values."""
        low, high = samples.min() - rounding / 2, samples.max() + rounding / 2
        if rounding:
            width = rounding * np.ceil((high - low) / rounding / bins - 1e-6)
            bins = int(np.ceil((high - low) / width - 1e-6))
            high = low + bins * width
        heights, edges = np.histogram(samples, bins, (low, high), density=True)
        return cls(edges, heights)

    @property
    def centres(self) -> NDArray:
        return (self.edges[:-1] + self.edges[1:]) / 2


class HistogramFit(NamedTuple):
    model: Radial
    params: Params
    error: float  # the RMSE against the heights

    def __call__(self, x: NDArray) -> NDArray:
        return predict(self.model, self.params, x[:, None])[:, 0]


def fit_histogram(
    histogram: Histogram,
    model: Radial,
    method: str,
    learning_rate: float = 0.2,
    target_error: float = 0.0,
    seed: int = 0,
) -> HistogramFit:
    """Stops at the first fit whose RMSE is within `target_error`, if there is one.

    Backpropagation checks after each epoch. k-means has no epochs, so it tries smaller networks.
    """
    if model.units >= len(histogram.heights):
        raise InputError(
            f"{model.units} units need more bins than that, and there are {len(histogram.heights)}."
        )
    with jax.enable_x64():
        key = jax.random.key(seed % 2**32)
        if method == "k-means":
            attempts = _by_k_means(histogram, model, key, start_small=target_error > 0)
        else:
            attempts = _by_backpropagation(histogram, model, key, learning_rate, target_error > 0)
        for fit in attempts:
            if fit.error <= target_error:
                break
    return fit


def _judged(histogram: Histogram, model: Radial, params: Params) -> HistogramFit:
    predicted = predict(model, params, histogram.centres[:, None])
    return HistogramFit(model, jax.device_get(params), float(rmse(histogram.heights, predicted)))


def _by_k_means(
    histogram: Histogram, model: Radial, key: jax.Array, start_small: bool
) -> Iterator[HistogramFit]:
    X, y = histogram.centres[:, None], histogram.heights
    trainers = [KMeans(loss=Squared(), epochs=1, overlap=overlap) for overlap in _OVERLAPS]
    for share in (0.25, 0.5, 0.75, 1) if start_small else (1,):
        sized = model.replace(units=int(np.ceil(share * model.units)))
        start = _init(sized, key, X)
        solved = (run(sized, trainer, start, X, y).params for trainer in trainers)
        yield min((_judged(histogram, sized, params) for params in solved), key=attrgetter("error"))


def _by_backpropagation(
    histogram: Histogram, model: Radial, key: jax.Array, learning_rate: float, stepwise: bool
) -> Iterator[HistogramFit]:
    X, y = histogram.centres[:, None], histogram.heights
    trainer = Optax(
        epochs=1 if stepwise else _MOST_EPOCHS,
        optimiser="sgd",
        learning_rate=learning_rate,
        batch_size=1,
        loss=Squared(),
        scale=Fixed(),
    )
    params = _init(model, key, X)
    for epoch_key in jax.random.split(key, _MOST_EPOCHS // trainer.epochs):
        params, _, status, errors = run(model, trainer, params, X, y, key=epoch_key, curve=True)
        if int(status) != Status.OK or np.max(np.asarray(errors)) > 100 * y.max():
            raise DivergenceError(
                f"Backpropagation diverged at a learning rate of {learning_rate:g}. "
                "Use a smaller one, or k-means."
            )
        yield _judged(histogram, model, params)
