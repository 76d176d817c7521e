"""What a user hands to `update` and `observe`, and what `observe` hands back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.errors import InputError
from jwnn.data.columns import Columns
from jwnn.data.dataset import checked_weights, require_same_rows


class Batch(Component):
    """Rows in the user's units, with NaN for what is missing. It is indexed as an array is."""

    X: Any
    y: Any
    weights: Any

    @classmethod
    def checked(cls, X: NDArray, y: NDArray, weights: Any) -> Self:
        require_same_rows(X, y)
        return cls(
            X, y, checked_weights(None if weights is None else np.atleast_1d(weights), len(X))
        )

    @classmethod
    def zeros(cls, rows: int, inputs: int, targets: int) -> Self:
        return cls(np.zeros((rows, inputs)), np.zeros((rows, targets)), np.zeros(rows))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.X[rows], self.y[rows], self.weights[rows])

    def followed_by(self, later: Self) -> Self:
        return jax.tree.map(lambda *both: np.concatenate(both), self, later)


class Predictions(NamedTuple):
    """What a filter said of some rows before it learnt them. Each is (rows, targets)."""

    mean: NDArray
    scale: NDArray  # of an inlier's error
    outlier_probability: NDArray

    @classmethod
    def unknown(cls, rows: int, targets: int) -> Self:
        return cls(*np.full((3, rows, targets), np.nan))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def rows(self) -> int:
        return len(self.mean)

    def as_seen(self, quantiles: NDArray, output_shape: tuple[int, ...]) -> Seen:
        """With bounds at these `quantiles` of each target's scale."""
        shape = self.rows, *output_shape
        mean, half = self.mean.reshape(shape), (self.scale * quantiles).reshape(shape)
        return Seen(
            mean, mean - half, mean + half, np.fmax.reduce(self.outlier_probability, axis=1)
        )


class Seen(NamedTuple):
    """What was said of each row before it was learnt. The first three are shaped like y."""

    prediction: NDArray
    lower: NDArray
    upper: NDArray
    outlier_probability: NDArray  # one for each row: the largest over its targets

    def columns(self, fitted: Any) -> dict[str, NDArray]:
        """Those that `jwnn update` writes."""
        pred, lower, upper = (values.reshape(len(values), -1) for values in self[:3])
        named = fitted.targets.suffixed(pred=pred, lower=lower, upper=upper)
        return named | {"outlier_probability": self.outlier_probability}


def as_rows(values: Any, columns: Columns) -> Any:
    """A table, from one that may be a single row: a number, a flat list, or a mapping by name."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return values
    is_record = hasattr(values, "keys") and not hasattr(values, "columns")
    if columns.by_name and is_record and set(columns.labels) <= set(values.keys()):
        named = [np.atleast_1d(values[label]) for label in columns.labels]
        if len(set(map(len, named))) > 1:
            raise InputError("The columns differ in length.")
        return np.array(named, object).T if columns.text_labels else np.array(named).T
    if isinstance(values, Mapping):
        raise InputError(f"A row given by name needs the columns {columns.labels}.")
    if np.isscalar(values) or values is None or getattr(values, "shape", None) == ():
        return np.reshape(values, (1, 1))
    if isinstance(values, list | tuple):  # whose rows may differ in length, so not np.ndim
        is_flat = bool(values) and np.ndim(values[0]) == 0
    else:
        is_flat = np.ndim(values) == 1 and len(values) > 0
    return (
        np.array([values], object if columns.text_labels else None)
        if is_flat and len(columns.given) > 1
        else values
    )
