import numpy as np
import pandas as pd
import pytest

import jwnn
from jwnn.data.intake import Missing
from jwnn.selection.folds import prepare

RNG = np.random.default_rng(0)
X, NOISE = RNG.random((400, 3)), 0.1 * RNG.standard_normal(400)
Y = X[:, 0] + NOISE
SOME = RNG.random(400) < 0.05


def codes(X, y, named=None):
    data = prepare(X, y, missing=Missing(named))
    return [column.codes for column in (*data.inputs.used, *data.targets.used)]


def test_a_large_quantity_that_the_target_follows_is_no_code():
    quantity = np.where(SOME, 500, RNG.integers(1, 11, 400))
    assert codes(quantity, 2 * quantity + NOISE) == [(), ()]
    assert codes(quantity, Y) == [(500,), ()]


@pytest.mark.parametrize(
    "dear",
    [X[:, 1] > 0.95, np.abs(X[:, 1] - 0.5) < 0.03, (X[:, 1] > 0.8) & (X[:, 2] < 0.2)],
    ids=["at an end", "in a band", "in a corner"],
)
def test_a_price_of_999_that_x_predicts_is_no_code(dear):
    assert codes(X, np.where(dear, 999, 100 * Y))[-1] == ()
    assert codes(X, np.where(SOME, 999, 100 * Y))[-1] == (999,)


def test_an_outage_is_a_code_although_the_time_predicts_it():
    time = np.arange(400) / 4
    assert codes(np.c_[time, X], np.where(np.abs(time - 50) < 5, -999, Y))[-1] == (-999,)


def test_the_air_quality_file_keeps_its_code(data_folder):
    frame = jwnn.tables.read(data_folder / "wild/AirQualityUCI.csv").frame.select_dtypes("number")
    frame = frame.dropna(axis=1, how="all")
    assert set(codes(frame.drop(columns="C6H6(GT)"), frame["C6H6(GT)"])) == {(-200,)}


def test_the_user_names_the_codes_or_says_that_there_are_none():
    x, y = np.where(SOME, 0, X[:, 0]), np.where(SOME[::-1], -999, Y)
    assert codes(x, y) == [(), (-999,)]
    assert codes(x, y, []) == [(), ()]
    assert codes(x, y, [0]) == [(0,), (0,)]
    assert codes(x, y, {"x1": 0}) == [(0,), (-999,)]
    with pytest.raises(jwnn.InputError, match="Unknown column 'x2'"):
        codes(x, y, {"x2": 0})
    with pytest.raises(jwnn.InputError, match="missing must list numbers"):
        codes(x, y, "gap")


def test_a_code_among_the_inputs_spares_a_class_of_that_name():
    classifier = jwnn.classify(X, 1 * (Y > 0.5), "linear", missing=[0])
    assert classifier.summary.rows_skipped == 0


@pytest.mark.parametrize("dirty", [False, True])
def test_a_row_number_in_a_file_sorted_by_the_target_is_left_out(dirty):
    order = np.argsort(Y)
    y = Y[order] + dirty * (RNG.random(400) < 0.1) * RNG.choice([-3, 3], 400)
    data = prepare(np.c_[np.arange(400), X[order]], y)
    assert data.inputs.labels == ["x2", "x3", "x4"]
    assert "only counts the rows" in data.notes[0]


def test_other_counts_are_kept_unless_their_name_gives_them_away():
    frame = pd.DataFrame({"day": np.arange(400), "ID": RNG.permutation(400), "u": X[:, 0]})
    assert prepare(frame, Y + frame["day"] / 400).inputs.labels == ["day", "u"]
    assert prepare(np.arange(400), np.sort(Y)).inputs.labels == ["x1"]
    assert prepare(np.c_[np.arange(400), X], np.sort(Y)).inputs.labels[0] == "x1"


@pytest.mark.parametrize("validation", [None, 3, 0.2, "random"])
def test_equal_input_rows_share_a_fold(validation):
    twice = RNG.permutation(np.tile(np.arange(400), 2))
    data = prepare(X[twice], Y[twice], validation=validation)
    assert len(np.unique(np.c_[data.X, data.split.folds], axis=0)) == 400


def test_a_few_categories_that_are_read_often_are_in_every_fold():
    kind = RNG.choice([f"kind {k}" for k in range(30)], 400)
    data = prepare(kind, Y)
    assert all((data.X[data.training(fold)].max(0) > 0).all() for fold in range(5))


def test_gaps_are_filled_and_marked_unless_the_model_is_the_users_own():
    gappy = np.where(SOME[:, None] & [False, True, True], np.nan, X)
    data = prepare(gappy, Y)
    assert (data.X.shape, data.inputs.marked, data.rows_skipped) == ((400, 4), (1,), 0)
    assert not data.X[data.gaps].any()
    line = jwnn.models.Function(lambda slopes, x: slopes @ x, np.zeros(3))
    fitted = jwnn.fit(gappy, Y, line)
    assert fitted.summary.rows_skipped == SOME.sum()
    assert np.isfinite(fitted.predict(gappy)).all()
