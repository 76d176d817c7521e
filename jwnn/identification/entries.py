"""Structures in the search: how each starts, trains and is judged without a block of time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.identification import realisation
from jwnn.identification.folds import Fold
from jwnn.identification.plans import Plan
from jwnn.identification.scoring import error
from jwnn.identification.segments import ALL
from jwnn.identification.settling import COARSE, Outcome
from jwnn.identification.structures import NARX, Structure, extended, starting
from jwnn.identification.trials import SegmentSet, Trial
from jwnn.selection.search import Pool, Slot

# A record that shows an oscillation or an instability outweighs this factor on the error.
_RESTLESS = 2.0


class Entry(NamedTuple):
    """A trial with its predictions for the held-out segments, and their error."""

    trial: Trial
    begun: Trial  # as it entered the search
    predicted: NDArray = np.zeros(0)
    error: float = np.inf
    score: float = np.inf  # the error, raised for size as far as chance could have lowered it
    unrest: float = 1.0  # the factor in that for not settling

    @property
    def structure(self) -> Structure:
        return self.trial.structure

    def trained(self, fold: Fold, rounds: int) -> Entry:
        trial = self.trial.trained(fold.training, rounds, fold.plan.horizon)
        if trial.diverged:
            return Entry(trial, self.begun)
        predicted = trial.run(fold.judging)[1]
        entry = Entry(trial, self.begun, predicted, error(fold.judging, predicted))
        return entry.probed(fold.training, fold.plan).scored(fold.plan)

    def probed(self, segments: SegmentSet, plan: Plan, levels: int = COARSE) -> Entry:
        is_restless = plan.should_settle and self.trial.held(segments, levels) is Outcome.RESTLESS
        return self._replace(unrest=_RESTLESS if is_restless else 1.0)

    def scored(self, plan: Plan) -> Entry:
        return self._replace(score=self.error * plan.penalty(self.structure) * self.unrest)


class PlantTrials(NamedTuple):
    folds: list[Fold]
    seed: int = 0
    lines: Pool[Entry] | None = None  # linear models that were searched before
    threads: int | None = None

    @property
    def fold_count(self) -> int:
        return len(self.folds)

    def begin(self, candidate: Structure, slot: Slot, earlier: Sequence[Entry]) -> Entry:
        """A structure not yet tried builds on the best of the `earlier` ones that it extends."""
        fold, rng = self.folds[slot.fold], np.random.default_rng([self.seed, *slot])
        parents = [one for one in earlier if candidate.extends(one.structure)]
        parent = min(parents, key=lambda one: one.error, default=None)
        untried = all(one.structure != candidate for one in earlier)
        if untried and parent and not parent.trial.diverged:
            trial = Trial(candidate, extended(parent.trial.params, candidate, rng))
        elif candidate.form == NARX:
            trial = _from_least_squares(candidate, fold, rng)
        else:
            trial = _from_line(candidate, fold, rng, self.lines[slot.fold] if self.lines else ())
        return Entry(trial, trial)

    def train(self, entry: Entry, slot: Slot, rounds: int) -> Entry:
        return entry.trained(self.folds[slot.fold], rounds)


def _from_least_squares(structure: Structure, fold: Fold, rng: np.random.Generator) -> Trial:
    lags = structure.order, structure.input_lags, structure.delays
    system = realisation.autoregression(fold.records, fold.chosen, *lags)
    trial = Trial(structure, starting(structure, system, rng))
    # One step ahead first. Each longer run then starts where it does not diverge.
    for horizon in (0, 8, 40) if fold.plan.horizon == ALL else (0, 0, 3):
        trial = trial.trained(fold.training, 1, horizon)
    return trial


def _from_line(
    structure: Structure, fold: Fold, rng: np.random.Generator, lines: Sequence[Entry]
) -> Trial:
    linear = structure._replace(channels=0, units=0, polynomial=False)
    known = (one.begun for one in lines if one.structure == linear)
    line = next(known, None) or _from_subspace(linear, fold)
    if line.diverged or not structure.channels:
        return line._replace(structure=structure)
    return Trial(structure, starting(structure, line.as_system(fold.training), rng))


def _from_subspace(structure: Structure, fold: Fold) -> Trial:
    """A linear state-space model, trained from the best of a few estimates."""
    order, longest = structure.order, max(structure.order, fold.plan.usual_run // 8)

    def estimate(horizon: int, ridge: float) -> Trial:
        settings = order, structure.delays, min(horizon, longest), ridge
        system = realisation.subspace(fold.records, fold.chosen, *settings)
        return Trial(structure, starting(structure, system, np.random.default_rng(0)))

    starts = estimate(order + 1, 1e-12), estimate(order + 8, 1e-12), estimate(10, 1e-3)
    best = min(starts, key=lambda one: error(fold.training, one.run(fold.training)[1]))
    return best.trained(fold.training, 2)
