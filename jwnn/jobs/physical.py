"""How jobs start a model that holds a user's own function."""

import numpy as np
from numpy.typing import NDArray

from jwnn.errors import InputError
from jwnn.jobs.intake.data import Data
from jwnn.jobs.predicting import predict
from jwnn.jobs.training import Trained, start, train
from jwnn.models import Function, Model, Sum
from jwnn.shapes import Params
from jwnn.trainers import LevenbergMarquardt

# A user reads these parameters, so they get no prior and are trained until nothing moves.
EXACT = LevenbergMarquardt(prior=None, tolerance=1e-14, epochs=2000)

_usual_start = start.dispatch(Model)


def functions(model: Model) -> list[Function]:
    """The user's functions among the terms of `model`."""
    return [term for term in _terms(model) if isinstance(term, Function)]


def is_physical(model: Model) -> bool:
    """Whether `model` is nothing but the user's functions."""
    return len(functions(model)) == len(_terms(model))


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
        begun = Trained(physics, params, None, False, np.empty(0))
        trainer = data.scaling.convert(EXACT.replace(tolerance=1e-8))
        params = train(physics, trainer, int(seed), data, rows, resume=begun).params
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
