"""Starting from nothing. A stream keeps its first rows, and a plant is identified from them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component, static
from jwnn._support.errors import InputError
from jwnn.identification.identifying import identify
from jwnn.identification.result import Dynamics

FIRST_ROWS, LAST_ROWS = 100, 500  # from which a linear plant is identified, and the lasting one
_OUTGROWN = 20.0


class Identified(NamedTuple):
    dynamics: Dynamics
    rows: NDArray  # that it was identified from


class WarmUp(Component):
    """The rows kept for the next identification, in the user's units."""

    rows: NDArray | None  # None once the last identification has been made
    inputs: int = static()
    units: int | None = static()
    seed: int = static()
    count: int = 0  # rows since the last multiple of FIRST_ROWS
    reach: float = 1.0  # the largest signal at the last identification, in its standard units

    def due_in(self) -> int:
        """How many rows may be learnt before `after` must be called."""
        return FIRST_ROWS - self.count

    def after(self, learnt: NDArray, reach: float) -> tuple[Self, Identified | None]:
        """With any new plant that is due. `reach` is that of the one which has `learnt` rows."""
        rows = self.rows if self.rows is None else np.vstack([self.rows, learnt])
        after = self.replace(rows=rows, count=(self.count + len(learnt)) % FIRST_ROWS)
        # A stream that began on a machine at rest has learnt nothing but its noise.
        is_useless = reach > _OUTGROWN * self.reach
        if after.count:
            return after, None
        if rows is None:
            return after.replace(rows=learnt[:0]) if is_useless else after, None
        is_last = len(rows) >= LAST_ROWS
        if not (is_last or is_useless):
            return after, None
        try:
            dynamics = self._identify(rows, is_last)
        except InputError:  # too many gaps, or nothing has moved: later rows may do better
            return after.replace(rows=rows[-2 * FIRST_ROWS :]), None
        after = after.replace(rows=None if is_last else rows, reach=reach_of(dynamics))
        return after, Identified(dynamics, rows)

    def _identify(self, rows: NDArray, is_last: bool) -> Dynamics:
        u, y = np.hsplit(rows, [self.inputs])
        moving = u if self.inputs else y
        if not (np.fmax.reduce(moving) > np.fmin.reduce(moving)).any():
            raise InputError("Nothing has moved.")
        settings: dict[str, Any] = (
            {"units": self.units} if is_last else {"form": "narx", "units": 0}
        )
        return identify(u if self.inputs else None, y, seed=self.seed, **settings)


def reach_of(dynamics: Dynamics) -> float:
    """The largest signal that it has met, in its standard units."""
    return float(np.abs(np.hstack([dynamics.input_range, dynamics.output_range])).max())
