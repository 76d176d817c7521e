"""`sweep`: every combination of some settings, run in parallel and ranked on held-out rows."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jwnn._support.errors import InputError
from jwnn._support.parallel import Progress
from jwnn.data.dataset import Data
from jwnn.data.intake import Missing
from jwnn.models.base import Model
from jwnn.selection.defaults import choose_model, choose_trainer
from jwnn.selection.folds import prepare
from jwnn.selection.starts import is_users_own
from jwnn.sweeps import shortcut
from jwnn.sweeps.budget import Budget
from jwnn.sweeps.checkpoint import Checkpoint
from jwnn.sweeps.fingerprint import agreed_fingerprint
from jwnn.sweeps.grid import Grid, checked_axes
from jwnn.sweeps.ranking import Ranking, Recipe, best_first
from jwnn.sweeps.scoring import MEASURES, Scorer, Task
from jwnn.trainers.base import Trainer


def sweep(
    X: Any,
    y: Any,
    model: Model | str | None = None,
    trainer: Trainer | str = "recursive",
    *,
    over: Mapping[str, Iterable[Any]],
    units: int | None = None,
    weights: Any = None,
    validation: Any = None,
    missing: Any = None,
    seed: int = 0,
    progress: Progress | None = None,
    exact: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    memory: float | None = None,
    batching: str = "auto",
) -> Ranking[Recipe]:
    """Train once for each combination in `over`, and rank by robust RMSE on held-out rows.

    `over` maps "seed", or any field of the model or the trainer, to its values. Loss families
    and numbers share one compiled program; a field that sets a shape, such as "units", takes
    one for each value. Runs are spread over all cores and devices, and over all the processes
    of `jax.distributed` if each makes the same call.

    A large recursive sweep steps in blocks and in float32 if trial runs show that this leaves
    their errors as they were; `exact` forbids that. The file `checkpoint` keeps the results so
    far, and the same call goes on from it. `memory` bounds the bytes that the runs in progress
    take. `batching` is "vmap", "loop", or "auto" to suit the device. The other arguments are
    those of `fit`.
    """
    budget = Budget(batching, memory)
    axes = checked_axes(over)
    skipped = is_users_own(model, *axes.get("model", ()))
    data = prepare(X, y, weights, validation, Missing(missing, skipped=skipped))
    model = choose_model(model, units, data.size)
    if units is not None and "model" in axes:  # swept models replace the one just sized
        axes.setdefault("units", [units])
    trainer = choose_trainer(trainer, None, model)
    return sweep_prepared(data, model, trainer, axes, seed, progress, exact, checkpoint, budget)


def sweep_prepared(
    data: Data,
    model: Model,
    trainer: Trainer,
    axes: dict[str, list[Any]],
    seed: int,
    progress: Progress | None,
    exact: bool = True,
    path: str | os.PathLike[str] | None = None,
    budget: Budget | None = None,
) -> Ranking[Recipe]:
    if not data.fold_count:
        raise InputError("Runs are ranked on held-out rows, so validation cannot be 0.")
    grid = Grid(data, model, trainer, seed, axes)
    scorer = Scorer(grid, budget or Budget())
    with Checkpoint(len(grid), path, agreed_fingerprint(scorer, exact, path)) as results:
        exact = exact or any(name.split(".")[-1] in ("block", "trainer") for name in axes)
        families = [own for own in grid.families() if not results.done[own].all()]
        quick = [not exact and _passes_trial(scorer, own, results) for own in families]
        done = results.done
        tasks = [Task(own[~done[own]], way) for own, way in zip(families, quick, strict=True)]
        finished = int(done.sum())
        for task, measures in scorer.score(tasks):
            results.record(task, measures)
            finished += len(task.numbers)
            if progress:
                progress(finished, len(grid))
        # The shortcut is never the reason why a run is marked as diverged.
        diverged = results.quick & np.isnan(results.measures).any(1)
        for task, measures in scorer.score([Task(own[diverged[own]]) for own in grid.families()]):
            results.record(task, measures)
    rows = best_first(_rows(grid, results), "error")
    return Ranking(rows, axes, lambda row: Recipe(data, *grid.as_given(row)))


def _passes_trial(scorer: Scorer, family: np.ndarray, results: Checkpoint) -> bool:
    """Whether the shortcut is worth taking, and leaves the errors of trial runs as they were."""
    trainer, seconds = scorer.grid[family[0]].trainer, partial(scorer.seconds, family[0])
    if not shortcut.is_worth_trying(trainer, len(family), seconds):
        return False
    trial = shortcut.trial_runs(family)
    found: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for task, measures in scorer.score([Task(trial, quick) for quick in found]):
        found[task.quick].append(measures)
    quick, exact = map(np.concatenate, found.values())
    passed = shortcut.agrees(quick, exact)
    results.record(Task(trial, passed), quick if passed else exact)
    return passed


def _rows(grid: Grid, results: Checkpoint) -> list[dict[str, Any]]:
    rows = [grid.row(number) for number in range(len(grid))]
    measures, quick = results.measures.tolist(), results.quick.tolist()
    for family in grid.families():
        trainer = grid[family[0]].trainer
        ways = {way: shortcut.described(trainer, way) for way in {quick[n] for n in family}}
        for number in family:
            status = "diverged" if np.isnan(measures[number][0]) else "ok"
            found = dict(zip(MEASURES, measures[number], strict=True))
            rows[number] |= found | {"status": status} | ways[quick[number]]
    return rows
