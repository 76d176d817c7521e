"""Choosing the form of a table's noise model by held-out likelihood."""

import numpy as np
from numpy.typing import NDArray

from jwnn.noise.bounds import Bounds
from jwnn.noise.distribution import Noise
from jwnn.noise.fitting import FOLDS, Errors, Form, cross_fitted, fit_noise, log_likelihoods

_COMPARED_ROWS = 2000
_MOST_INPUTS = 8  # that σ varies with


def table_noise(
    errors: Errors,
    floor: float,
    zero: float,
    gap_variances: NDArray | None = None,
) -> Noise:
    """Skewed or not, with a σ that is constant, or varies with the prediction or the inputs too.

    The prediction is the last of the features. A richer form must gain a standard error.
    """
    compared, last = errors.take(slice(_COMPARED_ROWS)), errors.features.shape[1] - 1

    def likelihoods(form: Form) -> NDArray:
        return cross_fitted(compared, floor, form, log_likelihoods) * compared.weights

    gap_variances = np.full(last + 1, 0.03) if gap_variances is None else gap_variances
    best = Form(bounds=Bounds.fit(errors.y, errors.predicted, zero), gap_variances=gap_variances)
    if len(compared.y) < 4 * FOLDS:
        return fit_noise(errors, floor, best)
    loudest = [*_loudest_inputs(compared), last]
    changes: list[dict] = [{"varies_with": [last]}, {"skewed": True}, {"varies_with": loudest}]
    reached = likelihoods(best)
    for change in changes:
        gains = likelihoods(best._replace(**change)) - reached
        if gains.mean() > gains.std() / np.sqrt(len(gains)):
            best, reached = best._replace(**change), reached + gains
    return fit_noise(errors, floor, best)


def _loudest_inputs(errors: Errors) -> list[int]:
    """Those that go most with the size of the errors, along their range or towards its ends."""
    table = np.column_stack([errors.features[:, :-1], np.abs(errors.y - errors.predicted)])
    ranked = np.argsort(np.argsort(table, axis=0, kind="stable"), axis=0) - (len(table) - 1) / 2
    ranks, sizes = ranked[:, :-1], ranked[:, -1]
    strength = (sizes @ ranks) ** 2 + 4 * (sizes @ np.abs(ranks)) ** 2
    return np.argsort(-strength, kind="stable")[:_MOST_INPUTS].tolist()
