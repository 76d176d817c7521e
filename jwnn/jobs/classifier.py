"""The value that `classify` hands back: a trained model that speaks the user's labels."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn.component import static
from jwnn.errors import InputError
from jwnn.jobs.calibration import Calibration, measures
from jwnn.jobs.columns import Columns
from jwnn.jobs.fitted import Product
from jwnn.jobs.labels import MISSING, Labels
from jwnn.jobs.summary import Summary
from jwnn.jobs.training import predict
from jwnn.models.base import Model
from jwnn.scaling import Scaling
from jwnn.shapes import Params


class ClassifierSummary(Summary):
    inputs: tuple[str, ...] = static()
    target: tuple[str, ...] = static()
    rows_used: int = static()
    rows_skipped: int = static()
    classes: tuple[Any, ...] = static()
    counts: tuple[int, ...] = static()  # the rows of each class that were learnt from
    model: str = static()
    parameters: int = static()
    validation: str = static()
    held_out: tuple[tuple[str, float], ...] = static()  # the figures of `Classifier.score`
    notes: tuple[str, ...] = static()

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"held_out": dict(self.held_out)}

    def __str__(self) -> str:
        counted = zip(self.classes, self.counts, strict=True)
        lines = [
            ("inputs", ", ".join(self.inputs)),
            ("rows", f"{self.rows_used} used, {self.rows_skipped} skipped"),
            ("target", self.target[0]),
            ("classes", ", ".join(f"{label} ({count})" for label, count in counted)),
            ("model", f"{self.model}; {self.parameters} parameters"),
            ("held out", self.validation),
            *((f"  {name.replace('_', ' ')}", f"{value:.4g}") for name, value in self.held_out),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join(f"{name:<18}{text}" for name, text in lines)


class Classifier(Product):
    """A fitted classifier. `model` gives scores from standard inputs, and `calibration` turns
    them into probabilities."""

    model: Model
    params: Params
    calibration: Calibration
    scaling: Scaling
    inputs: Columns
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
        """(rows, classes); NaN where an input is missing."""
        standard = self.scaling.standard_x(self.inputs.encode(X))
        found = self.calibration(predict(self.model, self.params, np.nan_to_num(standard)))
        return np.where(np.isnan(standard).any(1, keepdims=True), np.nan, found)

    def predict(self, X: Any) -> NDArray:
        """The most probable label for each row of `X`; None where an input is missing."""
        return self._likeliest(self.probabilities(X))

    def compare(self, X: Any, labels: Any) -> tuple[NDArray, NDArray]:
        """The probabilities and the true class's index, for the rows that have every value."""
        found, classes = self.probabilities(X), self.labels.indices(labels)
        if len(found) != len(classes):
            raise InputError(f"X has {len(found)} rows, but there are {len(classes)} labels.")
        whole = np.isfinite(found).all(1) & (classes != MISSING)
        if not (classes[whole] >= 0).any():
            raise InputError(
                f"No row has every input and one of the labels {list(self.labels.values)}."
            )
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
        found, name = self.probabilities(X), self.labels.label
        columns = {f"{name}_p_{value}": found[:, k] for k, value in enumerate(self.labels.values)}
        return {f"{name}_pred": self._likeliest(found)} | columns

    @property
    def function(self) -> Callable[[Array], Array]:
        """`probabilities` as a pure JAX function of one row, ordered as `inputs.features`."""

        def function(x: Array) -> Array:
            standard = self.scaling.standard_x(jnp.atleast_1d(jnp.asarray(x)))
            return self.calibration(jnp.ravel(self.model.apply(self.params, standard)))

        return function

    def cautions(self, X: Any) -> list[str]:
        """What to know before trusting the predictions for `X`."""
        missing = np.isnan(self.inputs.encode(X)).any(1).sum()
        lines = [f"{missing} row(s) lack an input or have an unseen category, and stay empty."]
        return lines if missing else []

    def verify(self) -> None:
        if (
            self.probabilities(np.full((1, len(self.inputs.used)), np.nan)).size
            != self.classes.size
        ):
            raise ValueError("its model and its classes differ in number")

    def __str__(self) -> str:
        return str(self.summary)

    def _likeliest(self, probabilities: NDArray) -> NDArray:
        labels, missing = self.classes[probabilities.argmax(1)], np.isnan(probabilities).any(1)
        return np.where(missing, np.array(None), labels) if missing.any() else labels
