"""Values that are not measurements: codes for "missing", and inputs far from all the others.

A robust loss handles a wild target. A wild input needs finding first, because a model can
bend to meet it and leave no residual to show for it.
"""

import re

import numpy as np
from numpy.typing import NDArray

_CODE = re.compile(r"-[1-9]0{2,}|-?9{2,}(\.9+)?|-?3276[78]|65535|-?[\d.]+e\+[2-9]\d")
_FEWEST_DISTINCT = 10  # below this, a column is a set of levels, and none of them is wild


def missing_codes(column: NDArray) -> tuple[float, ...]:
    """Numbers such as −200 or 9999 that recur at either end, well apart from the rest."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) <= _FEWEST_DISTINCT:
        return ()
    low, high = np.quantile(values[1:-1], [0.15, 0.85])
    only_negative = values[0] < 0 <= values[1]
    ends = ((0, np.inf if only_negative else values[1] - values[0]), (-1, values[-1] - values[-2]))
    return tuple(
        float(values[end])
        for end, gap in ends
        if counts[end] >= 3 and gap > (high - low) / 2 and _CODE.fullmatch(f"{values[end]:.9g}")
    )


def wild_values(column: NDArray) -> NDArray:
    """Marks a few values, up to 1 % at each end, cut off by a gap of twice the others' range."""
    ordered = np.sort(column)
    few = max(1, len(ordered) // 100)
    if len(np.unique(ordered[few:-few])) < _FEWEST_DISTINCT:
        return np.zeros(len(column), bool)

    def limit(outwards: NDArray) -> float:
        tail = outwards[-few - 1 :]
        gaps = np.flatnonzero(np.diff(tail) > 2 * (tail[:-1] - outwards[few]))
        return tail[gaps[0]] if len(gaps) else np.inf

    return (column > limit(ordered)) | (column < -limit(-ordered[::-1]))
