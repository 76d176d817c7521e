"""The fit that needs no settings: an ensemble for each target, merged into one model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.data.dataset import Data
from jwnn.noise.bounds import Bounds
from jwnn.noise.distribution import Noise
from jwnn.regression.inliers import Judge, Pilot, pilot
from jwnn.regression.regions import Region, find_region
from jwnn.regression.reporting import Findings
from jwnn.regression.scoring import Squares
from jwnn.scales import Learnt
from jwnn.selection.contest import SEARCH_ROWS, contest
from jwnn.selection.ensemble import Ensemble, assembled
from jwnn.selection.levels.base import MOST_ROWS, Problem
from jwnn.selection.levels.networks import Moved
from jwnn.selection.links import Link, Logistic, Warping
from jwnn.selection.merging import Term
from jwnn.selection.runs import Trained
from jwnn.selection.view import LEAST_SKEW, View, fit_warp, skew
from jwnn.trainers import LevenbergMarquardt

# Networks train in short rounds of one compiled program, so that any length costs no compiling.
# From a large σ a network is smooth before it is detailed.
TRAINER = LevenbergMarquardt(epochs=10, scale=Learnt(3.0))
_MOST_REGIONS = 3
_LEAST_MASS = 0.25  # of the rows on the bounds, for a logistic link
_NEAR = 0.5  # of the target's spread


class _Target(NamedTuple):
    terms: list[Term]
    limits: NDArray
    evidence: NDArray  # that trends go on at the inputs' edges
    held_out: NDArray  # for the held-out rows of the sample
    linear: NDArray  # the line's, likewise
    curve: NDArray


def fit_default(
    data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> tuple[Trained, Findings]:
    """Each target has its own search, since one may be simple and the next not."""
    view, targets = View.of(data), data.by_target()

    def one(index: int) -> _Target:
        part = stage(progress, index / len(targets), (index + 1) / len(targets))
        own = replace(targets[index], output_shape=(1,))
        # Members take consecutive seeds, which fits with different seeds must not share.
        return _fit_target(own, view, own.scaling.convert(trainer), 1000 * seed, part)

    found = in_parallel(one, range(len(targets)), threads=1)
    selectors = np.eye(len(found)).reshape(-1, *data.output_shape, 1)
    terms = [
        term.mixed(own) for own, one in zip(selectors, found, strict=True) for term in one.terms
    ]
    limits = np.transpose([one.limits for one in found]).reshape(2, *data.output_shape)
    evidence = np.max([one.evidence for one in found], axis=0)
    model, params = assembled(terms, data, view, evidence, limits)
    held_out, linear = (
        np.hstack([one.held_out for one in found]),
        np.hstack([one.linear for one in found]),
    )
    findings = Findings(data.sample(SEARCH_ROWS), held_out, linear, [])
    return Trained(model, params, None, False, found[-1].curve), findings


def _fit_target(
    data: Data, view: View, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> _Target:
    """Choose on the folds of a sample, and then train what was chosen on all of `data`."""

    def posed(data: Data) -> Problem:
        return Problem(replace(data, X=view(data.X)), view, trainer)

    sample = data.sample(SEARCH_ROWS)
    problem, held = posed(sample), sample.all_held_out()
    judge, first, regions = _without_regions(Judge(sample, trainer.loss), problem, seed)
    y, trust = judge.data.y, np.ones(len(sample.X))
    trust[sample.training()] = first.trust
    if len(given := np.flatnonzero(~sample.trainable)):
        trust[given] = judge.review(given, first.solved.predict(problem.data.X[given]))[1]

    def scored(noise: Noise) -> Squares:
        weights = sample.weights[held] * trust[held] + 1e-300
        return Squares(y[held], weights, noise.limits, sample.held_out_are_typical)

    problem, score = problem.with_targets(y, sample.weights * trust), scored(first.noise)
    links = _links(y[trust > 0.5, 0], first.noise.bounds) if score.typical else [Link()]
    contenders = contest(
        problem,
        links,
        score,
        seed,
        stage(progress, 0.1, 0.85),
    )
    # The ensemble explains more than the pilot did, and so tells outliers better.
    found = Ensemble.stacked(contenders, score).held_out
    noise, reviewed = judge.review(held, found)
    # Its folds leave out more rows than the pilot did, so a near miss may be for want of those.
    is_near = np.abs(y[held] - found)[:, 0] < _NEAR
    trust[held] = np.maximum(reviewed, is_near * trust[held])
    score = scored(noise)
    ensemble = Ensemble.stacked(contenders, score)

    if len(data.X) == len(sample.X):
        whole = problem.with_targets(y, sample.weights * trust)
    else:
        whole = posed(data)
        y = data.y - sum(region.predict(whole.data.X) for region in regions)
        early, weights = data.training()[:MOST_ROWS], data.weights.copy()
        predicted = ensemble.predict(0, whole.data.X[early])
        judge = judge._replace(data=replace(data, y=y))
        weights[early] *= judge.trust(noise, early, predicted, data.with_gaps(early))
        whole = whole.with_targets(y, weights)
    terms = ensemble.terms(whole, seed, stage(progress, 0.85, 1))
    terms += [region.term(whole.data.X.shape[1]) for region in regions]

    variance = np.average(score.losses(ensemble.held_out), weights=score.weights)

    def likelihood(predicted: NDArray, rows: NDArray) -> NDArray:
        return -score.weights[rows] * (score.y[rows] - predicted)[:, 0] ** 2 / (2 * variance)

    evidence = ensemble.edge_evidence(sample, view, likelihood)
    # The bounds were found for the target less its regions. A hair inside, rounding keeps them.
    limits = score.limits + np.array([1e-9, -1e-9]) if not regions else np.array([-np.inf, np.inf])
    held_out = np.clip(
        ensemble.held_out + sum(region.held_out[held] for region in regions), *limits
    )
    return _Target(terms, limits, evidence, held_out, contenders[0].held_out, _curve(ensemble))


def _without_regions(
    judge: Judge, problem: Problem, seed: int
) -> tuple[Judge, Pilot, list[Region]]:
    """A judge of the target less what any regions add to it, and a pilot fit of that."""
    regions: list[Region] = []
    while True:
        first = pilot(judge, problem, judge.data.training(), seed)
        region = len(regions) < _MOST_REGIONS and find_region(judge, problem, first, seed)
        if not region:
            return judge, first, regions
        regions.append(region)
        rest = replace(judge.data, y=judge.data.y - region.predict(problem.data.X))
        judge = judge._replace(data=rest)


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
