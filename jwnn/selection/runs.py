"""A run in training, and taking it further in few enough shapes to reuse programs."""

from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.checks import checked_seed
from jwnn._support.errors import DivergenceError
from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.loop import Status, run
from jwnn.models.base import Model
from jwnn.models.predicting import predict
from jwnn.trainers.base import Trainer
from jwnn.trainers.levenberg_marquardt import LevenbergMarquardt


class Trained(NamedTuple):
    model: Model
    params: Params
    state: Any = None
    diverged: bool = False
    curve: NDArray = np.zeros(0)

    def predict(self, X: NDArray) -> NDArray:
        return predict(self.model, self.params, X)

    def require_finite(self) -> Trained:
        if self.diverged:
            raise DivergenceError(
                "Training diverged. Use form='weight' in place of 'curvature', a smaller prior "
                "variance or step size, or leave the trainer to its default."
            )
        return self


def advance(
    before: Trained, trainer: Trainer, seed: int, data: Data, rows: NDArray, size: int | None = None
) -> Trained:
    """Train on `rows` of `data`, filled up to `size` with weightless ones. Call in float64."""
    X, y, weights = filled_rows(data, rows, size_for(trainer, size or len(rows)))
    key = jax.random.key(np.uint32(checked_seed(seed))) if trainer.shuffle else None
    result = run(before.model, trainer, before.params, X, y, before.state, weights, key, curve=True)
    params, state, status, curve = jax.device_get(result)
    curve = np.append(before.curve, curve[np.isfinite(curve)])
    return Trained(before.model, params, state, bool(status != Status.OK), curve)


def filled_rows(data: Data, rows: NDArray, size: int) -> tuple[NDArray, NDArray, NDArray]:
    """X, y and the weights of `rows`, and then weightless rows up to `size`."""
    filled = np.resize(rows, size)
    weights = np.where(np.arange(len(filled)) < len(rows), data.weights[filled], 0)
    return data.X[filled], data.y[filled], weights


def size_for(trainer: Trainer, rows: int) -> int:
    """Few sizes, so that files of about the same length share their programs.

    A trainer that skips weightless rows takes one size to an octave, away from round numbers.
    """
    if isinstance(trainer, LevenbergMarquardt):
        return max(384, 3 << ((rows - 1) // 3).bit_length())
    return padded_size(rows)


def padded_size(rows: int) -> int:
    """The next of eight sizes to an octave."""
    step = max(64, 2 ** (rows.bit_length() - 4))
    return -(-rows // step) * step
