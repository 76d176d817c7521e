"""What a regression's candidates score: held-out errors that outliers cannot dominate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.metrics import robust_rmse
from jwnn.selection.runs import Trained
from jwnn.selection.stacking import mean_loss
from jwnn.selection.training import robust_error

_EXACT = 1e-7  # errors below this are all alike


def judge(trained: Trained, data: Data, rows: NDArray) -> tuple[NDArray, float]:
    predicted = trained.predict(data.X[rows])
    return predicted, robust_error(data, rows, predicted).item()


class CappedSquares:
    """Squared held-out errors of one target, capped at one level for all that are compared."""

    def __init__(self, data: Data, predictions: Sequence[NDArray]) -> None:
        rows = data.all_held_out()
        self.y, self.weights = data.y[rows], data.weights[rows]
        floor = data.scaling.noise_floor
        least = min(robust_rmse(self.y, one, self.weights, floor).item() for one in predictions)
        # Where noise is heteroscedastic, real errors reach far beyond the typical one.
        least = max(least, floor.item())
        self.cap = np.clip(0.5, 5 * least, 20 * least)
        # Rows that all miss are outliers. They would only blunt the ratios of errors.
        hit = np.any([np.abs(self.y - one) < self.cap for one in predictions], axis=0)
        self.weights = self.weights * hit.ravel()

    def losses(self, predicted: NDArray) -> NDArray:
        return np.clip(np.abs(self.y - predicted), _EXACT, self.cap).ravel() ** 2

    def error(self, predicted: NDArray) -> float:
        return mean_loss(self, predicted) ** 0.5
