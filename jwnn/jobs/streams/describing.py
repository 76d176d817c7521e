"""The uncertainty and the summary of a regression that learns from a stream."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from jwnn.jobs.intake.columns import Columns
from jwnn.jobs.predicting import predict
from jwnn.jobs.streams.errors import FEWEST_FOR_INTERVALS
from jwnn.jobs.streams.state import Learner
from jwnn.jobs.summary import FitSummary, described, importance
from jwnn.jobs.uncertainty import Posterior, Uncertainty
from jwnn.models.vector import Flat


class StreamUncertainty(Uncertainty):
    """The same figures as the compiled step gives `observe`, for rows that are only asked about."""

    calibration: NDArray

    @classmethod
    def kept_by(cls, learner: Learner) -> "StreamUncertainty":
        model, params, _, _, state = learner
        first = state.origin.first_rows if state.origin else None
        unknown = first is not None and len(first) < FEWEST_FOR_INTERVALS
        return cls(
            state.errors.noises(state.tracking.watch),
            (Posterior(model, params, np.asarray(state.covariance)),),
            state.places.anchors.T,
            state.places.reach,
            state.errors.calibration * (np.inf if unknown else 1),
        )

    def scale(self, X: NDArray, predicted: NDArray) -> NDArray:
        doubt = self.posteriors[0].variance(X)
        return self.calibration * np.sqrt(super().scale(X, predicted) ** 2 + doubt)

    def extra_variance(self, X: NDArray) -> NDArray | float:
        return 0.0


def summarise(learner: Learner, inputs: Columns, before: FitSummary) -> FitSummary:
    model, params, _, scaling, state = learner
    errors, watch, anchors = state.errors, state.tracking.watch, state.places.anchors.T
    rng = np.random.default_rng(0)
    shares = importance(rng.choice(anchors, 256), inputs, partial(predict, model, params))
    used, skipped = map(round, errors.rows)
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
        noise=tuple((errors.calibration * watch.noise * scaling.y_spread).tolist()),
        outliers=tuple(map(round, errors.outliers)),
        importance=shares,
        changes=tuple(map(round, watch.alarms)),
    )
