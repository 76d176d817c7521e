"""The one search: successive halving over a table of candidates, on shared folds.

A job says what its candidates are, how one trains and what it scores. It may add to its table
once it has seen the scores; each addition is a generation.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from jwnn._support.parallel import Progress, in_parallel, stage

_FEWEST_SURVIVORS = 2


class Scored(Protocol):
    """A candidate as far as it has been trained without one fold."""

    @property
    def score(self) -> float:
        """On that fold. Lower is better."""


type Pool[Entry: Scored] = list[list[Entry]]  # for each fold, an entry for each row of the table


class Slot(NamedTuple):
    """Where an entry stands in a search, which gives it a seed of its own."""

    generation: int
    fold: int
    row: int


class Trials[Candidate, Entry: Scored](Protocol):
    """What a job supplies. Its methods are called in float64, perhaps from several threads."""

    @property
    def fold_count(self) -> int: ...

    @property
    def threads(self) -> int | None:
        """None for one on each core. Work that holds the interpreter is faster on one."""

    def begin(self, candidate: Candidate, slot: Slot, earlier: Sequence[Entry]) -> Entry:
        """Ready to train. It may build on the fold's entries from `earlier` generations."""

    def train(self, entry: Entry, slot: Slot, rounds: int) -> Entry:
        """After `rounds` more, with its new score."""


def search[Candidate, Entry: Scored](
    trials: Trials[Candidate, Entry],
    table: Sequence[Candidate],
    rounds: Sequence[int],
    successors: Callable[[Pool[Entry], int], Sequence[Candidate]] = lambda *_: (),
    progress: Progress | None = None,
) -> Pool[Entry]:
    """All candidates train for `rounds[0]`, each fold's better half for `rounds[1]`, and so on.

    `successors` then gets the pool and the next generation's number, and gives its candidates.
    The search ends when there are none. An entry that was stopped stays in the pool as it was.
    """
    pool: Pool[Entry] = [[] for _ in range(trials.fold_count)]
    for generation in count():
        if not table:
            break
        own = stage(progress, 1 - 0.5**generation, 1 - 0.5 ** (generation + 1))
        entered = _halve(trials, table, rounds, generation, pool, own)
        pool = [old + new for old, new in zip(pool, entered, strict=True)]
        table = successors(pool, generation + 1)
    return pool


def _halve[Candidate, Entry: Scored](
    trials: Trials[Candidate, Entry],
    table: Sequence[Candidate],
    rounds: Sequence[int],
    generation: int,
    earlier: Pool[Entry],
    progress: Progress | None,
) -> Pool[Entry]:
    folds, rows = range(trials.fold_count), range(len(table))
    entries: dict[Slot, Entry] = {}

    def train(slot: Slot, rounds: int) -> Entry:
        if slot in entries:
            return trials.train(entries[slot], slot, rounds)
        return trials.train(trials.begin(table[slot.row], slot, earlier[slot.fold]), slot, rounds)

    # Fold by fold, so that different programs compile side by side.
    slots = going = [[Slot(generation, fold, row) for row in rows] for fold in folds]
    for rung, length in enumerate(rounds):
        if rung:
            survivors = max(_FEWEST_SURVIVORS, len(table) >> rung)
            going = [sorted(own, key=lambda slot: entries[slot].score)[:survivors] for own in slots]
        due = [slot for own in going for slot in own]
        span = stage(progress, rung / len(rounds), (rung + 1) / len(rounds))
        outcomes = in_parallel(partial(train, rounds=length), due, span, trials.threads)
        entries |= zip(due, outcomes, strict=True)
    return [[entries[slot] for slot in own] for own in slots]


def standings[Entry: Scored, Key: Hashable](
    pool: Pool[Entry], key: Callable[[Entry], Key]
) -> dict[Key, float]:
    """For each `key`, the geometric mean over the folds of its best score in each."""

    def logarithm(entries: list[Entry], wanted: Key) -> float:
        return np.log(min(entry.score for entry in entries if key(entry) == wanted))

    keys = dict.fromkeys(map(key, pool[0]))
    return {one: float(np.exp(np.mean([logarithm(own, one) for own in pool]))) for one in keys}
