from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jwnn.selection.search import Slot, search, standings


class Entry(NamedTuple):
    candidate: tuple  # its score in each fold
    slot: Slot
    earlier: int
    rounds: int = 0
    score: float = np.inf


class Known(NamedTuple):
    fold_count: int
    threads: int | None = None

    def begin(self, candidate, slot, earlier):
        return Entry(candidate, slot, len(earlier))

    def train(self, entry, slot, rounds):
        assert slot == entry.slot
        return entry._replace(rounds=entry.rounds + rounds, score=entry.candidate[slot.fold])


@given(st.integers(1, 12).flatmap(lambda n: st.tuples(*[st.permutations(range(n))] * 2)))
def test_each_folds_better_half_goes_on_and_the_table_keeps_its_order(ranks):
    table = list(zip(*ranks, strict=True))
    for entries in search(Known(2), table, [1, 10, 100]):
        assert [entry.candidate for entry in entries] == table
        for entry in entries:
            second, third = (entry.score < max(2, len(table) // part) for part in (2, 4))
            assert entry.rounds == 1 + 10 * second + 100 * third


def test_generations_build_on_the_earlier_ones_until_there_is_no_successor():
    def successors(pool, generation):
        return [(pool[0][-1].score / 2,)] * (generation < 3)

    shown = []
    (entries,) = search(Known(1), [(9,), (8,)], [1, 1], successors, lambda *at: shown.append(at[0]))
    assert [(one.score, one.slot.generation, one.earlier) for one in entries] == [
        (9, 0, 0),
        (8, 0, 0),
        (4, 1, 2),
        (2, 2, 3),
    ]
    assert shown == sorted(shown) and shown[0] < shown[-1] <= 1000


def test_an_empty_table_gives_an_empty_pool():
    assert search(Known(3), [], [1]) == [[], [], []]


def test_standings_take_the_best_restart_in_each_fold_and_their_geometric_mean():
    pool = search(Known(2), [(1, 9), (5, 4), (3, 3)], [1])
    found = standings(pool, lambda entry: "restarted" if entry.slot.row < 2 else "other")
    assert found == pytest.approx({"restarted": 2, "other": 3})
