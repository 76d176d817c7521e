"""Arrays, lists and pandas and Polars frames, as the Python interface reads them."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import jwnn
from jwnn.data.columns import Columns, Numbers

NAN = np.nan
LIBRARIES = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def encoded(table):
    notes = []
    columns = Columns.learn(table, notes)
    return columns.features, columns.encode(table), notes


@given(arrays(float, (3, 2), elements=st.sampled_from([1.5, -200.0, 9.0, NAN, np.inf, -np.inf])))
def test_arrays_and_lists_are_read_as_frames_are_and_stay_unchanged(array):
    columns = Columns((Numbers("a", (-200.0, 9.0)), Numbers("b", (9.0,))), ("a", "b"), True)
    before = array.copy()
    expected = np.where(np.isinf(array) | (array == 9) | (array == [-200, NAN]), NAN, array)
    for table in (array, array.tolist(), pd.DataFrame(array, columns=["a", "b"])):
        assert_array_equal(columns.encode(table), expected)
    assert_array_equal(array, before)


@pytest.mark.parametrize(
    "series",
    [
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([1, None, 0], dtype="Float32"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([True, None, False]),
        pd.to_timedelta(pd.Series([1, None, 0]), "s"),
        pl.Series([1, None, 0]),
        pl.Series([True, None, False]),
        pl.Series([1, None, 0]).cast(pl.Decimal(5, 2)),
        pl.Series([timedelta(seconds=1), None, timedelta(0)]),
    ],
    ids=lambda series: f"{type(series).__module__[:6]}-{series.dtype}",
)
def test_nulls_are_missing_and_booleans_and_durations_are_numbers(series):
    for table in (series, series.to_frame()):
        assert_array_equal(encoded(table)[1], [[1], [NAN], [0]])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"gear": pd.Series([1, 2, None, 1, 2], dtype="category")}),
        pd.DataFrame({"gear": pd.Series(["1", "2", None, "1", "2"], dtype="category")}),
        pl.DataFrame({"gear": pl.Series(["1", "2", None, "1", "2"], dtype=pl.Categorical)}),
        pl.DataFrame({"gear": pl.Series(["1", "2", None, "1", "2"], dtype=pl.Enum(["2", "1"]))}),
    ],
)
def test_a_categorical_column_of_numbers_is_categories_however_they_come_later(frame):
    columns = Columns.learn(frame, [])
    assert_array_equal(columns.encode(frame)[:3], [[1, 0], [0, 1], [NAN, NAN]])
    for later in ([2, 3], [2.0, 3.0], ["2", "3"]):
        assert_array_equal(columns.encode(pd.DataFrame({"gear": later})), [[0, 1], [NAN, NAN]])


@LIBRARIES
@pytest.mark.parametrize(
    "days",
    [
        [date(2024, 3, 1), date(2024, 3, 2)],
        [datetime(2024, 3, 1, 6), datetime(2024, 3, 2, 6)],
        ["01.03.2024", "02.03.2024"],
        ["3/1/24", "3/2/24"],
    ],
)
def test_dates_that_repeat_do_not_become_categories(library, days):
    features, _, notes = encoded(library.DataFrame({"day": [*days * 5, None], "x": range(11)}))
    assert features == ["x"]
    assert "'day' is left out: it holds dates" in notes[0]


@LIBRARIES
def test_a_column_of_lists_is_left_out(library):
    frame = library.DataFrame({"tags": [[1], [2, 3], [4]], "x": [1, 2, 3]})
    assert encoded(frame)[0] == ["x"]


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(jwnn.InputError, match="collect"):
        encoded(pl.LazyFrame({"x": [1.0]}))


@LIBRARIES
def test_names_are_remembered_and_checked_at_prediction(library, wave):
    speed, head = wave.X.T
    frame = library.DataFrame({"speed": speed, "head": head, "flow": wave.y})
    fitted = jwnn.fit(frame[["speed", "head"]], frame["flow"], trainer="recursive")
    assert (fitted.summary.inputs, fitted.summary.target) == (("speed", "head"), ("flow",))
    expected = jwnn.fit(wave.X, wave.y, trainer="recursive").predict(wave.X)
    for other in (pd, pl):
        shuffled = other.DataFrame({"extra": speed * 0, "head": head, "speed": speed})
        assert_allclose(fitted.predict(shuffled), expected)
    with pytest.raises(jwnn.InputError, match=r"lacks the column.*'head'"):
        fitted.predict(frame[["speed", "flow"]])
