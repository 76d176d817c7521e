"""Making a learner of a model that was fitted in one go."""

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.data.dataset import TableSize
from jwnn.data.scaling import Scaling
from jwnn.models import Elliptical, Linear, Model, Network, Probabilities, Sum
from jwnn.models.base import FIXED
from jwnn.models.frozen import Frozen
from jwnn.models.predicting import in_chunks
from jwnn.models.vector import Flat
from jwnn.noise.mixture import Mixture
from jwnn.online import tracking
from jwnn.online.errors import Innovations
from jwnn.online.tables import warm_up as warming
from jwnn.online.tables.growing import MOST_TRACKED, movable_units
from jwnn.online.tables.state import Learner, Origin, StreamState
from jwnn.regression.result import Regression
from jwnn.scales import Fixed, Learnt
from jwnn.selection.defaults import choose_model
from jwnn.trainers import Recursive, Trainer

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
        return learner._replace(state=learner.state.replace(origin=None))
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
    top = choose_model(None, None, TableSize(0, sample.shape[1], targets))
    top_params, places = warming.placed(top, sample, output_shape, seed=0)
    if covariance is None:
        model, params = _on_top(model, params, top, top_params)
        places = places.with_room()
    elif units := movable_units(model):
        places = warming.placed(Elliptical(units=units), sample, (), seed=0)[1]
    prior = warming.prior_variances(model, params, trainer)
    if covariance is None:
        # As if the top had been trained too, and had found nothing left to explain.
        arguments = cast_floats((model, params), np.float64)
        scaled = in_chunks(lambda X: _jacobians(*arguments, X), sample) / noise[:, None]
        scaled = np.nan_to_num(scaled).reshape(-1, len(prior))
        covariance = np.linalg.inv(np.diag(1 / prior) + seen / len(sample) * scaled.T @ scaled)
        covariance = _cautious(model, params, covariance, noise)
    tracked = tracking.start(covariance, prior, warming.levels(model, params, targets), noise, seen)
    if isinstance(model, Probabilities):
        again = Origin(Probabilities(top), trainer, None, 0, output_shape)
    else:
        own = model if isinstance(model, Network | Linear) else top
        again = Origin(own, Recursive(loss=trainer.loss), None, 0, output_shape)
    state = StreamState.begin(tracked, places, errors, again)
    return Learner(model, params, trainer, scaling, state)


def _cautious(model: Model, params: Params, covariance: NDArray, noise: NDArray) -> NDArray:
    """A batch fit's covariance allows long steps in directions that look flat, but are so only to
    first order. The fit has left errors of the size of σ, so no longer step is needed."""
    return tracking.pinned(
        covariance, ~Flat(model, params).physical() / (_CAUTION * noise.min() ** 2)
    )


def _on_top(model: Model, params: Params, top: Model, own: Params) -> tuple[Model, Params]:
    if isinstance(model, Probabilities):
        scores, inner = _on_top(model.scores, params["scores"], top, own)
        return Probabilities(scores), params | {"scores": inner}
    return Sum((Frozen(model), top)), ({"gain": np.ones_like(own["bias"]), FIXED: params}, own)


@compiling.jit
def _jacobians(model: Model, params: Params, X: jax.Array) -> jax.Array:
    flat = Flat(model, params)
    return jax.vmap(flat.linearize, (None, 0))(flat.flatten(params), X)[1]
