"""scikit-learn estimators. They translate its conventions, and leave the work to jwnn's jobs."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from jwnn.data.columns import Columns
from jwnn.data.dataset import FEWEST_ROWS
from jwnn.online.classifier import classify
from jwnn.online.fitted import fit
from jwnn.online.streams import stream
from jwnn.selection.defaults import choose_loss

__all__ = ["WaveletClassifier", "WaveletRegressor"]


class _Estimator(BaseEstimator):
    fitted_: Any

    def __init__(
        self,
        model: Any = None,
        *,
        units: int | None = None,
        trainer: Any = None,
        loss: Any = None,
        c: float | None = None,
        validation: Any = None,
        missing: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.units = units
        self.trainer = trainer
        self.loss = loss
        self.c = c
        self.validation = validation
        self.missing = missing
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def _fit(self, job: Callable[..., Any], X: Any, y: Any, weights: Any) -> Self:
        X = self._inputs(X, reset=True, ensure_min_samples=FEWEST_ROWS)
        options = self._options(self.trainer)
        self.fitted_ = job(
            X,
            self._target(y),
            weights=weights,
            validation=self.validation,
            missing=self.missing,
            **options,
        )
        return self

    def _partial_fit(self, X: Any, y: Any, weights: Any, classes: Any = None) -> Self:
        is_first = not self.__sklearn_is_fitted__()
        X, y = self._inputs(X, reset=is_first), self._target(y)
        fitted = self._stream(X, y, classes) if is_first else self.fitted_
        self.fitted_ = fitted.update(X, y, weights)
        return self

    def _stream(self, X: Any, y: Any, classes: Any) -> Any:
        inputs, targets = Columns.for_stream(X), Columns.for_stream(y, "y")
        options = self._options(self.trainer or "recursive")
        return stream(inputs, targets, classes=classes, **options)

    def _options(self, trainer: Any) -> dict[str, Any]:
        seed = self.random_state
        return {
            "model": self.model,
            "units": self.units,
            "trainer": trainer,
            "loss": choose_loss(self.loss, self.c, trainer),
            "seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31),
        }

    def _inputs(self, X: Any, reset: bool = False, **checks: Any) -> Any:
        """A frame goes through as it is, so that it keeps its names and its columns' types."""
        if not reset:
            check_is_fitted(self)
            known = list(getattr(self, "feature_names_in_", ()))
            if known and set(known) == set(getattr(X, "columns", ())):
                X = X[known]  # scikit-learn would refuse another order
        checks |= {"skip_check_array": hasattr(X, "columns"), "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, dtype=None, **checks)

    def _target(self, y: Any) -> Any:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        return y if hasattr(y, "columns") or hasattr(y, "name") else np.asarray(y)


class WaveletRegressor(RegressorMixin, _Estimator):
    """`jwnn.fit` as an estimator. With the defaults, it chooses the model and its size.

    The parameters are those of `jwnn.fit`, with `c` for the threshold of `loss` and
    `random_state` for the seed. `fitted_` is the `jwnn.Fitted`.

    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> WaveletRegressor("linear").fit(X, 2 * X[:, 0]).predict([[0.25]]).round(3).tolist()
    [0.5]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(fit, X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn these rows too, after `fit` or from nothing."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any, return_std: bool = False) -> NDArray | tuple[NDArray, NDArray]:
        """With `return_std`, also the deviation of a new measurement that is not an outlier."""
        X = self._inputs(X)
        predicted = self.fitted_.predict(X)
        return (predicted, self.fitted_.deviation(X)) if return_std else predicted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class WaveletClassifier(ClassifierMixin, _Estimator):
    """`jwnn.classify` as an estimator, with the parameters of `WaveletRegressor`.

    `fitted_` is the `jwnn.Classifier`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(classify, X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows too, after `fit` or from nothing; then `classes` must list them all."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._partial_fit(X, y, sample_weight, classes)

    @property
    def classes_(self) -> NDArray:
        return self.fitted_.classes

    def predict(self, X: Any) -> NDArray:
        X = self._inputs(X)
        return self.fitted_.predict(X)

    def predict_proba(self, X: Any) -> NDArray:
        X = self._inputs(X)
        return self.fitted_.probabilities(X)

    def _target(self, y: Any) -> Any:
        labels = column_or_1d(super()._target(y), warn=True)
        check_classification_targets(labels)
        return y if hasattr(y, "name") else labels
