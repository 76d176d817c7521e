"""Networks whose units move, and the line, as candidates of the default fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.models import Linear, Model, Network, Probabilities, Ridge
from jwnn.models.predicting import predict
from jwnn.selection.levels.base import Member, Problem, relevance_of
from jwnn.selection.merging import Term
from jwnn.selection.runs import Trained
from jwnn.selection.starts import start
from jwnn.selection.training import begin, train_rounds

ROUNDS = 5
_MOST_INPUTS, _MOST_SLOPES = 16, 160  # of a network and of the line, which get the most relevant
_LAST_ROUND_WORK = 4.0  # for each member, unless that is less than `_FEWEST_LAST_ROWS` take
_FEWEST_LAST_ROWS = 20_000


class Moved(NamedTuple):
    trained: Trained
    columns: NDArray
    relevance: float = 0.0

    def predict(self, X: NDArray) -> NDArray:
        found = predict(*scores_of(self.trained), X[:, self.columns])
        return found * np.nan if self.trained.diverged else found

    def terms(self) -> list[Term]:
        return [Term(*scores_of(self.trained), self.columns)]


@dataclass(frozen=True)
class Moving:
    model: Model

    @property
    def family(self) -> type:
        return type(self.model)

    def fit(self, problem: Problem, rows: NDArray, seed: int, earlier: Sequence[Member]) -> Moved:
        view, data = problem.view, problem.data
        relevance = relevance_of(earlier, data.X[rows], data.y[rows], data.weights[rows])
        columns = view.strongest(view.plain, relevance, self.inputs(problem))
        model = self.model if problem.shares is None else Probabilities(self.model)
        data, trainer = _narrowed(data, columns), problem.trainer
        begun = begin(model, trainer, seed, data, rows[data.weights[rows] > 0])
        return Moved(train_rounds(begun, trainer, seed, data, rows, ROUNDS), columns)

    def finish(self, problem: Problem, members: Sequence[Member], seed: int) -> list[Moved]:
        """Each goes on for one round with all the rows, or with its own affordable part of them."""
        affordable = int(_LAST_ROUND_WORK / self.work(problem, 10**6, 1) * 10**6)
        count, rows = max(_FEWEST_LAST_ROWS, affordable), problem.data.training()

        def finished(index: int, member: Moved) -> Moved:
            own = np.roll(rows, -index * count)[:count] if count < len(rows) else rows
            data = _narrowed(problem.data, member.columns)
            trained = train_rounds(member.trained, problem.trainer, seed, data, own, rounds=1)
            return Moved(trained.require_finite(), member.columns)

        return [finished(*pair) for pair in enumerate(cast(Sequence[Moved], members))]

    def inputs(self, problem: Problem) -> int:
        most = _MOST_INPUTS
        if isinstance(self.model, Linear):
            most = max(most, _MOST_SLOPES // problem.data.y.shape[1])
        return min(len(problem.view.plain), most)

    def parameters(self, problem: Problem) -> int:
        inputs, outputs = self.inputs(problem), problem.data.y.shape[1]
        units = self.model.units if isinstance(self.model, Network) else 0
        shape = inputs + 1 if isinstance(self.model, Ridge) else 3 * inputs
        return units * (shape + outputs) + (inputs + 1) * outputs

    def work(self, problem: Problem, rows: int, rounds: int = ROUNDS) -> float:
        """The cost of training, in about the seconds of one core.

        It is reckoned and not timed, so that a fit gives the same model on any machine.
        """
        size, cells = self.parameters(problem), rows * problem.data.y.shape[1]
        return rounds * (cells * size * (size + 150) + 2 * size**3) / 2.5e9


def scores_of(trained: Trained) -> tuple[Model, Params]:
    """The model under the softmax, if there is one."""
    if isinstance(trained.model, Probabilities):
        return trained.model.scores, trained.params["scores"]
    return trained.model, trained.params


@start.register
def _start(
    model: Probabilities, seed: np.uint32, data: Data, rows: NDArray
) -> tuple[Model, Params]:
    scores, params = start(model.scores, seed, data, rows)
    # The shares of all the rows, so that the scores of different folds are comparable.
    params = model.around(params, jnp.asarray(data.class_shares[-data.y.shape[1] :]))
    return Probabilities(scores), jax.device_get(params)


def _narrowed(data: Data, columns: NDArray) -> Data:
    return replace(data, X=data.X[:, columns])
