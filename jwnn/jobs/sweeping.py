"""`sweep`: every combination of some settings, run in parallel and ranked on held-out rows."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jwnn.errors import InputError
from jwnn.jobs.defaults import choose_model, choose_trainer
from jwnn.jobs.fitted import Fitted
from jwnn.jobs.fitting import fit_one
from jwnn.jobs.intake.data import Data, prepare
from jwnn.jobs.parallel import Progress, in_parallel
from jwnn.jobs.ranking import Ranking
from jwnn.jobs.settings import configure
from jwnn.jobs.training import checked_seed, predict_held_out, robust_error
from jwnn.losses import Loss, OneOf
from jwnn.metrics import rmse
from jwnn.mixture import Mixture
from jwnn.models.base import Model
from jwnn.trainers.base import Trainer

MOST_RUNS = 1_000_000


def sweep(
    X: Any,
    y: Any,
    model: Model | str | None = None,
    trainer: Trainer | str = "recursive",
    *,
    over: Mapping[str, Iterable[Any]],
    units: int | None = None,
    weights: Any = None,
    validation: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Ranking:
    """Train once for each combination in `over`, and rank by robust RMSE on held-out rows.

    `over` maps "seed", or any field of the model or the trainer, to its values. Loss families
    and numbers share one compiled program; a field that sets a shape, such as "units", takes
    one for each value. The other arguments are those of `fit`.
    """
    data = prepare(X, y, weights, validation)
    model = choose_model(model, units, data)
    axes = _axes(over)
    if units is not None and "model" in axes:  # swept models replace the one just sized
        axes.setdefault("units", [units])
    return sweep_prepared(data, model, choose_trainer(trainer, None, model), axes, seed, progress)


def sweep_prepared(
    data: Data,
    model: Model,
    trainer: Trainer,
    axes: dict[str, list[Any]],
    seed: int,
    progress: Progress | None,
) -> Ranking:
    if not data.fold_count:
        raise InputError("Runs are ranked on held-out rows, so validation cannot be 0.")
    grid = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    family = list({type(loss): loss for loss in map(Loss.of, axes.get("loss", []))}.values())

    def setup(row: Mapping[str, Any]) -> tuple[Model, Trainer, int]:
        settings = {name: row[name] for name in axes if name not in ("seed", "model", "trainer")}
        own = choose_model(row["model"], None, data) if "model" in axes else model
        parts = own, choose_trainer(row["trainer"] if "trainer" in axes else trainer, None, own)
        return *configure(*parts, settings), checked_seed(row.get("seed", seed))

    def judge(row: dict[str, Any]) -> dict[str, Any]:
        model, trainer, seed = setup(row)
        model, trainer = data.scaling.convert((model, _with_switch(trainer, family)))
        by_fold = [predict_held_out(model, trainer, seed, data, k) for k in range(data.fold_count)]
        return row | _errors(data, by_fold)

    def refit(row: Mapping[str, Any]) -> Fitted:
        return fit_one(data, *setup(row))

    for name, values in axes.items():  # refuse a bad value now, and not when its turn comes
        for value in values:
            setup(grid[0] | {name: value})
    return Ranking(in_parallel(judge, grid, progress), "error", axes, refit)


def _axes(over: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping):
        raise InputError(f"over must map each setting to its values, but it is {over!r}.")
    axes = {}
    for name, values in over.items():
        listed = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
        if not listed:
            raise InputError(f"There are no values to sweep {name!r} over.")
        if any(np.ndim(value) for value in listed):
            raise InputError(f"Each value of {name!r} must be a single one, and not a list.")
        axes[name] = [value.item() if hasattr(value, "item") else value for value in listed]
    if (runs := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"The sweep has {runs} runs, and the limit is {MOST_RUNS}.")
    return axes


def _with_switch(trainer: Any, family: list[Loss]) -> Trainer:
    """`trainer` with its loss as one of `family`, so that all of them share a program."""
    if len(family) < 2 or isinstance(trainer.loss, Mixture):  # a mixture is refitted as itself
        return trainer
    index = list(map(type, family)).index(type(trainer.loss))
    members = (*family[:index], trainer.loss, *family[index + 1 :])
    return trainer.replace(loss=OneOf(family=members, index=index))


def _errors(data: Data, by_fold: list[np.ndarray]) -> dict[str, Any]:
    predicted = np.concatenate(by_fold)
    if not np.isfinite(predicted).all():
        return {"error": math.nan, "rmse": math.nan, "status": "diverged"}
    rows = data.all_held_out()
    measured = data.y[rows]
    # Targets in different units are pooled in standard ones.
    unit = data.scaling.y_spread if measured.shape[1] == 1 else 1
    return {
        "error": float(np.mean(robust_error(data, rows, predicted) * unit)),
        "rmse": float(np.mean(rmse(measured, predicted) * unit)),
        "status": "ok",
    }
