"""Time stamps, placed on an even grid so that a missing sample stays a gap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.data.columns import as_numbers

JITTER = 0.3  # of the sample time; a step further from a whole number of samples is irregular
_MOST_IRREGULAR = 0.05
LONGEST_GAP = 1000  # samples; a longer one is cut to this, which no lag can reach over


def as_seconds(time: Any, rows: int) -> NDArray:
    """Stamps as numbers from the first. Dates and durations count in seconds."""
    stamps = np.asarray(time).reshape(-1)
    if len(stamps) != rows:
        raise InputError(f"There are {len(stamps)} time stamps for {rows} rows; they must match.")
    if stamps.dtype.kind == "O" and hasattr(stamps[0], "timestamp"):  # dates with a time zone
        stamps = np.array([stamp.timestamp() if stamp == stamp else np.nan for stamp in stamps])
    if stamps.dtype.kind == "M":
        stamps = stamps - stamps[np.argmax(~np.isnat(stamps))]
    seconds = as_numbers(stamps)
    if seconds is None:
        raise InputError(f"Time must be numbers or dates, but it holds text such as {stamps[0]!r}.")
    return seconds


def placed(
    seconds: list[NDArray], dt: float | None, notes: list[str]
) -> tuple[list[NDArray], float]:
    """The sample number of each row of these records, and their common sample time."""
    dt = dt or _sample_time(seconds)
    found = [_sample_time([own]) for own in seconds]
    if any(abs(own / dt - 1) > 0.03 for own in found):
        listed = ", ".join(f"{own:g}" for own in found)
        raise InputError(f"The sample time must be {dt:g}, but the time stamps give {listed}.")
    return [_places(own, dt, notes) for own in seconds], dt


def _sample_time(seconds: list[NDArray]) -> float:
    """The usual step in these records."""
    steps = np.concatenate([np.diff(own) for own in seconds])
    steps = steps[steps > 0]
    if not len(steps):
        raise InputError("The time stamps never rise, so they give no sample time.")
    median = np.quantile(steps, 0.5, method="lower")
    # Rounded stamps, such as 0.33, 0.67 and 1.00, are right on average.
    return float(f"{steps[np.abs(steps / median - 1) < JITTER].mean():.9g}")


def _places(seconds: NDArray, dt: float, notes: list[str]) -> NDArray:
    """The sample number of each row. An irregular step counts as a gap."""
    stamped = np.flatnonzero(np.isfinite(seconds))
    steps = np.diff(seconds[stamped]) / dt
    if (steps <= 0).any():
        row = stamped[1:][steps <= 0][0] + 1
        raise InputError(
            f"Time stands still or goes back at data row {row}. Sort the rows by time and remove "
            "repeats, or split the record there."
        )
    rows_between, whole = np.diff(stamped), np.round(steps)
    irregular = (np.abs(steps - whole) > JITTER) | (whole < rows_between)
    if irregular.sum() > max(1, _MOST_IRREGULAR * len(steps)):
        raise InputError(
            f"The time stamps are irregular: {irregular.sum()} of {len(steps)} steps, the first "
            f"at data row {stamped[1:][irregular][0] + 1}, are not whole multiples of the sample "
            f"time {dt:g}. Resample the record to an even step."
        )
    skipped = np.zeros(len(seconds), int)
    lost = np.clip(whole - rows_between, 0, LONGEST_GAP)
    skipped[stamped[1:]] = np.where(irregular, np.maximum(lost, 1), lost)
    if (jumps := np.count_nonzero(skipped) - irregular.sum()) > 0:
        notes.append(f"Time jumps {jumps} time(s); the samples skipped count as missing.")
    if irregular.any():
        notes.append(f"{irregular.sum()} time step(s) are irregular, and count as gaps.")
    if len(stamped) < len(seconds):
        notes.append(f"{len(seconds) - len(stamped)} row(s) have no time, and follow on evenly.")
    return np.arange(len(seconds)) + np.cumsum(skipped)


def on_grid(values: NDArray, places: NDArray) -> NDArray:
    """The rows of `values` at their places, with NaN between."""
    grid = np.full((places.max(initial=-1) + 1, values.shape[1]), np.nan)
    grid[places] = values
    return grid
