"""The default fit of one target: an average of networks, and a fine level where it helps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn import detail
from jwnn.jobs.candidates import ROUNDS, SEARCH_ROWS, Candidate, Judge, blend, train_member
from jwnn.jobs.data import Data
from jwnn.jobs.parallel import Progress, in_parallel, stage
from jwnn.jobs.search import allowance, search, work
from jwnn.jobs.training import Trained
from jwnn.models import Linear, Model
from jwnn.models.fine import Fine
from jwnn.shapes import Params
from jwnn.trainers import LevenbergMarquardt

_MEMBERS = 8  # restarts to average, if the budget allows
_FINE_ROWS = 30_000
_FINE_INPUTS = 32


class Member(NamedTuple):
    share: float
    trained: Trained


class Ensemble(NamedTuple):
    members: list[Member]
    fine: tuple[Model, Params] | None
    held_out: NDArray  # what the same recipe predicted for the held-out rows of the sample


class _Detail(NamedTuple):
    kernel: detail.Kernel
    centres: NDArray
    weights: NDArray

    def predict(self, X: NDArray) -> NDArray:
        return self.kernel(X, self.centres) @ self.weights[:, None]


def fit_ensemble(
    data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> Ensemble:
    """Choose on the folds of a sample, and then train what was chosen on all of `data`."""
    sample = data.sample(SEARCH_ROWS)
    candidates = search(sample, trainer, seed, stage(progress, 0, 0.6))
    shares = blend(sample, candidates)
    chosen = [pair for pair in zip(shares, candidates, strict=True) if pair[0]]
    held_out = np.sum([share * candidate.held_out for share, candidate in chosen], axis=0)

    def detail_without(fold: int) -> NDArray:
        members = [Member(share, candidate.members[fold]) for share, candidate in chosen]
        found = _fit_detail(members, sample, sample.training(fold))
        return found.predict(sample.X[sample.held_out(fold)])

    use_fine = data.X.shape[1] <= _FINE_INPUTS
    if use_fine:
        by_fold = in_parallel(detail_without, range(sample.fold_count), stage(progress, 0.6, 0.7))
        refined = held_out + np.concatenate(by_fold)
        use_fine = Judge(sample, [held_out, refined]).clearly_better(refined, held_out)
        held_out = refined if use_fine else held_out

    members = _train_on_all(chosen, data, sample, trainer, seed, stage(progress, 0.7, 1))
    fine = None
    if use_fine:
        (found,) = in_parallel(lambda rows: _fit_detail(members, data, rows), [data.training()])
        params = Fine.assemble(found.weights, found.centres, *found.kernel)
        fine = Fine(units=len(found.centres)), params
    return Ensemble(members, fine, held_out)


def _train_on_all(
    chosen: Sequence[tuple[float, Candidate]],
    data: Data,
    sample: Data,
    trainer: LevenbergMarquardt,
    seed: int,
    progress: Progress | None,
) -> list[Member]:
    """The folds' members go on for one round, beside as many fresh restarts as are affordable."""
    rows, sampled = data.training(), sample.training()
    budget = 0.6 * allowance(len(sampled), data.X.shape[1])
    tasks: list[tuple[float, Candidate, int]] = []
    for share, candidate in chosen:
        affordable = int(share * budget / work(candidate.size, len(sampled), ROUNDS))
        count = max(len(candidate.members), min(round(share * _MEMBERS), 1 + affordable))
        count = 1 if isinstance(candidate.model, Linear) else count
        tasks += [(share / count, candidate, index) for index in range(count)]
    # Past the sample, one round on more rows may cost three times what the search was allowed.
    per_row = sum(work(candidate.size, 10**6, 1) for _, candidate, _ in tasks) / 10**6
    rows = rows[: max(len(sampled), int(5 * budget / per_row))]

    def finish(task: tuple[float, Candidate, int]) -> Member:
        share, candidate, index = task
        if index < len(candidate.members):
            trained = candidate.members[index]
        else:
            trained = train_member(
                candidate.model, trainer, seed + index, sample, sampled, ROUNDS - 1
            )
        return Member(share, train_member(trained, trainer, seed, data, rows, 1).require_finite())

    tasks.sort(key=lambda task: (task[2] < len(task[1].members), -task[1].size))  # longest first
    return in_parallel(finish, tasks, progress)


def _fit_detail(members: Sequence[Member], data: Data, rows: NDArray) -> _Detail:
    """Fit what the members leave of `rows`, less those that they took for outliers."""
    rows = rows[:_FINE_ROWS]
    X, y = data.X[rows], data.y[rows]
    residuals, trust = np.zeros(len(rows)), np.zeros(len(rows))
    for share, trained in members:
        own = y - trained.predict(X)
        residuals += share * own.ravel()
        trust += share * trained.trust(own).ravel()
    weights = np.minimum(3 * trust, 1)
    kept = weights > min(0.1, np.median(weights) / 2)
    problem = X[kept], residuals[kept], (weights * data.weights[rows])[kept]
    kernel = detail.learn_kernel(*problem)
    return _Detail(kernel, *detail.solve(kernel, *problem))
