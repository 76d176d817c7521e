"""`monitor`, and the `Watcher` that it gives."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component
from jwnn._support.errors import InputError
from jwnn._support.notes import note
from jwnn.data.columns import Columns
from jwnn.data.dataset import require_same_rows
from jwnn.data.results import JobResult
from jwnn.data.sampling import on_grid
from jwnn.data.single_rows import as_rows
from jwnn.data.summary import aligned
from jwnn.identification.clock import Clock
from jwnn.identification.records import NO_INPUTS
from jwnn.identification.result import Dynamics
from jwnn.monitoring.alarms import KINDS, ROWS, Alarms, Verdicts
from jwnn.monitoring.baseline import Residuals, fit_baselines
from jwnn.monitoring.references import FreeRun, NextSample, Predictions
from jwnn.monitoring.sensors import FEWEST_ROWS, Sensors
from jwnn.regression.result import Regression

MOST_EVENTS, _SHOWN = 10_000, 20


class Event(NamedTuple):
    """Rows count from 0, through all calls."""

    start: int  # the row at which the fault seems to have begun
    end: int  # the last row with an alarm, so far
    column: str
    kind: str  # spike, stuck, shift, drift or more noise


class Watched(NamedTuple):
    """What was said of each row, from it and the rows before it alone."""

    alarm: NDArray
    score: NDArray  # above 1 for an alarm; NaN where no sensor could be judged
    column: NDArray  # the one most to blame; empty without an alarm


class Watcher(Component):
    """It judges rows against a reference, and never learns from them."""

    inputs: Columns
    targets: Columns  # the sensors that are watched
    reference: Any
    alarms: Alarms
    events: tuple[Event, ...] = ()  # the latest `MOST_EVENTS`
    clock: Clock = Clock()
    rows: int = 0
    alarmed_rows: int = 0

    def observe(self, rows: Any, y: Any = None, time: Any = None) -> tuple[Self, Watched]:
        """A new value that has also watched these rows, in order: many, or a single one.

        A model's targets come in `y`, or are found in `rows`: by name, or after the inputs. Given
        a plant's `time`, samples that it skips count as missing.
        """
        table = _encoded(self.inputs, self.targets, rows, y)
        for name, column in zip(
            self.targets.labels, table.T[len(self.inputs.features) :], strict=True
        ):
            if len(column) > 1 and np.isnan(column).all():
                note(f"{name!r} has no value in these {len(column)} rows, so it is not judged.")
        plant = getattr(self.reference, "plant", None)
        if time is not None and plant is None:
            raise InputError("Only a plant reads time stamps. Give the rows in the order of time.")
        sampling = (plant.calendar, plant.dt) if plant else ("", None)
        clock, places = self.clock.placed(time, len(table), *sampling)
        table, after, said = on_grid(table, places), self.replace(clock=clock), [np.zeros((2, 0))]
        given = np.isin(np.arange(len(table)), places)
        for first in range(0, len(table), ROWS):
            after, verdicts = after._through(*(own[first : first + ROWS] for own in (table, given)))
            said.append(np.array(verdicts[:2]))
        score, blamed = np.hstack(said)[:, places.argsort().argsort()]
        names = np.array(self.targets.labels)[blamed.astype(int)]
        return after, Watched(score > 1, score, np.where(score > 1, names, ""))

    def __str__(self) -> str:
        lines = [
            ("watching", ", ".join(self.targets.labels)),
            ("rows", f"{self.rows}, of which {self.alarmed_rows} with an alarm"),
            ("events", "the latest" if len(self.events) > _SHOWN else str(len(self.events))),
        ]
        for start, end, column, kind in self.events[-_SHOWN:]:
            lines.append((f"  {start} to {end}", f"{kind} in {column}"))
        return aligned(lines)

    __repr__ = __str__

    def _through(self, rows: NDArray, given: NDArray) -> tuple[Self, Verdicts]:
        reference, residuals = self.reference.residuals(rows)
        alarms, verdicts = self.alarms.through(Residuals(*(part[given] for part in residuals)))
        return self.replace(
            reference=reference,
            alarms=alarms,
            events=self._with_events(verdicts),
            rows=self.rows + int(given.sum()),
            alarmed_rows=self.alarmed_rows + int((verdicts.score > 1).sum()),
        ), verdicts

    def _with_events(self, verdicts: Verdicts) -> tuple[Event, ...]:
        events, alarmed = self.events, np.flatnonzero(verdicts.score > 1)
        for number in np.unique(verdicts.event[alarmed]):
            first, last = alarmed[verdicts.event[alarmed] == number][[0, -1]].tolist()
            if number == self.alarms.events:
                start, events = events[-1].start, events[:-1]
            else:
                onset = self.rows + first - int(verdicts.onset[first])
                start = max(onset, events[-1].end + 1 if events else 0)
            blamed, kind = self.targets.labels[verdicts.blamed[last]], KINDS[verdicts.kind[last]]
            events = (*events[1 - MOST_EVENTS :], Event(start, self.rows + last, blamed, kind))
        return events


def monitor(
    reference: Any,
    false_alarms: float = 0.001,
    *,
    columns: Sequence[str] | None = None,
    healthy: Any = None,
) -> Watcher:
    """A watcher of rows, from a `Fitted`, a `Plant`, or a table of healthy rows in time order.

    `false_alarms` is the share of healthy rows that raise an alarm. `columns` chooses among a
    table's. A model's limits come from its own noise, or from its errors on `healthy` rows.

    >>> noise = np.random.default_rng(0).standard_normal((1200, 2))
    >>> noise[1100:, 1] += 5
    >>> watcher, seen = monitor(noise[:1000]).observe(noise[1000:])
    >>> watcher.events[-1][1:]
    (199, 'x2', 'shift')
    """
    if not (isinstance(false_alarms, Real) and 1e-9 <= false_alarms <= 0.2):
        raise InputError(f"false_alarms must be from 1e-9 to 0.2, but it is {false_alarms!r}.")
    if isinstance(reference, JobResult):
        if columns is not None:
            raise InputError("A model watches its targets, so columns must be None.")
        source = _source(reference)
        inputs, targets = reference.inputs, reference.targets  # type: ignore[attr-defined]
        rows = None if healthy is None else _encoded(inputs, targets, healthy, None)
        floors = np.full(len(targets.used), 0.01)
    else:
        if healthy is not None:
            raise InputError("This reference is a table of healthy rows, so healthy must be None.")
        source, targets, rows = Sensors.fit(reference, columns)
        inputs, floors = NO_INPUTS, source.scaling.noise_floor
    found: Residuals = source.imagined() if rows is None else source.residuals(rows)[1]
    for name, count in zip(targets.labels, np.isfinite(found.values).sum(0), strict=True):
        if count < FEWEST_ROWS:
            raise InputError(
                f"Limits need {FEWEST_ROWS} healthy rows, but {name!r} can be judged in {count}."
            )
    return Watcher(inputs, targets, source, Alarms.none(fit_baselines(found, floors), false_alarms))


def _source(model: JobResult) -> Any:
    if isinstance(model, Regression):
        return Predictions(model)
    if not isinstance(model, Dynamics):
        raise InputError(
            f"A reference is a regression, an identified plant or a table, not a {model.name}."
        )
    if model.inputs.used:
        return FreeRun.of(model)
    return NextSample(model, np.zeros((0, model.ensemble.outputs)))


def _encoded(inputs: Columns, targets: Columns, rows: Any, y: Any) -> NDArray:
    """The inputs and the targets, side by side."""
    if not inputs.used:
        return targets.encode(as_rows(rows if y is None else y, targets), "The table")
    if y is None:
        both = Columns(inputs.used + targets.used, inputs.given + targets.given, inputs.by_name)
        return both.encode(as_rows(rows, both), "The table")
    X, y = inputs.encode(as_rows(rows, inputs)), targets.encode(as_rows(y, targets), "y")
    require_same_rows(X, y)
    return np.hstack([X, y])
