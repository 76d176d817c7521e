"""Recognising and reading time stamps. The whole column decides how each of them is meant."""

import re
from collections.abc import Collection, Sequence
from datetime import timedelta, timezone
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError

if TYPE_CHECKING:
    from pandas import Series

NUMBERS, DURATIONS, DATES = "", "durations", "dates"
HOUR, DAY = 3600, 86_400

_TIME_NAME = re.compile(r"(t|time|date|datum|date.?time|time.?stamp|zeit|year)\b(?!.\w+$)")
_DATE_NAME = re.compile(
    r"(?<![a-z])(date|datum|datetime|day|fecha|timestamp|stamp|zeitstempel)(?![a-z])|^(time|zeit)$"
)
# Spreadsheet days, and Unix seconds and milliseconds, from about 1980 to 2060.
_SERIALS = ((29_221, 58_441, DAY, -25_569), (6.3e8, 2.9e9, 1, 0), (6.3e11, 2.9e12, 1e-3, 0))
_CLOCK = re.compile(
    r"T?(?<!\d)(?P<first>\d{1,6}):(?P<second>\d\d?)(?::(?P<third>\d\d?))?(?:[.,](?P<fraction>\d+))?"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|GMT|[+-][01]\d:?[0-5]\d)?",
    re.IGNORECASE,
)
_DOTTED_CLOCK = r"(?<=\S) (\d\d?)\.(\d\d)\.(\d\d)$"
_WEEKDAY = re.compile(r"(?i)mon|tue|wed|thu|fri|sat|sun")
# The likelier first. Any marks may stand between the parts.
_DATE_FORMATS = (
    "%m %d %Y", "%d %m %Y", "%Y %m %d", "%m %d %y", "%d %m %y", "%d %b %Y", "%d %b %y", "%b %d %Y",
    "%b %d %y", "%Y %b %d", "%y %m %d", "%b %Y", "%b %y", "%Y %b", "%m %Y", "%Y %m",
)  # fmt: skip
_HOURS, _MINUTES = "hours:minutes", "minutes:seconds"
_GAPS = ("", "NA", "nan", "NaT", "None", "<NA>")


class Stamps(NamedTuple):
    seconds: NDArray  # after the origin, with NaN where a row has none; numbers stay as they are
    kind: str = NUMBERS
    origin: float = 0.0  # of dates: a midnight, in seconds from 1970
    offset: float | None = None  # from UTC, of the zone that they are given in
    formats: tuple[str, ...] = ()  # under which all of the text can be read
    doubt: str = ""  # another reading that fits as well
    steps_in_doubt: bool = False

    def values(self) -> Any:
        """As numbers, or as pandas' dates or durations."""
        if self.kind == NUMBERS:
            return self.seconds
        import pandas as pd

        spans = pd.to_timedelta(np.round(self.seconds * 1e6), "us")
        if self.kind == DURATIONS:
            return spans
        zone = None if self.offset is None else timezone(timedelta(seconds=self.offset))
        return (pd.Timestamp(self.origin, unit="s") + spans).tz_localize(zone)


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.match(name.lower()))


def kind_of(text: Sequence[str]) -> str | None:
    """Whether these cells are dates, with or without a time of day, or durations."""
    if not text or not all(re.search(r"\d\d", cell) for cell in text) or text[0].isdigit():
        return None
    try:
        return read(np.array(text, object)).kind or None
    except InputError:
        return None


def holds_serial_dates(name: str, numbers: NDArray) -> bool:
    """Whether a column's name and its numbers say that they are dates."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(_DATE_NAME.search(words)) and _from_serial(numbers) is not None


def read(
    time: Any, kind: str | None = None, dt: float | None = None, formats: Collection[str] = ()
) -> Stamps:
    """`kind` and `dt` are those of earlier stamps, and `formats` are the ones still possible."""
    name = str(getattr(time, "name", None) or "")
    if not hasattr(time, "dtype") or getattr(time.dtype, "kind", "f") in "biuf":
        time = np.asarray(time)
    if time.dtype.kind not in "biuf":
        from pandas.errors import OutOfBoundsDatetime, OutOfBoundsTimedelta

        try:
            return _from_objects(time, name, dt, formats)
        except (OverflowError, OutOfBoundsDatetime, OutOfBoundsTimedelta) as error:
            raise InputError("A time stamp lies too far from the present.") from error
    numbers = time.astype(float).reshape(-1)
    if kind is None:
        # A count of seconds lies in the range of days for a while, but it has round steps.
        steps = np.diff(numbers[np.isfinite(numbers)]) * 1000
        is_count = name.lower() in ("time", "zeit") and np.allclose(steps, np.round(steps))
        kind = DATES if holds_serial_dates(name, numbers) else NUMBERS
        kind = NUMBERS if is_count and np.nanmax(numbers, initial=0) < DAY else kind
    return (None if kind in (NUMBERS, DURATIONS) else _from_serial(numbers)) or Stamps(numbers)


def _from_serial(numbers: NDArray) -> Stamps | None:
    known = numbers[np.isfinite(numbers)]
    for low, high, unit, shift in _SERIALS if len(known) else ():
        if low <= known.min() and known.max() <= high:
            first = np.floor((known[0] + shift) * unit / DAY) * DAY
            seconds = (numbers + shift) * unit - first
            # Days are saved with too few decimals to hit a second.
            is_rounded = unit == DAY and (np.abs(np.diff(known)) * DAY > 5).all()
            return Stamps(np.round(seconds, 0 if is_rounded else 6), DATES, first)
    if len(known) and 1900_01_01 <= known.min() <= known.max() <= 2100_12_31:
        import pandas as pd

        dates = pd.to_datetime(
            pd.Series(numbers).map("{:.0f}".format), format="%Y%m%d", errors="coerce"
        )
        return _from_dates(dates) if dates.count() == len(known) else None
    return None


def _from_dates(dates: Series, offset: timedelta | None = None) -> Stamps:
    """Those with a zone are restated in that of the latest, so that no clock change shows."""
    import pandas as pd

    if not dates.count():
        return Stamps(np.full(len(dates), np.nan))
    if dates.dt.tz:
        offset = dates.max().utcoffset() if offset is None else offset
        dates = dates.dt.tz_convert(None) + offset
    origin, second = dates.min().normalize(), pd.Timedelta(1, "s")
    seconds = ((dates - origin) / second).to_numpy(float, na_value=np.nan)
    return Stamps(seconds, DATES, origin.timestamp(), None if offset is None else offset / second)


def _from_objects(time: Any, name: str, dt: float | None, formats: Collection[str]) -> Stamps:
    import pandas as pd

    column = pd.Series(time.reshape(-1) if isinstance(time, np.ndarray) else time.array)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "m":
        return Stamps(column.dt.total_seconds().to_numpy(float), DURATIONS)
    if column.dtype.kind == "M":
        return _from_dates(column)
    text = column.astype(str).str.strip()
    text = text[text.notna() & ~text.isin(_GAPS)]
    first = text.head(1)
    if pd.to_numeric(first, errors="coerce").count() == len(first):
        numbers = pd.to_numeric(text, errors="coerce")
        found, unread = Stamps(numbers.reindex(column.index).to_numpy(float)), numbers.isna()
    elif first.str.contains("day").all() and pd.to_timedelta(first, errors="coerce").count():
        spans = pd.to_timedelta(text, errors="coerce")
        found, unread = read(spans.reindex(column.index)), spans.isna()
    else:
        found = _from_iso(text, len(column)) or _from_parts(text, len(column), dt, formats)
        unread = pd.Series(np.isnan(found.seconds))[text.index]
    if unread.any():
        raise InputError(
            f"Column {name or 'time'!r} has {text[unread].iloc[0]!r} in data row "
            f"{unread.idxmax() + 1}, which is neither a number nor a time stamp like the others."
        )
    return found


def _from_iso(text: Series, rows: int) -> Stamps | None:
    import pandas as pd

    try:
        dates = pd.to_datetime(text, format="ISO8601", utc=True)
    except ValueError:
        return None
    offset = pd.Timestamp(text[dates.idxmax()]).utcoffset()
    dates = dates.reindex(range(rows))
    return _from_dates(dates.dt.tz_convert(None) if offset is None else dates, offset)


def _from_parts(text: Series, rows: int, dt: float | None, formats: Collection[str]) -> Stamps:
    """From each stamp's date and its clock, of which it may lack either."""
    text = text.str.replace(_DOTTED_CLOCK, r" \1:\2:\3", regex=True)
    clock, days = text.str.extract(_CLOCK), text.str.replace(_CLOCK, " ", regex=True).str.strip()
    first, second, third = (clock[part].astype(float) for part in ("first", "second", "third"))
    fraction, half = ("0." + clock["fraction"].fillna("0")).astype(float), clock["half"].fillna("")
    first = first.where(half == "", first % 12 + 12 * half.isin(["PM", "pm"]))
    hours = first * HOUR + second * 60 + third.fillna(0) + fraction
    if 2 * days.ne("").sum() > len(days):
        readings = _with_dates(days, hours.fillna(0), clock["zone"], formats or _DATE_FORMATS, rows)
    else:
        spans = {_HOURS: hours.mask(third.isna() & clock["fraction"].notna())}
        if third.isna().all() and half.eq("").all():
            spans[_MINUTES] = first * 60 + second + fraction
        readings = {
            name: _unwrapped(own.where(days == "").reindex(range(rows)).to_numpy(float), name)
            for name, own in spans.items()
            if name in (formats or spans)
        }
    return _likeliest(readings or {"": Stamps(np.full(rows, np.nan))}, dt, text)


def _with_dates(
    days: Series, seconds: Series, zones: Series, formats: Collection[str], rows: int
) -> dict[str, Stamps]:
    import pandas as pd

    def plain(day: str) -> str:
        day = re.sub(r"Q([1-4])", lambda q: " " + "JanAprJulOct"[3 * int(q[1]) - 3 :][:3], day)
        parts = re.findall(r"\d+|[^\W\d_]+", day)
        return " ".join(p if p.isdigit() else p[:3] for p in parts if not _WEEKDAY.match(p))

    index, distinct = pd.factorize(days)
    offsets = {
        zone: pd.Timestamp(f"2000-01-01 00:00 {zone}").utcoffset() for zone in set(zones.dropna())
    }
    spans = pd.to_timedelta(seconds, "s") - pd.to_timedelta(zones.map(offsets)).fillna(timedelta())
    is_dotted, distinct, found = "." in distinct[0], distinct.map(plain), {}
    for format in sorted(formats, key=lambda own: is_dotted and own.startswith("%m %d")):
        try:
            pd.to_datetime(distinct[distinct != ""][0], format=format)
        except ValueError, IndexError:
            continue
        dates = pd.Series(pd.to_datetime(distinct, format=format, errors="coerce"))
        if "%y" in format:  # of two digits: up to twenty years from now
            is_late = dates.dt.year > pd.Timestamp.now().year + 20
            dates = dates.mask(is_late, dates - pd.DateOffset(years=100))
        dates = (spans + dates.to_numpy()[index]).reindex(range(rows))
        offset = offsets.get(zones[dates.idxmax()])
        found[format] = _from_dates(
            dates if offset is None else dates.dt.tz_localize("UTC"), offset
        )
    return found


def _unwrapped(seconds: NDArray, format: str) -> Stamps:
    """A clock starts again after a day, or after an hour if it shows only minutes."""
    period, known = DAY if format == _HOURS else HOUR, np.isfinite(seconds)
    steps, seconds = np.diff(seconds[known], prepend=seconds[known][:1]), seconds.copy()
    if known.any() and seconds[known].max() < period:
        way = -1 if 2 * np.sum(steps < 0) > len(steps) else 1
        seconds[known] += way * period * np.cumsum(way * steps < -period / 2)
    return Stamps(seconds, DURATIONS)


def _likeliest(readings: dict[str, Stamps], dt: float | None, text: Series) -> Stamps:
    """01/02 can be either day, but only one reading gives even steps."""

    def steps(format: str) -> NDArray:
        seconds = readings[format].seconds
        return np.diff(seconds[np.isfinite(seconds)])

    def flaws(format: str) -> tuple[Any, Any]:
        own = steps(format)
        usual = np.median(own) if len(own) else 0
        usual = np.copysign(dt, usual) if dt else usual
        is_uneven = np.abs(own - usual) > abs(usual) / 5  # months differ by a tenth
        return np.isnan(readings[format].seconds).sum(), is_uneven.sum()

    found = {format: flaws(format) for format in readings}
    tied = [format for format in found if found[format] == min(found.values())]
    best = min(tied, key=lambda own: np.abs(steps(own)).sum() * (readings[own].kind == DATES))
    stamps = readings[best]
    possible = tuple(format for format in found if found[format][0] == found[best][0])
    for rival in tied:
        other = readings[rival]
        if (np.abs(other.origin - stamps.origin + other.seconds - stamps.seconds) > 0).any():
            doubt = (
                f"Stamps such as {text.iloc[-1]!r} are read as {_spelt(best)}, but {_spelt(rival)} "
                "fits as well. Write them as in 2024-12-31 23:59:00 to settle it."
            )
            differ = not np.allclose(steps(rival), steps(best))
            return stamps._replace(formats=possible, doubt=doubt, steps_in_doubt=differ)
    return stamps._replace(formats=possible)


def _spelt(format: str) -> str:
    names = {"%d": "day", "%m": "month", "%b": "month", "%y": "year", "%Y": "year"}
    return "/".join(names.get(part, part) for part in format.split())
