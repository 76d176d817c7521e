"""What a plant's candidates score: the errors of free runs on held-out segments."""

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.identification.trials import SegmentSet

_WORST = 5.0  # an error beyond this many spreads is no worse


def squared_errors(segments: SegmentSet, predicted: NDArray) -> tuple[NDArray, NDArray]:
    """With their weights, each (segments, steps after the warm-up, outputs)."""
    cut = segments.cut
    errors = np.nan_to_num(predicted - cut.targets().reshape(predicted.shape), nan=_WORST)
    weights = cut.weights(cut.warmup).reshape(predicted.shape)
    free = slice(cut.warmup, None)
    sizes, weights = np.clip(np.abs(errors), 1e-9, _WORST)[:, free], weights[:, free]
    if segments.signals.inputs and weights.any():
        # One spike that the screen let through would outweigh all that a good plant gets wrong.
        nearby = scipy.ndimage.median_filter(
            np.where(weights > 0, sizes, 0), (1, 7, 1), mode="mirror"
        )
        usual = np.quantile(sizes[weights > 0], 0.9)
        weights = weights * (sizes < 30 * np.maximum(nearby, usual))
    return sizes**2, weights


def persistence(segments: SegmentSet, predicted: NDArray) -> float:
    """For how many samples an error lasts: the sum of its squared autocorrelations."""
    cut = segments.cut
    counted = cut.weights(cut.warmup).reshape(predicted.shape) > 0
    errors = np.nan_to_num(predicted - cut.targets().reshape(predicted.shape))
    errors = np.clip(errors, -_WORST, _WORST) * counted
    power = (np.abs(np.fft.fft(errors, 2 * errors.shape[1], axis=1)) ** 2).mean((0, 2)) + 1e-100
    return max(1.0, np.mean(power**2) / np.mean(power) ** 2 / (1 + 1 / len(errors)))


def error(segments: SegmentSet, predicted: NDArray, share: NDArray | float = 1.0) -> float:
    """The geometric mean of the RMSEs of each output and, for a series, of each horizon."""
    squares, weights = squared_errors(segments, predicted)
    weights = weights * share + 1e-300
    logs = np.log(np.average(squares, (0, 1) if segments.signals.inputs else 0, weights))
    if not segments.signals.inputs:  # far horizons are much alike, and would outvote the near ones
        logs = np.average(logs, axis=0, weights=1 / np.arange(1, len(logs) + 1))
    return float(np.exp(logs.mean() / 2))
