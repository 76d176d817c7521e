"""What a signal's own past foretells of it, from its latest values and from means of older ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn.data.lags import interpolated
from jwnn.monitoring.past import windows
from jwnn.monitoring.stepwise import Stepwise

WINDOWS = np.hstack(
    [windows((1, 2, 3, 4, 5, 9, 17, 33, 65))[:-1], np.tri(64)[:, [48, 0]] / [16, 64]]
)


def autoregression(values: NDArray, floor: float) -> tuple[Stepwise, NDArray]:
    """Also gives what it foretells of each value, or NaN where the one before is missing."""
    filled = interpolated(values[:, None])[:, 0]
    earlier = np.pad(filled, (len(WINDOWS), 0), "mean", stat_length=8)[:-1]
    terms = sliding_window_view(earlier, len(WINDOWS)) @ WINDOWS
    terms[np.isnan(np.append(np.nan, values[:-1]))] = np.nan
    found = Stepwise.fit(terms, values, floor)
    return found, found.predict(terms)
