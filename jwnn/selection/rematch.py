"""A large table's second contest, among finalists that have learnt far more than its sample."""

from dataclasses import replace

import numpy as np

from jwnn._support.parallel import Progress, in_parallel
from jwnn.data.dataset import NEVER, Data
from jwnn.models import Network
from jwnn.selection.contest import Contender, Likelihood, finished
from jwnn.selection.ensemble import Ensemble
from jwnn.selection.levels.base import MOST_ROWS, Problem


def with_spare_rows(data: Data) -> Data | None:
    """With the first fold kept out of training, if kernels and trees have no room for it anyway."""
    if len(data.training(0)) < MOST_ROWS or not data.held_out_are_typical:
        return None
    folds = np.full(len(data.X), NEVER)
    folds[data.held_out(0)[:MOST_ROWS]] = 0
    return replace(data, split=data.split._replace(folds=folds), trainable=data.split.folds != 0)


def rematch(
    contenders: list[Contender],
    picked: Ensemble,
    problem: Problem,
    judge: Likelihood,
    seed: int,
    progress: Progress | None,
) -> Ensemble:
    """Finished, and stacked on the spare rows.

    Beside those `picked` run the line, and the best network, which alone can learn every row.
    """
    line, *others = contenders
    networks = [one for one in others if _is_network(one)]
    wanted = [*picked.contenders, *sorted(networks, key=lambda one: one.loss)[:1]]
    finalists = [line, *(one for one in others if any(one is own for own in wanted))]
    X = problem.data.X[problem.data.held_out(0)]

    def judged(one: Contender) -> Contender:
        return Contender.judged(one.candidate, one.members, one.outputs(0, X), judge)

    return Ensemble.stacked(
        in_parallel(judged, finished(finalists, problem, seed, progress)), judge
    )


def _is_network(contender: Contender) -> bool:
    return isinstance(getattr(contender.candidate.learner, "model", None), Network)
