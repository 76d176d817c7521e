"""The user's records, checked, put on one time axis and standardised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.checks import require_positive
from jwnn._support.errors import InputError
from jwnn.data import sampling
from jwnn.data.columns import Columns
from jwnn.data.intake import learn_targets
from jwnn.data.lags import age, interpolated, runs
from jwnn.data.scaling import Scaling, find_scaling
from jwnn.data.spikes import gate_for, screen
from jwnn.data.stamps import NUMBERS

FEWEST_SAMPLES = 40
MOST_INPUTS, MOST_OUTPUTS = 100, 12
NO_INPUTS = Columns((), (), False)
LONGEST_BRIDGE = 10  # missing samples of a plain series that its own predictions stand in for
_SAMPLED, _BINS = 1536, 32


@dataclass(frozen=True)
class Records:
    """All records end to end, in standard units, with a sample that is not `live` between."""

    u: NDArray
    y: NDArray  # with spikes and gaps interpolated
    measured: NDArray  # with NaN there
    spikes: NDArray
    live: NDArray  # False where no lag may reach across
    inputs: Columns
    targets: Columns
    output_shape: tuple[int, ...]
    scaling: Scaling
    dt: float | None
    calendar: str
    rows_used: int
    rows_skipped: int
    notes: tuple[str, ...]

    def without(self, spikes: NDArray, filled: NDArray) -> Self:
        """With these `spikes` as gaps, and in the standard units of what is left."""
        old = self.scaling
        u, measured = old.user_x(self.u), np.where(spikes, np.nan, old.user_y(self.measured))
        new = _scaling(u, measured, self.live)
        y, measured = new.standard_y(old.user_y(filled)), new.standard_y(measured)
        u = new.standard_x(u)
        return replace(self, u=u, y=y, measured=measured, spikes=spikes, scaling=new)

    @property
    def gate(self) -> NDArray:
        """How far each output may jump in a warm-up."""
        return gate_for(np.where(self.live[:, None], self.y, np.nan))

    def screened(self) -> Self:
        filled, spikes, _ = screen(self.u, self.measured, self.live, self.scaling.noise_floor)
        return self.without(spikes, filled)

    def after(self, lead: int) -> Self:
        """With the first samples of each run as no more than the past of later inputs."""
        return replace(self, live=age(self.live) >= lead)

    def sample(self) -> NDArray:
        """Made-up inputs and outputs, with about the spectra and the quantiles of the real ones."""
        rows = interpolated(np.hstack([self.u, self.measured])[self.live])
        spectra = np.fft.rfft(rows, axis=0)
        phases = np.exp(2j * np.pi * np.random.default_rng(0).random((len(spectra), 1)))
        ranks = np.fft.irfft(spectra * phases, len(rows), axis=0).argsort(0).argsort(0)
        # Each is the mean of a quantile's neighbourhood, and so no value that was measured.
        bins = np.array_split(np.sort(rows, axis=0), min(_BINS, max(len(rows) // 4, 1)))
        means, shares = (
            np.array([own.mean(0) for own in bins]),
            np.linspace(0, len(rows), len(bins)),
        )
        columns = zip(ranks[:_SAMPLED].T, means.T, strict=True)
        return np.column_stack([np.interp(own, shares, values) for own, values in columns]).astype(
            "f4"
        )


def encode_inputs(inputs: Columns, u: Any, rows: int | None, what: str = "u") -> NDArray:
    """`u` as floats. A plain series has none, for any number of `rows`."""
    if not inputs.used:
        if u is not None and np.size(u):
            raise InputError(f"This model is of a plain series, so {what} must be None.")
        return np.zeros((rows or 0, 0))
    if u is None:
        raise InputError(f"This model needs its input(s) {', '.join(inputs.labels)} as {what}.")
    encoded = inputs.encode(u, what)
    if rows is not None and len(encoded) != rows:
        raise InputError(f"{what} has {len(encoded)} rows, and y has {rows}; they must match.")
    return encoded


def prepare_records(given: Sequence[tuple[Any, Any, Any]], dt: float | None) -> Records:
    """From (u, y, time) for each record, spikes and all. The first says how columns are read."""
    notes: list[str] = []
    first_u, first_y, _ = given[0]
    targets = learn_targets(first_y, notes)
    inputs = NO_INPUTS if first_u is None else Columns.learn(first_u, notes, "u")
    for kind, count, most in ("in", inputs, MOST_INPUTS), ("out", targets, MOST_OUTPUTS):
        if len(count.features) > most:
            raise InputError(
                f"There are {len(count.features)} {kind}puts, and the limit is {most}. "
                "Check that there is one row for each sample."
            )
    tables = []
    for u, y, _ in given:
        y = targets.encode(y, "y")
        tables.append(np.hstack([encode_inputs(inputs, u, len(y)), y]))
    whole = np.concatenate([np.isfinite(table).all(1) for table in tables])
    _require_samples(whole, tables, [*inputs.features, *targets.features])
    _require_change(np.concatenate(tables), inputs.features, targets.features, notes)

    times = [sampling.time_or_index(time, y) for _, y, time in given]
    tables, dt, calendar = _on_time_axis(tables, times, dt, notes)
    gap = np.full((LONGEST_BRIDGE + 1, tables[0].shape[1]), np.nan)
    joined = np.concatenate([part for table in tables for part in (table, gap)][:-1])
    u, y = np.hsplit(joined, [len(inputs.features)])
    live = find_live(u, y)
    u[~live] = np.nan

    scaling = _scaling(u, y, live)
    return Records(
        u=scaling.standard_x(u),
        y=scaling.standard_y(interpolated(y)),
        measured=scaling.standard_y(y),
        spikes=np.zeros(y.shape, bool),
        live=live,
        inputs=inputs,
        targets=targets,
        output_shape=np.shape(first_y)[1:],
        scaling=scaling,
        dt=dt,
        calendar=calendar,
        rows_used=int(whole.sum()),
        rows_skipped=int((~whole).sum()),
        notes=tuple(notes),
    )


def find_live(u: NDArray, y: NDArray) -> NDArray:
    """Samples that a model can run through. With no input, it cannot run far on its own."""
    live = np.isfinite(u).all(1)
    for start, stop in runs(np.isnan(y).all(1)):
        if not u.shape[1] and (stop - start > LONGEST_BRIDGE or start == 0):
            live[start:stop] = False
    return live


def _scaling(u: NDArray, y: NDArray, live: NDArray) -> Scaling:
    whole = live & np.isfinite(y).all(1)
    return find_scaling(u[whole], y[whole])


def _on_time_axis(
    tables: list[NDArray], times: list[Any], dt: float | None, notes: list[str]
) -> tuple[list[NDArray], float | None, str]:
    if dt is not None:
        require_positive("dt", dt)
    stamped = {  # numbers are in the unit of a given sample time
        index: sampling.stamps_of(time, len(tables[index]), NUMBERS if dt else None, dt)
        for index, time in enumerate(times)
        if time is not None
    }
    if not stamped:
        return tables, dt and float(dt), NUMBERS
    calendar = sampling.calendar_of([*stamped.values()])
    places, dt = sampling.placed([*stamped.values()], calendar, dt, notes)
    for index, own in zip(stamped, places, strict=True):
        tables[index] = sampling.on_grid(tables[index], own)
    return tables, float(dt), calendar


def _require_samples(whole: NDArray, tables: list[NDArray], names: list[str]) -> None:
    if whole.sum() < FEWEST_SAMPLES:
        gaps = np.isnan(np.concatenate(tables)).sum(0)
        worst = f" {names[gaps.argmax()]!r} has {gaps.max()} gaps." if gaps.any() else ""
        raise InputError(
            f"Identification needs at least {FEWEST_SAMPLES} whole samples, but {whole.sum()} of "
            f"the {len(whole)} are whole.{worst}"
        )


def _require_change(
    table: NDArray, inputs: list[str], outputs: list[str], notes: list[str]
) -> None:
    still = np.nanmin(table, axis=0) == np.nanmax(table, axis=0)
    if inputs and still[: len(inputs)].all():
        raise InputError(
            f"The input(s) {', '.join(inputs)} never change, so the record cannot show what they "
            "do. Record the plant while they vary, or leave them out to model a plain series."
        )
    for name in np.array(inputs + outputs)[still]:
        notes.append(f"{str(name)!r} never changes, so nothing is learnt about it.")
