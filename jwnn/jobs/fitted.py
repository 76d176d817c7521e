"""The value that a job hands back: a trained model that speaks the user's units."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn.checks import require_level
from jwnn.component import static
from jwnn.jobs.intake.columns import Columns
from jwnn.jobs.intake.data import encode_pair, whole_rows
from jwnn.jobs.predicting import predict
from jwnn.jobs.product import Product
from jwnn.jobs.streams.describing import StreamUncertainty, summarise
from jwnn.jobs.streams.resuming import as_learner
from jwnn.jobs.streams.rows import Seen, as_rows, side_by_side
from jwnn.jobs.streams.running import Running
from jwnn.jobs.streams.state import Learner, StreamState
from jwnn.jobs.summary import FitSummary
from jwnn.jobs.uncertainty import Uncertainty
from jwnn.jobs.verifying import verify_scaling, verify_stream, verify_uncertainty
from jwnn.metrics import rmse, robust_rmse
from jwnn.models.base import Model
from jwnn.scaling import Scaling
from jwnn.shapes import Params
from jwnn.trainers.base import Trainer


class Fitted(Product):
    """A fitted regression. `model`, `params`, `trainer` and `state` are in standard units."""

    model: Model
    params: Params
    trainer: Trainer
    state: Any
    curve: NDArray  # the mean absolute residual that each training step met, in standard units
    scaling: Scaling
    targets: Columns
    uncertainty: Uncertainty
    summary: FitSummary
    output_shape: tuple[int, ...] = static()

    def predict(self, X: Any) -> NDArray:
        """One prediction for each row of `X`; NaN where an input is missing."""
        return self._like_y(self._predict(self.inputs.encode(X)))

    def interval(self, X: Any, level: float = 0.95) -> tuple[NDArray, NDArray]:
        """Bounds that hold a new measurement with probability `level`, unless it is an outlier."""
        _, lower, upper = self._band(X, level)
        return self._like_y(lower), self._like_y(upper)

    def deviation(self, X: Any) -> NDArray:
        """The standard deviation of a new measurement that is not an outlier, like `predict`."""
        X, scaling = self.inputs.encode(X), self.scaling
        standard = scaling.standard_x(X), scaling.standard_y(self._predict(X))
        return self._like_y(self.uncertainty.deviation(*standard) * scaling.y_spread)

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """A new value that has also learnt these rows, in order: many, or a single one.

        It forgets as much as the rows ask for. This value stays as it is.
        """
        return self._learn(X, y, weights)[0]

    def observe(
        self, X: Any, y: Any, weights: Any = None, level: float = 0.95
    ) -> tuple[Self, Seen]:
        """`update`, with the prediction, interval and outlier probability from before each row."""
        require_level(level)
        after, seen = self._learn(X, y, weights)
        predicted, half = seen[:, 0], seen[:, 1] * after._running.quantiles((1 + level) / 2)
        outlier = np.fmax.reduce(seen[:, 2], axis=1)
        predicted, half = self._like_y(predicted), self._like_y(half)
        return after, Seen(predicted, predicted - half, predicted + half, outlier)

    def outlier_probability(self, X: Any, y: Any) -> NDArray:
        """One for each row: the largest over its targets, or NaN if the row cannot be judged."""
        return np.fmax.reduce(self._judge(X, y)[2], axis=1)

    def clean(self, X: Any, y: Any) -> dict[str, NDArray]:
        """The columns that `jwnn clean` adds. A missing or flagged target is replaced."""
        measured, predicted, probability = self._judge(X, y)
        flagged = probability > 0.5
        repaired = np.where(flagged | np.isnan(measured), predicted, measured)
        return self.targets.suffixed(
            outlier_probability=probability, outlier=flagged * 1, clean=repaired
        )

    def score(self, X: Any, y: Any) -> dict[str, Any]:
        """The rows compared, and each target's RMSE, robust RMSE and median absolute error."""
        X, y = whole_rows(self.inputs, self.targets, X, y)
        predicted = self._predict(X)
        floor = self.scaling.noise_floor * self.scaling.y_spread
        return {
            "rows": len(y),
            "rmse": rmse(y, predicted).tolist(),
            "robust_rmse": robust_rmse(y, predicted, floor=floor).tolist(),
            "median_error": np.median(np.abs(y - predicted), axis=0).tolist(),
        }

    def tabulate(self, X: Any, level: float = 0.95) -> dict[str, NDArray]:
        """The columns that `jwnn predict` writes."""
        predicted, lower, upper = self._band(X, level)
        return self.targets.suffixed(pred=predicted, lower=lower, upper=upper)

    @property
    def function(self) -> Callable[[Array], Array]:
        """`predict` as a pure JAX function of one row, ordered as `inputs.features`."""

        def function(x: Array) -> Array:
            standard = self.scaling.standard_row(x)
            output = jnp.ravel(self.model.apply(self.params, standard))
            return self.scaling.user_y(output).reshape(self.output_shape)

        return function

    def cautions(self, X: Any) -> list[str]:
        standard = self.scaling.standard_x(self.inputs.encode(X))
        far = np.sum(self.uncertainty.remoteness(standard) > 1)
        lines = [f"{far} row(s) lie far outside the training data."] if far else []
        return super().cautions(X) + lines

    def verify(self) -> None:
        widths = len(self.inputs.features), len(self.targets.features)
        verify_scaling(self.scaling, *widths)
        verify_uncertainty(self.uncertainty, *widths)
        if isinstance(self.state, StreamState):
            verify_stream(as_learner(self), widths[1])
        self.predict(np.full((2, len(self.inputs.used)), np.nan))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _learn(self, X: Any, y: Any, weights: Any) -> tuple[Self, NDArray]:
        inputs, targets = self.inputs, self.targets
        X, y = inputs.encode(as_rows(X, inputs)), targets.encode(as_rows(y, targets), "y")
        running, seen = self._running.learn(side_by_side(X, y, weights))
        after = object.__new__(type(self))
        vars(after).update(
            inputs=inputs,
            targets=targets,
            curve=self.curve,
            output_shape=self.output_shape,
            _running=running,
            _earlier=vars(self).get("_earlier") or self.summary,
        )
        return after, seen

    @cached_property
    def _running(self) -> Running:
        return Running.of(as_learner(self))

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """`update` leaves out the fields that it changes, since unpacking them all takes
            longer than learning a row. Each is filled in when it is first read."""
            fields = vars(self)
            if "_earlier" not in fields or name not in (*Learner._fields, "summary", "uncertainty"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            if name in Learner._fields:
                fields.update(self._running.learner()._asdict())
            elif name == "summary":
                fields[name] = summarise(as_learner(self), self.inputs, self._earlier)
            else:
                fields[name] = StreamUncertainty.kept_by(as_learner(self))
            return fields[name]

    def _predict(self, X: NDArray) -> NDArray:
        standard = predict(self.model, self.params, self.scaling.standard_x(X))
        return np.where(np.isnan(X).any(1, keepdims=True), np.nan, self.scaling.user_y(standard))

    def _band(self, X: Any, level: float) -> tuple[NDArray, NDArray, NDArray]:
        require_level(level)
        X, scaling = self.inputs.encode(X), self.scaling
        predicted = self._predict(X)
        standard = scaling.standard_x(X), scaling.standard_y(predicted)
        half = self.uncertainty.half_width(*standard, level) * scaling.y_spread
        return predicted, predicted - half, predicted + half

    def _judge(self, X: Any, y: Any) -> tuple[NDArray, NDArray, NDArray]:
        """The targets, their predictions, and the probability that each is an outlier."""
        X, measured = encode_pair(self.inputs, self.targets, X, y)
        predicted, standard_y = self._predict(X), self.scaling.standard_y
        probability = self.uncertainty.outlier_probability(
            self.scaling.standard_x(X), standard_y(predicted), standard_y(measured)
        )
        coded = np.isnan(measured) & ~np.isnan(self.targets.without_codes().encode(y, "y"))
        return measured, predicted, np.where(coded, 1.0, probability)

    def _like_y(self, values: NDArray) -> NDArray:
        return values.reshape(len(values), *self.output_shape)
