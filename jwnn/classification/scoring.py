"""What a classifier's candidates score: the log loss, once they are calibrated."""

from numpy.typing import NDArray

from jwnn.classification.calibration import Calibration, log_losses
from jwnn.data.dataset import Data
from jwnn.selection.links import Link


class LogLoss:
    """Of scores for the held-out rows."""

    def __init__(self, data: Data) -> None:
        rows = data.all_held_out()
        self.classes, self.weights = data.classes[rows], data.weights[rows]
        self._plain = Calibration(data.class_shares)

    def calibration(self, scores: NDArray) -> Calibration:
        return self._plain.fitted(scores, self.classes, self.weights)

    def calibrated(self, link: Link, outputs: NDArray) -> Link:
        return Link(gain=1 / self.calibration(outputs).temperature)

    def losses(self, predicted: NDArray) -> NDArray:
        return log_losses(self.calibration(predicted)(predicted), self.classes)
