"""The sharp level, grown by matching pursuit: each tree takes a small step on what is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn.models.base import FIXED
from jwnn.models.tree import Tree
from jwnn.selection.levels.base import MOST_ROWS, Member, Problem
from jwnn.selection.levels.kernels import Kernel, Solved
from jwnn.selection.merging import Term
from jwnn.selection.runs import padded_size

ROUND = 32  # trees in one call of the compiled program
_DEPTH = 5
_EDGES = 48  # drawn for each tree, which picks its levels from them
_SAMPLED = 0.7  # of the rows, for each tree


class Forest(NamedTuple):
    bias: NDArray
    weights: NDArray
    edges: Params
    uses: NDArray  # how often each column has been cut
    fitted: NDArray  # for the rows that it has learnt
    smooth: Solved | None  # that the trees add to

    @classmethod
    def seedling(cls, problem: Problem, rows: NDArray, smooth: Solved | None) -> Self:
        """Without trees. They are to learn what `smooth` misses in rows that it has not seen."""
        data = problem.data
        y, none = data.y[rows], np.zeros((_DEPTH, 0))
        is_centred = smooth is None and problem.shares is None
        bias = np.average(y, axis=0, weights=data.weights[rows]) * is_centred
        return cls(
            bias,
            np.zeros((len(bias), 2**_DEPTH, 0)),
            {"inputs": none, "shifts": none, "sharpness": none},
            np.zeros(data.X.shape[1]),
            bias + np.zeros_like(y) if smooth is None else smooth.left_out(problem, rows),
            smooth,
        )

    @property
    def after(self) -> Kernel | None:
        return self.smooth and self.smooth.design.kernel

    @property
    def relevance(self) -> NDArray:
        return self.uses**2

    def predict(self, X: NDArray) -> NDArray:
        chunks = np.array_split(X, len(X) * self.weights.size // 2**18 + 1)
        found = [Tree.respond(self.weights, self.edges, own[:, None]) for own in chunks]
        return self.bias + np.vstack(found) + (self.smooth.predict(X) if self.smooth else 0)

    def terms(self) -> list[Term]:
        trees = Tree(units=self.weights.shape[-1])
        params = {"weights": self.weights, FIXED: self.edges}
        below = self.smooth.terms() if self.smooth else []
        return [*below, Term.constant(self.bias), Term(trees, params)]


@dataclass(frozen=True)
class Trees:
    count: int
    step_size: float = 0.08
    softness: float = 0.015  # of an edge, as a share of its input's range
    after: Kernel | None = None  # whose fit the trees sharpen; it must be among the earlier ones

    @property
    def family(self) -> Trees:
        return replace(self, count=0)

    def fit(self, problem: Problem, rows: NDArray, seed: int, earlier: Sequence[Member]) -> Forest:
        """It goes on from the latest of its `earlier` forests."""
        forests = [one for one in earlier if isinstance(one, Forest) and one.after == self.after]
        solved = (one for one in earlier if isinstance(one, Solved))
        smooth = next((one for one in solved if one.design.kernel == self.after), None)
        forest = forests[-1] if forests else Forest.seedling(problem, rows, smooth)
        return self._grown(forest, problem, rows, seed)

    def finish(self, problem: Problem, members: Sequence[Member], seed: int) -> list[Forest]:
        rows = problem.data.training()[:MOST_ROWS]
        if self.after is None:
            return [self.fit(problem, rows, seed, [])]
        by_fold = [one.smooth for one in cast(Sequence[Forest], members) if one.smooth]
        whole = self.after.finish(problem, by_fold, seed)
        return [self.fit(problem, rows, seed + index, [one]) for index, one in enumerate(whole)]

    def _grown(self, forest: Forest, problem: Problem, rows: NDArray, seed: int) -> Forest:
        data, view, _, shares = problem
        X, y, weights = data.X[rows], data.y[rows], data.weights[rows]
        low, span = X.min(0), np.ptp(X, axis=0)
        # Ranks spread the edges over the rows; the other columns reach into the tails.
        odds = (span > 0) / np.sqrt(np.bincount(view.groups))[view.groups] + 1e-30
        odds[np.setdiff1d(view.plain, view.ordinal)] /= 3
        span = np.where(span > 0, span, 1)

        size, width = padded_size(len(data.training()[: 2 * len(rows)])), -(-len(span) // 16) * 16

        def padded(array: NDArray, *shape: int) -> NDArray:
            return np.pad(array, np.c_[[0] * len(shape), np.subtract(shape, array.shape)]).astype(
                "f4"
            )

        outputs = y.shape[1]
        table = _Table(
            padded(((X - low) / span).T, width, size),
            padded(np.where(weights > 0, y.T, 0), outputs, size),
            padded(weights, size),
            padded(odds / odds.sum(), width),
            None
            if shares is None
            else np.log(shares[1:] / shares[0] if outputs == 1 else shares, dtype="f4"),
        )
        state = padded(forest.fitted.T, outputs, size), padded(forest.uses, width)
        parts = [(forest.weights, forest.edges)]
        for start in range(forest.weights.shape[-1], self.count, ROUND):
            draws = np.random.default_rng([seed, start]).random((ROUND, 2 * _EDGES + size), "f4")
            state, grown = _grow(
                table, state, draws, np.float32(self.step_size), np.float32(self.softness)
            )
            values, inputs, places = (np.moveaxis(np.asarray(own), 0, -1) for own in grown)
            edges = {
                "inputs": inputs.astype(float),
                "shifts": low[inputs] + places * span[inputs],
                "sharpness": 1 / (self.softness * span[inputs]),
            }
            parts.append((values.astype(float), edges))
        values, edges = jax.tree.map(lambda *own: np.concatenate(own, axis=-1), *parts)
        fitted, uses = (np.asarray(own, float) for own in state)
        return forest._replace(
            weights=values, edges=edges, uses=uses[: len(span)], fitted=fitted[:, : len(rows)].T
        )


class _Table(NamedTuple):
    """With the rows on the last axis, and each input between 0 and 1."""

    X: Any
    y: Any
    weights: Any
    odds: Any  # of each input to be drawn
    offsets: Any  # the logits that scores of zero stand for; None in a regression


@compiling.jit
def _grow(table: _Table, state: Any, draws: Array, step_size: Array, softness: Array) -> Any:
    """Newton boosting. Half of the edges are drawn in the inputs that earlier trees have cut."""

    def add_tree(state: Any, draws: Array) -> Any:
        fitted, uses = state
        which, where, sampling = jnp.split(draws, [_EDGES, 2 * _EDGES])
        odds = jnp.cumsum(table.odds + (uses + 20 * table.odds) / (uses.sum() + 20))
        inputs = (odds[None] < which[:, None] * odds[-1]).sum(1)
        places = softness + (1 - 2 * softness) * where
        above = (1 + jnp.tanh((table.X[inputs] - places[:, None]) / softness)) / 2
        weights = table.weights * (sampling < _SAMPLED)
        mean, variance, ridge = _likelihood(table, fitted)
        moments = weights[None] * jnp.concatenate([table.y - mean, variance.mean(0, keepdims=True)])

        def gain(sums: Array) -> Array:
            return ((sums[:, :-1] ** 2).sum(1) / (jnp.maximum(sums[:, -1], 0) + ridge)).sum(0)

        cells, chosen = jnp.ones_like(weights)[None], []
        for _ in range(_DEPTH):
            by_cell = cells[:, None] * moments[None]
            upper = by_cell @ above.T
            best = jnp.argmax(gain(upper) + gain(by_cell.sum(-1, keepdims=True) - upper))
            cells = jnp.concatenate([cells * (1 - above[best])[None], cells * above[best][None]])
            chosen.append(best)
        values = (
            step_size * (moments[:-1] @ cells.T) / ((weights[None] * variance) @ cells.T + ridge)
        )
        picks = jnp.array(chosen)
        state = fitted + values @ cells, uses.at[inputs[picks]].add(1)
        return state, (values, inputs[picks], places[picks])

    return jax.lax.scan(add_tree, state, draws)


def _likelihood(table: _Table, fitted: Array) -> tuple[Array, Array, float]:
    """The mean and the variance of the targets, and the prior precision of a cell's value."""
    if table.offsets is None:
        return fitted, jnp.ones_like(fitted), 3.0
    logits = table.offsets[:, None] + fitted
    mean = jax.nn.sigmoid(logits) if len(fitted) == 1 else jax.nn.softmax(logits, axis=0)
    return mean, mean * (1 - mean), 1.0
