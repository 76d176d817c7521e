"""`fit`: from the user's table to a `Fitted` in one call."""

from functools import partial
from typing import Any

from jwnn.jobs.data import Data, prepare
from jwnn.jobs.defaults import choose_model, choose_trainer
from jwnn.jobs.fitted import Fitted
from jwnn.jobs.parallel import Progress, in_parallel
from jwnn.jobs.summary import FitSummary
from jwnn.jobs.training import held_out_error, predict_held_out, train
from jwnn.losses import Loss
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.trainers.base import Trainer


def fit(
    X: Any,
    y: Any,
    model: Model | str | None = None,
    trainer: Trainer | str | None = None,
    *,
    units: int | None = None,
    loss: Loss | str | None = None,
    weights: Any = None,
    validation: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Fitted:
    """Check, scale and train. `X` and `y` are arrays, lists or data frames.

    `validation` is a share of the rows, a number of folds, a tuple `(X, y)`, a group for each
    row, "last", "blocks", "random", or 0 for none. Raises `InputError`, which names the cause.
    """
    data = prepare(X, y, weights, validation)
    model = choose_model(model, units, data)
    return fit_one(data, model, choose_trainer(trainer, loss, model), seed, progress)


def fit_one(
    data: Data, model: Model, trainer: Trainer, seed: int, progress: Progress | None = None
) -> Fitted:
    """Train one model on all rows, and again without each fold to measure its error."""
    model, trainer = data.scaling.convert((model, trainer))
    runs: list[Any] = [partial(train, model, trainer, seed, data, data.training())]
    runs += [
        partial(predict_held_out, model, trainer, seed, data, k) for k in range(data.fold_count)
    ]
    trained, *by_fold = in_parallel(lambda run: run(), runs, progress)
    trained.require_finite()
    error = held_out_error(data, by_fold) * data.scaling.y_spread if by_fold else None
    summary = FitSummary(
        inputs=tuple(data.inputs.labels),
        target=tuple(data.targets.labels),
        rows_used=data.rows_used,
        rows_skipped=data.rows_skipped,
        model=trained.model.name,
        parameters=Flat(trained.model, trained.params).size,
        validation=data.split.description,
        held_out_error=None if error is None else tuple(error.tolist()),
        notes=data.notes,
    )
    return Fitted(
        model=trained.model,
        params=trained.params,
        trainer=trainer,
        state=trained.state,
        curve=trained.curve,
        scaling=data.scaling,
        inputs=data.inputs,
        targets=data.targets,
        summary=summary,
        output_shape=data.output_shape,
    )
