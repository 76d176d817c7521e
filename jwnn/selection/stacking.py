"""The one way to combine a search's survivors: Caruana's ensemble selection."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_PICKS = 6
_PARTS = 12  # in which shares are counted
_CLEAR_GAIN = 0.99**2  # in a mean loss, which is 1 % of an RMSE


def stack[Member](
    survivors: Sequence[Member],
    error: Callable[[list[Member]], float],
    size: int = _PICKS,
    ranked: int = 1,
    least_gain: float = -np.inf,
) -> list[Member]:
    """An ensemble of up to `size`, by the `error` that its members have together.

    It starts from the `ranked` best, which suits errors too noisy to choose on, less any with
    twice the error of the first. Then it adds whichever survivor lowers the error most, for as
    long as that is by the share `least_gain`. One that is picked twice counts twice.
    """
    alone = np.array([error([one]) for one in survivors])
    first, *others = np.argsort(alone, kind="stable")[:ranked].tolist()
    chosen = [survivors[k] for k in (first, *others) if k == first or alone[k] < 2 * alone[first]]
    for _ in range(size - ranked):
        larger = min(([*chosen, one] for one in survivors), key=error)
        if error(larger) > (1 - least_gain) * error(chosen):
            break
        chosen = larger
    return chosen


class Score(Protocol):
    """How a job judges predictions for all its held-out rows."""

    @property
    def weights(self) -> NDArray: ...

    def losses(self, predicted: NDArray) -> NDArray:
        """One for each row."""


def mean_loss(score: Score, predicted: NDArray) -> float:
    return float(np.average(score.losses(predicted), weights=score.weights))


def shares(predictions: Sequence[NDArray], score: Score) -> NDArray:
    """Of each of the held-out `predictions` in their stacked average.

    The first is from the simplest model. It stands alone unless the average is clearly better,
    and by more than the standard error of that gain.
    """

    stacked = np.array(predictions)

    def shares_of(chosen: Sequence[int]) -> tuple[float, ...]:
        return tuple(np.bincount(chosen, minlength=len(stacked)) / len(chosen))

    @cache  # different picks often give the same shares, and a score may have to calibrate
    def losses(own: tuple[float, ...]) -> NDArray:
        return score.losses(np.tensordot(own, stacked, 1))

    def error(chosen: Sequence[int]) -> float:
        return float(np.average(losses(shares_of(chosen)), weights=score.weights))

    chosen = stack(range(len(stacked)), error, _PARTS)
    gains = score.weights * (losses(shares_of([0])) - losses(shares_of(chosen)))
    beyond_chance = gains.mean() > gains.std() / np.sqrt(len(gains))
    is_clear = beyond_chance and error(chosen) < _CLEAR_GAIN * error([0])
    return np.array(shares_of(chosen if is_clear else [0]))
