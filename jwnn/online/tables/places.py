"""Where a stream's inputs have been, and where they have lately gone beyond that."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.shapes import Sample, Scalar
from jwnn.online.adaptation import PATIENCE

WILD = 6.0  # a row this remote teaches nothing, and does not count in the errors
_SLACK = 0.1  # the share of rows that may be remote in any stream
_VOTES, YOUTH = 24.0, 512  # rows


class Places(Component):
    """A row further than `reach` from all the anchors is in a new place."""

    anchors: Any  # (inputs, anchors)
    reach: Any
    moments: Any  # (3, inputs): the count, the mean and the sum of squares of recent remote rows
    votes: Any = 0.0  # for a move there: a cumulative sum over those rows
    extreme: Any = 0.0  # the largest size of an input in the last row

    @classmethod
    def covering(cls, X: NDArray, anchors: NDArray) -> Self:
        nearest = np.linalg.norm(X[:, None] - anchors, axis=2).min(1)
        return cls(anchors.T, max(1.3 * np.quantile(nearest, 0.99), 0.8), np.zeros((3, X.shape[1])))

    def remoteness(self, x: Sample) -> Scalar:
        nearest = ((x[:, None] - self.anchors) ** 2).sum(0).min()
        return jnp.maximum(jnp.sqrt(nearest) - self.reach, 0)

    def after(self, x: Sample, remoteness: Scalar, used: Scalar, seen: Scalar) -> Self:
        """A stream that has `seen` few rows knows little of its inputs, and is quick to move."""
        extreme = jnp.abs(x).max()
        # A wild input may be a fault: it must go on for long, and not be stuck at one value.
        wild_vote = jnp.where(
            seen < YOUTH, 1, (extreme != self.extreme) * (_SLACK + _VOTES / PATIENCE)
        )
        vote = used * jnp.where(remoteness < WILD, remoteness > 0, wild_vote)
        vote *= jnp.clip(YOUTH / 2 / (seen + 1) * (remoteness > 1), 1, 4)
        votes = jnp.maximum(self.votes + vote - used * _SLACK, 0)
        # The moments are of one cluster, so that a code is never averaged with real values.
        apart = jnp.abs(x - self.moments[1]).max() > WILD + jnp.abs(self.moments[1]).max() / 2
        count, mean, squares = self.moments * ((self.votes > 0) & ~(apart & (vote > 0)))
        away = jnp.where(vote > 0, x - mean, 0)
        count += vote > 0
        moved = away / jnp.maximum(count, 1)
        return self.replace(
            moments=jnp.stack([count, mean + moved, squares + away * (away - moved)]),
            votes=votes,
            extreme=jnp.where(used, extreme, self.extreme),
        )

    @property
    def have_moved(self) -> Any:
        return self.votes > _VOTES

    def drawn(self, rng: np.random.Generator, count: int) -> tuple[NDArray, NDArray]:
        """Inputs like those of the old places, and of the new one with room to spare."""
        rows, mean, squares = self.moments
        noise = np.clip(rng.standard_normal((2, count, len(mean))), -2, 2)
        jitter = np.minimum(self.anchors.std(1), self.reach / len(mean) ** 0.5)
        old = rng.choice(self.anchors.T, count) + jitter * noise[0]
        return old, mean + 1.5 * np.sqrt(squares / np.maximum(rows, 1)) * noise[1]
