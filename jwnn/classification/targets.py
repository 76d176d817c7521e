"""A table whose targets are zeros and ones, with each class in every fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from jwnn.classification.labels import Labels
from jwnn.data.dataset import NEVER, Data
from jwnn.data.intake import Missing
from jwnn.selection.folds import prepare, twins

NOISE = 0.3  # of a label about its probability: √(p(1 − p)) at p = 0.9


def prepare_classes(
    X: Any, labels: Any, known: Labels, weights: Any, validation: Any, missing: Missing
) -> Data:
    """The rows with targets of 0 and 1: a column for each class, or one for the second of two."""
    if isinstance(validation, tuple) and len(validation) == 2:
        validation = validation[0], known.as_targets(validation[1])
    data = prepare(
        X, known.as_targets(labels), weights, validation, missing._replace(in_targets=False)
    )
    y = (data.y >= np.minimum(data.scaling.standard_y(0.5), 1)).astype(float)
    ones = np.ones(y.shape[1])
    scaling = data.scaling.replace(y_centre=0 * ones, y_spread=ones, noise_floor=NOISE * ones)
    data = replace(data, y=y, scaling=scaling)
    return data if data.split.by_groups else _stratified(data)


def _stratified(data: Data) -> Data:
    """With each class spread evenly over the folds: a file sorted by label would otherwise have
    whole classes held out. Rows keep the order of their folds, so segments stay together,
    and so do rows with equal inputs."""
    folds, classes = data.split.folds.copy(), data.classes
    if (folds == NEVER).any():
        return data
    for turn, one in enumerate(np.unique(classes)):
        rows = np.flatnonzero(classes == one)
        rows = rows[np.argsort(folds[rows], kind="stable")]
        folds[rows] = (np.arange(len(rows)) * data.fold_count // len(rows) + turn) % data.fold_count
    folds = np.unique(folds[twins(data.X)], return_inverse=True)[1]
    return replace(data, split=data.split._replace(folds=folds))
