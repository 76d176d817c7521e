"""Classification: four tables, as they come and with wrong labels."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jwnn
from experiments.accuracy.suite import Case, Figures, Method, Suite
from experiments.accuracy.tables import Split, full_form, quick_form, split

NAMES = ("cells", "glass", "jobs", "pima")
LEAST_PROBABILITY = 1e-15


def _redrawn(rng: Any, labels: NDArray) -> NDArray:
    return rng.choice(np.unique(labels), len(labels))


def _scored(data: Split, probabilities: NDArray, classes: NDArray) -> Figures:
    """A row without a prediction gets the training shares."""
    shares = pd.Series(data.y).value_counts(normalize=True)
    table = pd.DataFrame(probabilities, columns=list(classes)).fillna(shares)
    true = np.sum(table.to_numpy() * (table.columns.to_numpy() == data.y_test[:, None]), axis=1)
    log_loss = -np.mean(np.log(np.maximum(true, LEAST_PROBABILITY)))
    wrong = np.mean(table.idxmax(axis=1).to_numpy() != data.y_test)
    return {data.name: {"log loss": log_loss, "share wrong": wrong}}


def _jwnn(data: Split) -> Figures:
    classifier = jwnn.classify(data.X, data.y)
    return _scored(data, classifier.probabilities(data.X_test), classifier.classes)


def _shares(data: Split) -> Figures:
    classes = np.unique(data.y)
    return _scored(data, np.full((len(data.y_test), len(classes)), np.nan), classes)


def _peer(classifier: Any, data: Split) -> Figures:
    classes, codes = np.unique(data.y, return_inverse=True)
    return _scored(data, classifier.fit(data.X, codes).predict_proba(data.X_test), classes)


def _peers(_: Case) -> dict[str, Method]:
    from experiments.accuracy.table_peers import for_classes

    return {name: partial(_peer, classifier) for name, classifier in for_classes().items()}


CLASSES = Suite(
    "classes",
    ["log loss", "share wrong"],
    "10 % of the labels redrawn",
    full_form("classes", NAMES),
    quick_form("classes", NAMES),
    partial(split, spoil=_redrawn),
    _jwnn,
    _shares,
    _peers,
)
