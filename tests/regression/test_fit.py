"""What every fit does with the user's data. One recursive pass keeps these tests quick."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from jwnn.data.screening import missing_codes
from jwnn.selection.folds import prepare

quick = partial(jwnn.fit, trainer="recursive")


@pytest.fixture(scope="module")
def fitted(wave):
    return quick(wave.X, wave.y)


@given(
    x_unit=st.sampled_from([1e-6, 1.0, 1e6]),
    y_unit=st.sampled_from([1e-6, 1.0, 1e6]),
    offset=st.floats(-1e9, 1e9),
)
def test_predictions_do_not_depend_on_units_or_offsets(wave, fitted, x_unit, y_unit, offset):
    moved = quick((wave.X + offset) * x_unit, (wave.y + offset) * y_unit)
    predicted = moved.predict((wave.unseen + offset) * x_unit) / y_unit - offset
    np.testing.assert_allclose(predicted, fitted.predict(wave.unseen), atol=2e-3)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_inputs_whose_squares_are_out_of_range(wave, fitted, unit):
    predicted = quick(wave.X * unit, wave.y).predict(wave.unseen * unit)
    np.testing.assert_allclose(predicted, fitted.predict(wave.unseen), atol=1e-6)


def test_function_is_predict_under_jit_and_grad(wave, fitted):
    rows = wave.unseen[:5]
    values = jax.jit(jax.vmap(fitted.function))(rows)
    np.testing.assert_allclose(values, fitted.predict(rows), atol=1e-5)
    ends = fitted.predict(rows[0] + np.array([[1e-5, 0], [-1e-5, 0]]))
    assert jax.grad(fitted.function)(rows[0])[0] == pytest.approx(
        (ends[0] - ends[1]) / 2e-5, abs=1e-3
    )
    assert fitted.predict(rows).dtype == np.float64


def test_a_fixed_scale_is_in_the_users_units(wave):
    def predict(unit):
        trainer = jwnn.trainers.Recursive(scale=jwnn.scales.Fixed(0.1 * unit))
        return jwnn.fit(wave.X, wave.y * unit, trainer=trainer).predict(wave.unseen) / unit

    np.testing.assert_allclose(predict(1000), predict(1), atol=1e-8)


def test_lists_integers_and_a_column_of_y(wave, fitted):
    column = quick(wave.X.tolist(), wave.y[:, None])
    assert column.predict(wave.X).shape == (300, 1)
    np.testing.assert_allclose(column.predict(wave.X)[:, 0], fitted.predict(wave.X), atol=1e-9)
    integers = quick((wave.X * 1000).astype(int), (wave.y * 1000).astype(int))
    assert jwnn.metrics.rmse(wave.y, integers.predict(wave.X * 1000) / 1000) < 0.15


def test_nan_infinity_and_a_weight_of_zero_are_like_leaving_the_row_out(wave, fitted):
    X = np.vstack([wave.X, [[np.nan, 0], [0, 0], [0, 0], [0.5, 0.5]]])
    y, weights = np.append(wave.y, [np.nan, np.inf, np.nan, 9]), np.append(np.ones(303), 0)
    gappy = quick(X, y, weights=weights)
    assert (gappy.summary.rows_used, gappy.summary.rows_skipped) == (300, 4)
    np.testing.assert_allclose(gappy.predict(wave.X), fitted.predict(wave.X), atol=1e-9)


def test_constant_and_duplicated_inputs_are_harmless(wave):
    def widened(X):
        return np.column_stack([X, X[:, 0], np.full(len(X), 0.1)])

    predicted = quick(widened(wave.X), wave.y).predict(widened(wave.unseen))
    assert jwnn.metrics.rmse(wave.truth(wave.unseen), predicted) < 0.1


def test_one_wild_input_distorts_neither_the_scaling_nor_the_fit(wave, fitted):
    wild = quick(np.vstack([wave.X, [1e4, 0]]), np.append(wave.y, 0))
    gappy = quick(np.vstack([wave.X, [np.nan, 0]]), np.append(wave.y, 0))
    np.testing.assert_allclose(wild.predict(wave.X), gappy.predict(wave.X), atol=1e-9)
    np.testing.assert_allclose(wild.scaling.x_spread, fitted.scaling.x_spread, rtol=0.01)
    assert wave.error(wild) < 0.1
    assert "far from all its other values" in wild.summary.notes[0]


@pytest.mark.parametrize("code", [-200, -9999, 9999])
def test_missing_value_codes_are_seen_and_do_not_bend_the_fit(wave, code):
    X = np.vstack([wave.X, np.tile([code, 0], (15, 1)), wave.X[:15]])
    y = np.concatenate([wave.y, wave.y[:15], np.full(15, code)])
    coded, gappy = quick(X, y), quick(*(np.where(own == code, np.nan, own) for own in (X, y)))
    np.testing.assert_allclose(coded.predict(wave.X), gappy.predict(wave.X), atol=1e-9)
    assert wave.error(coded) < 0.1
    assert sum(f"is {code} in 15 rows" in note for note in coded.summary.notes) == 2
    assert coded.summary.rows_used == 330
    assert coded.outlier_probability([[0, 0]], [code]) == 1


def test_real_zeros_levels_and_tails_are_not_screened_out(wave):
    rng = np.random.default_rng(0)
    often_zero = np.where(rng.random(300) < 0.5, 0, rng.uniform(100, 200, 300))
    X = np.column_stack([often_zero, rng.choice([1, 9, 99, 999], 300), rng.lognormal(size=300)])
    assert prepare(X, wave.y).notes == ()


def test_frames_are_matched_by_name_and_text_is_categories(wave):
    kind = np.resize(["None", "b", "c"], 300)
    frame = pd.DataFrame(
        {"u": wave.X[:, 0], "kind": kind, "id": [f"row {n}" for n in range(300)], "rare": np.nan}
    )
    y = pd.Series(wave.X[:, 0] + 2 * (kind == "b") + wave.noise, name="out")
    fitted = quick(frame, y)
    assert (fitted.summary.inputs, fitted.summary.target) == (("u", "kind"), ("out",))
    assert [note.split()[1] for note in fitted.summary.notes] == ["'id'", "'rare'"]
    new = pd.DataFrame({"kind": ["b", "None", "unseen", None, "c"], "u": [0, 0, 0, 0, None]})
    np.testing.assert_allclose(
        fitted.predict(new), [2, 0, 2 / 3, 2 / 3, frame["u"].mean()], atol=0.2
    )
    np.testing.assert_allclose(fitted.predict(new)[:2], [2, 0], atol=0.1)
    assert fitted.cautions(new)[0].startswith("3 row(s) lack")
    with pytest.raises(jwnn.InputError, match=r"lacks the column.*'kind'"):
        fitted.predict(frame[["u"]])


def test_scattered_gaps_name_the_worst_columns():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((1000, 100)) < 0.02, np.nan, rng.random((1000, 100)))
    X[:200, 41] = np.nan
    data = prepare(X, rng.random(1000))
    assert (data.rows_used, len(data.X)) == (1000, 1000)
    assert "with gaps are learnt from too: 'x42' (2" in data.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": X[1:]}, "X has 299 rows, but y has 300"),
        (lambda X, y: {"X": X[:1], "y": y[:1]}, "at least 5 usable rows"),
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "at least 5 usable rows"),
        (lambda X, y: {"y": y * np.nan}, "0 of the 300 rows are usable"),
        (lambda X, y: {"X": X[..., None]}, "one or two axes"),
        (lambda X, y: {"X": [[1, 2], [3]]}, "differ in length"),
        (lambda X, y: {"X": np.zeros((300, 1001))}, "limit is 1000"),
        (lambda X, y: {"y": np.resize(["a", "b"], 300)}, "holds text"),
        (lambda X, y: {"weights": -np.ones(300)}, "must not be negative"),
        (lambda X, y: {"weights": [1, 2]}, "each of the 300 rows"),
        (lambda X, y: {"loss": "l3"}, "Unknown loss 'l3'"),
        (lambda X, y: {"model": "eliptical"}, "Did you mean 'elliptical'"),
        (lambda X, y: {"trainer": "fast"}, "Unknown trainer 'fast'"),
        (lambda X, y: {"units": 10**7}, "limit"),
        (lambda X, y: {"validation": 1.5}, "a share between 0 and 1"),
        (lambda X, y: {"validation": 0.995}, "row\\(s\\) to train on"),
        (lambda X, y: {"seed": None}, "seed must be"),
        (lambda X, y: {"validation": [1, 2, 3]}, "one group for each"),
    ],
)
def test_bad_input_is_named(wave, change, message):
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.fit(**{"X": wave.X, "y": wave.y} | change(wave.X, wave.y))


def test_predicting_with_the_wrong_width_is_named(fitted):
    with pytest.raises(jwnn.InputError, match=r"3 column.*\(rows, 2\)"):
        fitted.predict(np.zeros((4, 3)))


def held_out_rows(X, y, validation):
    """The user's row numbers in each fold."""
    data = prepare(X, y, validation=validation)
    row_of = {value: row for row, value in enumerate(data.scaling.standard_y(np.c_[y]).ravel())}
    return [sorted(row_of[v] for v in data.y[data.held_out(k), 0]) for k in range(data.fold_count)]


def test_the_user_controls_the_split(wave):
    split = partial(held_out_rows, wave.X, wave.y)
    assert split("last") == [list(range(240, 300))]
    assert [len(fold) for fold in split(0.1)] == [30]
    assert [len(fold) for fold in split(3)] == [100] * 3
    assert split(0) == []
    assert split(np.arange(300) // 150) == [list(range(150)), list(range(150, 300))]


def test_given_validation_rows_are_never_trained_on(wave, fitted):
    judged = quick(wave.X, wave.y, validation=(wave.unseen, wave.truth(wave.unseen) + 5))
    assert judged.summary.held_out_error[0] == pytest.approx(5, abs=0.1)
    assert wave.error(judged) < 0.1


def test_a_loggers_rows_are_held_out_in_segments_but_a_sorted_curve_is_not(wave):
    walks = np.random.default_rng(0).normal(size=(300, 3)).cumsum(0)
    assert held_out_rows(walks[:, :2], walks[:, 2], None)[0] == list(range(240, 300))
    x = np.sort(wave.X[:, 0])
    assert not prepare(x, np.sin(3 * x) + wave.noise).split.in_time_order
    assert not prepare(wave.X, wave.y).split.in_time_order


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        (np.r_[[-9999] * 10, np.arange(190) % 6], (-9999,)),
        (np.r_[[-8888] * 10, np.linspace(-2, 2, 190)], (-8888,)),
        (np.r_[[-9999] * 5, [-999] * 5, [9999] * 5, np.linspace(0, 80, 190)], (-9999, -999, 9999)),
        (np.r_[[-200] * 10, np.linspace(5, 2000, 400)], (-200,)),
        (np.tile(np.arange(-100, 3000, 100), 10), ()),
        (np.tile([1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 99], 10), ()),
        (np.r_[[0] * 10, np.linspace(228, 232, 190)], ()),
    ],
)
def test_which_values_are_codes(column, codes):
    assert missing_codes(column.astype(float)) == codes


def test_masks_stray_words_durations_and_truth_values(wave):
    assert prepare(wave.X, np.ma.masked_array(wave.y, np.arange(300) < 7)).rows_skipped == 7
    frame = pd.DataFrame(
        {
            "reading": [*wave.X[:-1, 0], "?"],
            "wait": pd.to_timedelta(np.arange(300), "s"),
            "on": np.resize(["True", "False"], 300),
        }
    )
    data = prepare(frame, wave.y)
    assert (data.inputs.features, data.gaps.sum()) == (list(frame), 1)
    np.testing.assert_allclose(data.inputs.encode(frame)[2], [wave.X[2, 0], 2, 1])


def test_function_refuses_what_it_would_get_wrong(wave):
    X = wave.X + np.array([1.7e9, 0])
    fitted = quick(X, wave.y)
    np.testing.assert_allclose(fitted.function(X[0]), fitted.predict(X[:1])[0], atol=1e-5)
    with pytest.raises(jwnn.InputError, match="float32"):
        jax.jit(fitted.function)(X[0])
    with pytest.raises(jwnn.InputError, match="one row of 2"):
        fitted.function([1.0])


def test_few_or_noiseless_validation_rows_do_not_spoil_the_noise_law(wave):
    for validation in (0.02, (wave.unseen, wave.truth(wave.unseen))):
        summary = quick(wave.X, wave.y, validation=validation).summary
        assert summary.outliers == (0,)
        assert 0.08 < summary.noise[0] < 0.2


def test_categories_that_differ_only_in_case_are_noted(wave):
    (note,) = prepare(np.resize(["open", "Open", "shut"], 300), wave.y).notes
    assert "'Open' and 'open'" in note
