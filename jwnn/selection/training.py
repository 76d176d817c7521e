"""Training one model from its start, on all rows or without a fold."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.checks import checked_seed
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.data.dataset import Data
from jwnn.metrics import robust_rmse
from jwnn.models.base import Model
from jwnn.selection.runs import Trained, advance
from jwnn.selection.starts import START_ROWS, start
from jwnn.trainers.base import Rows, Trainer

_MOST_FILLED_ROWS = 20_000


def train(
    model: Model, trainer: Trainer, seed: int, data: Data, rows: NDArray, size: int | None = None
) -> Trained:
    """A new run on `rows` of `data`, filled up to `size`. Call in float64."""
    started = Trained(*start(model, np.uint32(checked_seed(seed)), data, rows))
    return advance(started, trainer, seed, data, rows, size)


def begin(model: Model, trainer: Trainer, seed: int, data: Data, rows: NDArray) -> Trained:
    """A run that has not yet trained, so that its first call shares a program with the later."""
    model, params = start(model, np.uint32(checked_seed(seed)), data, rows)
    few = np.resize(rows, START_ROWS)
    X, y = data.X[few], data.y[few]
    arguments = trainer, model, params, Rows._make([X, y, np.ones_like(y)])
    state = _init_state(*cast_floats(arguments, np.float64))
    return Trained(model, params, jax.device_get(state))


def train_rounds(
    trained: Trained, trainer: Trainer, seed: int, data: Data, rows: NDArray, rounds: int
) -> Trained:
    """Call `trainer` up to `rounds` times. All folds are filled up to one size."""
    size = max(len(rows), min(len(data.training()), _MOST_FILLED_ROWS))
    for _ in range(rounds):
        if trained.diverged:
            break
        trained = advance(trained, trainer, seed, data, rows, size)
        if trainer.converged(trained.state):
            break
    return trained


def predict_held_out(model: Model, trainer: Trainer, seed: int, data: Data, fold: int) -> NDArray:
    """Predictions for the rows of `fold`, from a run that left them out; NaN if it diverged."""
    size = max(len(data.training(other)) for other in range(data.fold_count))
    trained = train(model, trainer, seed, data, data.training(fold), size)
    return trained.predict(data.X[data.held_out(fold)]) * (np.nan if trained.diverged else 1)


def robust_error(data: Data, rows: NDArray, predicted: NDArray) -> NDArray:
    """Each target's robust RMSE on `rows`, in standard units."""
    return robust_rmse(data.y[rows], predicted, data.weights[rows], data.scaling.noise_floor)


@compiling.jit
def _init_state(trainer: Trainer, model: Model, params: Params, rows: Rows) -> Any:
    return trainer.init(model, params, rows)
