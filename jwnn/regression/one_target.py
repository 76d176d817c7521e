"""The default fit of one target: find its inliers, choose on a sample, and train on all rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, stage
from jwnn.data.dataset import NEVER, Data
from jwnn.noise.bounds import Bounds
from jwnn.noise.distribution import Noise
from jwnn.regression.inliers import Judge, Pilot
from jwnn.regression.regions import without_regions
from jwnn.regression.scoring import Squares
from jwnn.selection.contest import SEARCH_ROWS, Contender, contest
from jwnn.selection.ensemble import Ensemble
from jwnn.selection.levels.base import MOST_ROWS, Problem
from jwnn.selection.levels.networks import Moved
from jwnn.selection.links import Link, Logistic, Warping
from jwnn.selection.merging import Term
from jwnn.selection.rematch import rematch, with_spare_rows
from jwnn.selection.view import LEAST_SKEW, View, fit_warp, skew
from jwnn.trainers import LevenbergMarquardt

_LEAST_MASS = 0.25  # of the rows on the bounds, for a logistic link
_NEAR = 0.5  # of the target's spread
_INWARDS = np.array([1e-9, -1e-9])  # so that no rounding takes a prediction past a bound


class TargetFit(NamedTuple):
    terms: list[Term]
    limits: NDArray
    evidence: NDArray  # that trends go on at the inputs' edges
    held_out: NDArray  # for the held-out rows of the sample
    linear: NDArray  # the line's, likewise
    curve: NDArray


class _Choice(NamedTuple):
    contenders: list[Contender]  # the line first
    ensemble: Ensemble
    score: Squares
    noise: Noise
    trust: NDArray  # in each row of the sample


def fit_target(
    data: Data, view: View, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> TargetFit:
    sample = data.sample(SEARCH_ROWS)
    problem, held = Problem.through(view, sample, trainer), sample.all_held_out()
    judge, first, regions = without_regions(Judge(sample, trainer.loss), problem, seed)
    contenders, ensemble, score, noise, trust = _choose(judge, problem, first, seed, progress)

    spared, last = with_spare_rows(data), stage(progress, 0.85, 1)
    if len(data.X) == len(sample.X):
        whole = problem.with_targets(judge.data.y, sample.weights * trust)
    else:
        whole = Problem.through(view, spared or data, trainer)
        rest = replace(data, y=data.y - sum(region.predict(whole.data.X) for region in regions))
        whole = _vetted(whole, Judge(rest, trainer.loss), ensemble, noise)
    if spared:
        spare = spared.held_out(0)
        again = Squares(whole.data.y[spare], whole.data.weights[spare], score.limits, True)
        final = rematch(contenders, ensemble, whole, again, seed, last)
    else:
        final = ensemble.finished(whole, seed, last)
    terms = final.terms(whole) + [region.term(whole.data.X.shape[1]) for region in regions]
    if data.held_out_are_typical:
        terms += _offset(final, whole.data, score.limits)

    held_out = ensemble.held_out + sum(region.held_out[held] for region in regions)
    if regions:  # so far, the bounds are those of the target less its regions
        noise = Judge(sample, trainer.loss).review(held, held_out)[0]
    limits = noise.limits + _INWARDS
    evidence = ensemble.edge_evidence(sample, view, score.likelihood(ensemble.held_out))
    held_out, linear = np.clip(held_out, *limits), contenders[0].held_out
    return TargetFit(terms, limits, evidence, held_out, linear, _curve(ensemble))


def _vetted(whole: Problem, judge: Judge, ensemble: Ensemble, noise: Noise) -> Problem:
    """A table that is larger than its sample, with little weight on outliers.

    Only networks train on later rows, and they are robust by themselves.
    """
    rows = np.union1d(whole.data.training()[:MOST_ROWS], whole.data.held_out(0)[:MOST_ROWS])
    predicted, weights = ensemble.predict(0, whole.data.X[rows]), judge.data.weights.copy()
    weights[rows] *= judge.trust(noise, rows, predicted, judge.data.with_gaps(rows))
    return whole.with_targets(judge.data.y, weights)


def _offset(final: Ensemble, data: Data, limits: NDArray) -> list[Term]:
    """Offsets give the held-out rows their mean. This gives the other rows their say in it."""
    rows, held = data.training()[:MOST_ROWS], data.all_held_out()
    others = rows[data.split.folds[rows] == NEVER]
    if not len(others):
        return []
    errors = data.y[others] - np.clip(final.predict(0, data.X[others]), *limits)
    return [
        Term.constant(data.weights[others] @ errors / data.weights[np.union1d(rows, held)].sum())
    ]


def _choose(
    judge: Judge, problem: Problem, first: Pilot, seed: int, progress: Progress | None
) -> _Choice:
    """Search under the pilot's trust in each row, revise that, and stack again."""
    data, held = judge.data, judge.data.all_held_out()
    trust = np.ones(len(data.X))
    trust[data.training()] = first.trust
    if len(given := np.flatnonzero(~data.trainable)):
        trust[given] = judge.review(given, first.solved.predict(problem.data.X[given]))[1]

    def scored(noise: Noise) -> Squares:
        weights = data.weights[held] * trust[held] + 1e-300
        return Squares(data.y[held], weights, noise.limits, data.held_out_are_typical)

    problem, score = problem.with_targets(data.y, data.weights * trust), scored(first.noise)
    links = _links(data.y[trust > 0.5, 0], first.noise.bounds) if score.typical else [Link()]
    contenders = contest(problem, links, score, seed, stage(progress, 0.1, 0.85))
    # The ensemble explains more than the pilot did, and so tells outliers better.
    found = Ensemble.stacked(contenders, score).held_out
    noise, reviewed = judge.review(held, found)
    # Its folds leave out more rows than the pilot did, so a near miss may be for want of those.
    is_near = np.abs(data.y[held] - found)[:, 0] < _NEAR
    trust[held] = np.maximum(reviewed, is_near * trust[held])
    score = scored(noise)
    return _Choice(contenders, Ensemble.stacked(contenders, score), score, noise, trust)


def _links(inliers: NDArray, bounds: Bounds | None) -> list[Link]:
    """The target as it is, and on another scale if it has a point mass or is skewed."""
    low, high = inliers.min(), inliers.max()
    if bounds and low < high and np.mean(bounds.holds(inliers)) > _LEAST_MASS:
        return [Link(), Logistic(low, high, (inliers.mean() - low) / (high - low))]
    if len(np.unique(inliers)) <= 5 or abs(skew(inliers)) < LEAST_SKEW / 2:
        return [Link()]
    warp = fit_warp(inliers)
    low, high = warp(low), warp(high)
    return [Link(), Warping(warp, (low - (high - low) / 50, high + (high - low) / 50))]


def _curve(ensemble: Ensemble) -> NDArray:
    """Of the leading network, if there is one."""
    ranked = sorted(zip(*ensemble, strict=True), key=lambda pair: -pair[0])
    members = (contender.members[0][0] for _, contender in ranked)
    return next((one.trained.curve for one in members if isinstance(one, Moved)), np.zeros(0))
