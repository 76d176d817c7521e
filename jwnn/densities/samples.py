"""One column of the user's samples, checked, sorted and standardised, for a density."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.data.columns import Columns, Numbers, as_numbers
from jwnn.densities.bins import rounding_step

FEWEST_SAMPLES = 5
_FEWEST_VALUES = 3
_FARTHEST = 1e15  # spreads from the median; beyond that, no width could be told from zero


class Sample(NamedTuple):
    ordered: NDArray  # in standard units
    centre: float
    spread: float
    rounding: float  # in standard units
    column: Columns
    rows_used: int
    rows_skipped: int


def prepare_sample(samples: Any, notes: list[str]) -> Sample:
    """Raises `InputError` if no density can describe `samples`; adds other remarks to `notes`."""
    column = _learn_column(samples, notes)
    given = column.encode(samples, "samples")[:, 0]
    ordered = np.sort(given[np.isfinite(given)])
    values, counts = np.unique(ordered, return_counts=True)
    if len(ordered) < FEWEST_SAMPLES:
        raise InputError(
            f"A density needs at least {FEWEST_SAMPLES} samples, but {len(ordered)} of the "
            f"{len(given)} given are finite numbers."
        )
    if len(values) < _FEWEST_VALUES:
        listed = " or ".join(f"{value:g}" for value in values)
        raise InputError(f"Every sample is {listed}, so they have no density to estimate.")

    low, centre, high = np.quantile(ordered, [0.15, 0.5, 0.85], method="lower")
    spread = high / 2.07 - low / 2.07 or np.median(abs(values[values != centre] - centre))
    near = ordered[abs(ordered / 2 - centre / 2) / _FARTHEST <= spread / 2]
    rounding = rounding_step(near)
    if far := len(ordered) - len(near):
        notes.append(f"{far} sample(s) over {_FARTHEST:g} spreads from the median are left out.")
    if rounding > spread / 10:
        notes.append(
            f"The samples seem rounded to steps of {rounding:.3g}; those are smoothed over."
        )
    elif counts.max() > max(5, len(ordered) / 10):
        notes.append(
            f"{counts.max()} samples are exactly {values[counts.argmax()]:g}, "
            "which a density can only show as a narrow peak."
        )
    standard = (near - centre) / spread
    # As in `fit`, codes for "missing" are numbers, so their rows count as used.
    used = int(np.isfinite(np.asarray(as_numbers(np.asarray(samples)))).sum())
    return Sample(
        standard, float(centre), float(spread), rounding / spread, column, used, len(given) - used
    )


def _learn_column(samples: Any, notes: list[str]) -> Columns:
    try:
        columns = Columns.learn(samples, notes)
    except InputError as error:
        raise InputError(f"The samples must be one column of numbers. {error}") from error
    if len(columns.given) > 1:
        raise InputError(
            f"A density is of one variable, but there are {len(columns.given)} columns."
        )
    if not isinstance(columns.used[0], Numbers):
        raise InputError(f"A density needs numbers, but {columns.labels[0]!r} holds text.")
    return columns
