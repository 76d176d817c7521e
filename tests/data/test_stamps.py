from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jwnn._support.errors import InputError
from jwnn.data import sampling, stamps
from jwnn.identification.clock import Clock

SPELLINGS = [
    "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M",
    "%d.%m.%y %H:%M:%S", "%m/%d/%y %H:%M", "%d-%b-%Y %H:%M:%S", "%d %B %Y, %H:%M",
    "%b %d, %Y %H:%M", "%a %b %d %H:%M:%S %Y", "%Y/%m/%d %H:%M:%S.%f", "%d/%m/%Y %H.%M.%S",
    "%H:%M %d-%b-%y",
]  # fmt: skip


def on_a_grid(time, dt=None):
    """The places, the sample time in words, the next two stamps and the notes."""
    found, notes = stamps.read(time), []
    calendar = sampling.calendar_of([found])
    (places,), dt = sampling.placed([found], calendar, dt, notes)
    ahead = list(sampling.following(found, calendar, dt, 2).values())
    return places.tolist(), sampling.described(dt, calendar), ahead, " ".join(notes)


@pytest.mark.parametrize("spelling", SPELLINGS)
@settings(max_examples=8)
@given(day=st.integers(0, 15_000), hours=st.sampled_from([1, 6, 24]))
def test_the_whole_column_decides_the_format(spelling, day, hours):
    start = pd.Timestamp("1990-01-01") + pd.Timedelta(day, "D")
    dates = pd.date_range(start, periods=60, freq=f"{hours}h")
    assert stamps.read(dates.strftime(spelling)).values().tolist() == dates.tolist()


@pytest.mark.parametrize(
    ("frequency", "spelling", "words"),
    [
        ("MS", "%Y-%m-%d", "1 month"),
        ("MS", "%d.%m.%Y", "1 month"),
        ("MS", "%m/%d/%Y", "1 month"),
        ("MS", "%b-%y", "1 month"),
        ("MS", "%B %Y", "1 month"),
        ("MS", "%Y-%m", "1 month"),
        ("ME", "%d/%m/%Y", "1 month"),
        ("QS", "%d-%b-%Y", "3 months"),
        ("YE", "%Y-%m-%d", "1 year"),
        ("B", "%d/%m/%Y", "1 working day"),
        ("W", "%Y-%m-%d", "1 week"),
        ("28D", "%Y-%m-%d", "4 weeks"),
        ("2D", "%d-%b-%Y", "2 days"),
        ("15min", "%m/%d/%y %H:%M", "15 min"),
        ("100ms", "%Y-%m-%d %H:%M:%S.%f", "0.1 s"),
    ],
)
@pytest.mark.parametrize("way", [1, -1])
def test_calendars_are_even_and_go_on(frequency, spelling, words, way):
    dates = pd.date_range("1966-05-01", periods=62, freq=frequency)
    places, described, ahead, notes = on_a_grid(dates[:60].strftime(spelling)[::way])
    assert (places[::way], described, ahead) == (list(range(60)), words, list(dates[60:]))
    assert ("do not rise" in notes) if way < 0 else not notes


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["00:00.0", "00:00.1", "00:00.2"], [0, 0.1, 0.2]),
        (["59:59.0", "59:59.5", "00:00.0"], [3599, 3599.5, 3600]),
        (["23:00:00", "24:00:00", "25:00:00"], [82_800, 86_400, 90_000]),
        (["23:00", "23:30", "00:00"], [82_800, 84_600, 86_400]),
        (["11:30 AM", "12:00 PM", "12:30 PM"], [41_400, 43_200, 45_000]),
        (["0 days 12:00:00", "1 days 00:00:00", "NA"], [43_200, 86_400, np.nan]),
        (["01/03/2024", "01/03/2024 12:00", "02/03/2024"], [0, 43_200, 86_400]),
        (["2024-03-01", "2024-03-01 00:00:00.5", "2024-03-01 00:00:01"], [0, 0.5, 1]),
        (["2024Q3", "2024Q4", "2025Q1"], np.array([0, 92, 184]) * 86_400),
        (["27/10/2024 02:00+02:00", "27/10/2024 02:00+01:00"], [3600, 7200]),
    ],
)
def test_durations_and_mixed_precision(cells, seconds):
    np.testing.assert_allclose(stamps.read(cells).seconds, seconds)


@pytest.mark.parametrize(
    ("name", "numbers", "words"),
    [
        ("Date", np.round(45_352 + np.arange(50) / 144, 5), "10 min"),
        ("Time", np.round(45_352 + np.arange(50) / 24, 6), "1 h"),
        ("timestamp", 1.7e12 + 500 * np.arange(50), "0.5 s"),
        ("date", 2024_03_01 + np.arange(30), "1 day"),
        ("Time", 36_000 + np.arange(50) / 10, "0.1"),
        ("t", 45_352 + np.arange(50), "1"),
    ],
)
def test_numbers_are_dates_only_if_their_name_and_size_say_so(name, numbers, words):
    assert on_a_grid(pd.Series(numbers, name=name))[1] == words


@pytest.mark.parametrize("start", ["2023-03-24", "2023-10-27"])
@pytest.mark.parametrize("frequency", ["10min", "h", "2h"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z", None])
def test_a_clock_change_is_no_gap_and_no_repeat(start, frequency, spelling):
    dates = pd.date_range(start, periods=502, freq=frequency, tz="Europe/Berlin")
    places, _, ahead, notes = on_a_grid(dates[:500].strftime(spelling) if spelling else dates[:500])
    assert places == list(range(500))
    assert [one.tz_localize(None) for one in ahead] == list(dates[500:].tz_localize(None))
    assert ("clock changes" in notes) == (spelling == "%Y-%m-%d %H:%M")


def test_a_stamp_that_repeats_is_one_sample_and_many_repeats_are_refused():
    places, words, _, notes = on_a_grid([0, 2, 4, 4, 6])
    assert (places, words) == ([0, 1, 2, 2, 3], "2")
    assert "data row 4, repeat" in notes
    with pytest.raises(InputError, match="one row for each time"):
        on_a_grid(np.arange(100) // 2)


def test_day_and_month_that_cannot_be_told_apart_are_named_where_it_matters():
    assert "fits as well" in on_a_grid([f"0{k}/03/2024" for k in range(1, 9)])[3]
    assert on_a_grid([f"0{k}/03/2024" for k in range(1, 9)])[1] == "1 day"
    assert not on_a_grid(["01/03/2024 10:00", "01/03/2024 11:00"])[3]
    assert stamps.read(["01.03.2024 10:00", "01.03.2024 11:00"]).values()[0].month == 3


def test_a_cell_that_is_no_stamp_is_named():
    with pytest.raises(InputError, match="'soon' in data row 3"):
        stamps.read(["13/03/2024", "14/03/2024", "soon"])


@pytest.mark.parametrize("cells", [["a1", "b2"], ["10-20", "20-30"], ["1.2.3", "1.2.4"], ["Jan"]])
def test_labels_are_no_dates(cells):
    assert stamps.kind_of(cells) is None


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [
        ("D", "%d/%m/%Y"),
        ("6h", "%d/%m/%Y %H:%M"),
        ("B", "%m/%d/%y"),
        ("6h", "%Y-%m-%d %H:%M+01:00"),
    ],
)
def test_a_stream_keeps_one_format_row_by_row(frequency, spelling):
    dates = pd.date_range("2024-03-01", periods=45, freq=frequency)
    calendar, dt = sampling.calendar_of([stamps.read(dates)]), (dates[2] - dates[1]).total_seconds()
    for known in [(calendar, dt)] + [("", None)] * (frequency != "B"):
        clock, skipped = Clock(), []
        for cell in dates.delete(40).strftime(spelling):
            clock, places = clock.placed([cell], 1, *known)
            skipped += places.tolist()
        assert skipped == [0] * 40 + [1, 0, 0, 0]


SCRAPS = st.from_regex(r"([0-9]{1,4}|[-/.: +TZ]|Jan|PM|Q1|day|9{11}){0,9}", fullmatch=True)


@settings(max_examples=100)
@given(st.lists(SCRAPS, max_size=4))
def test_any_text_gives_stamps_or_a_message(cells):
    with suppress(InputError):
        assert len(stamps.read(np.array(cells, object)).seconds) == len(cells)
