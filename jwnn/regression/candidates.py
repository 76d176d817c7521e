"""Candidates for the default fit: one structure, trained once without each fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, in_parallel
from jwnn.data.dataset import Data
from jwnn.metrics import robust_rmse
from jwnn.models import Linear, Model
from jwnn.models.vector import Flat
from jwnn.scales import Learnt
from jwnn.selection.runs import Trained, advance
from jwnn.selection.training import begin
from jwnn.trainers import LevenbergMarquardt

# Members train in short rounds of one compiled program, so that any length costs no compiling.
# From a large σ a member is smooth before it is detailed. One that then stays a line is outvoted.
TRAINER = LevenbergMarquardt(epochs=10, scale=Learnt(3.0))
ROUNDS = 5
SEARCH_ROWS = 10_000
_EXACT = 1e-7  # errors below this are all alike


class Member(NamedTuple):
    share: float  # of an average
    trained: Trained


class Candidate(NamedTuple):
    members: list[Trained]  # one for each fold
    held_out: NDArray  # its predictions for `Data.all_held_out`, (rows, targets)

    @property
    def model(self) -> Model:
        return self.members[0].model

    @property
    def size(self) -> int:
        return Flat(self.model, self.members[0].params).size


def average(members: Sequence[Member], X: NDArray) -> NDArray:
    return np.sum([share * trained.predict(X) for share, trained in members], axis=0)


def train_member(
    start: Model | Trained,
    trainer: LevenbergMarquardt,
    seed: int,
    data: Data,
    rows: NDArray,
    rounds: int = ROUNDS,
) -> Trained:
    """Train a new member or go on with one. All folds are filled up to one size."""
    size = max(len(rows), min(len(data.training()), 2 * SEARCH_ROWS))
    member = start if isinstance(start, Trained) else begin(start, trainer, seed, data, rows)
    for _ in range(rounds):
        member = advance(member, trainer, seed, data, rows, size)
        if member.diverged or trainer.converged(member.state):
            break
    return member


def try_models(
    models: Sequence[Model],
    trainer: LevenbergMarquardt,
    seed: int,
    data: Data,
    progress: Progress | None = None,
) -> list[Candidate]:
    """The models that trained without diverging."""

    def attempt(task: tuple[int, int]) -> tuple[Trained, NDArray]:
        index, fold = task
        own_seed = seed + index * data.fold_count + fold
        member = train_member(models[index], trainer, own_seed, data, data.training(fold))
        return member, member.predict(data.X[data.held_out(fold)])

    # Fold by fold, so that different programs compile side by side.
    tasks = [(index, fold) for fold in range(data.fold_count) for index in range(len(models))]
    outcomes = in_parallel(attempt, tasks, progress)
    by_model = (zip(*outcomes[index :: len(models)], strict=True) for index in range(len(models)))
    found = [Candidate(list(members), np.concatenate(held)) for members, held in by_model]
    return [one for one in found if not any(member.diverged for member in one.members)]


def linear_held_out(data: Data) -> NDArray:
    """A robust linear model's predictions for `data.all_held_out()`."""
    columns = []
    for own in data.sample(SEARCH_ROWS).by_target():
        (line,) = try_models([Linear()], own.scaling.convert(TRAINER), 0, own)
        by_fold = [one.predict(data.X[data.held_out(k)]) for k, one in enumerate(line.members)]
        columns.append(np.concatenate(by_fold))
    return np.hstack(columns)


class Judge:
    """Squared held-out errors of one target, capped at one level for all that are compared."""

    def __init__(self, data: Data, predictions: Sequence[NDArray]) -> None:
        rows = data.all_held_out()
        self.y, self.weights = data.y[rows], data.weights[rows]
        floor = data.scaling.noise_floor
        least = min(robust_rmse(self.y, one, self.weights, floor).item() for one in predictions)
        # Where noise changes with x, real errors reach far beyond the typical one.
        least = max(least, floor.item())
        self.cap = np.clip(0.5, 5 * least, 20 * least)
        # Rows that all miss are outliers. They would only blunt the ratios of errors.
        hit = np.any([np.abs(self.y - one) < self.cap for one in predictions], axis=0)
        self.weights = self.weights * hit.ravel()

    def losses(self, predicted: NDArray) -> NDArray:
        return np.clip(np.abs(self.y - predicted), _EXACT, self.cap).ravel() ** 2

    def error(self, predicted: NDArray) -> float:
        return float(np.sqrt(np.average(self.losses(predicted), weights=self.weights)))

    def clearly_better(self, new: NDArray, old: NDArray) -> bool:
        """Whether `new` gains at least 1 %, and more than the standard error of that gain."""
        gains = self.weights * (self.losses(old) - self.losses(new))
        beyond_chance = gains.mean() > gains.std() / np.sqrt(len(gains))
        return bool(beyond_chance and self.error(new) < 0.99 * self.error(old))


def blend(data: Data, predictions: Sequence[NDArray], picks: int = 6) -> NDArray:
    """The shares of held-out `predictions` in their best average, picked greedily.

    The first is from the simplest model, and stands alone unless the average is clearly better.
    """
    judge, counts = Judge(data, predictions), np.zeros(len(predictions))
    options = np.eye(len(predictions))

    def mixed(counts: NDArray) -> NDArray:
        return np.tensordot(counts / counts.sum(), np.array(predictions), 1)

    for _ in range(picks):
        counts = min(counts + options, key=lambda counts: judge.error(mixed(counts)))
    return counts / picks if judge.clearly_better(mixed(counts), predictions[0]) else options[0]
