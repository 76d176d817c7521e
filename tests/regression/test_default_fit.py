import jax
import numpy as np
import pytest

import jwnn


@pytest.fixture(scope="module")
def planted(wave):
    return np.arange(300) % 10 == 3


@pytest.fixture(scope="module")
def dirty(wave, planted):
    rng = np.random.default_rng(1)
    return wave.y + planted * rng.choice([-1, 1], 300) * rng.uniform(2, 8, 300)


@pytest.fixture(scope="module")
def fitted(wave, dirty):
    return jwnn.fit(wave.X, dirty)


def test_outliers_cost_little_and_are_found(wave, dirty, planted, fitted):
    assert wave.error(fitted) < 1.3 * wave.error(jwnn.fit(wave.X, wave.y)) < 0.04
    np.testing.assert_array_equal(fitted.outlier_probability(wave.X, dirty) > 0.5, planted)
    cleaned = fitted.clean(wave.X, dirty)["y_clean"]
    np.testing.assert_array_equal(cleaned[~planted], dirty[~planted])
    np.testing.assert_allclose(cleaned[planted], wave.truth(wave.X)[planted], atol=0.1)


def test_summary_tells_the_truth(wave, dirty, planted, fitted):
    summary = fitted.summary
    assert summary.outliers == (30,)
    assert [*summary.held_out_error, *summary.noise] == pytest.approx([0.1, 0.1], rel=0.15)
    assert summary.linear_error[0] > 0.3
    assert summary.importance[0][0] > summary.importance[0][1] > 0.15
    assert summary.overall_error[0] == pytest.approx(np.std(dirty - wave.truth(wave.X)), rel=0.05)
    assert summary.outliers_total[0] == pytest.approx(
        np.abs(dirty[planted]).sum() / np.abs(dirty).sum()
    )
    assert all(
        word in str(fitted)
        for word in ("linear model", "noise", "with outliers", "of the total", "30 (10.0%", "x1")
    )


def test_same_seed_gives_the_same_model_and_reports_progress(wave, dirty, fitted):
    steps = []
    again = jwnn.fit(wave.X, dirty, progress=lambda done, total: steps.append(done / total))
    np.testing.assert_array_equal(again.predict(wave.X), fitted.predict(wave.X))
    assert steps == sorted(steps)
    assert steps[-1] == 1


def test_function_of_the_merged_model_is_predict(wave, fitted):
    np.testing.assert_allclose(jax.vmap(fitted.function)(wave.X), fitted.predict(wave.X), atol=1e-4)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_cover_clean_rows(wave, fitted, level):
    y = wave.truth(wave.unseen) + 0.1 * np.random.default_rng(2).standard_normal(1000)
    lower, upper = fitted.interval(wave.unseen, level)
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(
        level, abs=0.05 if level < 0.9 else 0.03
    )


def test_far_outside_the_data_is_finite_wider_and_noted(fitted):
    X = np.array([[0, 0], [1.5, 0], [4, 0], [1e6, 0]])
    lower, upper = fitted.interval(X)
    assert np.isfinite([lower, upper]).all()
    assert (np.diff(upper - lower) > 0.1).all()
    assert fitted.cautions(X) == ["2 row(s) lie far outside the training data."]


def test_intervals_follow_noise_that_grows_with_x_and_keep_its_rows(wave):
    y = wave.truth(wave.X) + wave.noise * np.exp(1.5 * wave.X[:, 0])
    fitted = jwnn.fit(wave.X, y)
    lower, upper = fitted.interval([[-0.8, 0], [0.8, 0]])
    assert 5 < (upper - lower)[1] / (upper - lower)[0] < 20
    assert fitted.summary.outliers[0] <= 2


@pytest.mark.parametrize(
    ("rows", "shift"),
    [(slice(5), 1e6), (slice(90), 3), (slice(90), 1e6), (slice(100, 150), 5)],
    ids=["first five are 1e6", "30 % on one side", "30 % far on one side", "a burst of 50"],
)
@pytest.mark.long
def test_the_fit_follows_the_rest(wave, rows, shift):
    y = wave.y.copy()
    y[rows] += shift
    assert wave.error(jwnn.fit(wave.X, y)) < 0.05


@pytest.mark.parametrize("value", [0.0, 3.7])
def test_constant_target(wave, value):
    fitted = jwnn.fit(wave.X, np.full(300, value))
    np.testing.assert_allclose([fitted.predict(wave.X), *fitted.interval(wave.X)], value, atol=1e-6)


def test_noise_free_line_with_one_value_of_1000(wave):
    fitted = jwnn.fit(wave.X, np.append(1000, wave.X[1:, 0]))
    assert wave.error(fitted, lambda X: X[:, 0]) < 1e-6
    assert (fitted.summary.model, fitted.summary.outliers) == ("linear", (1,))


@pytest.mark.parametrize(
    "truth",
    [lambda X: 1.0 * (X[:, 0] > 0.6), lambda X: 2 * np.maximum(X[:, 0] - 0.5, 0)],
    ids=["stepped", "mostly zero"],
)
def test_a_target_with_many_equal_values_keeps_the_others(wave, truth):
    fitted = jwnn.fit(wave.X, truth(wave.X))
    assert wave.error(fitted, truth) < 0.1
    assert fitted.summary.outliers[0] <= 2


@pytest.mark.long
def test_a_skewed_targets_real_tail_is_kept(wave):
    fitted = jwnn.fit(wave.X, np.exp(4 * wave.X[:, 0]) * (1 + wave.noise))
    assert fitted.predict([[0.93, 0]]) == pytest.approx(np.exp(4 * 0.93), rel=0.1)
    assert fitted.summary.outliers[0] <= 2


def test_five_rows_give_a_sensible_fit(wave):
    predicted = jwnn.fit(wave.X[:5], 2 * wave.X[:5, 0] + wave.noise[:5]).predict(wave.unseen)
    assert jwnn.metrics.rmse(2 * wave.unseen[:, 0], predicted) < 0.4


@pytest.mark.long
def test_constant_and_duplicated_columns_do_not_harm_the_default_fit(wave):
    for other in (lambda X: 0 * X[:, 0] + 3, lambda X: X[:, 0]):
        X, unseen = (np.column_stack([own[:, 0], other(own)]) for own in (wave.X, wave.unseen))
        predicted = jwnn.fit(X, np.sin(3 * X[:, 0]) + wave.noise).predict(unseen)
        assert jwnn.metrics.rmse(np.sin(3 * unseen[:, 0]), predicted) < 0.03


@pytest.mark.long
def test_codes_gaps_and_a_wild_input_do_not_bend_the_fit(wave, dirty, fitted):
    bad = [[-200, 0, 0]] * 15 + [[0, 0, -9999]] * 15 + [[1e7, 0, 0], [np.nan, 0, 0], [0, 0, np.inf]]
    table = np.vstack([np.column_stack([wave.X, dirty]), bad])
    spoilt = jwnn.fit(table[:, :2], table[:, 2])
    assert wave.error(spoilt) < 1.2 * wave.error(fitted)
    assert (len(spoilt.summary.notes), spoilt.summary.rows_skipped) == (4, 1)


@pytest.mark.long
def test_more_inputs_than_rows_give_a_sensible_fit(wave):
    X = np.random.default_rng(0).uniform(-1, 1, (330, 40))
    fitted = jwnn.fit(X[:30], 2 * X[:30, 0] + wave.noise[:30])
    assert jwnn.metrics.rmse(2 * X[30:, 0], fitted.predict(X[30:])) < 0.3


@pytest.mark.long
def test_a_weight_of_two_is_like_repeating_the_row(wave):
    # Two laws share the inputs, so the fit lies between them where the weights put it.
    upper = np.arange(300) % 3 == 0
    y = wave.y + 0.2 * upper
    weighted = jwnn.fit(wave.X, y, weights=1 + upper).predict(wave.unseen)
    repeated = jwnn.fit(np.vstack([wave.X, wave.X[upper]]), np.append(y, y[upper]), units=8)
    plain = jwnn.fit(wave.X, y).predict(wave.unseen)
    assert np.mean(weighted - repeated.predict(wave.unseen)) == pytest.approx(0, abs=0.01)
    assert np.mean(weighted - plain) == pytest.approx(0.2 * (1 / 2 - 1 / 3), abs=0.01)


def test_several_targets_are_fitted_in_their_own_units(wave, dirty, fitted):
    both = jwnn.fit(wave.X, np.column_stack([dirty, 1e6 * (wave.X[:, 1] + wave.noise)]))
    predicted, (lower, upper) = both.predict(wave.unseen), both.interval(wave.unseen)
    np.testing.assert_allclose(predicted[:, 0], fitted.predict(wave.unseen), atol=1e-8)
    assert jwnn.metrics.rmse(wave.unseen[:, 1], predicted[:, 1] / 1e6) < 0.03
    assert np.median(upper - lower, axis=0) == pytest.approx([0.4, 4e5], rel=0.2)
    assert both.summary.outliers == (30, 0)


def test_the_fine_level_learns_detail_that_a_network_cannot(wave):
    rng = np.random.default_rng(0)
    batch = rng.integers(40, size=1300)
    X = np.column_stack([rng.uniform(-1, 1, 1300), batch])
    truth = X[:, 0] + 0.3 * rng.standard_normal(40)[batch]
    fitted = jwnn.fit(X[:300], truth[:300] + wave.noise / 2)
    assert "fine" in fitted.summary.model
    assert jwnn.metrics.rmse(truth[300:], fitted.predict(X[300:])) < 0.05


@pytest.mark.long
def test_a_logarithmic_effect_of_a_skewed_input(wave):
    age = np.exp(3 * wave.X[:, :1])
    fitted = jwnn.fit(age, np.log(age[:, 0]) + wave.noise)
    assert (
        jwnn.metrics.rmse(3 * wave.unseen[:, 0], fitted.predict(np.exp(3 * wave.unseen[:, 0])))
        < 0.04
    )


@pytest.mark.long
def test_drift_is_reported(wave):
    time = np.linspace(0, 1, 300)
    X = np.column_stack([np.sin(40 * time), np.cos(23 * time)])
    y = X[:, 0] + wave.noise
    assert jwnn.fit(X, y).summary.notes == ()
    assert "drift" in jwnn.fit(X, y + time**4).summary.notes[0]


def test_units_gives_one_plain_network(wave, dirty):
    tiny = jwnn.fit(wave.X, dirty, units=4)
    assert (tiny.model.units, tiny.summary.parameters) == (4, 27)
    assert wave.error(tiny) < 0.05


@pytest.mark.long
def test_motorcycle_data_keep_their_signal(data_folder):
    x, y = np.loadtxt(data_folder / "regression/mcycle.csv", delimiter=",", skiprows=1).T
    fitted = jwnn.fit(x, y)
    lower, upper = fitted.interval([8, 32])
    assert fitted.predict([21]) < -100
    assert (upper - lower)[1] > 4 * (upper - lower)[0]
    assert fitted.summary.outliers[0] <= 2


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "target", "inputs"),
    [
        ("skab_valve1_0.csv", "Thermocouple", ["Temperature", "Current"]),
        ("AirQualityUCI.csv", "C6H6(GT)", ["PT08.S2(NMHC)", "T", "RH"]),
    ],
)
def test_held_out_error_holds_for_later_rows_or_drift_is_reported(
    data_folder, file, target, inputs
):
    frame = jwnn.tables.read(data_folder / "wild" / file).frame
    early, late = frame.iloc[: len(frame) * 4 // 5], frame.iloc[len(frame) * 4 // 5 :]
    fitted = jwnn.fit(early[inputs], early[target])
    ratio = fitted.score(late[inputs], late[target])["rmse"][0] / fitted.summary.held_out_error[0]
    print(file, ratio, fitted)
    assert 1 / 1.5 < ratio < 1.5 or any("drift" in note for note in fitted.summary.notes)


@pytest.mark.parametrize("model", ["elliptical", "ridge"])
def test_units_survive_the_convex_start_beside_a_strong_line(wave, model):
    def truth(X):
        return 0.4 * np.sin(8 * X[:, 0]) + 2 * X[:, 1]

    assert wave.error(jwnn.fit(wave.X, truth(wave.X) + wave.noise, model), truth) < 0.06


@pytest.mark.long
def test_a_narrow_dip_is_signal(wave):
    def truth(X):
        return X[:, 0] - np.exp(-(((X[:, 0] - 0.2) / 0.04) ** 2))

    fitted = jwnn.fit(wave.X[:, 0], truth(wave.X) + wave.noise / 2)
    assert fitted.predict([0.2]) == pytest.approx(-0.8, abs=0.2)


def test_drop_outs_to_zero_are_outliers_and_no_point_mass(wave):
    dropped = np.arange(300) % 7 == 0
    fitted = jwnn.fit(wave.X, np.where(dropped, 0, wave.y + 20))
    assert wave.error(fitted, lambda X: wave.truth(X) + 20) < 0.04
    assert fitted.summary.outliers == (dropped.sum(),)


@pytest.mark.long
def test_rows_given_for_validation_do_not_shift_the_default_fit(wave):
    fitted = jwnn.fit(wave.X, wave.y, validation=(wave.unseen, wave.truth(wave.unseen) + 0.2))
    assert np.mean(fitted.predict(wave.unseen) - wave.truth(wave.unseen)) == pytest.approx(
        0, abs=0.03
    )
    assert fitted.summary.held_out_error[0] == pytest.approx(0.2, abs=0.03)


@pytest.mark.long
def test_a_loss_that_is_named_weighs_the_rows(wave, dirty):
    plain, robust = (jwnn.fit(wave.X, dirty, loss=name) for name in ("squared", "welsch"))
    assert wave.error(robust) < 0.04 < 0.1 < wave.error(plain)
