"""`classify`: from a table and its labels to a `Classification` in one call."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.checks import checked_seed
from jwnn._support.errors import InputError
from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn._support.shapes import Params
from jwnn.classification.calibration import Calibration, log_losses, measures
from jwnn.classification.labels import Labels
from jwnn.classification.result import Classification
from jwnn.classification.scoring import LogLoss
from jwnn.classification.summary import ClassifierSummary
from jwnn.classification.targets import prepare_classes
from jwnn.classification.training import label_trainer, plain_model
from jwnn.data.dataset import Data
from jwnn.data.intake import Missing
from jwnn.data.summary import described
from jwnn.losses import Loss
from jwnn.models import Model
from jwnn.models.predicting import predict
from jwnn.models.probabilities import Probabilities
from jwnn.models.vector import Flat
from jwnn.selection.contest import SEARCH_ROWS, contest
from jwnn.selection.ensemble import Ensemble, assembled
from jwnn.selection.levels.base import Problem
from jwnn.selection.levels.networks import scores_of
from jwnn.selection.links import Link
from jwnn.selection.rematch import rematch, with_spare_rows
from jwnn.selection.starts import is_users_own
from jwnn.selection.training import begin, train_rounds
from jwnn.selection.view import View
from jwnn.trainers import Trainer


class _Scores(NamedTuple):
    model: Model
    params: Params
    calibration: Calibration
    figures: dict[str, float]  # on the held-out rows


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
    missing: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Classification:
    """Learn the probability of each label, and calibrate it on held-out rows.

    Labels are text or numbers, and a row without one is skipped. With no `model`, `trainer` or
    `units`, held-out rows weigh the candidates of the default fit. The other arguments are those
    of `fit`.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> classifier = classify(X, np.where(X[:, 0] > 0, "right", "left"), model="linear")
    >>> classifier.predict([[2, 0], [-2, 0]]).tolist()
    ['right', 'left']
    """
    known = Labels.learn(labels)
    gaps = Missing(missing, skipped=is_users_own(model))
    data, seed = prepare_classes(X, labels, known, weights, validation, gaps), checked_seed(seed)
    counts = np.bincount(data.classes[data.training()], minlength=len(known.values))
    if np.count_nonzero(counts) < 2:
        raise InputError("The usable rows are all of one class, so there is nothing to learn.")
    network = plain_model(model, units, data)
    rule, rounds = label_trainer(trainer, loss, network, data)
    if model is None and units is None and trainer in (None, "batch") and data.fold_count:
        scores, params, calibration, figures = _default(data, rule, 1000 * seed, progress)
    else:
        scores, params, calibration, figures = _plain(data, network, rule, rounds, seed, progress)
    summary = ClassifierSummary(
        inputs=tuple(data.inputs.labels),
        target=(known.label,),
        rows_used=data.rows_used,
        rows_skipped=data.rows_skipped,
        classes=known.values,
        counts=tuple(counts.tolist()),
        model=described(scores),
        parameters=Flat(scores, params).size,
        validation=data.split.description,
        held_out=tuple(figures.items()),
        notes=data.notes,
    )
    return Classification(data.inputs, summary, scores, params, calibration, data.scaling, known)


def _default(data: Data, trainer: Trainer, seed: int, progress: Progress | None) -> _Scores:
    view, sample = View.of(data), data.sample(SEARCH_ROWS)
    posed = partial(Problem.through, view, trainer=trainer, shares=data.class_shares)
    score = LogLoss(sample)
    contenders = contest(posed(sample), [Link()], score, seed, stage(progress, 0, 0.85))
    ensemble = Ensemble.stacked(contenders, score)
    calibration = score.calibration(ensemble.held_out)

    def likelihood(scores: NDArray, rows: NDArray) -> NDArray:
        return -score.weights[rows] * log_losses(calibration(scores), score.classes[rows])

    evidence = ensemble.edge_evidence(sample, view, likelihood)
    spared, last = with_spare_rows(data), stage(progress, 0.85, 1)
    whole = posed(spared or data)
    if spared:
        score = LogLoss(spared)
        ensemble = rematch(contenders, ensemble, whole, score, seed, last)
        calibration = score.calibration(ensemble.held_out)
    else:
        ensemble = ensemble.finished(whole, seed, last)
    limits = np.array([-np.inf, np.inf])
    model, params = assembled(ensemble.terms(whole), data, view, evidence, limits)
    return _Scores(
        model, params, calibration, measures(calibration(ensemble.held_out), score.classes)
    )


def _plain(
    data: Data, network: Model, trainer: Trainer, rounds: int, seed: int, progress: Progress | None
) -> _Scores:
    """One model on all rows, and again without each fold to calibrate it."""
    model = Probabilities(data.scaling.convert(network))

    def without(fold: int | None) -> tuple[Model, Params]:
        rows, own = data.training(fold), seed + (fold or 0)
        trained = train_rounds(
            begin(model, trainer, own, data, rows), trainer, own, data, rows, rounds
        )
        return scores_of(trained.require_finite())

    whole, *by_fold = in_parallel(without, [None, *range(data.fold_count)], stage(progress, 0, 1))
    if not by_fold:
        return _Scores(*whole, Calibration(data.class_shares), {})
    held_out = np.vstack([predict(*own, data.X[data.held_out(k)]) for k, own in enumerate(by_fold)])
    score = LogLoss(data)
    calibration = score.calibration(held_out)
    return _Scores(*whole, calibration, measures(calibration(held_out), score.classes))
