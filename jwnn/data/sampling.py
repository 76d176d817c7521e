"""Time stamps, placed on an even grid so that a missing sample stays a gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.data import stamps as reading
from jwnn.data.stamps import DATES, DAY, DURATIONS, HOUR, NUMBERS, Stamps

# A calendar is a kind of stamp, or else dates that count in months or on some days of the week.
MONTHS, MONTH = "months", 2_629_746
_WEEK = np.array(["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"])  # from 1970's first day
_UNITS = {"week": 7 * DAY, "day": DAY, "h": HOUR, "min": 60, "s": 1}

JITTER = 0.3  # of the sample time; a step further from a whole number of samples is irregular
_MOST_IRREGULAR = 0.05
LONGEST_GAP = 1000  # samples; a longer one is cut to this, which no lag can reach over


def stamps_of(time: Any, rows: int, calendar: str | None, dt: float | None) -> Stamps:
    stamps = reading.read(time, calendar, dt)
    if len(stamps.seconds) != rows:
        raise InputError(
            f"There are {len(stamps.seconds)} time stamps for {rows} rows; they must match."
        )
    return stamps


def time_or_index(time: Any, y: Any) -> Any:
    """Rows are taken in their order, unless `y` has dates as its index and these fall."""
    index = getattr(y, "index", None)
    is_dated = time is None and getattr(getattr(index, "dtype", None), "kind", "") == "M"
    return index if is_dated and index.is_monotonic_decreasing else time  # type: ignore[union-attr]


def calendar_of(records: Sequence[Stamps]) -> str:
    if any(own.kind != DATES for own in records):
        return DURATIONS if any(own.kind != NUMBERS for own in records) else NUMBERS
    days = [np.unique(_days(own)[np.isfinite(own.seconds)]) for own in records]
    steps = np.concatenate([np.diff(own) for own in days])
    if len(steps) < 3 or _sample_time([own.seconds for own in records]) < (1 - JITTER) * DAY:
        return DATES
    months = np.concatenate([np.diff(_months(own)) for own in days])
    if np.mean(months == np.median(months)) > 0.8 and months.all() and np.mean(steps % 7 > 0) > 0.2:
        return MONTHS
    used = np.bincount(np.concatenate(days).astype(int) % 7, minlength=7) > 0
    is_working = 1 < used.sum() < 7 and len(steps) >= 3 * used.sum() and np.median(steps) < 7
    return " ".join(np.roll(_WEEK, 3)[np.roll(used, 3)]) if is_working else DATES


def described(dt: float, calendar: str) -> str:
    """A sample time in a person's units."""
    if calendar == NUMBERS:
        return f"{dt:g}"
    units = {"working day": DAY} if _is_weekly(calendar) else _UNITS
    units = {"year": 12 * MONTH, "month": MONTH} if calendar == MONTHS else units
    whole = (
        name for name, size in units.items() if abs(dt / size - max(round(dt / size), 1)) < 1e-4
    )
    name = next(whole, [*units][-1])
    count = f"{dt / units[name]:.4g}"
    return f"{count} {name}{'s' * (count != '1' and len(name) > 1 and name != 'min')}"


def ticks(stamps: Stamps, calendar: str, dt: float | None, notes: list[str]) -> NDArray:
    """Seconds, as they would be if months were equal, and had no weekends and no clock changes."""
    found, known = stamps.seconds.copy(), np.isfinite(stamps.seconds)
    if stamps.kind != DATES or not known.any():
        return found
    days = _days(stamps)[known].astype(int)
    if calendar == MONTHS:
        found[known] = MONTH * _months(days)
    elif _is_weekly(calendar):
        found[known] = DAY * np.busday_count("1970-01-01", days.astype("M8[D]"), calendar)
    elif stamps.offset is None and known.sum() > 1:
        changes = _clock_changes(stamps.origin + found[known], dt)
        found[known] -= np.append(0, np.cumsum(changes))
        if changes.any():
            row = np.flatnonzero(known)[1:][changes != 0][0] + 1
            notes.append(
                f"The clock changes by an hour at data row {row}; the samples go on evenly."
            )
    return found


def placed(
    records: Sequence[Stamps], calendar: str, dt: float | None, notes: list[str]
) -> tuple[list[NDArray], float]:
    """The sample number of each row of these records, and their common sample time."""
    notes += [own.doubt for own in records if own.steps_in_doubt]
    seconds = [ticks(own, calendar, dt, notes) for own in records]
    dt = dt or _sample_time(seconds)
    found = [_sample_time([own]) for own in seconds]
    if any(abs(own / dt - 1) > 0.03 for own in found):
        listed = ", ".join(described(own, calendar) for own in found)
        raise InputError(
            f"The sample time must be {described(dt, calendar)}, but the time stamps give {listed}."
        )
    return [_places(own, dt, calendar, notes) for own in seconds], dt


def in_order(seconds: NDArray) -> NDArray:
    """The rows, earliest first. One with no stamp stays between its neighbours."""
    known = np.flatnonzero(np.isfinite(seconds))
    if not (np.diff(seconds[known]) < 0).any():
        return np.arange(len(seconds))
    rows = np.arange(len(seconds))[:: -1 if seconds[known[0]] > seconds[known[-1]] else 1]
    return rows[np.argsort(np.interp(rows, known, seconds[known]), kind="stable")]


def following(stamps: Stamps, calendar: str, dt: float | None, steps: int) -> Stamps:
    """The stamps of the samples after the latest row."""
    rows = in_order(ticks(stamps, calendar, dt, []))
    last = np.flatnonzero(np.isfinite(stamps.seconds[rows]))[-1]
    latest, dt = stamps.seconds[rows[last]], dt or _sample_time([stamps.seconds])
    ahead = dt * (np.arange(steps) + len(rows) - last)
    if stamps.kind == DATES and (calendar == MONTHS or _is_weekly(calendar)):
        days = ((stamps.origin + stamps.seconds[np.isfinite(stamps.seconds)]) // DAY).astype(
            "M8[D]"
        )
        day = days.max()
        if calendar == MONTHS:
            months = day.astype("M8[M]") + np.round(ahead / MONTH).astype("m8[M]")
            is_end = (days == _last_days(days)).all()
            within = _last_days(months) if is_end else months + (day - day.astype("M8[M]"))
            later = np.minimum(within, _last_days(months))
        else:
            later = np.busday_offset(day, np.round(ahead / DAY).astype(int), "backward", calendar)
        ahead = (later - day).astype(float) * DAY
    return stamps._replace(
        seconds=np.round(latest + ahead, 12 - int(np.log10(abs(latest) + dt * steps)))
    )


def on_grid(values: NDArray, places: NDArray) -> NDArray:
    """The rows of `values` at their places, with NaN between."""
    grid = np.full((places.max(initial=-1) + 1, values.shape[1]), np.nan)
    grid[places] = values
    return grid


def _is_weekly(calendar: str) -> bool:
    return calendar[:3] in _WEEK


def _days(stamps: Stamps) -> NDArray:
    """From 1970. A midnight that a clock change has moved to the evening before keeps its day."""
    return (stamps.origin + stamps.seconds + HOUR * (stamps.offset is not None)) // DAY


def _months(days: NDArray) -> NDArray:
    return days.astype(int).astype("M8[D]").astype("M8[M]").astype(int)


def _last_days(dates: NDArray) -> NDArray:
    return dates.astype("M8[M]") + np.timedelta64(1, "M") - np.timedelta64(1, "D")


def _clock_changes(seconds: NDArray, dt: float | None) -> NDArray:
    """Steps that are an hour off, in the small hours of a Sunday in spring or autumn."""
    steps, later = np.diff(seconds), np.maximum(seconds[1:], seconds[:-1])
    usual = np.copysign(dt or np.median(steps), np.median(steps) if len(steps) > 2 else 1)
    off, days = steps - usual, later // DAY
    is_night = (_WEEK[days.astype(int) % 7] == "Sun") & (later % DAY <= 3 * HOUR + abs(usual))
    is_night &= np.isin(_months(days) % 12 + 1, (3, 4, 9, 10, 11)) & (abs(usual) < DAY / 4)
    is_hour = np.abs(np.abs(off) - HOUR) < JITTER * min(abs(usual), HOUR)
    return np.where(is_night & is_hour, np.sign(off) * HOUR, 0)


def _sample_time(seconds: Sequence[NDArray]) -> float:
    """The usual step in these records."""
    steps = np.concatenate([np.diff(own[in_order(own)]) for own in seconds])
    steps = steps[steps > 0]
    if not len(steps):
        raise InputError("The time stamps never change, so they give no sample time.")
    median = np.quantile(steps, 0.5, method="lower")
    # Rounded stamps, such as 0.33, 0.67 and 1.00, are right on average.
    return float(f"{steps[np.abs(steps / median - 1) < JITTER].mean():.9g}")


def _places(seconds: NDArray, dt: float, calendar: str, notes: list[str]) -> NDArray:
    """The sample number of each row. An irregular step counts as a gap."""
    rows = in_order(seconds)
    stamped = np.flatnonzero(np.isfinite(seconds[rows]))
    steps, rows_between = np.diff(seconds[rows[stamped]]) / dt, np.diff(stamped)
    whole, repeated = np.round(steps), steps == 0
    irregular = ((np.abs(steps - whole) > JITTER) | (whole < rows_between)) & ~repeated
    flaws = {
        "repeat the stamp before": (repeated, "Give one row for each time", "the later row counts"),
        f"are no whole number of steps of {described(dt, calendar)} after the one before": (
            irregular,
            "Resample the record to an even step",
            "each counts as a gap",
        ),
    }
    for flaw, (found, remedy, effect) in flaws.items():
        if found.any():
            first = rows[stamped[1:][found]].min() + 1
            said = f"{found.sum()} time stamp(s), the first in data row {first}, {flaw}"
            if found.sum() > max(1, _MOST_IRREGULAR * len(steps)):
                raise InputError(f"Time is irregular: {said}. {remedy}.")
            notes.append(f"{said}; {effect}.")
    skipped, lost = np.zeros(len(rows), int), np.clip(whole - rows_between, 0, LONGEST_GAP)
    skipped[stamped[1:]] = np.where(irregular, np.maximum(lost, 1), lost) - repeated
    if jumps := np.count_nonzero(lost[~irregular]):
        notes.append(f"Time jumps {jumps} time(s); the samples skipped count as missing.")
    if len(stamped) < len(rows):
        notes.append(f"{len(rows) - len(stamped)} row(s) have no time, and follow on evenly.")
    if (np.diff(rows) < 0).any():
        notes.append("The time stamps do not rise, so the rows are taken in the order of time.")
    return (np.arange(len(rows)) + np.cumsum(skipped))[np.argsort(rows)]
