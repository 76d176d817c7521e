"""Rows that a fit rejects, but that agree with each other in one region, are signal.

Outliers cannot be told from their inputs. Where rejected rows can, on rows held out, a gate marks
the region, and a second robust fit learns what they have in common.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn._support.parallel import in_parallel
from jwnn.data.dataset import NEVER, Data
from jwnn.models.links import Gated
from jwnn.regression.inliers import Judge, Pilot, pilot
from jwnn.selection.levels.base import Problem
from jwnn.selection.levels.kernels import Solved
from jwnn.selection.levels.trees import Forest, Trees
from jwnn.selection.merging import Term, merge

_MOST_REGIONS = 3
_FEWEST_ROWS = 6
_TURNS = 3
_RUN_SHARE = 0.8  # of the rows in a band that are taken to be rejected
_CHANCE = 1e-4  # that outliers are foretold as well as this
_AGREEMENT = 8  # times the median error of the second fit
_ROUGH, _SHARP = Trees(32, step_size=0.15), Trees(192, step_size=0.3, softness=0.003)
_STEEPNESS = 6.0  # times the gate's logit, so that a row is on one side or the other


class Region(NamedTuple):
    gate: Forest
    inner: Solved
    held_out: NDArray  # what it adds at each row, by a gate and a fit that left the row out

    def predict(self, X: NDArray) -> NDArray:
        return _opening(self.gate.predict(X)) * self.inner.predict(X)

    def term(self, width: int) -> Term:
        (gate, gate_params), (inner, inner_params) = (
            merge((term.mixed(np.full(1, gain)) for term in member.terms()), width)
            for gain, member in ((_STEEPNESS, self.gate), (1.0, self.inner))
        )
        params = {"weights": np.ones(1), "gate": gate_params, "inner": inner_params}
        return Term(Gated(inner, gate), params)


def without_regions(judge: Judge, problem: Problem, seed: int) -> tuple[Judge, Pilot, list[Region]]:
    """A judge of the target less what any regions add to it, and a pilot fit of that."""
    regions: list[Region] = []
    while True:
        first = pilot(judge, problem, judge.data.training(), seed)
        region = len(regions) < _MOST_REGIONS and _find_region(judge, problem, first, seed)
        if not region:
            return judge, first, regions
        regions.append(region)
        rest = replace(judge.data, y=judge.data.y - region.predict(problem.data.X))
        judge = judge._replace(data=rest)


def _find_region(judge: Judge, problem: Problem, first: Pilot, seed: int) -> Region | None:
    """Of the rows that `first` rejects. `problem` has the same rows, in the view."""
    data, X = judge.data, problem.data.X
    rows, rejected = data.training(), first.trust < 0.5
    is_held = data.split.folds[rows] != NEVER
    if rejected.sum() < _FEWEST_ROWS or not (found := _foretold(problem, rejected, seed)):
        return None

    (agreeing, nearby), errors = found, np.zeros_like(data.y)
    errors[rows] = data.y[rows] - first.left_out
    judge = judge._replace(data=replace(data, y=errors))
    for turn in range(_TURNS):
        if len(core := rows[agreeing]) < _FEWEST_ROWS:
            return None
        second = pilot(judge, problem, core, seed, vetted=turn > 0)
        added = second.solved.predict(X)
        added[core] = second.left_out
        missed = np.abs(errors - added)[:, 0]
        tolerance = np.minimum(_AGREEMENT * np.median(missed[core]), 0.9 * np.abs(errors[:, 0]))
        agreeing = nearby & (missed < tolerance)[rows]
    # Rows that neither fit explains say nothing of where the region ends.
    explained = agreeing | ~rejected
    sides = _labelled(problem, agreeing, explained, share=0.5)
    sharp = _held_out(data, _logits(_SHARP, sides, seed))
    if not _mostly(agreeing[(sharp[rows] > 0) & is_held & explained]):
        return None
    gate = _SHARP.fit(sides, rows, seed, [])
    return Region(gate, second.solved, _opening(sharp)[:, None] * added)


def _foretold(problem: Problem, rejected: NDArray, seed: int) -> tuple[NDArray, NDArray] | None:
    """The `rejected` rows that their inputs give away, if those are more than chance would give.

    With them come the rows that may belong too, such as those on the flanks of a peak.
    """
    data, rows, share = problem.data, problem.data.training(), rejected.mean()
    labelled = _labelled(problem, rejected, 1.0, share)
    # Where a row is rejected a third of the way from as often as others to always.
    likely = scipy.special.logit((1 + 2 * share) / 3) - scipy.special.logit(share)
    bands = [_band(labelled.data, data.training(fold)) for fold in range(data.fold_count)]
    logits = np.where(bands, np.inf, _logits(_ROUGH, labelled, seed))
    foretold = _held_out(data, logits)[rows] > likely
    hits = rejected[foretold & (data.split.folds[rows] != NEVER)]
    if scipy.special.bdtrc(hits.sum() - 1, len(hits), share) > _CHANCE:
        return None
    return rejected & foretold, logits.max(0)[rows] > np.where(rejected, likely, 0)


def _band(data: Data, rows: NDArray) -> NDArray:
    """Marks the stretch of one column in which `rows` are labelled most densely.

    Trees miss a narrow one, since neither of its edges gains anything without the other.
    """
    X, labels = data.X[rows], data.y[rows, 0]
    share = (labels.sum() + 1) / (len(rows) + 2)
    nats = np.log(np.where(labels, _RUN_SHARE / share, (1 - _RUN_SHARE) / (1 - share)))
    order = np.argsort(X, axis=0, kind="stable")
    totals = np.cumsum(nats[order], axis=0)
    rises = totals - np.minimum.accumulate(totals)
    last, column = np.unravel_index(rises.argmax(), rises.shape)
    first = min(totals[: last + 1, column].argmin() + 1, last)
    low, high = X[order[[first, last], column], column]
    return (low <= data.X[:, column]) & (data.X[:, column] <= high) & (low < high)


def _labelled(problem: Problem, labels: NDArray, weights: NDArray | float, share: float) -> Problem:
    """With `labels` for its training rows. A logit of 0 stands for their `share`."""
    y, counts = np.zeros_like(problem.data.y), np.zeros_like(problem.data.weights)
    y[problem.data.training(), 0], counts[problem.data.training()] = labels, weights
    return problem.with_targets(y, counts)._replace(shares=np.array([1 - share, share]))


def _logits(trees: Trees, problem: Problem, seed: int) -> NDArray:
    """For all rows, by the trees that left out each fold: (folds, rows)."""
    data = problem.data

    def without(fold: int) -> NDArray:
        return trees.fit(problem, data.training(fold), seed + fold, []).predict(data.X)[:, 0]

    return np.array(in_parallel(without, range(data.fold_count)))


def _held_out(data: Data, by_fold: NDArray) -> NDArray:
    """Each row's from its own fold, or from the first if it has none."""
    return by_fold[np.maximum(data.split.folds, 0), np.arange(len(data.X))]


def _mostly(hits: NDArray) -> bool:
    """Whether more than half are hits, by two standard errors."""
    return bool(2 * hits.sum() - len(hits) > 2 * np.sqrt(len(hits)))


def _opening(logits: NDArray) -> NDArray:
    return scipy.special.expit(_STEEPNESS * logits)
