"""`fit`: from the user's table to a `Regression` in one call."""

from functools import partial
from typing import Any

import numpy as np

from jwnn._support.checks import checked_seed
from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.data.dataset import Data
from jwnn.data.intake import Missing
from jwnn.losses import Loss
from jwnn.models import Model
from jwnn.noise.uncertainty import Posterior
from jwnn.regression.baseline import linear_held_out
from jwnn.regression.default_fit import TRAINER, fit_default
from jwnn.regression.reporting import Findings, conclude
from jwnn.regression.result import Regression
from jwnn.selection.defaults import choose_model, choose_trainer
from jwnn.selection.folds import prepare
from jwnn.selection.starts import is_users_own
from jwnn.selection.training import predict_held_out, train
from jwnn.trainers import Trainer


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
    missing: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Regression:
    """Check, scale and train. `X` and `y` are arrays, lists or data frames.

    With no `model`, `trainer` or `units`, the family and size are chosen on held-out rows and
    several restarts are averaged. With any of them, one plain model is trained.

    `validation` is a share of the rows, a number of folds, a tuple `(X, y)`, a group for each
    row, "last", "blocks", "random", or 0 for none. `missing` lists the numbers that stand for a
    gap, or maps columns to such lists; without it they are found from the data.

    Raises `InputError`, which names the cause.
    """
    if model is None and units is None and trainer in (None, "batch"):
        batch = TRAINER if loss is None else TRAINER.replace(loss=loss)
        # This fit chooses on held-out rows, so it cannot do without them.
        validation = None if np.isscalar(validation) and validation == 0 else validation
        data = prepare(X, y, weights, validation, Missing(missing))
        trained, findings = fit_default(data, batch, checked_seed(seed), progress)
        return conclude(data, trained, batch, findings)
    data = prepare(X, y, weights, validation, Missing(missing, skipped=is_users_own(model)))
    model = choose_model(model, units, data.size)
    return fit_one(data, model, choose_trainer(trainer, loss, model), seed, progress)


def fit_one(
    data: Data, model: Model, trainer: Trainer, seed: int, progress: Progress | None = None
) -> Regression:
    """Train one model on all rows, and again without each fold to measure its error."""
    model, trainer = data.scaling.convert((model, trainer))
    runs: list[Any] = [partial(train, model, trainer, seed, data, data.training())]
    runs += [
        partial(predict_held_out, model, trainer, seed, data, k) for k in range(data.fold_count)
    ]
    trained, *by_fold = in_parallel(lambda run: run(), runs, stage(progress, 0, 0.9))
    trained.require_finite()
    held_out, linear = (np.concatenate(by_fold), linear_held_out(data)) if by_fold else (None, None)
    return conclude(
        data,
        trained,
        trainer,
        Findings(
            data, held_out, linear, Posterior.kept_by(trained.model, trained.params, trained.state)
        ),
    )
