"""What a user hands to `update` and `observe`, and what `observe` hands back."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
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

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.X[rows], self.y[rows], self.weights[rows])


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
