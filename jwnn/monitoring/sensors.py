"""A table of healthy rows as a reference: which columns are sensors, and their units."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError, unknown
from jwnn._support.notes import note
from jwnn.data.columns import Columns, Numbers
from jwnn.data.scaling import Scaling, target_units
from jwnn.data.stamps import is_time_name
from jwnn.monitoring.baseline import Residuals
from jwnn.monitoring.neighbours import Neighbours

FEWEST_ROWS, MOST_ROWS, MOST_SENSORS = 50, 50_000, 200
_FARTHEST = 1e12  # spreads


class Sensors(NamedTuple):
    scaling: Scaling
    neighbours: Neighbours

    @classmethod
    def fit(cls, table: Any, names: Sequence[str] | None) -> tuple[Self, Columns, NDArray]:
        """Also gives the columns that it reads, and the rows that it has learnt from."""
        columns, rows = _sensor_columns(table, names)
        if len(rows) > MOST_ROWS:
            note(f"The last {MOST_ROWS} of the reference's {len(rows)} rows are used.")
            rows = rows[-MOST_ROWS:]
        scaling = Scaling(None, None, *target_units(own[np.isfinite(own)] for own in rows.T))
        standard = np.clip(scaling.standard_y(rows), -_FARTHEST, _FARTHEST)
        return cls(scaling, Neighbours.fit(standard, scaling.noise_floor)), columns, rows

    def residuals(self, rows: NDArray) -> tuple[Self, Residuals]:
        with np.errstate(over="ignore"):
            standard = np.clip(self.scaling.standard_y(rows), -_FARTHEST, _FARTHEST)
        neighbours, found = self.neighbours.residuals(standard)
        return self._replace(neighbours=neighbours), found


def _sensor_columns(table: Any, names: Sequence[str] | None) -> tuple[Columns, NDArray]:
    notes: list[str] = []
    found = Columns.learn(table, notes)
    names = [names] if isinstance(names, str) else names
    for name in names or ():
        if name not in found.given:
            raise unknown("column", name, found.given)
    wanted = [name for name in found.given if names is None or name in names]
    numbers = tuple(c for c in found.used if isinstance(c, Numbers) and c.label in wanted)
    rows = found.replace(used=numbers).encode(table) if numbers else np.zeros((FEWEST_ROWS, 0))
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"A reference needs {FEWEST_ROWS} rows, but it has {len(rows)}.")
    faults = dict.fromkeys(wanted, "it does not hold numbers")
    faults |= {c.label: _fault(c.label, own) for c, own in zip(numbers, rows.T, strict=True)}
    left_out = [f"{name!r} is not watched: {why}." for name, why in faults.items() if why]
    used = [not faults[column.label] for column in numbers]
    if not any(used) or (names and left_out):
        raise InputError(" ".join(["The reference lacks a sensor to watch.", *left_out]))
    if sum(used) > MOST_SENSORS:
        raise InputError(f"There are {sum(used)} sensors, and the limit is {MOST_SENSORS}.")
    note(*left_out * (names is None), *(line for line in notes if "left out" not in line))
    return found.replace(used=tuple(c for c in numbers if not faults[c.label])), rows[:, used]


def _fault(name: str, column: NDArray) -> str:
    """Why a column is no sensor, or nothing."""
    present = column[-MOST_ROWS:][np.isfinite(column[-MOST_ROWS:])]
    if len(present) < FEWEST_ROWS:
        return f"it has only {len(present)} values"
    steps = np.diff(present)
    if not steps.any():
        return "it never changes"
    is_even = np.mean(np.abs(steps - np.median(steps)) < 1e-3 * np.median(steps)) > 0.9
    return "it counts rows or time" * bool(is_even or (is_time_name(name) and steps.min() >= 0))
