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
    rows = data.training()
    rejected = first.trust < 0.5
    if rejected.sum() < _FEWEST_ROWS:
        return None

    is_held = data.split.folds[rows] != NEVER
    share = rejected.mean()
    rough = _logits(_ROUGH, _labelled(problem, rejected, 1.0, share), seed)
    # Positive where a row is rejected a third of the way from as often as others to always.
    rough -= scipy.special.logit((1 + 2 * share) / 3) - scipy.special.logit(share)
    foretold = _held_out(data, rough)[rows] > 0
    hits = rejected[foretold & is_held]
    if scipy.special.bdtrc(hits.sum() - 1, len(hits), share) > _CHANCE:
        return None

    errors = np.zeros_like(data.y)
    errors[rows] = data.y[rows] - first.left_out
    core = rows[rejected & foretold]
    second = pilot(judge._replace(data=replace(data, y=errors)), problem, core, seed)
    added = second.solved.predict(X)
    added[core] = second.left_out
    missed = np.abs(errors - added)[:, 0]
    tolerance = np.minimum(_AGREEMENT * np.median(missed[core]), np.abs(errors[:, 0]) / 2)
    agreeing = rejected & ((missed < tolerance) & (rough.max(0) > 0))[rows]
    # Rows that neither fit explains say nothing of where the region ends.
    explained = agreeing | ~rejected
    sides = _labelled(problem, agreeing, explained, share=0.5)
    sharp = _held_out(data, _logits(_SHARP, sides, seed))
    if not _mostly(agreeing[(sharp[rows] > 0) & is_held & explained]):
        return None
    gate = _SHARP.fit(sides, rows, seed, [])
    return Region(gate, second.solved, _opening(sharp)[:, None] * added)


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
