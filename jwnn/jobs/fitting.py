"""`fit`: from the user's table to a `Fitted` in one call."""

from functools import partial
from typing import Any

import numpy as np

import jwnn.jobs.refining  # noqa: F401  (registers how a multiresolution network starts)
from jwnn.jobs.candidates import TRAINER, try_models
from jwnn.jobs.data import Data, prepare
from jwnn.jobs.defaults import choose_model, choose_trainer
from jwnn.jobs.ensemble import fit_ensemble
from jwnn.jobs.fitted import Fitted
from jwnn.jobs.merging import merge
from jwnn.jobs.parallel import Progress, in_parallel, stage
from jwnn.jobs.reporting import Evidence, conclude
from jwnn.jobs.training import Trained, predict_held_out, train
from jwnn.jobs.uncertainty import Posterior
from jwnn.losses import Loss
from jwnn.models import Linear, Model
from jwnn.trainers import Trainer

SEARCH_ROWS = 10_000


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

    With no `model`, `trainer` or `units`, the family and size are chosen on held-out rows and
    several restarts are averaged. With any of them, one plain model is trained.

    `validation` is a share of the rows, a number of folds, a tuple `(X, y)`, a group for each
    row, "last", "blocks", "random", or 0 for none. Raises `InputError`, which names the cause.
    """
    if model is None and units is None and trainer in (None, "batch"):
        loss = TRAINER.loss if loss is None else Loss.of(loss)
        # This fit chooses on held-out rows, so it cannot do without them.
        validation = None if np.isscalar(validation) and validation == 0 else validation
        return _fit_default(prepare(X, y, weights, validation), loss, seed, progress)
    data = prepare(X, y, weights, validation)
    model = choose_model(model, units, data)
    return fit_one(data, model, choose_trainer(trainer, loss, model), seed, progress)


def fit_one(
    data: Data, model: Model, trainer: Trainer, seed: int, progress: Progress | None = None
) -> Fitted:
    """Train one model on all rows, and again without each fold to measure its error."""
    model, trainer = data.scaling.convert((model, trainer))
    runs: list[Any] = [partial(train, model, trainer, seed, data, data.training())]
    runs += [partial(predict_held_out, model, trainer, seed, data, k) for k in range(data.fold_count)]
    trained, *by_fold = in_parallel(lambda run: run(), runs, stage(progress, 0, 0.9))
    trained.require_finite()
    held_out = np.concatenate(by_fold) if by_fold else None
    sample, linear = data.sample(SEARCH_ROWS), None
    if by_fold:
        lines = [
            try_models([Linear()], data.scaling.convert(TRAINER), seed, one)[0].held_out
            for one in sample.by_target()
        ]
        linear = np.hstack(lines)
    evidence = Evidence(data, held_out, sample, linear, Posterior.of(trained))
    return conclude(data, trained, trainer, evidence)


def _fit_default(data: Data, loss: Loss, seed: int, progress: Progress | None) -> Fitted:
    """Each target has its own search, since one may be simple and the next not."""
    sample, ensembles = data.sample(SEARCH_ROWS), []
    count = data.y.shape[1]
    for index, (own, own_sample) in enumerate(zip(data.by_target(), sample.by_target(), strict=True)):
        trainer = own.scaling.convert(TRAINER.replace(loss=loss))
        part = stage(progress, index / count, (index + 1) / count)
        # Members take consecutive seeds, which fits with different seeds must not share.
        ensembles.append(fit_ensemble(own, own_sample, trainer, 100 * seed, part))
    leaders = [max(one.members, key=lambda member: member.share).trained for one in ensembles]
    evidence = Evidence(
        sample,
        np.hstack([ensemble.held_out for ensemble in ensembles]),
        sample,
        np.hstack([ensemble.linear_held_out for ensemble in ensembles]),
        [posterior for leader in leaders for posterior in Posterior.of(leader)],
    )
    trained = Trained(*merge(ensembles, data.output_shape), None, False, leaders[0].curve)
    return conclude(data, trained, TRAINER.replace(loss=loss), evidence)
