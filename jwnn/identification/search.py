"""The search for a plant: linear models first, then generations of networks in a race."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jwnn._support.errors import DivergenceError
from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.identification.folds import Entry, Fold, persistence
from jwnn.identification.plans import Plan
from jwnn.identification.structures import Structure

Pool = list[list[Entry]]  # for each fold

_SIMPLER = 1.02  # a larger linear model must beat a smaller one by this factor


class Found(NamedTuple):
    folds: list[Fold]
    line: list[Entry]  # the best linear structure, in each fold
    networks: Pool


def search(folds: list[Fold], plan: Plan, seed: int, progress: Progress | None) -> Found:
    lines, delays = _search_lines(folds, plan, stage(progress, 0, 0.3))
    line = _simplest_good(lines)
    if plan.signals.inputs:
        lasting = [persistence(f.judging, e.predicted) for f, e in zip(folds, line, strict=True)]
        plan = plan._replace(persistence=float(np.median(lasting)))
        folds = [fold.replanned(plan) for fold in folds]
        line = _simplest_good(
            [
                [e._replace(score=e.error * plan.toll(e.trial.structure)) for e in own]
                for own in lines
            ]
        )
    best = line[0].trial.structure
    options = [plan.nonlinear(own, best) for own in delays]
    # A doubtful delay goes to every other structure.
    structures = [own[k % len(own)] for k, own in enumerate(zip(*options, strict=True))]
    pool: Pool = [[] for _ in folds]
    generations = (3 if len(folds) == 1 else 2) if structures else 0
    for generation in range(generations):
        span = 0.3 + 0.7 * np.array([generation, generation + 1]) / generations
        raced = _race(folds, structures, pool, [seed, generation], stage(progress, *span))
        pool = [old + new for old, new in zip(pool, raced, strict=True)]
        structures = _offspring(plan, pool)
    return Found(folds, line, [sorted(entries, key=lambda entry: entry.score) for entries in pool])


def _search_lines(
    folds: list[Fold], plan: Plan, progress: Progress | None
) -> tuple[Pool, list[tuple[int, ...]]]:
    """Linear models, and the delays that deserve a place in the race."""
    plain, *others = plan.delays
    pool = _enter(folds, _spread_out(plan.linear(plain)), [0], 1, stage(progress, 0, 0.8))
    delays = [plain]
    if others:
        probes = [plan.linear(own)[:2][-1] for own in others]
        tried = _scores(_enter(folds, probes, [0], 1, None))
        delayed = min(tried, key=tried.__getitem__).delays
        rivals = _enter(folds, plan.linear(delayed)[:4], [0], 1, stage(progress, 0.8, 1))
        ratio = min(_scores(rivals).values()) / min(_scores(pool).values())
        delays = [delayed] if ratio < 0.7 else [plain, delayed] if ratio < 1.02 else [plain]
        pool = [old + new for old, new in zip(pool, rivals, strict=True)]
    return pool, delays


def _simplest_good(pool: Pool) -> list[Entry]:
    scores = _scores(pool)
    if not np.isfinite(least := min(scores.values())):
        raise DivergenceError(
            "No linear model runs through this record without diverging, so the plant seems to "
            "be unstable. Identify it together with its controller."
        )
    close = [one for one, score in scores.items() if score <= _SIMPLER * least]
    best = min(close, key=lambda one: (one.order, scores[one]))
    return [next(e for e in entries if e.trial.structure == best) for entries in pool]


def _race(
    folds: list[Fold],
    structures: list[Structure],
    earlier: Pool,
    seed: list[int],
    progress: Progress | None,
) -> Pool:
    """All train a little, and each fold's better half goes on, again and again."""
    laps = (3, 6) if len(folds) == 1 else (2,)
    pool = _enter(folds, structures, seed, 3, stage(progress, 0, 0.6), earlier)
    for lap, rounds in enumerate(laps, 1):
        pool = [sorted(entries, key=lambda entry: entry.score) for entries in pool]
        going = range(max(2, len(structures) >> lap))[: len(structures)]
        tasks = [(k, index) for index in going for k in range(len(folds))]
        span = 0.6 + 0.4 * np.array([lap - 1, lap]) / len(laps)

        def go_on(task: tuple[int, int], pool: Pool = pool, rounds: int = rounds) -> Entry:
            return folds[task[0]].entered(pool[task[0]][task[1]].trial, rounds)

        outcomes = in_parallel(go_on, tasks, stage(progress, *span))
        for (k, index), entry in zip(tasks, outcomes, strict=True):
            pool[k][index] = entry
    return pool


def _enter(
    folds: list[Fold],
    structures: Sequence[Structure],
    seed: list[int],
    rounds: int,
    progress: Progress | None,
    earlier: Pool | None = None,
) -> Pool:
    def attempt(task: tuple[int, int]) -> Entry:
        k, index = task
        trial = folds[k].begin(structures[index], [*seed, *task], earlier[k] if earlier else ())
        return folds[k].entered(trial, rounds)

    tasks = [(k, index) for k in range(len(folds)) for index in range(len(structures))]
    outcomes = in_parallel(attempt, tasks, progress)
    return [outcomes[k * len(structures) : (k + 1) * len(structures)] for k in range(len(folds))]


def _spread_out(structures: list[Structure]) -> list[Structure]:
    """With the first and the last in front, so that the forms' programs compile side by side."""
    return list(dict.fromkeys([structures[0], structures[-1], *structures]))


def _scores(pool: Pool) -> dict[Structure, float]:
    """The geometric mean over the folds of each structure's best error."""

    def best(entries: list[Entry], structure: Structure) -> float:
        return min(entry.score for entry in entries if entry.trial.structure == structure)

    structures = dict.fromkeys(entry.trial.structure for entry in pool[0])
    logs = {one: [np.log(best(entries, one)) for entries in pool] for one in structures}
    return {one: float(np.exp(np.mean(own))) for one, own in logs.items()}


def _offspring(plan: Plan, pool: Pool) -> list[Structure]:
    """The best structures again, from other starts, and untried neighbours of the very best."""
    scores = _scores(pool)
    first, *others = sorted(scores, key=scores.__getitem__)[:3]
    neighbours = plan.neighbours(first)
    untried = [one for one in neighbours if one not in scores]
    if not plan.is_long:
        return [first, *others, first, *untried[:2]]
    # A higher order that lost once may only have had a poor start.
    higher = [one for one in neighbours if one.order > first.order]
    return [first, *others, first, *dict.fromkeys(higher + untried[:6])]
