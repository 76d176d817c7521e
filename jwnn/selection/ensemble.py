"""The stacked contenders: trained on all rows, and made into one model with bounded trends."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress
from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.models import Model
from jwnn.models.views import Bounded
from jwnn.selection import stacking
from jwnn.selection.contest import Contender, finished
from jwnn.selection.levels.base import Problem
from jwnn.selection.merging import Term, merge
from jwnn.selection.view import View

_EDGE_ROWS = 3000  # for all inputs together
_LEAST_MARGIN = 0.05  # of an input's range


class Ensemble(NamedTuple):
    shares: list[float]
    contenders: list[Contender]

    @classmethod
    def stacked(cls, contenders: list[Contender], score: stacking.Score) -> Self:
        shares = stacking.shares([one.held_out for one in contenders], score)
        return cls(shares[shares > 0].tolist(), [contenders[k] for k in np.flatnonzero(shares)])

    @property
    def held_out(self) -> NDArray:
        return np.tensordot(self.shares, [one.held_out for one in self.contenders], 1)

    def predict(self, fold: int, X: NDArray) -> NDArray:
        """By the members that left out `fold`, from the view's columns."""
        return np.tensordot(self.shares, [one.predict(fold, X) for one in self.contenders], 1)

    def finished(self, problem: Problem, seed: int, progress: Progress | None) -> Self:
        """With members that have learnt all the training rows of `problem`, as their one fold."""
        return self._replace(contenders=finished(self.contenders, problem, seed, progress))

    def terms(self, problem: Problem) -> list[Term]:
        """Of a `finished` ensemble."""
        outputs, width = problem.data.y.shape[1], problem.data.X.shape[1]
        found: list[Term] = []
        for share, (candidate, (members,), *_) in zip(*self, strict=True):
            gains = np.eye(outputs) / len(members)
            terms = [term.mixed(gains) for member in members for term in member.terms()]
            terms = candidate.link.terms(terms, outputs, width)
            found += [term.mixed(share * np.eye(outputs)) for term in terms]
        return found

    def edge_evidence(
        self, data: Data, view: View, likelihood: Callable[[NDArray, NDArray], NDArray]
    ) -> NDArray:
        """In nats, (2, inputs), that a trend goes on to each end of each input.

        It is what the outermost held-out rows lose if the trend stops before them. `data` has its
        own columns, and `likelihood` gives the logarithm for predictions of some held-out rows.
        """
        held = data.all_held_out()
        count = int(np.clip(_EDGE_ROWS // (2 * len(view.ranked) + 1), 2, max(len(held) // 10, 2)))
        edges, moved = [], []
        for side, column in np.ndindex(2, len(view.ranked)):
            values = data.X[held, view.ranked[column]]
            order = np.argsort(-values if side else values, kind="stable")[: count + 1]
            edges.append(order[:-1])
            moved.append(data.X[held[order[:-1]]])
            moved[-1][:, view.ranked[column]] = values[order[-1]]
        evidence = np.zeros((2, data.X.shape[1]))
        if not edges or len(held) <= count:
            return evidence
        X, rows = view(np.vstack(moved)), np.concatenate(edges)
        stopped, folds = self.held_out[rows], data.split.folds[held[rows]]
        for fold in np.unique(folds):
            stopped[folds == fold] = self.predict(fold, X[folds == fold])
        lost = likelihood(self.held_out[rows], rows) - likelihood(stopped, rows)
        evidence[:, list(view.ranked)] = lost.reshape(2, -1, count).sum(-1)
        return evidence


def assembled(
    terms: list[Term], data: Data, view: View, evidence: NDArray, limits: NDArray
) -> tuple[Model, Params]:
    """One model of the columns of `data`, whose outputs stay within `limits`.

    A trend goes on beyond the data for a tenth of their range for each standard error by which
    the `evidence` at that edge bears it out.
    """
    if all(
        term.columns is not None and not np.isin(term.columns, view.ranks).any() for term in terms
    ):
        view = view._replace(ranked=())
    model, params = view.around(*merge(terms, len(view.sources)))
    X = data.X[data.training()]
    low, high = X.min(0), X.max(0)
    reach = np.maximum(np.sqrt(2 * np.maximum(evidence, 0)) / 10, _LEAST_MARGIN)
    margins = reach * np.where(high > low, high - low, 1)
    fixed = {"low": low, "high": high, "margins": margins, "limits": limits}
    return Bounded(model).around(params, fixed)
