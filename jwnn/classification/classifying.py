"""`classify`: from a table and its labels to a `Classification` in one call."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.checks import checked_seed
from jwnn._support.errors import InputError
from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.classification.calibration import Calibration, measures
from jwnn.classification.candidates import LogLoss, candidate_table, judge, label_trainer, scores_of
from jwnn.classification.labels import Labels
from jwnn.classification.result import Classification
from jwnn.classification.summary import ClassifierSummary
from jwnn.classification.targets import class_shares, classes_of, prepare_classes
from jwnn.data.summary import described
from jwnn.losses import Loss
from jwnn.models import Model
from jwnn.models.probabilities import Probabilities
from jwnn.models.vector import Flat
from jwnn.selection import stacking
from jwnn.selection.merging import Term, merge
from jwnn.selection.search import search
from jwnn.selection.training import begin, train_rounds
from jwnn.selection.trials import TableTrials, survivors
from jwnn.trainers import Trainer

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
    held-out rows weigh a linear model and wavelet networks. The other arguments are those
    of `fit`.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> classifier = classify(X, np.where(X[:, 0] > 0, "right", "left"), model="linear")
    >>> classifier.predict([[2, 0], [-2, 0]]).tolist()
    ['right', 'left']
    """
    known = Labels.learn(labels)
    data, seed = prepare_classes(X, labels, known, weights, validation), checked_seed(seed)
    models = candidate_table(model, units, data)
    rule, rungs = label_trainer(trainer, loss, models[0], data)
    counts = np.bincount(classes_of(data)[data.training()], minlength=len(known.values))
    if np.count_nonzero(counts) < 2:
        raise InputError("The usable rows are all of one class, so there is nothing to learn.")
    table = [Probabilities(data.scaling.convert(one)) for one in models]
    choice = _Choice(np.ones(1), Calibration(class_shares(data)), {})
    if data.fold_count:
        judged = data.sample(_SEARCH_ROWS) if len(table) > 1 else data
        choice = _choose(TableTrials(judged, rule, seed, judge), table, rungs, progress)

    def on_all_rows(row: int) -> Term:
        rows = data.training()
        begun = begin(table[row], rule, seed, data, rows)
        trained = train_rounds(begun, rule, seed, data, rows, sum(rungs)).require_finite()
        return Term(choice.shares[row], *scores_of(trained))

    terms = in_parallel(
        on_all_rows, np.flatnonzero(choice.shares).tolist(), stage(progress, 0.85, 1)
    )
    scores, params = merge(terms, data.output_shape) if len(terms) > 1 else terms[0][1:]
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
        held_out=tuple(choice.figures.items()),
        notes=data.notes,
    )
    return Classification(
        data.inputs, summary, scores, params, choice.calibration, data.scaling, known
    )


class _Choice(NamedTuple):
    shares: NDArray  # of each candidate in the average of their scores
    calibration: Calibration
    figures: dict[str, float]  # on the held-out rows


def _choose(
    trials: TableTrials, table: Sequence[Model], rungs: Sequence[int], progress: Progress | None
) -> _Choice:
    pool = search(trials, table, rungs, progress=stage(progress, 0, 0.85))
    for entry in chain(*pool):
        entry.trained.require_finite()
    held_out = [one.held_out for one in survivors(pool)]
    score = LogLoss(trials.data, trials.data.all_held_out())
    shares = stacking.shares(held_out, score)
    average = np.tensordot(shares, held_out, 1)
    calibration = score.calibration(average)
    return _Choice(shares, calibration, measures(calibration(average), score.classes))
