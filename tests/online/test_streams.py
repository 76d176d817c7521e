"""`update`, `observe` and `stream`. Most tests share one learner, and so one program."""

import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import jwnn
from experiments import streams as benchmark
from experiments.accuracy.streams import STREAMS
from jwnn.trainers import Recursive

NOISE = 0.1
UNSEEN = np.random.default_rng(99).uniform(-1, 1, (1000, 2))
STORED = Path(__file__).parents[1] / "models"


def wave(X):
    return np.sin(3 * X[:, 0]) + X[:, 1] ** 2


def saddle(X):
    return X[:, 0] * np.cos(3 * X[:, 1]) - X[:, 0]


def draw(rows, truth=wave, seed=1, noise=NOISE):
    return benchmark.draw(np.random.default_rng(seed), rows, truth, noise)


def error(fitted, truth=wave, at=UNSEEN):
    return jwnn.metrics.rmse(truth(at), fitted.predict(at))


X, Y = draw(2000, seed=0)


@pytest.fixture(scope="module")
def settled():
    return jwnn.stream(2).update(X, Y)


def test_a_stream_learns_from_nothing_through_outliers(settled):
    assert error(settled) < 0.035
    assert settled.summary.rows_used == 2000
    assert settled.summary.noise[0] == pytest.approx(NOISE, rel=0.2)
    assert settled.summary.outliers[0] == pytest.approx(180, rel=0.2)


def test_a_stream_that_has_seen_nothing_claims_nothing():
    lower, upper = jwnn.stream(2).interval(X[:1])
    assert (lower[0], upper[0]) == (-np.inf, np.inf)
    assert "0 used" in str(jwnn.stream(2))


def test_update_leaves_the_old_value_untouched(settled):
    before = settled.predict(UNSEEN), settled.update(X[:9], Y[:9]).predict(UNSEEN)
    settled.update(*draw(500, saddle))
    np.testing.assert_equal(
        (settled.predict(UNSEEN), settled.update(X[:9], Y[:9]).predict(UNSEEN)), before
    )


def test_observe_gives_what_was_said_before_each_row(settled):
    X, y = draw(20)
    seen, learner = settled.observe(X, y, level=0.8)[1], settled
    for row in range(len(X)):
        x, target = X[row : row + 1], y[row : row + 1]
        asked = (
            learner.predict(x),
            *learner.interval(x, 0.8),
            learner.outlier_probability(x, target),
        )
        np.testing.assert_allclose([column[row] for column in seen], np.ravel(asked), atol=1e-8)
        learner = learner.update(x, target)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_hold_their_level_and_outliers_are_flagged(settled, level):
    X, y = draw(4000)
    seen, size = settled.observe(X, y, level=level)[1], np.abs(y - wave(X))
    inside = (seen.lower < y) & (y < seen.upper)
    assert inside[size < 4 * NOISE].mean() == pytest.approx(level, abs=0.035)
    assert (seen.outlier_probability[size > 8 * NOISE] > 0.5).all()
    assert (seen.outlier_probability[size < 3 * NOISE] > 0.5).mean() < 0.005


def test_chunks_of_any_size_give_the_same_result_without_compiling(compiled):
    y = np.append(Y[:1200], saddle(X[1200:1600]))
    whole, seen = jwnn.stream(2).observe(X[:1600], y)
    expected = whole.predict(UNSEEN)
    compiled.clear()
    learner, parts = jwnn.stream(2), []
    cuts = np.cumsum(np.resize([1, 0, 2, 7, 129, 30], 54))
    for rows in np.split(np.arange(1600), cuts):
        learner, part = learner.observe(X[rows], y[rows])
        parts.append(part.prediction)
    np.testing.assert_array_equal(np.concatenate(parts), seen.prediction)
    np.testing.assert_array_equal(learner.predict(UNSEEN), expected)
    assert not compiled


@given(bad=st.sets(st.integers(0, 39), max_size=39), kind=st.sampled_from(["X", "y", "weight"]))
def test_nan_infinity_or_no_weight_is_the_same_as_leaving_the_row_out(settled, bad, kind):
    (X, y), weights, bad = draw(40), np.ones(40), sorted(bad)
    without = settled.update(np.delete(X, bad, 0), np.delete(y, bad))
    {"X": X[:, 0], "y": y, "weight": weights}[kind][bad] = {"X": np.nan, "y": np.inf}.get(kind, 0)
    masked, seen = settled.observe(X, y, weights)
    np.testing.assert_array_equal(masked.predict(UNSEEN), without.predict(UNSEEN))
    assert masked.summary.rows_skipped == len(bad)
    assert np.isnan(seen.prediction).sum() == len(bad) * (kind == "X")


def test_a_weight_of_two_is_like_repeating_the_row(settled):
    X, y = draw(30)
    twice = settled.update(np.repeat(X, 2, 0), np.repeat(y, 2)).predict(UNSEEN)
    weighted, once = (settled.update(X, y, np.full(30, w)).predict(UNSEEN) for w in (2, 1))
    assert np.std(weighted - twice) < 0.25 * np.std(once - twice)


@pytest.mark.parametrize("size", [1e-4, 1e4])
def test_weights_far_from_one_only_compare_rows(settled, size):
    assert error(jwnn.stream(2).update(X, Y, np.full(2000, size))) < 2 * error(settled)


def test_save_and_load_in_a_new_process_goes_on_as_if_without_a_stop(tmp_path):
    jwnn.save(jwnn.stream(2).update(X[:300], Y[:300]), tmp_path / "m.npz")
    np.savez(tmp_path / "rows.npz", X=X[300:], y=Y[300:])
    code = (
        "from jwnn import load, save; import numpy; rows = numpy.load('rows.npz'); "
        "save(load('m.npz').update(**rows), 'm.npz')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    resumed, straight = jwnn.load(tmp_path / "m.npz"), jwnn.stream(2).update(X, Y)
    np.testing.assert_array_equal(resumed.predict(UNSEEN), straight.predict(UNSEEN))
    assert resumed.summary == straight.summary


def test_an_updated_value_is_a_plain_model_that_pickles_and_differentiates(settled):
    learner = settled.update(X[:5], Y[:5])
    copy = pickle.loads(pickle.dumps(learner))
    np.testing.assert_array_equal(
        copy.update(X, Y).predict(UNSEEN), learner.update(X, Y).predict(UNSEEN)
    )
    assert jax.jit(jax.grad(learner.function))(np.zeros(2))[0] == pytest.approx(3, abs=0.3)


def test_the_state_does_not_grow_with_the_rows(settled):
    def size(fitted):
        return sum(np.size(leaf) for leaf in jax.tree.leaves(fitted))

    assert size(settled.update(*draw(20_000))) == size(settled)


def test_one_row_may_be_flat_or_by_name():
    named = jwnn.stream(["speed", "heat"], "flow").update(X[:40], Y[:40])
    frame = pd.DataFrame({"heat": X[40:41, 1], "speed": X[40:41, 0], "flow": Y[40:41]})
    record = frame.iloc[0]
    expected = named.update(X[40:41], Y[40:41]).predict(UNSEEN)
    for row in [
        (X[40], Y[40]),
        (list(X[40]), [Y[40]]),
        (frame, frame),
        (record, record),
        (dict(record),) * 2,
    ]:
        np.testing.assert_array_equal(named.update(*row).predict(UNSEEN), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.update(X[:5], Y[:4]), "5 rows, but y has 4"),
        (lambda s: s.update(np.ones((5, 3)), Y[:5]), "3 column"),
        (lambda s: s.update(X[:2], Y[:2], [1, -1]), "negative"),
        (lambda s: s.observe(X[:2], Y[:2], level=95), "level"),
        (lambda s: jwnn.stream(0), "inputs must be a count"),
        (lambda s: jwnn.stream(["a", "a"]), "different names"),
        (lambda s: jwnn.stream(2, trainer="batch"), "recursive"),
    ],
)
def test_bad_input_is_named(settled, call, message):
    with pytest.raises(jwnn.InputError, match=message):
        call(settled)


@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_the_users_units_do_not_matter(settled, factor, offset):
    learner = jwnn.stream(2).update(factor * X + offset, factor * Y + offset)
    predicted = (learner.predict(factor * UNSEEN + offset) - offset) / factor
    assert jwnn.metrics.rmse(wave(UNSEEN), predicted) < 1.3 * error(settled)


def spoilt(X_rows=(), X_value=0.0, y_rows=(), y_added=0.0):
    bad_X, bad_y = X.copy(), Y.copy()
    bad_X[X_rows or [], 0], bad_y[y_rows or []] = X_value, bad_y[y_rows or []] + y_added
    return bad_X, bad_y


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(spoilt(y_rows=slice(5), y_added=1e6), id="first five targets are 1e6"),
        pytest.param(spoilt(y_rows=slice(0, None, 20), y_added=-9999), id="code in the target"),
        pytest.param(spoilt(slice(0, None, 20), -200), id="code in an input"),
        pytest.param(spoilt(slice(100, 250), -999), id="input stuck at a code early on"),
        pytest.param(spoilt(slice(1300, 1600), -9999), id="input stuck at a code"),
        pytest.param((X, np.where(np.arange(2000) > 1700, -9999, Y)), id="target stuck at a code"),
        pytest.param(spoilt([3, 1500], 1e200), id="wild inputs"),
        pytest.param(spoilt(y_rows=slice(1950, None), y_added=5), id="burst of 50"),
        pytest.param((X, Y + 2 * (np.arange(2000) % 10 < 3)), id="30 % on one side"),
    ],
)
def test_dirt_does_not_bend_the_fit(settled, rows):
    assert error(jwnn.stream(2).update(*rows)) < 1.5 * error(settled)


def test_a_constant_target_and_a_noise_free_line_with_one_spike():
    assert jwnn.stream(2).update(X, np.full(2000, 7.0)).predict(UNSEEN) == pytest.approx(7)
    line = jwnn.stream(2).update(X, np.where(np.arange(2000) == 50, 1000, X[:, 0]))
    assert error(line, lambda X: X[:, 0]) < 1e-3


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_a_stream_that_began_at_rest_starts_again(settled, jitter):
    rest = jitter * np.random.default_rng(0).standard_normal((1500, 3))
    assert error(jwnn.stream(2).update(rest[:, :2], rest[:, 2]).update(X, Y)) < 1.5 * error(settled)


@pytest.mark.parametrize("sigmas", [3, 9, 50, 5000])
def test_a_lasting_shift_is_relearnt_and_the_shape_is_kept(settled, sigmas):
    def shifted(X):
        return wave(X) + sigmas * NOISE

    after = settled.update(*draw(500, shifted))
    assert error(after, shifted) < 1.5 * error(settled)
    assert after.summary.changes == (1,)


@pytest.mark.parametrize("noise", [pytest.param(0.6, marks=pytest.mark.long), 0.1])
def test_shift_new_function_and_no_change_against_their_yardsticks(noise):
    shift, change, none = np.mean([benchmark.change_ratios(noise, seed) for seed in range(4)], 0)
    assert shift < 1.5
    assert change < 1.5
    assert none < 1.15


def test_a_slow_drift_is_followed_and_reported(settled):
    (X, y), share = draw(5000), np.linspace(0, 1, 5000)
    after = settled.update(X, y + share * (saddle(X) - wave(X)))
    assert error(after, saddle) < NOISE
    assert after.summary.changes == (1,)


@pytest.mark.parametrize("value", [0.4, -999])
def test_a_stuck_sensor_teaches_nothing_and_is_reported(settled, value):
    after = settled.update(draw(600)[0], np.full(600, value))
    assert error(after) < 1.05 * error(settled)
    assert after.summary.stuck_rows[0] == after.summary.rows_skipped > 590
    assert after.summary.changes == (0,)
    assert "rows, which were not learnt" in str(after)
    assert error(after.update(*draw(2000))) < error(settled)


def test_an_input_that_is_a_code_does_not_count_in_the_error(settled):
    X, y = draw(200)
    X[50:, 0] = -999
    summary = settled.update(X, y).summary
    assert summary.held_out_error[0] < 1.3 * NOISE
    assert summary.rows_skipped == 150


@pytest.mark.parametrize("from_nothing", [False, True])
def test_a_target_that_is_mostly_zero_keeps_its_total(settled, from_nothing):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6000, 2))
    y = (rng.random(6000) < 0.2) * rng.gamma(2, 1.5 + X[:, 0])
    after = (jwnn.stream(2) if from_nothing else settled).update(X, y)
    assert after.predict(X).sum() == pytest.approx(y.sum(), rel=0.1)


def test_a_value_that_holds_every_night_is_no_stuck_sensor():
    sun = np.sin(np.arange(6000) / 100)
    noise = 0.02 * np.random.default_rng(0).standard_normal(6000)
    after = jwnn.stream(1).update(sun, (sun > 0) * (sun + noise))
    assert after.predict([-0.7, 0.7]) == pytest.approx([0, 0.7], abs=0.03)


def test_inputs_that_move_slowly_are_followed_from_the_start():
    time, errors = np.arange(1200), []
    for seed in range(5):
        X = np.column_stack([np.sin(time / 70 + seed), np.sin(time / 113 - seed)])
        y = wave(X) + NOISE * np.random.default_rng(seed).standard_normal(1200)
        errors.append(
            jwnn.metrics.rmse(wave(X)[50:], jwnn.stream(2).observe(X, y)[1].prediction[50:])
        )
    assert np.median(errors) < NOISE


def test_an_input_that_was_constant_at_first_is_learnt():
    X, y = draw(1500)
    X = np.column_stack([X, 300 * (np.arange(1500) // 60 % 2)])
    after = jwnn.stream(3).update(X, y + X[:, 2] / 100)
    assert jwnn.metrics.rmse(wave(X) + X[:, 2] / 100, after.predict(X)) < NOISE
    assert after.summary.rows_skipped < 30


def test_more_noise_is_no_new_function(settled):
    after = settled.update(*draw(1000, noise=5 * NOISE))
    assert error(after) < 2 * error(settled)
    assert after.summary.noise[0] == pytest.approx(5 * NOISE, rel=0.25)


def test_smooth_noise_on_slow_inputs_is_not_chased(settled):
    time = np.arange(10_000)
    X = np.column_stack([np.sin(time / 70), np.sin(time / 113)])
    noise = lfilter([0.044], [1, -0.9], np.random.default_rng(0).standard_normal(10_000))
    assert error(settled.update(X, wave(X) + noise)) < 0.7 * NOISE


@pytest.mark.parametrize("forgetting", [1.0, 0.98])
def test_50000_identical_rows_cause_no_wind_up_and_learning_resumes(forgetting):
    learner = jwnn.stream(2, trainer=Recursive(forgetting=forgetting)).update(X, Y)
    stuck = learner.update(np.tile(X[0], (50_000, 1)), np.full(50_000, wave(X)[0]))
    assert np.trace(stuck.state.covariance) < 1.1 * np.trace(learner.state.covariance)
    assert error(stuck) < 1.3 * error(learner)
    assert error(stuck.update(*draw(1000, saddle)), saddle) < 0.06


@pytest.mark.parametrize(("units", "grown"), [(None, "40 ridge"), (15, "15 elliptical")])
def test_a_new_region_gets_units_and_the_old_is_remembered(units, grown):
    away = np.array([3.0, 0.0])

    def there(X):
        return saddle(X - away)

    more, y = draw(1500, saddle)
    after, seen = jwnn.stream(2, units=units).update(X, Y).observe(more + away, y)
    assert grown in after.summary.model
    assert error(after, there, UNSEEN + away) < 0.1
    assert error(after) < 0.2
    assert error(after.update(*draw(1000, saddle)), saddle) < NOISE
    assert seen.outlier_probability[0] < 0.5
    assert (seen.upper - seen.lower)[0] > 5 * (seen.upper - seen.lower)[-1]


@pytest.mark.long
def test_two_targets_with_gaps_and_a_shift_in_one():
    def both(X):
        return np.column_stack([wave(X), 100 * X[:, 0]])

    y = both(X) + [NOISE, 1] * np.random.default_rng(0).standard_normal((2000, 2))
    y[::7, 0], y[1500:, 1] = np.nan, y[1500:, 1] + 50
    after, seen = jwnn.stream(2, 2, units=8).observe(X, y)
    assert seen.lower.shape == (2000, 2)
    assert (error(after, lambda X: both(X) + np.array([0, 50])) < [0.06, 0.6]).all()


@pytest.mark.parametrize(
    "options",
    [
        *(pytest.param(own, marks=pytest.mark.long) for own in ({}, {"units": 15})),
        {"trainer": "recursive"},
    ],
    ids=["default", "batch", "recursive"],
)
def test_a_fit_gets_no_worse_and_follows_a_shift_and_a_change(options):
    fitted = jwnn.fit(X[:300], Y[:300], validation=0, **options)
    for rows in (1, 10, 100):
        assert error(fitted.update(*draw(rows))) < 1.15 * error(fitted)
    assert error(fitted.update(*draw(3000))) < 0.7 * error(fitted)
    assert error(
        fitted.update(*draw(500, lambda X: wave(X) + 5)), lambda X: wave(X) + 5
    ) < 1.5 * error(fitted)
    assert error(fitted.update(*draw(700, saddle)), saddle) < NOISE


@pytest.mark.long
def test_noise_that_grows_with_x_is_remembered():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 2000)
    y = x + (0.01 + 0.2 * x) * rng.standard_normal(2000)
    after = jwnn.fit(x[:1000], y[:1000], "linear", validation=0).update(x[1000:], y[1000:])
    assert after.deviation([0.1, 0.9]) == pytest.approx([0.03, 0.19], rel=0.3)


def test_a_users_formula_tracks_its_constant():
    law = jwnn.models.Function(lambda p, x: p["k"] * x[0] ** 2, {"k": 100.0})
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(1, 2, 1000), rng.standard_normal(1000)
    fitted = jwnn.fit(x, 300 * x**2 + noise, law, validation=0)
    assert fitted.update(x, 330 * x**2 + noise).params["k"] == pytest.approx(330, abs=0.5)


@pytest.mark.parametrize(
    "name",
    [
        "default",
        "growth",
        pytest.param("multiresolution", marks=pytest.mark.long),
        pytest.param("neuron", marks=pytest.mark.long),
        pytest.param("double-neuron", marks=pytest.mark.long),
        pytest.param("tensor", marks=pytest.mark.long),
        pytest.param("radial", marks=pytest.mark.long),
    ],
)
def test_a_stored_model_can_be_updated(name, tmp_path):
    stored = jwnn.load(STORED / f"format-1-{name}.npz")
    rows = pd.DataFrame(pd.read_json(STORED / "expected.json", typ="series")["inputs"])[
        stored.inputs.labels
    ]
    rows = rows.dropna().sample(300, replace=True, random_state=0)
    y = stored.predict(rows) + 20 * stored.scaling.y_spread
    after, seen = stored.observe(rows, y)
    np.testing.assert_allclose(seen.prediction[0], stored.predict(rows)[0])
    jwnn.save(after, tmp_path / "m.npz")
    assert (
        np.abs(jwnn.load(tmp_path / "m.npz").predict(rows) - y).max()
        < 0.1 * stored.scaling.y_spread.min()
    )


@pytest.mark.long
def test_a_classifier_from_nothing_meets_its_classes_late_and_follows_new_labels():
    labels = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [-0.3, 0.3])]
    learner = jwnn.stream(2, classes=["low", "mid", "high"], model="linear").update(X[0], labels[0])
    learner = learner.update(X[1:], labels[1:])
    assert learner.score(X, labels)["accuracy"][0] > 0.97
    assert sum(learner.summary.counts) == 2000
    assert learner.update(-X, labels).score(-X, labels)["accuracy"][0] > 0.9
    with pytest.raises(jwnn.InputError, match="'top' is not one of the classes"):
        learner.update(X[:1], ["top"])


@pytest.mark.long
@pytest.mark.parametrize("from_nothing", [False, True])
def test_a_classifier_is_as_sure_in_a_new_region(from_nothing):
    labels, away = X[:, 1] > 0, np.array([3.0, 0.0])
    learner = jwnn.stream(2, classes=[False, True]).update(X, labels)
    learner = learner if from_nothing else jwnn.classify(X[:300], labels[:300], "linear")
    after = learner.update(X + away, labels)
    assert after.probabilities([[3.0, 0.8], [3.0, -0.8]])[:, 1] == pytest.approx([1, 0], abs=0.05)
    assert after.scaling.y_spread == learner.scaling.y_spread


def test_a_trained_classifier_goes_on_from_its_probabilities(tmp_path):
    labels = X[:, 0] ** 2 + X[:, 1] ** 2 < 0.6
    trained = jwnn.classify(X[:100], labels[:100], "linear")
    after, seen = trained.observe(X[100:], labels[100:])
    np.testing.assert_allclose(seen.probabilities[0], trained.probabilities(X[100:101])[0])
    jwnn.save(after, tmp_path / "m.npz")
    assert jwnn.load(tmp_path / "m.npz").score(X, labels)["accuracy"][0] > 0.9


@pytest.mark.long
def test_ten_million_samples_keep_the_state_finite_positive_and_flat(settled):
    resource, learner, peaks = pytest.importorskip("resource"), settled, []
    for seed in range(100):
        learner = learner.update(*(rows.astype(np.float32) for rows in draw(100_000, seed=seed)))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((learner.params, learner.state)))
    assert np.linalg.eigvalsh(learner.state.covariance).min() > 0
    assert error(learner) < 0.01
    assert peaks[-1] < 1.05 * peaks[9]


@pytest.mark.long
def test_the_published_figures_are_beaten(data_folder):
    errors = {name: [] for name in STREAMS.published}
    for case in STREAMS.full:
        errors[case.name] += STREAMS.jwnn(STREAMS.problem(data_folder, case))[case.name].values()
    ratios = [np.mean(errors[name]) / figure for name, figure in STREAMS.published.items()]
    assert max(ratios) < 1
    assert np.exp(np.log(ratios).mean()) < 0.66
