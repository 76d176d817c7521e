"""From a trained model and its held-out predictions to a `Regression`, with its summary."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.data.summary import described
from jwnn.models.vector import Flat
from jwnn.noise.uncertainty import Posterior, Residuals, Uncertainty
from jwnn.regression.result import Regression
from jwnn.regression.summary import FitSummary, importance
from jwnn.selection.runs import Trained
from jwnn.selection.training import robust_error
from jwnn.trainers import Trainer

_DRIFT = 1.4
_ENOUGH_ERRORS = 200


class Findings(NamedTuple):
    """Predictions for the held-out rows of some data, which may be a sample of all."""

    data: Data
    held_out: NDArray | None
    linear: NDArray | None  # a linear model's
    posteriors: list[Posterior]


def conclude(data: Data, trained: Trained, trainer: Trainer, findings: Findings) -> Regression:
    rows = data.training()
    X, y = data.X[rows], data.y[rows]
    predicted = trained.predict(X)
    notes, held_out = list(data.notes), findings.held_out
    if held_out is not None and not np.isfinite(held_out).all():
        notes.append("Training diverged on a fold, so there is no held-out error.")
        held_out = None

    def in_user_units(values: NDArray) -> tuple[float, ...]:
        return tuple((values * data.scaling.y_spread).tolist())

    errors: list[tuple[float, ...] | None] = [None, None]
    if held_out is None:
        uncertainty = _fit_uncertainty(data, rows, predicted, findings.posteriors)
    else:
        seen_error = robust_error(data, rows, predicted)
        uncertainty = _uncertainty(data, predicted, seen_error, findings)
        errors = [in_user_units(error) for error in _inlier_errors(findings, uncertainty)]
        notes += _drift(findings.data, held_out, seen_error)

    flagged = uncertainty.outlier_probability(X, predicted, y) > 0.5
    summary = FitSummary(
        inputs=tuple(data.inputs.labels),
        target=tuple(data.targets.labels),
        rows_used=data.rows_used,
        rows_skipped=data.rows_skipped,
        model=described(trained.model),
        parameters=Flat(trained.model, trained.params).size,
        validation=data.split.description,
        held_out_error=errors[0],
        linear_error=errors[1],
        noise=in_user_units(np.median(uncertainty.noise(X[:10_000], predicted[:10_000]), axis=0)),
        outliers=tuple(flagged.sum(0).tolist()),
        importance=importance(X, data.inputs, trained.predict),
        notes=tuple(notes),
    )
    return Regression(
        model=trained.model,
        params=trained.params,
        trainer=trainer,
        state=trained.state,
        curve=trained.curve,
        scaling=data.scaling,
        inputs=data.inputs,
        targets=data.targets,
        uncertainty=uncertainty,
        summary=summary,
        output_shape=data.output_shape,
    )


def _uncertainty(
    data: Data, predicted: NDArray, seen_error: NDArray, findings: Findings
) -> Uncertainty:
    """From the held-out errors, unless they are too few, or from a table with other noise."""
    judged, held_out, _, posteriors = findings
    rows, held = data.training(), judged.all_held_out()
    assert held_out is not None
    if judged.trainable.all() and len(held) >= min(_ENOUGH_ERRORS, len(rows)):
        return _fit_uncertainty(judged, held, held_out, posteriors)
    ratio = robust_error(judged, held, held_out) / np.maximum(seen_error, 1e-12)
    return _fit_uncertainty(data, rows, predicted, posteriors, np.clip(ratio, 1, 1e6))


def _fit_uncertainty(
    data: Data,
    rows: NDArray,
    predicted: NDArray,
    posteriors: list[Posterior],
    inflation: NDArray | float = 1.0,
) -> Uncertainty:
    """From predictions for `rows`, whose errors times `inflation` are like new rows'."""
    errors = (data.y[rows] - predicted) * inflation
    residuals = Residuals(data.X[rows], predicted, errors, data.weights[rows])
    return Uncertainty.fit(residuals, data.scaling.noise_floor, data.X[data.training()], posteriors)


def _inlier_errors(findings: Findings, uncertainty: Uncertainty) -> list[NDArray]:
    """The model's and the line's RMSE, over the held-out rows that are not outliers."""
    data, held_out, linear, _ = findings
    assert held_out is not None
    rows = data.all_held_out()
    inliers = uncertainty.outlier_probability(data.X[rows], held_out, data.y[rows]) < 0.5
    weights = inliers * data.weights[rows, None] + 1e-300
    return [
        np.sqrt(np.average((data.y[rows] - own) ** 2, 0, weights)) for own in (held_out, linear)
    ]


def _drift(data: Data, held_out: NDArray, seen_error: NDArray) -> list[str]:
    """A note for each target whose error depends on the segment of time."""
    if not data.split.in_time_order:
        return []
    rows = data.all_held_out()
    segments = [data.split.folds[rows] == fold for fold in range(data.fold_count)]
    errors = np.array([robust_error(data, rows[own], held_out[own]) for own in segments])
    pooled = robust_error(data, rows, held_out)
    uneven = (errors.max(0) > _DRIFT * pooled) | (pooled > _DRIFT * errors.min(0))
    drifting = (uneven | (pooled > _DRIFT * seen_error)) & (pooled > data.scaling.noise_floor)
    low, high, seen = (
        e * data.scaling.y_spread for e in (errors.min(0), errors.max(0), seen_error)
    )
    return [
        f"The data drift: the error in {data.targets.labels[k]!r} is {seen[k]:.3g} on rows trained "
        f"on, and {low[k]:.3g} to {high[k]:.3g} on other segments. Later rows may differ again."
        for k in np.flatnonzero(drifting)
    ]
