"""From a trained model and its held-out predictions to a `Regression`, with its summary."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import in_parallel
from jwnn.data.columns import Columns
from jwnn.data.dataset import Data
from jwnn.data.summary import described
from jwnn.models.vector import Flat
from jwnn.noise.choosing import table_noise
from jwnn.noise.conformal import widened
from jwnn.noise.distribution import Noise
from jwnn.noise.fitting import Errors
from jwnn.noise.uncertainty import Posterior, Uncertainty, features
from jwnn.regression.result import Regression
from jwnn.regression.summary import FitSummary, importance, shuffled_changes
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
    X, y = data.with_gaps(rows), data.y[rows]
    predicted = trained.predict(data.X[rows])
    notes, held_out = list(data.notes), findings.held_out
    if held_out is not None and not np.isfinite(held_out).all():
        notes.append("Training diverged on a fold, so there is no held-out error.")
        held_out = None

    def in_user_units(values: NDArray) -> tuple[float, ...]:
        return tuple((values * data.scaling.y_spread).tolist())

    changes = shuffled_changes(data.X[rows[:10_000]], data.inputs, trained.predict)
    findings, judged = findings._replace(held_out=held_out), findings.data
    final = predicted if held_out is None else trained.predict(judged.X[judged.all_held_out()])
    gap_variances = _gap_variances(changes, data.inputs)
    uncertainty = _uncertainty(data, predicted, findings, final, gap_variances)
    errors: list[tuple[float, ...] | None] = [None] * 3
    if held_out is not None:
        errors = [in_user_units(error) for error in _errors(findings, final, uncertainty)]
        notes += _drift(judged, held_out, robust_error(data, rows, predicted))

    flagged = uncertainty.outlier_probability(X, predicted, y) > 0.5
    sizes = np.abs(data.scaling.user_y(y))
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
        importance=importance(changes),
        overall_error=errors[2],
        outliers_total=tuple(((sizes * flagged).sum(0) / (sizes.sum(0) + 1e-300)).tolist()),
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
    data: Data, predicted: NDArray, findings: Findings, final: NDArray, gap_variances: NDArray
) -> Uncertainty:
    """From the held-out errors, unless they are too few, or from a table with other noise.

    The `final` model's predictions for the held-out rows say which of them are inliers.
    """
    judged, held_out, _, posteriors = findings
    rows, source, inflation = data.training(), data, np.ones(1)
    explained = predicted
    if held_out is not None:
        held = judged.all_held_out()
        if judged.trainable.all() and len(held) >= min(_ENOUGH_ERRORS, len(rows)):
            rows, source, predicted, explained = held, judged, held_out, final
        else:
            seen_error = np.maximum(robust_error(data, rows, predicted), 1e-12)
            inflation = np.clip(robust_error(judged, held, held_out) / seen_error, 1, 1e6)
    order = np.argsort(rows)  # a random one, where the held-out rows come fold after fold
    rows, predicted, explained = rows[order], predicted[order], explained[order]
    X, y, scaling = source.with_gaps(rows), source.y[rows], data.scaling
    # Predictions are moved away from the targets, since those must keep their bounds.
    further = predicted - (inflation - 1) * (y - predicted)

    def noise(k: int) -> Noise:
        errors = Errors(features(X, predicted[:, k]), y[:, k], further[:, k], source.weights[rows])
        floor, own = scaling.noise_floor[k], explained[:, k]
        found = table_noise(errors, floor, scaling.standard_y(0.0)[k], gap_variances[k])
        inliers = found.outlier_probability(y[:, k], own, found.scale(features(X, own))) < 0.5
        return widened(found, errors, inliers, floor)

    noises = in_parallel(noise, range(y.shape[1]))
    return Uncertainty.around(data.X[data.training()[:10_000]], noises, posteriors)


def _gap_variances(changes: NDArray, inputs: Columns) -> NDArray:
    """What a gap in each feature adds to σ²: the part of the prediction that its column moves."""
    variances = np.zeros((len(changes), len(inputs.owners) + 1))
    variances[:, inputs.first_features] = changes**2 / 2
    return variances


def _errors(findings: Findings, final: NDArray, uncertainty: Uncertainty) -> list[NDArray]:
    """The model's and the line's RMSE over the held-out inliers, and the model's over all.

    A row that the final model explains is an inlier, however far its own fold missed it.
    """
    data, held_out, linear, _ = findings
    assert held_out is not None
    rows = data.all_held_out()
    inliers = uncertainty.outlier_probability(data.with_gaps(rows), final, data.y[rows]) < 0.5
    return [
        np.sqrt(
            np.average((data.y[rows] - own) ** 2, 0, counted * data.weights[rows, None] + 1e-300)
        )
        for own, counted in ((held_out, inliers), (linear, inliers), (held_out, inliers | True))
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
