"""The scale on which a candidate learns the target, and the way back to what the job predicts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.models import Linear
from jwnn.models.base import FIXED
from jwnn.models.links import Gated, Sinh
from jwnn.selection.levels.base import Problem
from jwnn.selection.merging import Term, merge
from jwnn.selection.view import Warp


@dataclass(frozen=True, kw_only=True)
class Link:
    """offset + gain·f, for the candidate's outputs f."""

    offset: float = 0.0
    gain: float = 1.0

    def posed(self, problem: Problem) -> Problem:
        """With the targets that the candidate learns."""
        return problem

    def __call__(self, outputs: NDArray) -> NDArray:
        return self.offset + self.gain * outputs

    def fitted(self, outputs: NDArray, y: NDArray, weights: NDArray) -> Self:
        """So that predictions have the mean of `y`, which a warp or a robust loss would miss."""
        return replace(self, offset=np.average((y - outputs)[:, 0], weights=weights))

    def terms(self, terms: list[Term], outputs: int, width: int) -> list[Term]:
        """Those of the prediction, from the candidate's, which read `width` columns."""
        offset = Term.constant(np.full(outputs, self.offset))
        return [offset, *(term.mixed(self.gain * np.eye(outputs)) for term in terms)]


@dataclass(frozen=True)
class Warping(Link):
    """For a skewed target: f is its `warp`, which is undone within `limits`."""

    warp: Warp
    limits: tuple[float, float]

    def posed(self, problem: Problem) -> Problem:
        return problem.with_targets(self.warp(problem.data.y))

    def __call__(self, outputs: NDArray) -> NDArray:
        return super().__call__(Sinh.unwarped(self._fixed, outputs))

    def fitted(self, outputs: NDArray, y: NDArray, weights: NDArray) -> Self:
        """By Duan's smearing."""
        origin, unwarped = self.warp.origin, Sinh.unwarped(self._fixed, outputs)
        gain = (weights @ (y - origin)) / (weights @ unwarped)
        return replace(self, offset=origin, gain=gain.item())

    def terms(self, terms: list[Term], outputs: int, width: int) -> list[Term]:
        model, inner = merge((term.mixed(np.ones(1)) for term in terms), width)
        params = {"weights": np.ones(1), "inner": inner, FIXED: self._fixed}
        return super().terms([Term(Sinh(model), params)], outputs, width)

    @property
    def _fixed(self) -> dict[str, NDArray]:
        numbers = {"shift": self.warp.shift, "gain": self.warp.gain, "limits": self.limits}
        return {name: np.array(value) for name, value in numbers.items()}


@dataclass(frozen=True)
class Logistic(Link):
    """For a target with a point mass: its place from `low` to `high` is learnt as a probability."""

    low: float
    high: float
    mean: float  # of that place, which f = 0 stands for

    def posed(self, problem: Problem) -> Problem:
        places = np.clip((problem.data.y - self.low) / (self.high - self.low), 0, 1)
        return problem.with_targets(places)._replace(shares=np.array([1 - self.mean, self.mean]))

    def __call__(self, outputs: NDArray) -> NDArray:
        return self.low + (self.high - self.low) * scipy.special.expit(super().__call__(outputs))

    def fitted(self, outputs: NDArray, y: NDArray, weights: NDArray) -> Self:
        """With the gain of least squares, and the offset that gives the mean of `y`."""

        def misses(numbers: NDArray) -> NDArray:
            errors = (y - replace(self, offset=numbers[0], gain=numbers[1])(outputs))[:, 0]
            return np.append(np.sqrt(weights) * errors, weights @ errors)

        start, bounds = [scipy.special.logit(self.mean), 1], ([-np.inf, 0], np.inf)
        offset, gain = scipy.optimize.least_squares(misses, start, bounds=bounds).x
        return replace(self, offset=offset, gain=gain)

    def terms(self, terms: list[Term], outputs: int, width: int) -> list[Term]:
        gate, logits = merge(
            (one.mixed(np.ones(1)) for one in super().terms(terms, 1, width)), width
        )
        one = {"bias": np.ones(()), "linear": np.zeros(width)}
        params = {"weights": np.full(1, self.high - self.low), "gate": logits, "inner": one}
        return [Term.constant(np.full(1, self.low)), Term(Gated(Linear(), gate), params)]
