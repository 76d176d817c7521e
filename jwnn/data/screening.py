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
    recurring = values[counts >= 3]
    codes: list[float] = []
    for side in (1, -1):
        ordered = values[::side]
        # An outer code can hide an inner one, and the other end may hold a code too.
        for depth in range(min(3, len(ordered) - 3), 0, -1):
            ends, rest = ordered[:depth], ordered[depth:]
            rest = rest[:-1] if rest[-1] in recurring and len(rest) > 3 else rest
            if all(end in recurring and _is_code(end, rest) for end in ends):
                codes += ends.tolist()
                break
    return tuple(codes)


def _is_code(value: float, rest: NDArray) -> bool:
    """`rest` holds the other distinct values, nearest first."""
    if abs(value) >= 99 and value == round(value) and abs(value) > 20 * np.abs(rest).max():
        return True
    if len(rest) < 2 * _FEWEST_DISTINCT or not _CODE.fullmatch(f"{value:.9g}"):
        return False
    gap, (low, high) = abs(value - rest[0]), np.quantile(rest, [0.15, 0.85])
    only_negative = value < 0 <= rest.min() and gap > 20 * np.median(np.abs(np.diff(rest)))
    return bool(only_negative or gap > (high - low) / 2)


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
