"""The value that a job hands back: a trained model that speaks the user's units."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn.component import Component, static
from jwnn.jobs.columns import Columns
from jwnn.jobs.data import whole_rows
from jwnn.jobs.summary import FitSummary
from jwnn.jobs.training import predict
from jwnn.metrics import rmse, robust_rmse
from jwnn.models.base import Model
from jwnn.scaling import Scaling
from jwnn.shapes import Params
from jwnn.trainers.base import Trainer


class Product(Component, kind="product"):
    """Whatever a job hands back. It can be saved, and has a `summary`."""

    def verify(self) -> None:
        """Raise if the parts do not fit together, as those from a damaged file may not."""
        raise NotImplementedError


class Fitted(Product):
    """A fitted regression. `model`, `params`, `trainer` and `state` are in standard units."""

    model: Model
    params: Params
    trainer: Trainer
    state: Any
    curve: NDArray  # the mean absolute residual that each training step met, in standard units
    scaling: Scaling
    inputs: Columns
    targets: Columns
    summary: FitSummary
    output_shape: tuple[int, ...] = static()

    def predict(self, X: Any) -> NDArray:
        """One prediction for each row of `X`; NaN where an input is missing."""
        return self._like_y(self._predict(self.inputs.encode(X)))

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
        predicted = self._predict(self.inputs.encode(X))
        return {f"{name}_pred": predicted[:, k] for k, name in enumerate(self.targets.labels)}

    @property
    def function(self) -> Callable[[Array], Array]:
        """`predict` as a pure JAX function of one row, ordered as `inputs.features`."""

        def function(x: Array) -> Array:
            standard = self.scaling.standard_x(jnp.atleast_1d(jnp.asarray(x)))
            output = jnp.ravel(self.model.apply(self.params, standard))
            return self.scaling.user_y(output).reshape(self.output_shape)

        return function

    def cautions(self, X: Any) -> list[str]:
        """What to know before trusting the predictions for `X`."""
        standard = self.scaling.standard_x(self.inputs.encode(X))
        missing = np.isnan(standard).any(1).sum()
        lines = [f"{missing} row(s) lack an input or have an unseen category, and stay empty."]
        return lines if missing else []

    def verify(self) -> None:
        self.predict(np.full((1, len(self.inputs.used)), np.nan))

    def __str__(self) -> str:
        return str(self.summary)

    def _predict(self, X: NDArray) -> NDArray:
        standard = predict(self.model, self.params, self.scaling.standard_x(X))
        return np.where(np.isnan(X).any(1, keepdims=True), np.nan, self.scaling.user_y(standard))

    def _like_y(self, values: NDArray) -> NDArray:
        return values.reshape(len(values), *self.output_shape)
