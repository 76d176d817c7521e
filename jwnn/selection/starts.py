"""Where a job starts a model. Some look at the data first."""

from functools import singledispatch

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.errors import InputError
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.data.dataset import Data
from jwnn.models import Function, Model, Multiresolution, Sum
from jwnn.models.predicting import predict
from jwnn.models.vector import Flat
from jwnn.selection.multiresolution import refining
from jwnn.selection.runs import Trained, advance
from jwnn.trainers import LevenbergMarquardt

MOST_PARAMETERS = 10_000
START_ROWS = 2048
# A user reads these parameters, so they get no prior and are trained until nothing moves.
EXACT = LevenbergMarquardt(prior=None, tolerance=1e-14, epochs=2000)


def functions(model: Model) -> list[Function]:
    """The user's functions among the terms of `model`."""
    return [term for term in _terms(model) if isinstance(term, Function)]


def is_physical(model: Model) -> bool:
    """Whether `model` is nothing but the user's functions."""
    return len(functions(model)) == len(_terms(model))


def is_users_own(*choices: object) -> bool:
    """Whether any of these has a term of the user's, which expects the inputs as they are."""
    terms = [term for model in choices if isinstance(model, Model) for term in _terms(model)]
    return any(isinstance(term, Function) or not term.is_built_in() for term in terms)


@singledispatch
def start(model: Model, seed: np.uint32, data: Data, rows: NDArray) -> tuple[Model, Params]:
    """The model and its starting parameters. Call in float64."""
    if getattr(model, "units", 0) > MOST_PARAMETERS:
        raise InputError(f"There are too many units: the limit is {MOST_PARAMETERS} parameters.")
    sample = rows[np.arange(START_ROWS) * len(rows) // START_ROWS]
    y = data.y[sample].reshape(len(sample), *data.output_shape)
    params = _init(cast_floats(model, np.float64), seed, data.X[sample], y)
    if (size := Flat(model, params).size) > MOST_PARAMETERS:
        raise InputError(
            f"The model has {size} parameters, and the limit is {MOST_PARAMETERS}. "
            "Use fewer units or fewer inputs."
        )
    return model, params


_usual_start = start.dispatch(Model)
start.register(Multiresolution, refining.grown)


@start.register
def _start_function(
    model: Function, seed: np.uint32, data: Data, rows: NDArray
) -> tuple[Model, Params]:
    _, params = _usual_start(model, seed, data, rows)
    broken = ~np.isfinite(predict(model, params, data.X[rows])).all(1)
    if broken.any():
        example = np.round(data.scaling.user_x(data.X[rows[broken][0]]), 12).tolist()
        raise InputError(
            f"With its starting parameters the function is not finite for {broken.sum()} row(s), "
            f"such as x = {example}."
        )
    return model, params


@start.register
def _start_sum(model: Sum, seed: np.uint32, data: Data, rows: NDArray) -> tuple[Model, Params]:
    """Functions are first trained alone, so that a network is left only what they cannot explain
    and a prior holds them to the data's estimate, not to the user's guess."""
    if not functions(model):
        return _usual_start(model, seed, data, rows)
    first, *others = functions(model)
    # Each function takes the centre of y away, and their sum must do so only once.
    uncentred = data.scaling.replace(y_centre=0 * data.scaling.y_centre)
    physics = Sum((first, *(other.rescaled(uncentred) for other in others)))
    params = tuple(start(part, seed, data, rows)[1] for part in physics.parts)
    if not is_physical(model):
        trainer = data.scaling.convert(EXACT.replace(tolerance=1e-8))
        params = advance(Trained(physics, params), trainer, int(seed), data, rows).params
    started = iter(zip(physics.parts, params, strict=True))

    def begin(part: Model) -> tuple[Model, Params]:
        if isinstance(part, Sum):
            parts, own = zip(*map(begin, part.parts), strict=True)
            return Sum(parts), own
        return next(started) if isinstance(part, Function) else start(part, seed, data, rows)

    return begin(model)


def _terms(model: Model) -> list[Model]:
    if isinstance(model, Sum):
        return [term for part in model.parts for term in _terms(part)]
    return [model]


@compiling.jit
def _init(model: Model, seed: jax.Array, X: jax.Array, y: jax.Array) -> Params:
    return model.init(jax.random.key(seed), X, y)
