"""Where a stream's inputs have been, and moving a unit when they go somewhere new."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.shapes import Sample, Scalar

WILD = 6.0  # a row this remote is not learnt from until many others have followed it
_WILD_PATIENCE = 90
_VOTES = 3.0
_VOTE_SLACK = 0.15


class Places(Component):
    """One anchor for each unit. A row further than `reach` from all of them is in a new place."""

    anchors: Any  # (inputs, units)
    ages: Any  # (units,): how many others were placed after each
    reach: Any
    width: Any  # of a new unit
    room: Any = 0.0  # for how many more units
    votes: Any = 0.0  # for a new unit: a cumulative sum over rows that are new and badly predicted
    extreme: Any = 0.0  # the largest size of an input in the last row

    @classmethod
    def covering(cls, X: NDArray, anchors: NDArray, width: float) -> Self:
        nearest = np.linalg.norm(X[:, None] - anchors, axis=2).min(1)
        reach = max(1.1 * np.quantile(nearest, 0.99), 0.6 * width)
        return cls(anchors.T, np.full(len(anchors), len(anchors), float), reach, width)

    def with_room(self) -> Self:
        return self.replace(room=float(len(self.ages)))

    def widened(self, more: int) -> Self:
        """With anchors for `more` units, which for now lie on the last."""
        anchors = np.pad(self.anchors, ((0, 0), (0, more)), "edge")
        return self.replace(anchors=anchors, ages=np.pad(self.ages, (0, more), "maximum"), room=0.0)

    def remoteness(self, x: Sample) -> Scalar:
        nearest = ((x[:, None] - self.anchors) ** 2).sum(0).min()
        return jnp.maximum(jnp.sqrt(nearest) - self.reach, 0)

    def after(self, x: Sample, remoteness: Scalar, missed: Scalar, used: Scalar) -> Self:
        extreme = jnp.abs(x).max()
        # A wild input may be a fault: it must go on for long, and not be stuck at one value.
        wild_vote = (extreme != self.extreme) * (_VOTE_SLACK + _VOTES / _WILD_PATIENCE)
        vote = jnp.where(remoteness < WILD, (remoteness > 0) & missed, wild_vote)
        votes = jnp.maximum(self.votes + used * (vote - _VOTE_SLACK), 0)
        return self.replace(votes=votes, extreme=jnp.where(used, extreme, self.extreme))

    @property
    def want_a_unit(self) -> Any:
        return self.votes > _VOTES

    def moved(self, unit: int, x: NDArray) -> Self:
        chosen = np.arange(len(self.ages)) == unit
        anchors, ages = (
            np.where(chosen, x[:, None], self.anchors),
            np.where(chosen, 0, self.ages + 1),
        )
        return self.replace(anchors=anchors, ages=ages, votes=0.0)
