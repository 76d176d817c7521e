"""A classifier's candidates, how they train, and what they score."""

from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.classification.calibration import Calibration, log_losses
from jwnn.classification.targets import NOISE, class_shares, classes_of
from jwnn.data.dataset import Data
from jwnn.losses import Loss, Squared
from jwnn.models import Linear, Model, Radial, Ridge
from jwnn.models.predicting import predict
from jwnn.models.probabilities import Probabilities
from jwnn.priors import Evidence
from jwnn.scales import Fixed
from jwnn.selection.defaults import choose_model, choose_trainer, sized
from jwnn.selection.runs import Trained
from jwnn.selection.stacking import mean_loss
from jwnn.selection.starts import start
from jwnn.trainers import LevenbergMarquardt, Trainer
from jwnn.wavelets import MexicanHat

_UNITS = 12
_MANY_ROWS = 1000  # from here on, a larger network is tried too
_RUNGS = 2, 2  # of the default trainer's short rounds


def candidate_table(choice: Model | str | None, units: int | None, data: Data) -> list[Model]:
    if choice is not None:
        return [choose_model(choice, units, data.size)]
    local = Radial(units=_UNITS, kernel=MexicanHat())
    if units is not None or not data.fold_count:
        return [choose_model(sized(local, data.size), units, data.size)]
    models = [Linear(), sized(Ridge(units=_UNITS), data.size), sized(local, data.size)]
    larger = sized(local.replace(units=3 * _UNITS), data.size)
    return [*models, larger] if len(data.X) >= _MANY_ROWS and larger not in models else models


def label_trainer(
    choice: Trainer | str | None, loss: Loss | str | None, model: Model, data: Data
) -> tuple[Trainer, tuple[int, ...]]:
    """With its rounds in each rung. One that is only named gets a loss and a σ for labels."""
    # The labels of a rare class vary little, and against `NOISE` they would all seem to be noise.
    shares = class_shares(data)
    scale = Fixed(min(NOISE, 0.75 * float(np.sqrt(np.mean(shares * (1 - shares))))))
    is_default = choice in (None, "batch")
    if is_default:
        choice = LevenbergMarquardt(
            epochs=10, loss=Squared(), scale=scale, prior=Evidence(), convex_epochs=5
        )
    trainer = choose_trainer(choice, loss, model)
    if isinstance(choice, str) and hasattr(trainer, "scale"):
        trainer = trainer.replace(scale=scale, loss=loss or Squared())
    return data.scaling.convert(trainer), _RUNGS if is_default else (1,)


@start.register
def _start(
    model: Probabilities, seed: np.uint32, data: Data, rows: NDArray
) -> tuple[Model, Params]:
    scores, params = start(model.scores, seed, data, rows)
    # The shares of all the rows, so that the scores of different folds are comparable.
    params = model.around(params, jnp.asarray(class_shares(data)[-data.y.shape[1] :]))
    return Probabilities(scores), jax.device_get(params)


def scores_of(trained: Trained) -> tuple[Model, Params]:
    """The model under the softmax."""
    return cast(Probabilities, trained.model).scores, trained.params["scores"]


def judge(trained: Trained, data: Data, rows: NDArray) -> tuple[NDArray, float]:
    scores = predict(*scores_of(trained), data.X[rows])
    return scores, mean_loss(LogLoss(data, rows), scores)


class LogLoss:
    """Of the scores for some held-out rows, once they are calibrated on those rows."""

    def __init__(self, data: Data, rows: NDArray) -> None:
        self.classes, self.weights = classes_of(data)[rows], data.weights[rows]
        self._plain = Calibration(class_shares(data))

    def calibration(self, scores: NDArray) -> Calibration:
        return self._plain.fitted(scores, self.classes, self.weights)

    def losses(self, predicted: NDArray) -> NDArray:
        return log_losses(self.calibration(predicted)(predicted), self.classes)
