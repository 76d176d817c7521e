"""The default fit's last stage: units at the rows themselves, for what an average leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.data.dataset import Data
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.models.base import Model
from jwnn.models.fine import Fine
from jwnn.regression import kernel_ridge
from jwnn.regression.consensus import are_gross
from jwnn.regression.members import Member, average

MOST_INPUTS = 32  # beyond this, no row has near neighbours
_MOST_ROWS = 30_000
_FEW_INPUTS = 4
_PASSES = 2


class Level(NamedTuple):
    kernel: kernel_ridge.Kernel
    centres: NDArray
    weights: NDArray

    def predict(self, X: NDArray) -> NDArray:
        return self.kernel(X, self.centres) @ self.weights[:, None]

    def as_model(self, share: float) -> tuple[Model, Params]:
        params = Fine.assemble(share * self.weights, self.centres, *self.kernel)
        return Fine(units=len(self.centres)), params


def fit_level(
    base: Sequence[Member],
    critics: Sequence[Member],
    start: kernel_ridge.Start,
    data: Data,
    rows: NDArray,
) -> Level:
    """Fit what `base` leaves of `rows`, less those that `critics` take for outliers."""
    rows = rows[:_MOST_ROWS]
    X, y = data.X[rows], data.y[rows]
    residuals = y - average(base, X)
    trust = sum(share * trained.trust(y - trained.predict(X)) for share, trained in critics)
    weights = np.minimum(3 * trust, 1).ravel()
    missed = (y - average(critics, X)).ravel()
    if X.shape[1] <= _FEW_INPUTS:
        weights[_in_narrow_peaks(X, missed, weights > 0.5)] = 1

    def problem(kept: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        return X[kept], residuals[kept, 0], (weights * data.weights[rows])[kept]

    kept = weights > min(0.1, np.median(weights) / 2)
    kernel = kernel_ridge.learn_kernel(*problem(kept), start)
    # Where the networks explain little, outliers hide among their errors, and show only now.
    for _ in range(_PASSES):
        sizes = np.abs(kernel_ridge.left_out_errors(kernel, *problem(kept)))
        largest = sizes > max(1, sizes.max() / 3)  # and not their neighbours too
        gross = are_gross(sizes, data) & largest
        if not gross.any() or np.median(sizes) > 0.6 * np.median(np.abs(missed)):
            break
        kept[kept] = ~gross
        kernel = kernel_ridge.learn_kernel(*problem(kept), start)
    return Level(kernel, *kernel_ridge.solve(kernel, *problem(kept)))


def _in_narrow_peaks(X: NDArray, residuals: NDArray, trusted: NDArray) -> NDArray:
    """Distrusted rows that their neighbours bear out, and that join trusted ones without a jump.

    A resonance narrower than any unit has such shoulders. A burst of bad readings has none.
    """
    noise = np.median(np.abs(residuals)) / MEDIAN_OF_NORMAL
    distrusted = np.flatnonzero(~trusted)
    neighbours = scipy.spatial.KDTree(X).query(X[distrusted], k=range(2, min(len(X), 5) + 1))[1]
    own, theirs = residuals[distrusted, None], residuals[neighbours]
    borne_out = (theirs * np.sign(own) > noise).sum(1) >= 3
    joined = np.abs(theirs - own) < 3 * noise + 0.4 * np.abs(own)
    reached = trusted.copy()
    while (new := borne_out & ~reached[distrusted] & (joined & reached[neighbours]).any(1)).any():
        reached[distrusted[new]] = True
    return reached & ~trusted
