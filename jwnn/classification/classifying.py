"""`classify`: from a table and its labels to a `Classification` in one call."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn._support.parallel import Progress, in_parallel
from jwnn._support.shapes import Params
from jwnn.classification.calibration import Calibration, log_losses, measures
from jwnn.classification.labels import Labels
from jwnn.classification.result import Classification
from jwnn.classification.summary import ClassifierSummary
from jwnn.data.dataset import NEVER, Data
from jwnn.losses import Loss, Squared
from jwnn.models import Linear, Model, Radial, Ridge
from jwnn.models.predicting import predict
from jwnn.models.probabilities import Probabilities
from jwnn.models.vector import Flat
from jwnn.priors import Evidence
from jwnn.scales import Fixed
from jwnn.selection.defaults import choose_model, choose_trainer, sized
from jwnn.selection.folds import prepare
from jwnn.selection.starts import start
from jwnn.selection.training import train
from jwnn.trainers import LevenbergMarquardt, Trainer
from jwnn.wavelets import MexicanHat

_NOISE = 0.3  # of a label about its probability: √(p(1 − p)) at p = 0.9
_UNITS = 12
_MANY_ROWS = 1000  # from here on, a larger network is tried too
_SEARCH_ROWS = 5000


def classify(
    X: Any,
    labels: Any,
    model: Model | str | None = None,
    trainer: Trainer | str | None = None,
    *,
    units: int | None = None,
    loss: Loss | str | None = None,
    weights: Any = None,
    validation: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Classification:
    """Learn the probability of each label, and calibrate it on held-out rows.

    Labels are text or numbers, and a row without one is skipped. With no `model` or `units`,
    held-out rows choose among a linear model and wavelet networks. The other arguments are
    those of `fit`.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> classifier = classify(X, np.where(X[:, 0] > 0, "right", "left"), model="linear")
    >>> classifier.predict([[2, 0], [-2, 0]]).tolist()
    ['right', 'left']
    """
    known = Labels.learn(labels)
    data = _prepare(X, labels, known, weights, validation)
    models = _models(model, units, data)
    chosen = _trainer(trainer, loss, models[0], data)
    classes = _classes(data)
    counts = np.bincount(classes[data.training()], minlength=len(known.values))
    if np.count_nonzero(counts) < 2:
        raise InputError("The usable rows are all of one class, so there is nothing to learn.")
    best = _Candidate(models[0], Calibration(_shares(data)), np.zeros(0), np.zeros(0))
    if data.fold_count:
        judged = data.sample(_SEARCH_ROWS) if len(models) > 1 else data
        best = _best(models, chosen, seed, judged, progress)

    with jax.enable_x64():
        scores, params = _train(best.model, chosen, seed, data, None)
    held_out = measures(best.probabilities, best.classes) if data.fold_count else {}
    summary = ClassifierSummary(
        inputs=tuple(data.inputs.labels),
        target=(known.label,),
        rows_used=data.rows_used,
        rows_skipped=data.rows_skipped,
        classes=known.values,
        counts=tuple(counts.tolist()),
        model=scores.name,
        parameters=Flat(scores, params).size,
        validation=data.split.description,
        held_out=tuple(held_out.items()),
        notes=data.notes,
    )
    return Classification(
        data.inputs, summary, scores, params, best.calibration, data.scaling, known
    )


class _Candidate(NamedTuple):
    model: Model
    calibration: Calibration
    probabilities: NDArray  # on the held-out rows
    classes: NDArray


def _best(
    models: list[Model],
    trainer: Trainer,
    seed: int,
    data: Data,
    progress: Progress | None,
) -> _Candidate:
    """The model with the least held-out log loss, once calibrated."""

    def held_out_scores(task: tuple[Model, int]) -> NDArray:
        model, fold = task
        return predict(*_train(model, trainer, seed, data, fold), data.X[data.held_out(fold)])

    folds, rows = data.fold_count, data.all_held_out()
    found = in_parallel(held_out_scores, [(m, k) for m in models for k in range(folds)], progress)
    classes, weights = _classes(data)[rows], data.weights[rows]
    candidates = []
    for index, model in enumerate(models):
        scores = np.concatenate(found[index * folds : (index + 1) * folds])
        calibration = Calibration(_shares(data)).fitted(scores, classes, weights)
        candidates.append(_Candidate(model, calibration, calibration(scores), classes))
    return min(candidates, key=lambda one: weights @ log_losses(one.probabilities, classes))


def _train(
    model: Model, trainer: Trainer, seed: int, data: Data, fold: int | None
) -> tuple[Model, Params]:
    """The model of the scores, trained without the rows of `fold`."""
    model, trainer = data.scaling.convert((model, trainer))
    # With few rows, all runs are filled up to one size and share a program.
    size = len(data.X) if len(data.X) <= _SEARCH_ROWS else len(data.training(fold))
    trained = train(Probabilities(model), trainer, seed, data, data.training(fold), size)
    return cast(Probabilities, trained.require_finite().model).scores, trained.params["scores"]


@start.register
def _start(
    model: Probabilities, seed: np.uint32, data: Data, rows: NDArray
) -> tuple[Model, Params]:
    scores, params = start(model.scores, seed, data, rows)
    # The shares of all the rows, so that the scores of different folds are comparable.
    params = model.around(params, jnp.asarray(_shares(data)[-data.y.shape[1] :]))
    return Probabilities(scores), jax.device_get(params)


def _models(choice: Model | str | None, units: int | None, data: Data) -> list[Model]:
    if choice is not None:
        return [choose_model(choice, units, data.size)]
    local = Radial(units=_UNITS, kernel=MexicanHat())
    if units is not None or not data.fold_count:
        return [choose_model(sized(local, data.size), units, data.size)]
    models = [Linear(), sized(Ridge(units=_UNITS), data.size), sized(local, data.size)]
    larger = sized(local.replace(units=3 * _UNITS), data.size)
    return [*models, larger] if len(data.X) >= _MANY_ROWS and larger not in models else models


def _trainer(
    choice: Trainer | str | None, loss: Loss | str | None, model: Model, data: Data
) -> Trainer:
    """A trainer that is only named gets the loss and the noise scale that suit labels."""
    # The labels of a rare class vary little, and against `_NOISE` they would all seem to be noise.
    shares = _shares(data)
    scale = Fixed(min(_NOISE, 0.75 * float(np.sqrt(np.mean(shares * (1 - shares))))))
    if choice in (None, "batch"):
        choice = LevenbergMarquardt(
            epochs=40, loss=Squared(), scale=scale, prior=Evidence(), convex_epochs=5
        )
    trainer = choose_trainer(choice, loss, model)
    if isinstance(choice, str) and hasattr(trainer, "scale"):
        trainer = trainer.replace(scale=scale, loss=loss or Squared())
    return trainer


def _prepare(X: Any, labels: Any, known: Labels, weights: Any, validation: Any) -> Data:
    """The rows with targets of 0 and 1: a column for each class, or one for the second of two."""
    first = int(len(known.values) == 2)
    if isinstance(validation, tuple) and len(validation) == 2:
        validation = validation[0], known.one_hot(validation[1])[:, first:]
    data = prepare(X, known.one_hot(labels)[:, first:], weights, validation)
    y = (data.y >= np.minimum(data.scaling.standard_y(0.5), 1)).astype(float)
    ones = np.ones(y.shape[1])
    scaling = data.scaling.replace(y_centre=0 * ones, y_spread=ones, noise_floor=_NOISE * ones)
    data = replace(data, y=y, scaling=scaling)
    return data if data.split.by_groups else _stratified(data)


def _stratified(data: Data) -> Data:
    """With each class spread evenly over the folds: a file sorted by label would otherwise have
    whole classes held out. Rows keep the order of their folds, so segments stay together."""
    folds, classes = data.split.folds.copy(), _classes(data)
    if (folds == NEVER).any():
        return data
    for turn, one in enumerate(np.unique(classes)):
        rows = np.flatnonzero(classes == one)
        rows = rows[np.argsort(folds[rows], kind="stable")]
        folds[rows] = (np.arange(len(rows)) * data.fold_count // len(rows) + turn) % data.fold_count
    folds = np.unique(folds, return_inverse=True)[1]
    return replace(data, split=data.split._replace(folds=folds))


def _shares(data: Data) -> NDArray:
    mass = np.bincount(_classes(data), data.weights * data.trainable, max(2, data.y.shape[1]))
    return (mass + 0.5) / (mass + 0.5).sum()


def _classes(data: Data) -> NDArray:
    return data.y[:, 0].astype(int) if data.y.shape[1] == 1 else data.y.argmax(1)
