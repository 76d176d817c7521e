"""What a kind of model is given, and what it must offer the search."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.selection.merging import Term
from jwnn.selection.view import View
from jwnn.trainers import Trainer

MOST_ROWS = 30_000  # for the kinds whose loss is not robust by itself


class Problem(NamedTuple):
    """`data` has the columns of the `view`, and little weight on outliers."""

    data: Data
    view: View
    trainer: Trainer  # for networks; one call is a round
    shares: NDArray | None = None  # of the classes, if the targets are zeros and ones

    @classmethod
    def through(
        cls, view: View, data: Data, trainer: Trainer, shares: NDArray | None = None
    ) -> Self:
        return cls(replace(data, X=view(data.X)), view, trainer, shares)

    def with_targets(self, y: NDArray, weights: NDArray | None = None) -> Self:
        weights = self.data.weights if weights is None else weights
        return self._replace(data=replace(self.data, y=y, weights=weights))


class Member(Protocol):
    """A trained model of the view's columns. For classes it gives scores."""

    def predict(self, X: NDArray) -> NDArray:
        """(rows, outputs)."""

    def terms(self) -> list[Term]: ...

    @property
    def relevance(self) -> NDArray | float:
        """How much each column counts, if it has learnt that."""


class Learner(Hashable, Protocol):
    @property
    def family(self) -> Hashable:
        """What it shares with those that differ from it only in size."""

    def fit(self, problem: Problem, rows: NDArray, seed: int, earlier: Sequence[Member]) -> Member:
        """On `rows`, which the `earlier` members have learnt too."""

    def finish(self, problem: Problem, members: Sequence[Member], seed: int) -> Sequence[Member]:
        """From the folds' `members`, those that are averaged for all rows."""


def relevance_of(members: Sequence[Member], X: NDArray, y: NDArray, weights: NDArray) -> NDArray:
    """Of each column: what the `members` have found, or else its covariance with y."""
    shares = (one.relevance / (np.sum(one.relevance) + 1e-300) for one in members)
    found = sum(shares, np.zeros(X.shape[1]))
    centred = (y - np.average(y, axis=0, weights=weights)) * weights[:, None]
    return found if found.any() else ((X.T @ centred) ** 2).sum(1)
