"""Every combination of some settings, numbered, and built only when it is asked for."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.checks import checked_seed
from jwnn._support.errors import InputError
from jwnn.data.dataset import Data
from jwnn.losses import Loss, OneOf
from jwnn.models.base import Model
from jwnn.noise.mixture import Mixture
from jwnn.selection.defaults import choose_model, choose_trainer
from jwnn.sweeps.settings import configure
from jwnn.trainers.base import Trainer

MOST_RUNS = 1_000_000
_REMEMBERED = 4096  # settings, so that runs which differ in their seed alone are built once


class Run(NamedTuple):
    model: Model
    trainer: Trainer
    seed: int


class Grid:
    """Runs are numbered as `itertools.product` would list them."""

    def __init__(
        self, data: Data, model: Model, trainer: Trainer, seed: int, axes: dict[str, list[Any]]
    ) -> None:
        self.data, self.axes, self._defaults = data, axes, Run(model, trainer, seed)
        self.shape = tuple(map(len, axes.values()))
        self._strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(axes))]
        losses = map(Loss.of, axes.get("loss", []))
        self._losses = list({type(loss): loss for loss in losses}.values())
        self._built = lru_cache(_REMEMBERED)(self._build)
        # Building a run with each value refuses a bad one now, and not when its turn comes.
        self._sets_shape = [
            len({jax.tree.structure(self[number]) for number in numbers}) > 1
            for numbers in self.along_axes()
        ]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, number: int) -> Run:
        """A run in standard units, ready to train."""
        if "seed" not in self.axes:
            return self._built(number)
        axis = list(self.axes).index("seed")
        place = number // self._strides[axis] % self.shape[axis]
        run = self._built(number - place * self._strides[axis])
        return run._replace(seed=checked_seed(self.axes["seed"][place]))

    def row(self, number: int) -> dict[str, Any]:
        pairs = zip(self.axes.items(), self._strides, strict=True)
        return {name: values[number // stride % len(values)] for (name, values), stride in pairs}

    def as_given(self, row: Mapping[str, Any]) -> Run:
        """The run of a row of the table, in the user's units."""
        model, trainer, seed = self._defaults
        settings = {name: row[name] for name in self.axes if name not in ("seed", *Run._fields)}
        model = choose_model(row["model"], None, self.data.size) if "model" in self.axes else model
        trainer = choose_trainer(row["trainer"] if "trainer" in self.axes else trainer, None, model)
        return Run(*configure(model, trainer, settings), checked_seed(row.get("seed", seed)))

    def along_axes(self) -> list[range]:
        """For each setting, the runs that differ from the first in that setting alone."""
        pairs = zip(self.shape, self._strides, strict=True)
        return [range(0, size * stride, stride) for size, stride in pairs]

    def families(self) -> list[NDArray]:
        """The numbers of the runs, in groups that can share a compiled program."""
        first = np.flatnonzero(self._sets_shape).tolist()
        numbers = np.moveaxis(np.arange(len(self)).reshape(self.shape), first, range(len(first)))
        return list(numbers.reshape(math.prod(numbers.shape[: len(first)]), -1))

    def _build(self, number: int) -> Run:
        model, trainer, seed = self.as_given(self.row(number))
        with jax.enable_x64():
            parts = self.data.scaling.convert((model, _with_switch(trainer, self._losses)))
        model, trainer = jax.tree.map(np.asarray, parts)
        return Run(model, trainer, seed)


def checked_axes(over: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping):
        raise InputError(f"over must map each setting to its values, but it is {over!r}.")
    axes = {}
    for name, values in over.items():
        listed = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
        if not listed:
            raise InputError(f"There are no values to sweep {name!r} over.")
        if any(np.ndim(value) for value in listed):
            raise InputError(f"Each value of {name!r} must be a single one, and not a list.")
        axes[name] = [value.item() if hasattr(value, "item") else value for value in listed]
    if (runs := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"The sweep has {runs} runs, and the limit is {MOST_RUNS}.")
    return axes


def _with_switch(trainer: Any, family: list[Loss]) -> Trainer:
    """`trainer` with its loss as one of `family`, so that all of them share a program."""
    if len(family) < 2 or isinstance(trainer.loss, Mixture):  # a mixture is refitted as itself
        return trainer
    index = list(map(type, family)).index(type(trainer.loss))
    members = (*family[:index], trainer.loss, *family[index + 1 :])
    return trainer.replace(loss=OneOf(family=members, index=index))
