"""What a regression's candidates score: the squared errors of the inliers, whose mean is wanted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.selection.links import Link
from jwnn.selection.stacking import mean_loss

_EXACT = 1e-7  # errors below this are all alike


class Squares(NamedTuple):
    """Of one target's held-out rows."""

    y: NDArray  # (rows, 1)
    weights: NDArray  # with little on outliers
    limits: NDArray  # within which predictions are kept
    typical: bool  # whether the rows stand for all, so that their mean is the one to aim at

    def losses(self, predicted: NDArray) -> NDArray:
        return np.maximum(np.abs(self.y - np.clip(predicted, *self.limits)), _EXACT).ravel() ** 2

    def likelihood(self, fitted: NDArray) -> Callable[[NDArray, NDArray], NDArray]:
        """The logarithm for predictions of some rows, under normal noise like that of `fitted`."""
        precisions = self.weights / mean_loss(self, fitted)
        return lambda predicted, rows: -precisions[rows] * (self.y[rows] - predicted)[:, 0] ** 2 / 2

    def calibrated(self, link: Link, outputs: NDArray) -> Link:
        return link.fitted(outputs, self.y, self.weights) if self.typical else link
