"""How a network learns labels: by Brier's score, under a sigmoid or a softmax."""

import numpy as np

from jwnn.classification.targets import NOISE
from jwnn.data.dataset import Data
from jwnn.losses import Loss, Squared
from jwnn.models import Model, Radial
from jwnn.priors import Evidence
from jwnn.scales import Fixed
from jwnn.selection.defaults import choose_model, choose_trainer, sized
from jwnn.trainers import LevenbergMarquardt, Trainer
from jwnn.wavelets import MexicanHat

_NETWORK = Radial(units=12, kernel=MexicanHat())
_ROUNDS = 4  # of the default trainer


def plain_model(choice: Model | str | None, units: int | None, data: Data) -> Model:
    return choose_model(choice or sized(_NETWORK, data.size), units, data.size)


def label_trainer(
    choice: Trainer | str | None, loss: Loss | str | None, model: Model, data: Data
) -> tuple[Trainer, int]:
    """With its rounds. One that is only named gets a loss and a σ for labels."""
    # The labels of a rare class vary little, and against `NOISE` they would all seem to be noise.
    shares = data.class_shares
    scale = Fixed(min(NOISE, 0.75 * float(np.sqrt(np.mean(shares * (1 - shares))))))
    is_default = choice in (None, "batch")
    if is_default:
        choice = LevenbergMarquardt(
            epochs=10, loss=Squared(), scale=scale, prior=Evidence(), convex_epochs=5
        )
    trainer = choose_trainer(choice, loss, model)
    if isinstance(choice, str) and hasattr(trainer, "scale"):
        trainer = trainer.replace(scale=scale, loss=loss or Squared())
    return data.scaling.convert(trainer), _ROUNDS if is_default else 1
