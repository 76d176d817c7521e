"""Which structures enter the search, and when: linear ones first, then networks."""

from functools import partial
from typing import NamedTuple

import numpy as np

from jwnn._support.errors import DivergenceError
from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.identification.entries import Entry, PlantTrials
from jwnn.identification.folds import Fold
from jwnn.identification.plans import Plan
from jwnn.identification.scoring import persistence
from jwnn.identification.settling import Outcome
from jwnn.identification.structures import Structure
from jwnn.selection.search import Pool, search, standings

_SIMPLER = 1.02  # a larger linear model must beat a smaller one by this factor


class Found(NamedTuple):
    folds: list[Fold]
    line: list[Entry]  # the best linear structure, in each fold
    networks: Pool[Entry]  # best first


def try_structures(folds: list[Fold], plan: Plan, seed: int, progress: Progress | None) -> Found:
    lines, delays = _try_lines(folds, plan, stage(progress, 0, 0.3))
    line = _simplest_good(lines)
    if plan.signals.inputs:
        lasting = [persistence(f.judging, e.predicted) for f, e in zip(folds, line, strict=True)]
        plan = plan._replace(persistence=float(np.median(lasting)), should_settle=True)
        folds = [fold.replanned(plan) for fold in folds]
        lines = in_parallel(_judged_again, zip(folds, lines, strict=True))
        line = _simplest_good(lines)
        held = in_parallel(lambda k: line[k].trial.held(folds[k].training), range(len(folds)))
        plan = plan._replace(should_settle=Outcome.RESTS in held)
        folds = [fold._replace(plan=plan) for fold in folds]
    delays = list(dict.fromkeys([line[0].structure.delays, *delays]))
    by_delay = [plan.nonlinear(own, line[0].structure) for own in delays]
    # An uncertain delay goes to every other structure.
    table = [own[k % len(own)] for k, own in enumerate(zip(*by_delay, strict=True))]
    rungs, generations = ((3, 3, 6), 3) if len(folds) == 1 else ((3, 2), 2)
    successors = partial(_successors, plan._replace(delays=delays), generations)
    pool = search(
        PlantTrials(folds, seed, lines), table, rungs, successors, stage(progress, 0.3, 1)
    )
    return Found(folds, line, [sorted(entries, key=lambda entry: entry.score) for entries in pool])


def _try_lines(
    folds: list[Fold], plan: Plan, progress: Progress | None
) -> tuple[Pool[Entry], list[tuple[int, ...]]]:
    """Linear models, and the delays that deserve a place among the networks."""
    (plain, *others), trials = plan.delays, PlantTrials(folds)
    table = plan.linear(plain)
    # With the first and the last in front, the programs of both forms compile side by side.
    pool = search(
        trials, list(dict.fromkeys([table[0], table[-1], *table])), [1], progress=progress
    )
    if not others:
        return pool, [plain]
    probes = _standings(search(trials, [plan.linear(own)[:2][-1] for own in others], [1]))
    delayed = min(probes, key=probes.__getitem__).delays
    rivals = search(trials, plan.linear(delayed)[:4], [1])
    ratio = min(_standings(rivals).values()) / min(_standings(pool).values())
    delays = [delayed] if ratio < 0.7 else [plain, delayed] if ratio < 1.02 else [plain]
    return [old + new for old, new in zip(pool, rivals, strict=True)], delays


def _judged_again(pair: tuple[Fold, list[Entry]]) -> list[Entry]:
    """Once it is known how slow the plant is."""
    fold, entries = pair
    return [entry.probed(fold.training, fold.plan).scored(fold.plan) for entry in entries]


def _simplest_good(pool: Pool[Entry]) -> list[Entry]:
    scores = _standings(pool)
    if not np.isfinite(least := min(scores.values())):
        raise DivergenceError(
            "No linear model runs through this record without diverging, so the plant seems to "
            "be unstable. Identify it together with its controller."
        )
    close = [one for one, score in scores.items() if score <= _SIMPLER * least]
    best = min(close, key=lambda one: (one.order, scores[one]))
    return [next(entry for entry in entries if entry.structure == best) for entries in pool]


def _successors(
    plan: Plan, generations: int, pool: Pool[Entry], generation: int
) -> list[Structure]:
    """The best structures again, from other starts, and untried neighbours of the very best."""
    if generation == generations:
        return []
    scores = _standings(pool)
    first, *others = sorted(scores, key=scores.__getitem__)[:3]
    neighbours = plan.neighbours(first)
    shifted = [first._replace(delays=own) for own in plan.delays]
    untried = [one for one in shifted + neighbours if one not in scores]
    if not plan.is_long:
        return [first, *others, first, *untried[:2]]
    # A higher order that lost once may only have had a poor start.
    higher = [one for one in neighbours if one.order > first.order]
    return [first, *others, first, *dict.fromkeys(higher + untried[:6])]


def _standings(pool: Pool[Entry]) -> dict[Structure, float]:
    return standings(pool, lambda entry: entry.structure)
