"""A trained model that speaks the user's labels."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn._support.shapes import Params
from jwnn._support.trees import verify_shapes
from jwnn.classification.calibration import Calibration, measures
from jwnn.classification.labels import MISSING, Labels
from jwnn.classification.summary import ClassifierSummary
from jwnn.data.columns import Columns
from jwnn.data.results import TableResult
from jwnn.data.scaling import Scaling
from jwnn.models.base import Model
from jwnn.models.predicting import predict


class Classification(TableResult):
    """A fitted classifier. `model` gives scores from standard inputs, and `calibration` turns
    them into probabilities."""

    model: Model
    params: Params
    calibration: Calibration
    scaling: Scaling
    labels: Labels
    summary: ClassifierSummary

    @property
    def classes(self) -> NDArray:
        """The labels, in the order of the columns of `probabilities`."""
        return self.labels.array

    @property
    def targets(self) -> Columns:
        return self.labels.columns

    def probabilities(self, X: Any) -> NDArray:
        """(rows, classes), whatever a row lacks."""
        standard = np.nan_to_num(self._standard(self.inputs.encode(X)))
        return self.calibration(predict(self.model, self.params, standard))

    def predict(self, X: Any) -> NDArray:
        """The most probable label for each row of `X`."""
        return self._likeliest(self.probabilities(X))

    def compare(self, X: Any, labels: Any) -> tuple[NDArray, NDArray]:
        """The probabilities and the true class's index, for the rows that have a label."""
        found, classes = self.probabilities(X), self.labels.indices(labels)
        if len(found) != len(classes):
            raise InputError(f"X has {len(found)} rows, but there are {len(classes)} labels.")
        whole = classes != MISSING
        if not (classes[whole] >= 0).any():
            raise InputError(f"No row has one of the labels {list(self.labels.values)}.")
        return found[whole], classes[whole]

    def score(self, X: Any, labels: Any) -> dict[str, Any]:
        """The rows compared, and their accuracy, mean recall, log loss and calibration error.

        As with `Fitted.score`, each figure is a list with one entry for each target, so one here.
        """
        found, classes = self.compare(X, labels)
        figures = measures(found, classes)
        return {"rows": len(classes)} | {name: [value] for name, value in figures.items()}

    def tabulate(self, X: Any, level: float = 0.95) -> dict[str, NDArray]:
        """The columns that `jwnn predict` writes. Labels have no interval, so `level` is unused."""
        found = self.probabilities(X)
        return self.labels.tabulate(self._likeliest(found), found)

    @property
    def function(self) -> Callable[[Array], Array]:
        """`probabilities` as a pure JAX function of one row, ordered as `inputs.features`."""

        def function(x: Array) -> Array:
            standard = jnp.nan_to_num(self.scaling.standard_row(x, self.inputs))
            return self.calibration(jnp.ravel(self.model.apply(self.params, standard)))

        return function

    def verify(self) -> None:
        if (
            self.probabilities(np.full((1, len(self.inputs.used)), np.nan)).size
            != self.classes.size
        ):
            raise ValueError("its model and its classes differ in number")
        self.scaling.verify(len(self.inputs.owners), self.labels.outputs)
        verify_shapes("classes", self.calibration.shares, np.array(self.summary.counts))

    def _likeliest(self, probabilities: NDArray) -> NDArray:
        labels, missing = self.classes[probabilities.argmax(1)], np.isnan(probabilities).any(1)
        return np.where(missing, np.array(None), labels) if missing.any() else labels
