"""Models of a table in the search: trained without each fold, and judged on it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.models import Model
from jwnn.models.vector import Flat
from jwnn.selection.runs import Trained
from jwnn.selection.search import Pool, Slot
from jwnn.selection.training import begin, train_rounds
from jwnn.trainers import Trainer


class Entry(NamedTuple):
    trained: Trained
    predicted: NDArray = np.zeros(0)  # for the rows of its fold
    score: float = np.inf


class TableTrials(NamedTuple):
    """A round is one call of the `trainer`."""

    data: Data
    trainer: Trainer
    seed: int
    judge: Callable[[Trained, Data, NDArray], tuple[NDArray, float]]  # predicts and scores rows
    threads: int | None = None

    @property
    def fold_count(self) -> int:
        return self.data.fold_count

    def begin(self, candidate: Model, slot: Slot, earlier: Sequence[Entry]) -> Entry:
        rows = self.data.training(slot.fold)
        return Entry(begin(candidate, self.trainer, self._seed(slot), self.data, rows))

    def train(self, entry: Entry, slot: Slot, rounds: int) -> Entry:
        data, rows = self.data, self.data.training(slot.fold)
        trained = train_rounds(entry.trained, self.trainer, self._seed(slot), data, rows, rounds)
        if trained.diverged:
            return Entry(trained)
        return Entry(trained, *self.judge(trained, data, data.held_out(slot.fold)))

    def _seed(self, slot: Slot) -> int:
        return self.seed + slot.row * self.fold_count + slot.fold


class Survivor(NamedTuple):
    """A candidate that has diverged in no fold."""

    members: list[Trained]  # one for each fold
    held_out: NDArray  # its predictions for `Data.all_held_out`

    @property
    def model(self) -> Model:
        return self.members[0].model

    @property
    def size(self) -> int:
        return Flat(self.model, self.members[0].params).size


def survivors(pool: Pool[Entry]) -> list[Survivor]:
    return [
        Survivor([one.trained for one in row], np.concatenate([one.predicted for one in row]))
        for row in zip(*pool, strict=True)
        if not any(one.trained.diverged for one in row)
    ]
