"""`Classifier`: a classification that can go on learning."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import fields_of
from jwnn._support.errors import InputError
from jwnn.classification import classifying
from jwnn.classification.labels import UNSEEN
from jwnn.classification.result import Classification
from jwnn.data.single_rows import as_rows
from jwnn.data.summary import described
from jwnn.online.jobs import with_learning
from jwnn.online.rows import Batch
from jwnn.online.tables import brier
from jwnn.online.tables.running import Running
from jwnn.online.tables.state import verify_stream


class SeenClasses(NamedTuple):
    """What a classifier said of some rows."""

    prediction: NDArray
    probabilities: NDArray  # (rows, classes)

    def columns(self, classifier: Classifier) -> dict[str, NDArray]:
        return classifier.labels.tabulate(*self)


class Classifier(Classification):
    """A fitted classifier, with the probability of each label."""

    trainer: Any = None  # with `state`, set once it has been updated
    state: Any = None

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """A new value that has also learnt these rows, in order. `y` holds known labels."""
        return self.observe(X, y, weights)[0]

    def observe(
        self, X: Any, y: Any, weights: Any = None, level: float = 0.95
    ) -> tuple[Self, SeenClasses]:
        """`update`, with the probabilities from before each row. `level` is unused."""
        y = [y] if np.isscalar(y) else y
        classes, count = self.labels.indices(y), len(self.labels.values)
        if (classes == UNSEEN).any():
            stranger = np.ravel(y)[classes == UNSEEN].tolist()[0]
            raise InputError(f"{stranger!r} is not one of the classes {list(self.labels.values)}.")
        X = self.inputs.with_markers(self.inputs.encode(as_rows(X, self.inputs)))
        targets = self.labels.as_targets(y)
        rows = Batch.checked(X, targets, weights)
        running, seen = Running.of(brier.as_learner(self)).learn(rows)
        learner, sure = running.learner(), seen.mean
        sure = np.hstack([1 - sure, sure]) if count == 2 else sure
        used = np.isfinite(X).all(1) & (classes >= 0) & (rows.weights > 0)
        fields = brier.fields(learner)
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
        calibration = self.calibration.replace(shares=brier.shares(learner), temperature=1.0)
        calibration, found = calibration.following(sure, classes * used, rows.weights * used)
        after = self.replace(**fields, summary=summary, calibration=calibration)
        return after, SeenClasses(self._likeliest(found), found)

    def verify(self) -> None:
        super().verify()
        if self.state is not None:
            verify_stream(brier.as_learner(self), self.labels.outputs)


classify = with_learning(classifying.classify, lambda found: Classifier(**fields_of(found)))
