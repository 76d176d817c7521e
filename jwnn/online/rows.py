"""What a user hands to `update` and `observe`, and what `observe` hands back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.data.columns import Columns
from jwnn.data.dataset import checked_weights, require_same_rows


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


def side_by_side(X: NDArray, y: NDArray, weights: Any) -> NDArray:
    require_same_rows(X, y)
    rows = np.empty((len(X), X.shape[1] + y.shape[1] + 1))
    rows[:, : X.shape[1]], rows[:, X.shape[1] : -1] = X, y
    rows[:, -1] = 1 if weights is None else checked_weights(np.atleast_1d(weights), len(X))
    return rows
