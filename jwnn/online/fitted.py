"""`Fitted`: a regression that can go on learning."""

from functools import cached_property
from typing import Any

from jwnn._support.checks import require_level
from jwnn._support.component import fields_of
from jwnn.data.single_rows import as_rows
from jwnn.online.jobs import with_learning
from jwnn.online.rows import Batch, Predictions, Seen
from jwnn.online.tables.describing import summarise, uncertainty_of
from jwnn.online.tables.resuming import as_learner
from jwnn.online.tables.running import Running
from jwnn.online.tables.state import Learner, StreamState, verify_stream
from jwnn.regression import fitting
from jwnn.regression.result import Regression
from jwnn.regression.summary import FitSummary

_on_first_read: Any = cached_property  # a type checker allows no property in a field's place


class Fitted(Regression):
    """A fitted regression, with intervals and outlier probabilities, in the user's units."""

    def update(self, X: Any, y: Any, weights: Any = None) -> Fitted:
        """A new value that has also learnt these rows, in order: many, or a single one.

        It forgets as much as the rows ask for. This value stays as it is.
        """
        return self._learn(X, y, weights)[0]

    def observe(
        self, X: Any, y: Any, weights: Any = None, level: float = 0.95
    ) -> tuple[Fitted, Seen]:
        """`update`, with the prediction, interval and outlier probability from before each row."""
        require_level(level)
        after, seen = self._learn(X, y, weights)
        return after, seen.as_seen(after._running.quantiles((1 + level) / 2), self.output_shape)

    def verify(self) -> None:
        super().verify()
        if isinstance(self.state, StreamState):
            verify_stream(as_learner(self), len(self.targets.features))

    def __getstate__(self) -> dict[str, Any]:
        return fields_of(self)  # without the compiled step

    def _learn(self, X: Any, y: Any, weights: Any) -> tuple[Fitted, Predictions]:
        inputs, targets = self.inputs, self.targets
        X, y = inputs.encode(as_rows(X, inputs)), targets.encode(as_rows(y, targets), "y")
        running, seen = self._running.learn(Batch.checked(inputs.with_markers(X), y, weights))
        return Updated.after(self, running), seen

    @cached_property
    def _running(self) -> Running:
        return Running.of(as_learner(self))

    @cached_property
    def _first_summary(self) -> FitSummary:
        """One from before the stream, for what learning does not change."""
        return self.summary


class Updated(Fitted):
    """Unpacking a learner takes longer than learning a row, so each part waits until it is read."""

    @classmethod
    def after(cls, before: Fitted, running: Running) -> Updated:
        updated = object.__new__(cls)
        vars(updated).update(
            inputs=before.inputs,
            targets=before.targets,
            curve=before.curve,
            output_shape=before.output_shape,
            _first_summary=before._first_summary,
            _running=running,
        )
        return updated

    @cached_property
    def _learner(self) -> Learner:
        return self._running.learner()

    model = _on_first_read(lambda self: self._learner.model)
    params = _on_first_read(lambda self: self._learner.params)
    trainer = _on_first_read(lambda self: self._learner.trainer)
    scaling = _on_first_read(lambda self: self._learner.scaling)
    state = _on_first_read(lambda self: self._learner.state)
    uncertainty = _on_first_read(lambda self: uncertainty_of(self._learner))
    summary = _on_first_read(
        lambda self: summarise(self._learner, self.inputs, self._first_summary)
    )


def as_fitted(regression: Regression) -> Fitted:
    return Fitted(**fields_of(regression))


fit = with_learning(fitting.fit, as_fitted)
