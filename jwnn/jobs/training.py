"""One training run on prepared data, in few enough shapes to reuse programs."""

from functools import partial, singledispatch
from numbers import Integral
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn import compiling
from jwnn.errors import DivergenceError, InputError
from jwnn.jobs.intake.data import Data
from jwnn.jobs.predicting import in_chunks, predict
from jwnn.loop import Status, cast_floats, run
from jwnn.losses import Loss
from jwnn.metrics import robust_rmse
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.shapes import Params
from jwnn.trainers.base import Rows, Trainer
from jwnn.trainers.levenberg_marquardt import LevenbergMarquardt

MOST_PARAMETERS = 10_000
_START_ROWS = 2048


class Trained(NamedTuple):
    model: Model
    params: Params
    state: Any
    diverged: bool
    curve: NDArray

    def predict(self, X: NDArray) -> NDArray:
        return predict(self.model, self.params, X)

    def trust(self, residuals: NDArray) -> NDArray:
        """The weight ω that a batch trainer's loss gives these residuals. Call in float64."""
        return in_chunks(partial(_weight, self.state.loss), residuals / self.state.noise)

    def require_finite(self) -> "Trained":
        if self.diverged:
            raise DivergenceError(
                "Training diverged. Use form='weight' in place of 'curvature', a smaller prior "
                "variance or step size, or leave the trainer to its default."
            )
        return self


def train(
    model: Model,
    trainer: Trainer,
    seed: int,
    data: Data,
    rows: NDArray,
    size: int | None = None,
    resume: Trained | None = None,
) -> Trained:
    """Train on `rows` of `data`, filled up to `size` with weightless ones. Call in float64."""
    key = np.uint32(checked_seed(seed))
    if resume:
        model, params = resume.model, resume.params
    else:
        model, params = start(model, key, data, rows)
    X, y, weights = filled_rows(data, rows, size_for(trainer, size or len(rows)))
    result = run(
        model,
        trainer,
        params,
        X,
        y,
        state=resume.state if resume else None,
        weights=weights,
        key=jax.random.key(key) if trainer.shuffle else None,
        curve=True,
    )
    params, state, status, curve = jax.device_get(result)
    curve = np.append(resume.curve if resume else [], curve[np.isfinite(curve)])
    return Trained(model, params, state, bool(status != Status.OK), curve)


def filled_rows(data: Data, rows: NDArray, size: int) -> tuple[NDArray, NDArray, NDArray]:
    """X, y and the weights of `rows`, and then weightless rows up to `size`."""
    filled = np.resize(rows, size)
    weights = np.where(np.arange(len(filled)) < len(rows), data.weights[filled], 0)
    return data.X[filled], data.y[filled], weights


def begin(model: Model, trainer: Trainer, seed: int, data: Data, rows: NDArray) -> Trained:
    """A run that has not yet trained, so that its first call shares a program with the later."""
    model, params = start(model, np.uint32(checked_seed(seed)), data, rows)
    few = np.resize(rows, _START_ROWS)
    X, y = data.X[few], data.y[few]
    arguments = trainer, model, params, Rows._make([X, y, np.ones_like(y)])
    state = _init_state(*cast_floats(arguments, np.float64))
    return Trained(model, params, jax.device_get(state), False, np.zeros(0))


def predict_held_out(model: Model, trainer: Trainer, seed: int, data: Data, fold: int) -> NDArray:
    """Predictions for the rows of `fold`, from a run that left them out; NaN if it diverged."""
    size = max(len(data.training(other)) for other in range(data.fold_count))
    trained = train(model, trainer, seed, data, data.training(fold), size)
    return trained.predict(data.X[data.held_out(fold)]) * (np.nan if trained.diverged else 1)


@singledispatch
def start(model: Model, seed: np.uint32, data: Data, rows: NDArray) -> tuple[Model, Params]:
    """The model and its starting parameters. A model whose size follows the data registers here."""
    if getattr(model, "units", 0) > MOST_PARAMETERS:
        raise InputError(f"There are too many units: the limit is {MOST_PARAMETERS} parameters.")
    sample = rows[np.arange(_START_ROWS) * len(rows) // _START_ROWS]
    y = data.y[sample].reshape(len(sample), *data.output_shape)
    params = _init(cast_floats(model, np.float64), seed, data.X[sample], y)
    if (size := Flat(model, params).size) > MOST_PARAMETERS:
        raise InputError(
            f"The model has {size} parameters, and the limit is {MOST_PARAMETERS}. "
            "Use fewer units or fewer inputs."
        )
    return model, params


def robust_error(data: Data, rows: NDArray, predicted: NDArray) -> NDArray:
    """Each target's robust RMSE on `rows`, in standard units."""
    return robust_rmse(data.y[rows], predicted, data.weights[rows], data.scaling.noise_floor)


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral):
        raise InputError(f"seed must be a whole number, but it is {seed!r}.")
    return int(seed) % 2**32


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


@compiling.jit
def _init(model: Model, seed: jax.Array, X: jax.Array, y: jax.Array) -> Params:
    return model.init(jax.random.key(seed), X, y)


@compiling.jit
def _init_state(trainer: Trainer, model: Model, params: Params, rows: Rows) -> Any:
    return trainer.init(model, params, rows)


@compiling.jit
def _weight(loss: Loss, standardised: jax.Array) -> jax.Array:
    return loss.weight(standardised)
