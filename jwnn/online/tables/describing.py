"""The uncertainty and the summary of a regression that learns from a stream."""

from functools import partial

import numpy as np

from jwnn.data.columns import Columns
from jwnn.data.summary import described
from jwnn.models.predicting import predict
from jwnn.models.vector import Flat
from jwnn.noise.uncertainty import Posterior, StreamUncertainty
from jwnn.online.errors import FEWEST_FOR_INTERVALS
from jwnn.online.tables.state import Learner
from jwnn.regression.summary import FitSummary, importance, shuffled_changes


def uncertainty_of(learner: Learner) -> StreamUncertainty:
    """The same figures as the compiled step gives `observe`, for rows that are only asked about."""
    model, params, _, _, state = learner
    first = state.origin.first_values if state.origin else None
    unknown = first is not None and len(first) < FEWEST_FOR_INTERVALS
    return StreamUncertainty(
        state.errors.noises(state.tracking.adaptation),
        (Posterior(model, params, np.asarray(state.covariance)),),
        state.places.anchors.T,
        state.places.reach,
        state.errors.calibration * (np.inf if unknown else 1),
    )


def summarise(learner: Learner, inputs: Columns, before: FitSummary) -> FitSummary:
    model, params, _, scaling, state = learner
    errors, adaptation, anchors = state.errors, state.tracking.adaptation, state.places.anchors.T
    rng = np.random.default_rng(0)
    shares = importance(
        shuffled_changes(rng.choice(anchors, 256), inputs, partial(predict, model, params))
    )
    used, skipped = round(float(errors.rows_used)), round(float(errors.rows_skipped))
    return before.replace(
        rows_used=used,
        rows_skipped=skipped,
        model=described(model),
        parameters=Flat(model, params).size,
        validation="each of the latest rows, before it was learnt",
        held_out_error=tuple((np.sqrt(errors.mean_square) * scaling.y_spread).tolist())
        if used
        else None,
        linear_error=None,
        overall_error=None,
        outliers_total=None,
        noise=tuple((errors.calibration * adaptation.noise * scaling.y_spread).tolist()),
        outliers=tuple(map(round, errors.outliers)),
        importance=shares,
        changes=tuple(map(round, adaptation.changes)),
        stuck_rows=tuple(map(round, adaptation.stuck_rows)),
    )
