"""Time stamps that arrive a few at a time. What a row's stamp means rests on earlier ones alone."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn.data.stamps import JITTER, as_seconds
from jwnn.identification.records import LONGEST_BRIDGE

_KEPT = 15


class Clock(Component):
    last: float = np.nan  # the latest stamp, in seconds
    since: int = 0  # rows after it that had none
    steps: tuple[float, ...] = ()  # the latest; their median stands in for an unknown sample time

    def placed(self, time: Any, rows: int, dt: float | None) -> tuple[Clock, NDArray]:
        """How many samples after the first that is due each row comes.

        A step that is irregular, or not forward, breaks the record as a long gap does.
        """
        seconds = np.full(rows, np.nan) if time is None or not rows else _absolute(time, rows)
        stamped = np.flatnonzero(np.isfinite(seconds))
        if not len(stamped):
            return self.replace(since=self.since + rows), np.arange(rows)
        between = np.diff(stamped, prepend=-1 - self.since)
        steps = np.diff(seconds[stamped], prepend=self.last)
        rising = steps > 0
        known = np.append(self.steps, (steps / between)[rising])
        if dt is None and len(known):
            earlier = np.append(np.full(_KEPT, np.nan), known)
            latest = sliding_window_view(earlier, _KEPT)[len(self.steps) + 1 :]
            steps[rising] /= np.nanquantile(latest, 0.5, 1, method="lower") if len(latest) else 1
        elif dt:
            steps /= dt
        whole = np.round(steps)
        regular = (np.abs(steps - whole) <= JITTER) & (whole >= between)
        skipped, longest = np.zeros(rows, int), LONGEST_BRIDGE + 1
        lost = np.where(regular, np.minimum(whole - between, longest), longest)
        skipped[stamped] = np.where(np.isnan(steps), 0, lost)
        after = Clock(
            float(seconds[stamped[-1]]), int(rows - 1 - stamped[-1]), tuple(known[-_KEPT:].tolist())
        )
        return after, np.arange(rows) + np.cumsum(skipped)


def _absolute(time: Any, rows: int) -> NDArray:
    stamps = np.asarray(time)
    return as_seconds(stamps - np.datetime64(0, "s") if stamps.dtype.kind == "M" else stamps, rows)
