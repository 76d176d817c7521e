"""Numbers that are not measurements: codes for "missing", row numbers, and wild inputs.

A robust loss handles a wild target. A wild input needs finding first, because a model can
bend to meet it and leave no residual to show for it.
"""

import re

import numpy as np
from numpy.typing import NDArray

_CODE = re.compile(r"-[1-9]0{2,}|-?9{2,}(\.9+)?|-?3276[78]|65535|-?[\d.]+e\+[2-9]\d")
_ROW_NUMBER = re.compile(
    r"(?i)(row|sample)?[ _.]?(id|index|nr|no|num(ber)?|#)?\.?|unnamed: 0|rownames"
)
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


def looks_like_a_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.9g}"))


def _is_code(value: float, rest: NDArray) -> bool:
    """`rest` holds the other distinct values, nearest first."""
    if abs(value) >= 99 and value == round(value) and abs(value) > 20 * np.abs(rest).max():
        return True
    if len(rest) < 2 * _FEWEST_DISTINCT or not looks_like_a_code(value):
        return False
    gap, (low, high) = abs(value - rest[0]), np.quantile(rest, [0.15, 0.85])
    only_negative = value < 0 <= rest.min() and gap > 20 * np.median(np.abs(np.diff(rest)))
    return bool(only_negative or gap > (high - low) / 2)


def is_explained(holds: NDArray, witnesses: NDArray) -> bool:
    """Whether other columns tell which rows hold a value, as they do for a real one.

    A logger's outage is told by the time, so an unbroken run of rows inside the file is not.
    """
    count, changes = np.count_nonzero(holds), np.count_nonzero(np.diff(holds))
    if changes < count / 2 and not (changes == 1 or holds[0] or holds[-1]):
        return False
    # The box round those rows in the columns that narrow it most, without the most remote tenth.
    known = witnesses[:, np.isfinite(witnesses[holds]).mean(0) > 0.5]
    if not known.size:
        return False
    low, high = np.nanquantile(known[holds], [0.05, 0.95], axis=0, method="nearest")
    within = (known >= low) & (known <= high)
    inside = np.ones(len(holds), bool)
    for sides in range(1, min(3, known.shape[1]) + 1):
        inside &= within[:, (within[inside & ~holds]).sum(0).argmin()]
        by_chance = inside.mean() ** max(np.sum(holds & inside) - 2 * sides, 0) * known.shape[1]
        strangers = np.sum(inside & ~holds)
        if strangers < min(holds[inside].sum(), np.sum(~holds) / 4) and by_chance < 0.01:
            return True
    return False


def counts_rows(label: str, column: NDArray, X: NDArray, others: NDArray, y: NDArray) -> bool:
    """Whether a column is a row number: it steps by one, and its name or a sorted `y` says so.

    Sorting by y also orders the inputs that matter. If none of the columns of `X` that `others`
    marks is ordered, y has a real trend.
    """
    if len(column) < 2 * _FEWEST_DISTINCT or (column != np.round(column)).any():
        return False
    order = np.argsort(column)
    steps = np.diff(column[order])
    if steps.min() == 0 or np.median(steps) > 1:
        return False
    if _ROW_NUMBER.fullmatch(label):
        return True
    moves = np.diff(y[order], axis=0)
    unsorted = np.mean(y != y[np.random.default_rng(0).permutation(len(y))]) / 2
    is_sorted = np.minimum((moves > 0).mean(0), (moves < 0).mean(0)).mean() < unsorted / 2
    centred = np.nan_to_num(X[:, others] - np.nanmean(X[:, others], axis=0))
    centred /= np.abs(centred).max(0) + 1e-300
    shapes, places = np.hstack([centred, np.abs(centred)]), (column - column.mean()) / column.std()
    is_ordered = np.abs(places @ shapes) > 4 * np.sqrt(len(y)) * shapes.std(0) + 1e-6
    return bool(is_sorted and is_ordered.any())


def wild_values(column: NDArray) -> NDArray:
    """Marks a few values, up to 1 % at each end, cut off by a gap of twice the others' range."""
    ordered = np.sort(column[np.isfinite(column)])
    few = max(1, len(ordered) // 100)
    if len(np.unique(ordered[few:-few])) < _FEWEST_DISTINCT:
        return np.zeros(len(column), bool)

    def limit(outwards: NDArray) -> float:
        tail = outwards[-few - 1 :]
        gaps = np.flatnonzero(np.diff(tail) > 2 * (tail[:-1] - outwards[few]))
        return tail[gaps[0]] if len(gaps) else np.inf

    return (column > limit(ordered)) | (column < -limit(-ordered[::-1]))
