"""Making a learner of a model that was fitted in one go."""

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.data.scaling import Scaling
from jwnn.models import Linear, Model, Network, Probabilities, Sum
from jwnn.models.base import FIXED
from jwnn.models.frozen import Frozen
from jwnn.models.predicting import in_chunks
from jwnn.models.vector import Flat
from jwnn.noise.mixture import Mixture
from jwnn.online.adaptation import Adaptation
from jwnn.online.errors import Innovations
from jwnn.online.tables import starting
from jwnn.online.tables.state import Learner, Origin, StreamState
from jwnn.online.tracking import Tracking
from jwnn.regression.result import Regression
from jwnn.scales import Fixed, Learnt
from jwnn.trainers import Recursive, Trainer

MOST_TRACKED = 1000  # parameters of a fit that go on being trained
_CAUTION = 0.1  # the most variance that a batch fit leaves to a parameter, in σ²


def recursive(trainer: Trainer) -> Recursive:
    """The exact recursive step, with what the user chose for `trainer`."""
    if isinstance(trainer, Recursive):
        return trainer.replace(epochs=1, shuffle=False, form="weight", growth=None, block=1)
    loss, scale = getattr(trainer, "loss", Mixture()), getattr(trainer, "scale", None)
    plain = Recursive(scale=scale if isinstance(scale, Fixed) else Learnt())
    return plain if isinstance(loss, Mixture) else plain.replace(loss=loss)


def as_learner(fitted: Regression) -> Learner:
    """A model whose covariance is known goes on as it is; any other gets a small one on top."""
    if isinstance(fitted.state, StreamState):
        return Learner(*(getattr(fitted, name) for name in Learner._fields))
    uncertainty, summary, scaling = fitted.uncertainty, fitted.summary, fitted.scaling
    trainer = recursive(fitted.trainer)
    if isinstance(trainer.scale, Learnt):
        trainer = scaling.convert(trainer)
    errors = Innovations.of_fit(uncertainty.noises, summary.outliers).counting(summary)
    noise = np.sqrt(errors.mean_square)
    if isinstance(trainer.scale, Fixed):
        errors = errors.replace(calibration=noise / trainer.scale.value)
        noise = np.broadcast_to(trainer.scale.value, noise.shape).astype(float)
    covariance = np.asarray(getattr(fitted.state, "covariance", 0), float)
    flat = Flat(fitted.model, fitted.params)
    whole = covariance.shape == (flat.size,) * 2 and flat.size <= MOST_TRACKED
    if whole and not isinstance(fitted.trainer, Recursive):
        covariance = _cautious(fitted.model, fitted.params, covariance, noise)
    with jax.enable_x64():
        learner = resume(
            (fitted.model, fitted.params, (covariance + covariance.T) / 2 if whole else None),
            trainer,
            scaling,
            uncertainty.landmarks,
            errors,
            noise,
            fitted.output_shape,
        )
    if flat.physical().any():  # no network may ever take the place of the user's own formula
        return learner.changing(origin=None)
    return learner


def resume(
    trained: tuple[Model, Params, NDArray | None],
    trainer: Recursive,
    scaling: Scaling,
    sample: NDArray,
    errors: Innovations,
    noise: NDArray,
    output_shape: tuple[int, ...],
) -> Learner:
    """`sample` holds inputs like those that were trained on, in standard units."""
    model, params, covariance = trained
    targets, seen = len(noise), errors.rows_used
    top = starting.default_model(sample.shape[1])
    own = model if isinstance(model, Network | Linear) else top
    if isinstance(model, Probabilities):
        origin = Origin(Probabilities(top), trainer, 0, output_shape)
    else:
        origin = Origin(own, Recursive(loss=trainer.loss), 0, output_shape)
    top_params, places = starting.placed(top, sample, output_shape, seed=0)
    if covariance is None:
        model, params = _on_top(model, params, top, top_params)
    prior = starting.prior_variances(model, params, trainer, sample.shape[1])
    if covariance is None:
        # As if the top had been trained too, and had found nothing left to explain.
        arguments = cast_floats((model, params), np.float64)
        scaled = in_chunks(lambda X: _jacobians(*arguments, X), sample) / noise[:, None]
        scaled = np.nan_to_num(scaled).reshape(-1, len(prior))
        covariance = np.linalg.inv(np.diag(1 / prior) + seen / len(sample) * scaled.T @ scaled)
        covariance = _cautious(model, params, covariance, noise)
    adaptation = Adaptation.begin(starting.levels(model, params, targets), noise, seen)
    state = StreamState(Tracking(covariance, prior, adaptation), places, errors, origin=origin)
    return Learner(model, params, trainer, scaling, state)


def with_new_top(learner: Learner, sample: NDArray) -> Learner | None:
    """If it holds a fit fixed: that fit, under an untrained top for inputs like `sample`."""
    model, params, trainer, scaling, state = learner
    is_labels = isinstance(model, Probabilities)
    inner, own = (model.scores, params["scores"]) if is_labels else (model, params)  # type: ignore[attr-defined]
    if not (isinstance(inner, Sum) and isinstance(inner.parts[0], Frozen) and state.origin):
        return None
    fit = inner.parts[0].inner, own[0][FIXED]
    fit = (Probabilities(fit[0]), params | {"scores": fit[1]}) if is_labels else fit
    errors, noise = state.errors.replace(rows_used=0.0), np.asarray(state.tracking.adaptation.noise)
    return resume((*fit, None), trainer, scaling, sample, errors, noise, state.origin.output_shape)


def _cautious(model: Model, params: Params, covariance: NDArray, noise: NDArray) -> NDArray:
    """A batch fit's covariance allows long steps in directions that look flat, but are so only to
    first order. The fit has left errors of the size of σ, so no longer step is needed."""
    precision = ~Flat(model, params).physical() / (_CAUTION * noise.min() ** 2)
    pinned = np.linalg.solve(np.eye(len(precision)) + covariance * precision, covariance)
    return (pinned + pinned.T) / 2  # (P⁻¹ + diag(precision))⁻¹, where P may be singular


def _on_top(model: Model, params: Params, top: Model, own: Params) -> tuple[Model, Params]:
    if isinstance(model, Probabilities):
        scores, inner = _on_top(model.scores, params["scores"], top, own)
        return Probabilities(scores), params | {"scores": inner}
    return Sum((Frozen(model), top)), ({"gain": np.ones_like(own[-1]["bias"]), FIXED: params}, own)


@compiling.jit
def _jacobians(model: Model, params: Params, X: jax.Array) -> jax.Array:
    flat = Flat(model, params)
    return jax.vmap(flat.linearize, (None, 0))(flat.flatten(params), X)[1]
