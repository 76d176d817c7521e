"""From a model's scores to probabilities that come true as often as they say."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component

_MOST_ROWS = 4000
_BINS = 10
_STEP_SIZE, _LEAST_NOISE = 0.01, 1e-4


class Calibration(Component):
    """p = (1 − ε)·softmax(ln shares + scores / temperature) + ε·shares.

    `label_noise` ε is the share of labels that seem drawn by chance, which no temperature
    can express.
    """

    shares: Any
    temperature: Any = 1.0
    label_noise: Any = 0.0

    def __call__(self, scores: Any) -> Any:
        """Classes are on the last axis of a NumPy or JAX array. Two classes may have one score."""
        xp = scores.__array_namespace__()
        if scores.shape[-1] == 1:
            scores = xp.concat([0 * scores, scores], axis=-1)
        logits = xp.log(self.shares) + scores / self.temperature
        odds = xp.exp(logits - logits.max(-1, keepdims=True))
        return self.with_label_noise(odds / odds.sum(-1, keepdims=True))

    def with_label_noise(self, probabilities: Any) -> Any:
        return (1 - self.label_noise) * probabilities + self.label_noise * self.shares

    def following(self, sure: NDArray, classes: NDArray, weights: NDArray) -> tuple[Self, NDArray]:
        """With the label noise learnt row by row from probabilities without it, and those with."""
        label_noise, noises = float(self.label_noise), []
        right, chance = sure[np.arange(len(sure)), classes], self.shares[classes]
        for own, share, weight in zip(
            right.tolist(), chance.tolist(), weights.tolist(), strict=True
        ):
            noises.append(label_noise)
            if weight > 0:
                drawn = (
                    label_noise * share / (label_noise * share + (1 - label_noise) * own + 1e-300)
                )
                label_noise = max(
                    label_noise + min(_STEP_SIZE * weight, 0.5) * (drawn - label_noise),
                    _LEAST_NOISE,
                )
        found = self.replace(label_noise=np.array(noises)[:, None]).with_label_noise(sure)
        return self.replace(label_noise=label_noise), found

    def fitted(self, scores: NDArray, classes: NDArray, weights: NDArray) -> Self:
        """With the temperature and the label noise that make these held-out rows most likely."""
        some = slice(None, None, -(-len(scores) // _MOST_ROWS))
        scores, classes, weights = scores[some], classes[some], weights[some]
        # n rows without an error show only that errors are rarer than about 1 in n.
        noises = np.geomspace(0.5 / (len(scores) + 1), 0.9, 30)[:, None]
        temperatures = np.geomspace(1 / 8, 32, 81)

        def losses(temperature: float) -> NDArray:
            sure = self.replace(temperature=temperature, label_noise=0.0)(scores)
            right = (1 - noises) * sure[np.arange(len(sure)), classes]
            # The last term is a prior, which decides where the classes do not overlap.
            return (
                np.log(temperature) ** 2 - np.log(right + noises * self.shares[classes]) @ weights
            )

        grid = np.array([losses(temperature) for temperature in temperatures])
        row, column = np.unravel_index(grid.argmin(), grid.shape)
        return self.replace(
            temperature=float(temperatures[row]), label_noise=float(noises[column, 0])
        )


def reliability(probabilities: NDArray, classes: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """In ten bins of confidence: the rows, their mean confidence, and the share that are right."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == classes
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    rows, said, found = (np.bincount(bins, values) for values in (None, confidence, right))
    return rows[rows > 0], said[rows > 0] / rows[rows > 0], found[rows > 0] / rows[rows > 0]


def log_losses(probabilities: NDArray, classes: NDArray) -> NDArray:
    """−ln p of each row's true class. One that the model does not know counts as p = 10⁻¹⁵."""
    given = probabilities[np.arange(len(classes)), np.maximum(classes, 0)]
    return -np.log(np.maximum(given * (classes >= 0), 1e-15))


def measures(probabilities: NDArray, classes: NDArray) -> dict[str, float]:
    """Accuracy, its mean over the classes, log loss and expected calibration error."""
    right = probabilities.argmax(1) == classes
    rows, said, found = reliability(probabilities, classes)
    return {
        "accuracy": float(right.mean()),
        "mean_recall": float(np.mean([right[classes == one].mean() for one in np.unique(classes)])),
        "log_loss": float(log_losses(probabilities, classes).mean()),
        "calibration": float(np.average(np.abs(said - found), weights=rows)),
    }
