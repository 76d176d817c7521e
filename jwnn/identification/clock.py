"""Time stamps that arrive a few at a time. What a row's stamp means rests on earlier ones alone."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn._support.component import Component, static
from jwnn._support.errors import InputError
from jwnn.data import stamps as reading
from jwnn.data.sampling import JITTER, stamps_of, ticks
from jwnn.identification.records import LONGEST_BRIDGE

_KEPT = 15


class Clock(Component):
    last: float = np.nan  # the latest stamp, in seconds
    since: int = 0  # rows after it that had none
    steps: tuple[float, ...] = ()  # the latest; their median stands in for an unknown sample time
    written: str = static(default="")  # the latest stamp, if it came as text
    formats: tuple[str, ...] = static(default=())  # that fit all the stamps so far

    def placed(
        self, time: Any, rows: int, calendar: str, dt: float | None
    ) -> tuple[Clock, NDArray]:
        """How many samples after the first that is due each row comes.

        A step that is irregular, or backward, breaks the record as a long gap does. Rows whose
        stamps all fall are taken last first.
        """
        given = stamps_of(time, rows, calendar, dt) if time is not None and rows else None
        if given is None or not len(stamped := np.flatnonzero(np.isfinite(given.seconds))):
            return self.replace(since=self.since + rows), np.arange(rows)
        if len(stamped) > 2 and (np.diff(given.seconds[stamped]) < 0).all():
            after, places = self.placed(np.asarray(time)[::-1], rows, calendar, dt)
            return after, places[::-1]
        written = str(np.ravel(time)[stamped[-1]]) if given.formats else ""
        stamps = self._after_the_last(given, time, dt)
        between = np.diff(stamped, prepend=-1 - self.since)
        steps = np.diff(ticks(stamps, calendar, dt, [])[np.append(0, stamped + 1)])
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
        skipped[stamped] = np.where(np.isnan(steps) | (steps == 0), 0, lost)
        origin = stamps.origin - (stamps.offset or 0)
        after = Clock(
            float(origin + stamps.seconds[stamped[-1] + 1]),
            int(rows - 1 - stamped[-1]),
            tuple(known[-_KEPT:].tolist()),
            written,
            stamps.formats,
        )
        return after, np.arange(rows) + np.cumsum(skipped)

    def _after_the_last(self, given: reading.Stamps, time: Any, dt: float | None) -> reading.Stamps:
        """With the latest stamp in front. Text is read with it, so that both have one format."""
        if self.written and given.formats:
            usual = dt or (float(np.median(self.steps)) if self.steps else None)
            with suppress(InputError):  # a later file may be spelt in another way
                return reading.read(np.append(self.written, time), dt=usual, formats=self.formats)
        last = self.last - given.origin + (given.offset or 0)
        return given._replace(seconds=np.append(last, given.seconds))
