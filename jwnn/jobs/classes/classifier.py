"""The value that `classify` hands back: a trained model that speaks the user's labels."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn.component import static
from jwnn.errors import InputError
from jwnn.jobs.classes import updating
from jwnn.jobs.classes.calibration import Calibration, measures
from jwnn.jobs.classes.labels import MISSING, UNSEEN, Labels
from jwnn.jobs.intake.columns import Columns
from jwnn.jobs.predicting import predict
from jwnn.jobs.product import Product
from jwnn.jobs.streams.rows import as_rows, side_by_side
from jwnn.jobs.streams.running import Running
from jwnn.jobs.summary import Summary, described
from jwnn.jobs.verifying import verify_scaling, verify_shapes, verify_stream
from jwnn.models.base import Model
from jwnn.scaling import Scaling
from jwnn.shapes import Params


class ClassifierSummary(Summary):
    classes: tuple[Any, ...] = static()
    counts: tuple[int, ...] = static()  # the rows of each class that were learnt from
    model: str = static()
    parameters: int = static()
    validation: str = static()
    held_out: tuple[tuple[str, float], ...] = static()  # the figures of `Classifier.score`

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"held_out": dict(self.held_out)}

    def lines(self) -> Iterator[tuple[str, str]]:
        counted = zip(self.classes, self.counts, strict=True)
        yield "target", self.target[0]
        yield "classes", ", ".join(f"{label} ({count})" for label, count in counted)
        yield "model", f"{self.model}; {self.parameters} parameters"
        yield "held out", self.validation
        for name, value in self.held_out:
            yield f"  {name.replace('_', ' ')}", f"{value:.4g}"


class SeenClasses(NamedTuple):
    """What a classifier said of some rows."""

    prediction: NDArray
    probabilities: NDArray  # (rows, classes)

    def columns(self, classifier: "Classifier") -> dict[str, NDArray]:
        name, values = classifier.labels.label, classifier.labels.values
        each = {f"{name}_p_{value}": self.probabilities[:, k] for k, value in enumerate(values)}
        return {f"{name}_pred": self.prediction} | each


class Classifier(Product):
    """A fitted classifier. `model` gives scores from standard inputs, and `calibration` turns
    them into probabilities."""

    model: Model
    params: Params
    calibration: Calibration
    scaling: Scaling
    labels: Labels
    summary: ClassifierSummary
    trainer: Any = None  # with `state`, set once it has been updated
    state: Any = None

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

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """A new value that has also learnt these rows, in order. `y` holds known labels."""
        return self.observe(X, y, weights)[0]

    def observe(
        self, X: Any, y: Any, weights: Any = None, level: float = 0.95
    ) -> tuple[Self, "SeenClasses"]:
        """`update`, with the probabilities from before each row. `level` is unused."""
        y = [y] if np.isscalar(y) else y
        classes, count = self.labels.indices(y), len(self.labels.values)
        if (classes == UNSEEN).any():
            stranger = np.ravel(y)[classes == UNSEEN].tolist()[0]
            raise InputError(f"{stranger!r} is not one of the classes {list(self.labels.values)}.")
        X = self.inputs.encode(as_rows(X, self.inputs))
        targets = self.labels.one_hot(y)[:, -updating.outputs(self.labels) :]
        rows = side_by_side(X, targets, weights)
        running, seen = Running.of(updating.as_learner(self)).learn(rows)
        learner, sure = running.learner(), seen[:, 0]
        sure = np.hstack([1 - sure, sure]) if count == 2 else sure
        used = np.isfinite(rows).all(1) & (rows[:, -1] > 0)
        fields = updating.fields(learner)
        summary = self.summary.replace(
            rows_used=self.summary.rows_used + int(used.sum()),
            rows_skipped=self.summary.rows_skipped + int((~used).sum()),
            counts=tuple(
                (np.bincount(classes[used], minlength=count) + self.summary.counts).tolist()
            ),
            model=described(fields["model"]),
            parameters=len(learner.state.covariance),
            validation="nothing since it was updated",
            held_out=(),
        )
        calibration = self.calibration.replace(shares=updating.shares(learner), temperature=1.0)
        calibration, found = calibration.following(sure, classes * used, rows[:, -1] * used)
        after = self.replace(**fields, summary=summary, calibration=calibration)
        return after, SeenClasses(self._likeliest(found), found)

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
        found = self.probabilities(X)
        return SeenClasses(self._likeliest(found), found).columns(self)

    @property
    def function(self) -> Callable[[Array], Array]:
        """`probabilities` as a pure JAX function of one row, ordered as `inputs.features`."""

        def function(x: Array) -> Array:
            standard = self.scaling.standard_row(x)
            return self.calibration(jnp.ravel(self.model.apply(self.params, standard)))

        return function

    def verify(self) -> None:
        if (
            self.probabilities(np.full((1, len(self.inputs.used)), np.nan)).size
            != self.classes.size
        ):
            raise ValueError("its model and its classes differ in number")
        outputs = updating.outputs(self.labels)
        verify_scaling(self.scaling, len(self.inputs.features), outputs)
        verify_shapes("classes", self.calibration.shares, np.array(self.summary.counts))
        if self.state is not None:
            verify_stream(updating.as_learner(self), outputs)

    def _likeliest(self, probabilities: NDArray) -> NDArray:
        labels, missing = self.classes[probabilities.argmax(1)], np.isnan(probabilities).any(1)
        return np.where(missing, np.array(None), labels) if missing.any() else labels
