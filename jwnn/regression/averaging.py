"""The default fit of one target: an average of networks, and a fine level where it helps."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.models import Linear, Model
from jwnn.regression import kernel_ridge
from jwnn.regression.candidates import allowance, first_table, line_first, successors, work
from jwnn.regression.consensus import agreeing, without_gross_outliers
from jwnn.regression.fine_level import MOST_INPUTS, fit_level
from jwnn.regression.members import ROUNDS, SEARCH_ROWS, Member, average
from jwnn.regression.scoring import CappedSquares, judge
from jwnn.selection import stacking
from jwnn.selection.search import search
from jwnn.selection.training import train_rounds
from jwnn.selection.trials import Survivor, TableTrials, survivors
from jwnn.trainers import LevenbergMarquardt

_MEMBERS = 24  # networks to average, if the budget allows
_FEW_ROWS = 2000

Chosen = list[tuple[float, Survivor]]  # with each one's share of the average


class Average(NamedTuple):
    members: list[Member]
    levels: list[tuple[Model, Params]]
    held_out: NDArray  # what the same recipe predicted for the held-out rows of the sample


def fit_average(
    data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> Average:
    """Choose on the folds of a sample, and then train what was chosen on all of `data`."""
    sample = data.sample(SEARCH_ROWS)
    trials, table = TableTrials(sample, trainer, seed, judge), first_table(data.size.inputs)
    # One rung: a line and two networks are too few to halve, and σ falls until the last round.
    pool = search(trials, table, [ROUNDS], partial(successors, sample), stage(progress, 0, 0.45))
    candidates = line_first(pool)
    shares = _stacked(sample, [candidate.held_out for candidate in candidates])
    chosen = [pair for pair in zip(shares, candidates, strict=True) if pair[0]]
    chosen = _with_restarts(chosen, sample, trainer, seed + 100, stage(progress, 0.45, 0.7))
    line = [(1.0, candidates[0])]

    # Narrow units refine the average. With few rows, wide ones on a line can rival it.
    refinable = data.X.shape[1] <= MOST_INPUTS
    rivalled = refinable and len(sample.X) <= _FEW_ROWS and shares[0] < 1

    def predictions(fold: int) -> NDArray:
        """Of the networks alone, with narrow units, and of the line with wide ones."""
        networks, rows = agreeing(_members(chosen, fold), sample.X), sample.training(fold)
        X = sample.X[sample.held_out(fold)]
        found = [average(networks, X)] * 3
        if refinable:
            narrow = fit_level(networks, networks, kernel_ridge.NARROW, sample, rows)
            found[1] = found[0] + narrow.predict(X)
        if rivalled:
            base = _members(line, fold)
            wide = fit_level(base, networks, kernel_ridge.WIDE, sample, rows)
            found[2] = average(base, X) + wide.predict(X)
        return np.array(found)

    by_fold = in_parallel(predictions, range(sample.fold_count), stage(progress, 0.7, 0.85))
    held_out = np.concatenate(by_fold, axis=1)
    plain, narrow, wide = _stacked(sample, list(held_out))

    networks = _train_on_all(chosen, data, trainer, seed, stage(progress, 0.85, 1))
    base = _train_on_all(line, data, trainer, seed, None) if wide else []
    members = [Member((plain + narrow) * share, trained) for share, trained in networks]
    members += [Member(wide * share, trained) for share, trained in base]
    wanted = [(narrow, networks, kernel_ridge.NARROW), (wide, base, kernel_ridge.WIDE)]
    levels = in_parallel(
        lambda one: fit_level(one[1], networks, one[2], data, data.training()).as_model(one[0]),
        [one for one in wanted if one[0]],
    )
    return Average(members, levels, np.tensordot([plain, narrow, wide], held_out, 1))


def _stacked(data: Data, predictions: list[NDArray]) -> NDArray:
    return stacking.shares(predictions, CappedSquares(data, predictions))


def _with_restarts(
    chosen: Chosen, data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> Chosen:
    """Each chosen network splits its share with as many restarts as are affordable.

    They leave out folds too, so that held-out errors show what averaging gains.
    """
    rows = len(data.training(0))
    budget = 0.6 * allowance(rows, data.X.shape[1]) / data.fold_count
    models: list[Model] = []
    for share, candidate in chosen:
        wanted = round(share * _MEMBERS / data.fold_count) - 1
        affordable = int(share * budget / work(candidate.size, rows, ROUNDS))
        if not isinstance(candidate.model, Linear):
            models += [candidate.model] * min(wanted, affordable)
    cleaner = without_gross_outliers(data, _members(chosen))
    trials = TableTrials(cleaner, trainer, seed, judge)
    restarts = survivors(search(trials, models, [ROUNDS], progress=progress))
    groups = [
        [first, *(one for one in restarts if one.model == first.model)] for _, first in chosen
    ]
    pairs = zip(chosen, groups, strict=True)
    return [(share / len(group), one) for (share, _), group in pairs for one in group]


def _train_on_all(
    chosen: Chosen, data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> list[Member]:
    """Every member goes on for one round with all the rows, or with as many as are affordable."""
    per_row = sum(len(one.members) * work(one.size, 10**6, 1) for _, one in chosen) / 10**6
    affordable = int(3 * allowance(SEARCH_ROWS, data.X.shape[1]) / per_row)
    rows = data.training()[: max(2 * SEARCH_ROWS, affordable)]

    def finish(member: Member) -> Member:
        trained = train_rounds(member.trained, trainer, seed, data, rows, rounds=1)
        return Member(member.share, trained.require_finite())

    return agreeing(in_parallel(finish, _members(chosen), progress), data.X)


def _members(chosen: Chosen, fold: int | None = None) -> list[Member]:
    """Those that left out `fold`, or all."""
    if fold is not None:
        return [Member(share, candidate.members[fold]) for share, candidate in chosen]
    return [Member(share / len(one.members), own) for share, one in chosen for own in one.members]
