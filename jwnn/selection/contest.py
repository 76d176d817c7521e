"""The default candidates of a table, for a regression and a classifier alike, in the one search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, in_parallel
from jwnn.models import Elliptical, Linear, Network, Ridge
from jwnn.selection.levels.base import Learner, Member, Problem
from jwnn.selection.levels.kernels import Kernel
from jwnn.selection.levels.networks import Moving
from jwnn.selection.levels.trees import ROUND, Trees
from jwnn.selection.links import Link
from jwnn.selection.search import Pool, Slot, search
from jwnn.selection.stacking import Score, mean_loss

SEARCH_ROWS = 10_000
_NEURON, _LOCAL = Kernel(ranked=True, local=False), Kernel(ranked=False, local=True)
_MOST_TREES = 1024
_MOST_GENERATIONS = 9  # or a network that keeps diverging would be proposed for ever
_MOST_NETWORKS = 24  # of one family, in all folds together
_CONTENDING = 1.3  # times the least loss, within which a network is worth more work


class Likelihood(Score, Protocol):
    """How a job judges predictions for all its held-out rows."""

    def calibrated(self, link: Link, outputs: NDArray) -> Link:
        """With the offset and the gain that suit a candidate's `outputs` for those rows."""


class Candidate(NamedTuple):
    learner: Learner
    link: Link


class Contender(NamedTuple):
    """A candidate with all its restarts, and with its link calibrated."""

    candidate: Candidate
    members: list[list[Member]]  # for each fold
    held_out: NDArray
    loss: float

    @classmethod
    def judged(
        cls, candidate: Candidate, members: list[list[Member]], outputs: NDArray, judge: Likelihood
    ) -> Self:
        """By the mean `outputs` of the members for the held-out rows."""
        link = judge.calibrated(candidate.link, outputs)
        held_out = link(outputs)
        return cls(candidate._replace(link=link), members, held_out, mean_loss(judge, held_out))

    def outputs(self, fold: int, X: NDArray) -> NDArray:
        return np.mean([one.predict(X) for one in self.members[fold]], axis=0)

    def predict(self, fold: int, X: NDArray) -> NDArray:
        return self.candidate.link(self.outputs(fold, X))


class _Entry(NamedTuple):
    candidate: Candidate
    earlier: list[Member]  # that have learnt the same rows on the same scale
    member: Member | None = None
    outputs: NDArray = np.zeros(0)  # for the rows of its fold
    score: float = 0.0  # unused: all stay to the end, since a weak one may add to the others


class _Trials(NamedTuple):
    problem: Problem
    seed: int
    threads: int | None = None

    @property
    def fold_count(self) -> int:
        return self.problem.data.fold_count

    def begin(self, candidate: Candidate, slot: Slot, earlier: Sequence[_Entry]) -> _Entry:
        alike = (entry for entry in earlier if type(entry.candidate.link) is type(candidate.link))
        return _Entry(candidate, [entry.member for entry in alike if entry.member])

    def train(self, entry: _Entry, slot: Slot, rounds: int) -> _Entry:
        (learner, link), data = entry.candidate, self.problem.data
        seed = self.seed + 100 * slot.generation + slot.row * self.fold_count + slot.fold
        member = learner.fit(
            link.posed(self.problem), data.training(slot.fold), seed, entry.earlier
        )
        return entry._replace(
            member=member, outputs=member.predict(data.X[data.held_out(slot.fold)])
        )


def contest(
    problem: Problem, links: list[Link], judge: Likelihood, seed: int, progress: Progress | None
) -> list[Contender]:
    """The best of each family, with the line first. Cheap kinds try each of `links`."""
    first = [Candidate(Moving(Linear()), links[0])]
    first += [Candidate(kernel, link) for kernel in (_NEURON, _LOCAL) for link in links]
    pool = search(
        _Trials(problem, seed), first, [1], partial(_successors, problem, links, judge), progress
    )
    return [min(own, key=lambda one: one.loss) for own in _families(pool, judge).values()]


def finished(
    contenders: list[Contender], problem: Problem, seed: int, progress: Progress | None
) -> list[Contender]:
    """With members that have learnt all the training rows of `problem`, as their one fold."""

    def one(contender: Contender) -> Contender:
        (learner, link), by_fold, *_ = contender
        members = [member for own in by_fold for member in own]
        return contender._replace(
            members=[list(learner.finish(link.posed(problem), members, seed))]
        )

    return in_parallel(one, contenders, progress)


def _successors(
    problem: Problem, links: list[Link], judge: Likelihood, pool: Pool[_Entry], generation: int
) -> list[Candidate]:
    families = list(_families(pool, judge).values())
    least = min(one.loss for own in families for one in own)
    if generation > _MOST_GENERATIONS:
        return []
    if generation > 1:
        grown = [
            Candidate(learner, own[0].candidate.link)
            for own in families
            for learner in _grown(problem, own, least)
        ]
        return grown + _sharpened(families) if generation == 2 else grown

    def link_for(kernel: Kernel) -> Link:
        tried = (own[0] for own in families if own[0].candidate.learner == kernel)
        return min(tried, key=lambda one: one.loss).candidate.link

    # By now the inputs have been screened. Networks add up units, as the neuron does.
    rank, rows = 2 if problem.data.size.inputs > 2 else None, len(problem.data.training(0))
    networks = Moving(Ridge(16, linear=True)), Moving(Elliptical(10, linear=True, rank=rank))
    affordable = [one for one in networks if one.work(problem, rows) <= 3 * _budget(problem)]
    return [
        Candidate(Kernel(ranked=True, local=True), link_for(_LOCAL)),
        *(Candidate(network, link_for(_NEURON)) for network in affordable),
        *(Candidate(Trees(ROUND), link) for link in links),
    ]


def _sharpened(families: list[list[Contender]]) -> list[Candidate]:
    """Trees for what the best kernel leaves."""
    (kernel, link), *_ = min(
        (own[0] for own in families if isinstance(own[0].candidate.learner, Kernel)),
        key=lambda one: one.loss,
    )
    return [Candidate(Trees(ROUND, after=cast(Kernel, kernel)), link)]


def _grown(problem: Problem, family: list[Contender], least: float) -> list[Learner]:
    """Trees and units double while that gains. Then the best network is restarted, once."""
    *smaller, latest = family
    learner, before = latest.candidate.learner, min((one.loss for one in smaller), default=np.inf)
    if isinstance(learner, Trees):
        # Later doublings gain less than the last did.
        gain = latest.loss / before
        hopeful = gain < 0.99 and latest.loss * gain**5 < _CONTENDING * least
        larger_forest = replace(learner, count=2 * learner.count)
        return [larger_forest] if hopeful and learner.count < _MOST_TREES else []
    if not (isinstance(learner, Moving) and isinstance(learner.model, Network)):
        return []
    best, folds = min(family, key=lambda one: one.loss), problem.data.fold_count
    if best.loss > _CONTENDING**2 * least or len(best.members[0]) > 1:
        return []
    rows, budget = len(problem.data.training(0)), _budget(problem)
    larger = Moving(learner.model.replace(units=2 * learner.model.units))
    affordable = larger.work(problem, rows) <= budget and 3 * larger.parameters(problem) <= rows
    if affordable and latest.loss < 0.94 * before and latest.loss < _CONTENDING * least:
        return [larger]
    chosen = best.candidate.learner
    assert isinstance(chosen, Moving)
    return [chosen] * min(
        _MOST_NETWORKS // folds - 1, int(0.5 * budget / chosen.work(problem, rows))
    )


def _budget(problem: Problem) -> float:
    """The work that one network may take in one fold."""
    data = problem.data
    return 3 * (max(len(data.training(0)), 1000) / 1000) ** 0.95 / data.fold_count


def _families(pool: Pool[_Entry], judge: Likelihood) -> dict[object, list[Contender]]:
    """Each from its smallest candidate to its largest, less those that have diverged."""
    rows: dict[Candidate, list[tuple[_Entry, ...]]] = {}
    for row in zip(*pool, strict=True):
        if all(np.isfinite(entry.outputs).all() for entry in row):
            learner, link = row[0].candidate
            rows.setdefault(Candidate(learner, replace(link, offset=0.0, gain=1.0)), []).append(row)
    families: dict[object, list[Contender]] = {}
    for (learner, link), restarts in rows.items():
        outputs = np.mean([np.vstack([entry.outputs for entry in row]) for row in restarts], axis=0)
        members = [
            [entry.member for entry in own if entry.member] for own in zip(*restarts, strict=True)
        ]
        families.setdefault((learner.family, type(link)), []).append(
            Contender.judged(Candidate(learner, link), members, outputs, judge)
        )
    return families
