"""`choose_size`: how many units a network needs, by a criterion or by cross-validation."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jwnn._support.errors import InputError, unknown
from jwnn._support.parallel import Progress, in_parallel
from jwnn.data.intake import Missing
from jwnn.losses import Huber
from jwnn.metrics import robust_rmse
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.selection.defaults import choose_model, choose_trainer
from jwnn.selection.folds import FOLDS, prepare
from jwnn.selection.starts import is_users_own
from jwnn.selection.training import train
from jwnn.sweeps.criteria import PENALTIES, information_criterion, robust_aic
from jwnn.sweeps.ranking import Ranking, Recipe, best_first
from jwnn.sweeps.sweeping import sweep_prepared
from jwnn.trainers.base import Trainer

CRITERIA = (*PENALTIES, "robust-aic", "cross-validation")


def choose_size(
    X: Any,
    y: Any,
    model: Model | str | None = None,
    trainer: Trainer | str = "recursive",
    *,
    units: Iterable[int] = (2, 4, 8, 16, 32),
    criterion: str = "cross-validation",
    weights: Any = None,
    validation: Any = FOLDS,
    missing: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Ranking[Recipe]:
    """Train with each number of `units`, and rank the sizes by `criterion`.

    An information criterion takes one run for each size, and the table then has all five.
    """
    if criterion not in CRITERIA:
        raise unknown("criterion", criterion, CRITERIA)
    data = prepare(X, y, weights, validation, Missing(missing, skipped=is_users_own(model)))
    models = {int(count): choose_model(model, count, data.size) for count in units}
    if not models:
        raise InputError("units must list at least one size.")
    largest = models[max(models)]
    chosen = choose_trainer(trainer, None, largest)
    if criterion == "cross-validation":
        return sweep_prepared(data, largest, chosen, {"units": list(models)}, seed, progress)

    rows = data.training()
    measured, row_weights = data.y[rows], data.weights[rows]

    def attempt(count: int) -> tuple[int, np.ndarray, np.ndarray]:
        model, trainer = data.scaling.convert((models[count], chosen))
        trained = train(model, trainer, seed, data, rows)
        predicted = trained.predict(data.X[rows]) * (np.nan if trained.diverged else 1)
        noise = robust_rmse(measured, predicted, row_weights, data.scaling.noise_floor)
        noise = np.maximum(noise, data.scaling.noise_floor)
        return Flat(trained.model, trained.params).size, measured - predicted, noise

    runs = dict(zip(models, in_parallel(attempt, models, progress), strict=True))
    # The robust AIC compares sums of ρ, which needs one σ for all sizes.
    shared_noise = np.fmin.reduce([noise for *_, noise in runs.values()])
    loss = getattr(chosen, "loss", Huber())

    def row(count: int) -> dict[str, Any]:
        size, residuals, noise = runs[count]
        noise = noise * data.scaling.y_spread
        values = {
            name: information_criterion(name, noise, row_weights.sum(), size) for name in PENALTIES
        }
        with jax.enable_x64():
            values["robust-aic"] = robust_aic(loss, residuals / shared_noise, row_weights, size)
        return {"units": count, "parameters": size, **values}

    return Ranking(
        best_first(map(row, models), criterion),
        {"units": list(models)},
        lambda row: Recipe(data, models[row["units"]], chosen, seed),
    )
