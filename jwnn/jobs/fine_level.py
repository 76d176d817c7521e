"""The default fit's last stage: units at the rows themselves, for what an average leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn import detail
from jwnn.jobs.candidates import Member, average
from jwnn.jobs.data import Data
from jwnn.models.fine import Fine
from jwnn.shapes import Params

MOST_INPUTS = 32  # beyond this, no row has near neighbours
_MOST_ROWS = 30_000


class Level(NamedTuple):
    kernel: detail.Kernel
    centres: NDArray
    weights: NDArray

    def predict(self, X: NDArray) -> NDArray:
        return self.kernel(X, self.centres) @ self.weights[:, None]

    def as_model(self, share: float) -> tuple[Fine, Params]:
        params = Fine.assemble(share * self.weights, self.centres, *self.kernel)
        return Fine(units=len(self.centres)), params


def fit_level(
    base: Sequence[Member],
    critics: Sequence[Member],
    start: detail.Start,
    data: Data,
    rows: NDArray,
) -> Level:
    """Fit what `base` leaves of `rows`, less those that `critics` take for outliers."""
    rows = rows[:_MOST_ROWS]
    X, y = data.X[rows], data.y[rows]
    residuals = y - average(base, X)
    trust = sum(share * trained.trust(y - trained.predict(X)) for share, trained in critics)
    weights = np.minimum(3 * trust, 1).ravel()
    kept = weights > min(0.1, np.median(weights) / 2)
    problem = X[kept], residuals[kept, 0], (weights * data.weights[rows])[kept]
    kernel = detail.learn_kernel(*problem, start)
    return Level(kernel, *detail.solve(kernel, *problem))
