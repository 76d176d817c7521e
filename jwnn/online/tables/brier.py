"""A classifier as a stream's learner, which is trained on Brier's score, and back."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn.losses import Squared
from jwnn.models import Probabilities
from jwnn.models.base import FIXED
from jwnn.online.errors import Innovations
from jwnn.online.tables.resuming import resume
from jwnn.online.tables.state import Learner
from jwnn.scales import Fixed
from jwnn.trainers import Recursive

TRAINER = Recursive(loss=Squared(), scale=Fixed(0.35))
_SAMPLE = 256


def as_learner(classifier: Any) -> Learner:
    """The calibration's temperature becomes part of the model, where it goes on being learnt."""
    model, width = Probabilities(classifier.model), classifier.labels.outputs
    inputs, calibration = len(classifier.inputs.owners), classifier.calibration
    one = np.zeros((1, inputs))
    with jax.enable_x64():
        shape = jax.eval_shape(classifier.model.apply, classifier.params, one[0]).shape
        params = model.around(classifier.params, calibration.shares[-width:].reshape(shape))
        if classifier.state:
            return Learner(model, params, classifier.trainer, classifier.scaling, classifier.state)
        # A classifier keeps none of its rows, but their standard units say roughly where they lay.
        sample = np.random.default_rng(0).standard_normal((_SAMPLE, inputs))
        errors, noise = Innovations.unknown(inputs, width), np.full(width, TRAINER.scale.value)
        trained = model, params, None
        learner = resume(
            trained,
            TRAINER,
            classifier.scaling,
            sample,
            errors.counting(classifier.summary),
            noise,
            shape,
        )
    learner.params["scores"][0]["gain"] /= calibration.temperature
    return learner


def shares(learner: Learner) -> NDArray:
    """Those that its scores are relative to."""
    logits = np.ravel(learner.params[FIXED]["offset"])
    odds = np.exp(np.append(0, logits) if len(logits) == 1 else logits)
    return odds / odds.sum()


def fields(learner: Learner) -> dict[str, Any]:
    """Those of a `Classifier`, whose own model gives scores."""
    assert isinstance(learner.model, Probabilities)
    return learner._asdict() | {"model": learner.model.scores, "params": learner.params["scores"]}
