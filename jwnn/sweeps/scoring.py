"""From the numbers of runs to their held-out errors, on every core, device and host."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import as_they_come, in_parallel
from jwnn._support.shapes import Params
from jwnn.metrics import rmse, robust_rmse
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.selection.starts import start
from jwnn.sweeps import batches, hosts
from jwnn.sweeps.batches import Started
from jwnn.sweeps.budget import Budget, Plan
from jwnn.sweeps.grid import Grid
from jwnn.sweeps.shortcut import with_blocks

MEASURES = ("error", "rmse")
_REMEMBERED_STARTS = 256


class Task(NamedTuple):
    numbers: NDArray  # of runs from one family
    quick: bool = False  # by the shortcut


class Scorer:
    def __init__(self, grid: Grid, budget: Budget) -> None:
        self.grid, self._data, self._budget = grid, grid.data, budget
        self.folds = cache(partial(batches.place_folds, grid.data))
        self._start = lru_cache(_REMEMBERED_STARTS)(self._start_anew)

    def score(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, NDArray]]:
        """Batch by batch, the runs that any host has finished, and their `MEASURES`."""
        tasks = [task for task in tasks if len(task.numbers)]
        if not tasks:
            return
        # Planning a task compiles its program, and another core can compile its start meanwhile.
        steps: list[Any] = []
        for task in tasks:
            steps += [partial(self._plan, task), partial(self.started, task.numbers[0])]
        plans: list[Plan] = in_parallel(lambda step: step(), steps)[::2]
        sizes = hosts.gather([plan.runs for plan in plans]).min(0)
        pieces = [
            (task._replace(numbers=task.numbers[first : first + size]), plan.layout)
            for task, plan, size in zip(tasks, plans, sizes, strict=True)
            for first in range(0, len(task.numbers), size)
        ]
        count, threads = jax.process_count(), min(plan.threads for plan in plans)
        own = pieces[jax.process_index() :: count]
        with as_they_come(lambda piece: self._measure(*piece), own, threads) as coming:
            for first in range(0, len(pieces), count):
                mine = np.resize(next(coming, np.zeros(1)), (sizes.max(), len(MEASURES)))
                # In the last turn, some hosts may have had nothing to do.
                turn = zip(pieces[first : first + count], hosts.gather(mine), strict=False)
                yield from ((task, found[: len(task.numbers)]) for (task, _), found in turn)

    def sketched(self, number: int, quick: bool = False) -> Started:
        """A run with parameters of the right shapes, if possible without compiling its start."""
        with jax.enable_x64():
            model, trainer, seed = self.grid[number]
            if start.dispatch(type(model)) is not start.dispatch(Model):  # it looks at the data
                return self.started(number, 0, quick)
            arguments = model, np.uint32(seed), self._data, self._data.training(0)
            shapes = jax.eval_shape(lambda: start(*arguments)[1])
        params = jax.tree.map(lambda leaf: np.zeros(leaf.shape), shapes)
        return Started(model, with_blocks(trainer) if quick else trainer, params, np.uint32(seed))

    def seconds(self, number: int) -> float:
        """About what one core takes for a run. Reckoned, so the same on any host."""
        model, trainer, params, _ = self.sketched(number)
        cells = len(self._data.training(0)) * self._data.y.shape[1] * trainer.epochs
        return self._data.fold_count * cells * (Flat(model, params).size ** 2 + 5000) / 1e10

    def started(self, number: int, fold: int = 0, quick: bool = False) -> Started:
        model, trainer, seed = self.grid[number]
        leaves, structure = jax.tree.flatten(model)
        numbers = tuple((leaf.astype(float).tobytes(), leaf.shape) for leaf in leaves)
        model, params = self._start(structure, numbers, seed, fold)
        return Started(model, with_blocks(trainer) if quick else trainer, params, np.uint32(seed))

    def _start_anew(
        self, structure: Any, numbers: tuple, seed: int, fold: int
    ) -> tuple[Model, Params]:
        """The model comes in pieces that can be hashed, since most runs share their start."""
        model = structure.unflatten(np.frombuffer(raw).reshape(shape) for raw, shape in numbers)
        begun = start(model, np.uint32(seed), self._data, self._data.training(fold))
        return jax.tree.map(np.asarray, begun)

    def _plan(self, task: Task) -> Plan:
        run, fold = self.sketched(task.numbers[0], task.quick), self.folds(task.quick)[0]
        seconds = self.seconds(task.numbers[0])
        return self._budget.plan(
            len(task.numbers), seconds, lambda layout: batches.bytes_needed(run, fold, layout)
        )

    def _measure(self, task: Task, layout: batches.Layout) -> NDArray:
        """(runs, measures), in the user's units, with NaN for a run that diverged."""
        data, by_fold = self._data, []
        for index, fold in enumerate(self.folds(task.quick)):
            runs = [self.started(number, index, task.quick) for number in task.numbers.tolist()]
            found = batches.held_out_residuals(runs, fold, layout)
            by_fold.append(found[:, : len(data.held_out(index))])
        residuals = np.concatenate(by_fold, axis=1)
        finite = np.isfinite(residuals).all((1, 2))
        # A column for each run and target, each in one piece so that its sum is always the same.
        columns = np.asfortranarray(np.hstack(list(np.nan_to_num(residuals, posinf=0, neginf=0))))
        floor, zeros = np.tile(data.scaling.noise_floor, len(finite)), np.zeros_like(columns)
        errors = robust_rmse(columns, zeros, data.weights[data.all_held_out()], floor)
        found = np.reshape([errors, rmse(columns, zeros)], (len(MEASURES), len(finite), -1))
        # Targets in different units are pooled in standard ones.
        unit = data.scaling.y_spread if data.y.shape[1] == 1 else 1
        return np.where(finite, (found * unit).mean(2), np.nan).T
