"""The members of an average, and how they train."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.scales import Learnt
from jwnn.selection.runs import Trained
from jwnn.trainers import LevenbergMarquardt

# Members train in short rounds of one compiled program, so that any length costs no compiling.
# From a large σ a member is smooth before it is detailed. One that then stays a line is outvoted.
TRAINER = LevenbergMarquardt(epochs=10, scale=Learnt(3.0))
ROUNDS = 5
SEARCH_ROWS = 10_000


class Member(NamedTuple):
    share: float  # of an average
    trained: Trained


def average(members: Sequence[Member], X: NDArray) -> NDArray:
    return np.sum([share * trained.predict(X) for share, trained in members], axis=0)
