"""A trained model that speaks the user's units."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.checks import require_level
from jwnn._support.component import static
from jwnn._support.shapes import Params
from jwnn.data.columns import Columns
from jwnn.data.dataset import encode_pair, rows_with_targets
from jwnn.data.results import TableResult
from jwnn.data.scaling import Scaling
from jwnn.metrics import scores
from jwnn.models.base import Model
from jwnn.models.predicting import predict
from jwnn.noise.uncertainty import Uncertainty
from jwnn.regression.summary import FitSummary
from jwnn.trainers.base import Trainer


class Regression(TableResult):
    """`model`, `params`, `trainer` and `state` are in standard units."""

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
        """One prediction for each row of `X`, whatever it lacks."""
        predicted = self._predict(self._standard(self.inputs.encode(X)))
        return self._like_y(self.scaling.user_y(predicted))

    def interval(self, X: Any, level: float = 0.95) -> tuple[NDArray, NDArray]:
        """Bounds that hold a new measurement with probability `level`, unless it is an outlier."""
        _, lower, upper = self._band(X, level)
        return self._like_y(lower), self._like_y(upper)

    def deviation(self, X: Any) -> NDArray:
        """The standard deviation of a new measurement that is not an outlier, like `predict`."""
        X = self._standard(self.inputs.encode(X))
        return self._like_y(self.uncertainty.deviation(X, self._predict(X)) * self.scaling.y_spread)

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
        X, y = rows_with_targets(self.inputs, self.targets, X, y)
        predicted = self.scaling.user_y(self._predict(self._standard(X)))
        return scores(y, predicted, self.scaling.noise_floor * self.scaling.y_spread)

    def tabulate(self, X: Any, level: float = 0.95) -> dict[str, NDArray]:
        """The columns that `jwnn predict` writes."""
        predicted, lower, upper = self._band(X, level)
        return self.targets.suffixed(pred=predicted, lower=lower, upper=upper)

    @property
    def function(self) -> Callable[[Array], Array]:
        """`predict` as a pure JAX function of one row, ordered as `inputs.features`."""

        def function(x: Array) -> Array:
            standard = jnp.nan_to_num(self.scaling.standard_row(x, self.inputs))
            output = jnp.ravel(self.model.apply(self.params, standard))
            return self.scaling.user_y(output).reshape(self.output_shape)

        return function

    def cautions(self, X: Any) -> list[str]:
        standard = self._standard(self.inputs.encode(X))
        far = np.sum(self.uncertainty.remoteness(standard) > 1)
        lines = [f"{far} row(s) lie far outside the training data."] if far else []
        return super().cautions(X) + lines

    def verify(self) -> None:
        widths = len(self.inputs.owners), len(self.targets.features)
        self.scaling.verify(*widths)
        self.uncertainty.verify(*widths)
        self.predict(np.full((2, len(self.inputs.used)), np.nan))

    def _predict(self, X: NDArray) -> NDArray:
        """From standard inputs to standard targets."""
        return predict(self.model, self.params, np.nan_to_num(X))

    def _band(self, X: Any, level: float) -> tuple[NDArray, NDArray, NDArray]:
        require_level(level)
        X = self._standard(self.inputs.encode(X))
        predicted = self._predict(X)
        bounds = self.uncertainty.interval(X, predicted, level)
        found = self.scaling.user_y(bounds)
        # A measurement that lies on a limit must not fall out of its interval by rounding.
        for target, noise in enumerate(self.uncertainty.noises):
            for limit in noise.limits[np.isfinite(noise.limits)]:
                found[..., target][bounds[..., target] == limit] = self.scaling.as_written(
                    limit, target
                )
        return self.scaling.user_y(predicted), found[0], found[1]

    def _judge(self, X: Any, y: Any) -> tuple[NDArray, NDArray, NDArray]:
        """The targets, their predictions, and the probability that each is an outlier."""
        X, measured = encode_pair(self.inputs, self.targets, X, y)
        X = self._standard(X)
        predicted = self._predict(X)
        probability = self.uncertainty.outlier_probability(
            X, predicted, self.scaling.standard_y(measured)
        )
        coded = np.isnan(measured) & ~np.isnan(self.targets.without_codes().encode(y, "y"))
        return measured, self.scaling.user_y(predicted), np.where(coded, 1.0, probability)

    def _like_y(self, values: NDArray) -> NDArray:
        return values.reshape(len(values), *self.output_shape)
