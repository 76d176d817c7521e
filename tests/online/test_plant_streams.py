"""`update` and `observe` on plants. The tests share three small plants."""

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.signal

import jwnn
from experiments import plants
from jwnn._support.errors import InputError
from jwnn.cli import main
from jwnn.identification import realisation, structures
from jwnn.identification.clock import Clock
from jwnn.metrics import rmse
from jwnn.models.feedback.base import Segment
from jwnn.online.plants import ends

LINEAR = {"lags": 2, "input_lags": 3, "delay": 0, "units": 0}
NOISE = 0.05


def record(system=plants.resonance, seed=1, count=600, noise=NOISE):
    rng = np.random.default_rng(seed)
    u = plants.steps(rng, count, 4)
    return plants.measured(rng, u, system(u), noise)


def dirty(y):
    return plants.spiked(np.random.default_rng(0), y)


def free_run(plant, system=plants.resonance):
    """The error against the truth, and the share of measurements inside the 95 % band."""
    u, y, truth = record(system, seed=99, count=1000)
    predicted, lower, upper = (part[100:] for part in plant.simulate(u, y[:50], level=0.95))
    return rmse(truth[100:], predicted), np.mean((lower < y[100:]) & (y[100:] < upper))


def saturated(u):
    return np.tanh(2 * plants.resonance(u))


def series(seed, count, pole=0.9):
    return scipy.signal.lfilter([1], [1, -pole], np.random.default_rng(seed).normal(0, 1, count))


def assert_same(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


@pytest.fixture(scope="module")
def line():
    u, y, _ = record(seed=0, count=300)
    frame = pd.DataFrame({"valve": u, "flow": y})
    return jwnn.identify(frame[["valve"]], frame["flow"], dt=2.0, **LINEAR)


@pytest.fixture(scope="module")
def ensemble():
    settings = {"order": 2, "delay": 0, "units": 4, "polynomial": False}
    return jwnn.identify(*record(saturated, seed=0, count=300)[:2], **settings)


@pytest.fixture(scope="module")
def forecaster():
    return jwnn.identify(None, series(0, 300), lags=2, units=0)


@pytest.mark.parametrize(
    ("name", "system"),
    [("line", plants.resonance), pytest.param("ensemble", saturated, marks=pytest.mark.long)],
)
def test_more_rows_with_spikes_and_gaps_improve_the_free_run(name, system, request):
    before = request.getfixturevalue(name)
    u, y, _ = record(system, count=1500)
    spiked = dirty(y)
    u[[400, 900]] = np.nan, -9999
    after, seen = before.observe(u, spiked)
    error, covered = free_run(after, system)
    assert error < 0.8 * free_run(before, system)[0]
    assert 0.9 < covered < 0.99
    judged, spikes = np.isfinite(seen.outlier_probability), np.abs(spiked - y) > 0
    np.testing.assert_array_equal(seen.outlier_probability[judged] > 0.5, spikes[judged])
    assert rmse(y[judged], seen.prediction[judged]) < 1.15 * NOISE
    assert 0.92 < np.mean(((seen.lower < y) & (y < seen.upper))[judged]) < 0.98
    assert after.summary.changes == (0,)
    assert after.summary.rows_skipped == np.isnan(spiked + u).sum()
    assert after.summary.held_out_error[0] == pytest.approx(NOISE, rel=0.2)
    assert after.cautions([50.0])


@pytest.mark.parametrize(
    ("name", "system"),
    [
        ("line", lambda u: plants.resonance(u) + 50 * NOISE),
        ("line", lambda u: 3 * plants.resonance(u)),
        ("line", lambda u: scipy.signal.lfilter([0, 0.12, 0.1], [1, -1.4, 0.62], u)),
        ("ensemble", lambda u: 1.5 * saturated(u) - 2),
    ],
    ids=["offset", "gain", "dynamics", "a new sensor on a nonlinear plant"],
)
@pytest.mark.long
def test_a_lasting_change_is_followed_within_500_rows(name, system, request):
    before = request.getfixturevalue(name)
    u, y, truth = record(system, count=500)
    after = before.update(u, dirty(y))
    error, covered = free_run(after, system)
    assert free_run(before, system)[0] > 3 * NOISE
    assert error < 0.7 * NOISE
    assert covered > 0.9
    assert after.scaling.user_y(after.output_range)[1] > np.quantile(truth, 0.95)


def test_the_summary_linearisation_and_gate_follow_a_change(line):
    u, y, _ = record(lambda u: 4 * plants.resonance(u))
    after = line.update(u, y)
    A, B, C, D = after.linearize()
    assert (C @ np.linalg.solve(np.eye(len(A)) - A, B) + D).item() == pytest.approx(4, rel=0.02)
    assert after.gate > 2 * line.gate
    assert after.summary.changes == (1,)
    assert "lasting changes" in str(after)
    assert "a linear model has" not in str(after)


@pytest.mark.parametrize("value", [None, 0.0, -999.0])
def test_a_plants_stuck_sensor_teaches_nothing_and_is_reported(line, value):
    u, y, _ = record(count=800)
    y[200:] = y[200] if value is None else value
    before = line.update(u[:200], y[:200])
    after, seen = before.observe(u[200:], y[200:])
    assert free_run(after)[0] < 1.2 * free_run(before)[0]
    assert after.summary.held_out_error[0] < 1.3 * NOISE
    assert after.summary.stuck_rows[0] > 590
    assert after.summary.changes == (0,)
    assert (seen.outlier_probability[10:] == 1).all()
    assert "rows, which were not learnt" in str(after)


@pytest.mark.parametrize("rise", [1, 1500], ids=["bias", "drift"])
def test_a_sensors_bias_or_drift_is_followed_and_reported(line, rise):
    u, y, _ = record(count=1800)
    after = line.update(u, y + 9 * NOISE * np.clip((np.arange(1800) - 200) / rise, 0, 1))
    assert free_run(after, lambda u: plants.resonance(u) + 9 * NOISE)[0] < 0.5 * NOISE
    assert after.summary.changes == (1,)


def test_a_plants_input_that_is_a_code_does_not_count_in_the_error(line):
    u, y, _ = record()
    u[400:550] = -999
    after = line.update(u, y)
    assert after.summary.held_out_error[0] < 1.3 * NOISE
    assert after.cautions([-999.0])


def test_a_plant_learns_a_new_range_of_its_input(line):
    u = 30 + 5 * record(count=1500)[0]
    y = plants.resonance(u) + np.random.default_rng(0).normal(0, NOISE, 1500)
    seen = line.observe(u, y)[1]
    assert rmse(y[-500:], seen.prediction[-500:]) < 1.3 * NOISE


def test_a_burst_of_50_outliers_is_no_change(line):
    u, y, _ = record()
    y[300:350] += 3
    after, seen = line.observe(u, y)
    assert (seen.outlier_probability[300:350] > 0.5).all()
    assert free_run(after)[0] < 0.3 * NOISE


def test_errors_that_creep_in_are_not_spikes(line):
    u, y, _ = record()
    y[300:360] += 30 * NOISE * np.hanning(60)
    assert np.mean(line.observe(u, y)[1].outlier_probability[300:360] > 0.5) < 0.1


def test_a_long_rest_does_not_wind_the_plant_up(line):
    u = np.append(np.full(3000, 0.5), record(count=20)[0])
    y = plants.resonance(u) + np.random.default_rng(0).normal(0, NOISE, len(u))
    assert free_run(line.update(u, y))[0] < 1.3 * free_run(line)[0]


def test_nonsense_leaves_a_finite_plant_that_recovers(line):
    rng = np.random.default_rng(0)
    y = np.concatenate([1.05 ** np.arange(300), np.full(40, 1e300), rng.normal(0, 9, 200)])
    broken = line.update(rng.uniform(-1, 1, len(y)), y)
    assert np.isfinite(broken.simulate(record(count=3000)[0])).all()
    assert free_run(broken.update(*record(count=1500)[:2]))[0] < NOISE


def test_chunks_and_a_save_between_them_change_nothing_and_compile_nothing(line, tmp_path, caplog):
    u, y, _ = record(lambda u: 2 * plants.resonance(u), count=300)
    time = 2.0 * (np.arange(300) + 5 * (np.arange(300) >= 131))
    u[70], y = np.nan, dirty(y)
    whole, seen = line.observe(u, y, time=time)
    plant, parts = line, []
    with jax.log_compiles():
        for rows in np.split(np.arange(300), [1, 1, 2, 19, 71, 131, 132, 250]):
            plant, part = plant.observe(u[rows], y[rows], time=time[rows])
            parts.append(part)
            jwnn.save(plant, tmp_path / "plant.npz")
            plant = jwnn.load(tmp_path / "plant.npz")
    assert "Compiling" not in caplog.text
    assert_same(plant, whole)
    np.testing.assert_array_equal(np.hstack(parts), seen)


def test_memory_is_constant_and_the_old_value_stays(line):
    u, y, _ = record()
    early = line.update(u[:100], y[:100])
    copy = jax.tree.map(np.copy, early)
    late = early.update(u[100:], y[100:])
    assert_same(early, copy)
    assert list(map(np.shape, jax.tree.leaves(late))) == list(map(np.shape, jax.tree.leaves(early)))


def test_no_prediction_depends_on_its_own_row_or_a_later_one(line):
    u, y, _ = record(count=200)
    first, second = (line.observe(u, own)[1] for own in (y, y + (np.arange(200) >= 150)))
    np.testing.assert_array_equal(np.array(first)[:3, :151], np.array(second)[:3, :151])


def test_lags_bridge_neither_a_missing_input_nor_a_jump_in_time(line):
    (u, y, _), (later_u, later_y, _) = record(count=100), record(seed=2, count=100)
    stamps = pd.date_range("2030-01-01", periods=400, freq="2s")
    first = line.update(u, y, time=stamps[:100])
    for plant, time in (
        (first, stamps[300:]),
        (first, stamps[:100]),
        (first.update(np.nan, 0), None),
    ):
        seen = plant.observe(later_u, later_y, time=time)[1]
        assert np.isnan(seen.prediction[:10]).all()
        assert rmse(later_y[15:], seen.prediction[15:]) < 1.5 * NOISE
    assert np.isfinite(first.observe(later_u, later_y, time=stamps[100:200])[1].prediction).all()


def test_an_unknown_sample_time_is_taken_from_the_stamps():
    clock, places = Clock().placed([0.0, 0.5, 1.01, 1.5], 4, "", None)
    assert places.tolist() == [0, 1, 2, 3]
    assert clock.placed([2.5, np.nan, 3.5], 3, "", None)[1].tolist() == [1, 2, 3]


def test_a_single_row_may_be_numbers_or_a_record(line):
    u, y, _ = record(count=41)
    plant = line.update(u[:40], y[:40])
    row = {"valve": u[40], "flow": y[40]}
    assert_same(plant.observe(row, row), plant.observe(u[40], y[40]))
    assert plant.observe(u[40], None)[1].prediction == pytest.approx([y[40]], abs=4 * NOISE)


def test_bad_input_is_named(line, forecaster):
    with pytest.raises(InputError, match="must match"):
        line.update([1, 2], [1, 2, 3])
    with pytest.raises(InputError, match="valve"):
        line.update(None, [1, 2])
    with pytest.raises(InputError, match="level"):
        line.observe(1, 1, level=95)
    with pytest.raises(InputError, match="plain series"):
        forecaster.update([1, 2], [1, 2])
    with pytest.raises(InputError, match="loss must be None"):
        jwnn.stream(1, dynamic=True, loss="huber")


def test_a_series_follows_new_dynamics_and_its_spikes_do_not_return_as_lags(forecaster):
    y = series(1, 1500, pole=-0.5) * 1.5
    after, seen = forecaster.observe(None, dirty(y))
    assert rmse(y[-500:], seen.prediction[-500:]) < 1.15 * 1.5
    assert after.linearize().poles[0].real == pytest.approx(-0.5, abs=0.12)


@pytest.mark.parametrize("form", structures.FORMS)
def test_gains_and_offsets_fold_exactly_into_a_member(form, x64):
    rng, signals = np.random.default_rng(0), structures.Signals(2, 2, 5)
    structure = structures.Structure(form, 2, 2, 2, 3, polynomial=True)
    model = structure.model(signals)
    values = 2 + model.order * (form != "narx")
    whitened = np.eye(model.order) if form == "narx" else None
    blank = realisation.System(np.zeros((values, model.order + 4)), *np.ones((2, values)), whitened)
    params = structures.starting(structure, blank, rng)
    params = jax.tree.map(lambda a: a + 0.1 * rng.standard_normal(a.shape), params)
    params["network"][1]["fixed"][:] = 1
    own = {name: rng.uniform(0.5, 1.5, 2) for name in ("u_gain", "u_offset", "y_gain", "y_offset")}
    state, drive, nothing = rng.normal(size=model.order), rng.normal(size=4), np.zeros(2)

    inner = Segment(ends.inner_drive(own, drive), nothing, nothing)
    expected, y = model.step(params, ends.inner_state(model, own, state), inner)
    found = model.step(
        jax.jit(ends.folded)(model, own, params), state, Segment(drive, nothing, nothing)
    )
    np.testing.assert_allclose(found[1], ends.outer_y(own, y))
    np.testing.assert_allclose(ends.inner_state(model, own, found[0]), expected)


@pytest.mark.long
def test_a_stream_from_nothing_holds_its_output_and_then_is_a_plant(tmp_path):
    u, y, _ = record(count=300)
    young, seen = jwnn.stream("valve", "flow", dynamic=True).observe(u[:60], y[:60])
    assert rmse(y[1:60], seen.prediction[1:]) < 0.6 * y.std()
    with pytest.raises(InputError, match="it has had 60"):
        young.simulate(u)
    jwnn.save(young, tmp_path / "young.npz")
    plant, seen = jwnn.load(tmp_path / "young.npz").observe(u[60:], dirty(y)[60:])
    assert np.isfinite(seen.prediction[40:]).all()
    assert free_run(plant)[0] < NOISE
    assert plant.summary.inputs == ("valve",)
    assert plant.summary.rows_used + plant.summary.rows_skipped == 300


def test_the_command_updates_a_plant_and_a_series(line, forecaster, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    u, y, _ = record(count=200)
    time = 2.0 * (np.arange(200) + 9 * (np.arange(200) >= 120))
    pd.DataFrame({"t": time, "valve": u, "flow": y, "y": y}).to_csv("more.csv", index=False)
    jwnn.save(line, "plant.npz")
    jwnn.save(forecaster, "series.npz")
    assert main(["update", "plant.npz", "more.csv", "--time", "t", "--table", "seen.csv"]) == 0
    expected = line.observe(u, y, time=time)[1].prediction
    np.testing.assert_allclose(pd.read_csv("seen.csv")["flow_pred"], expected, atol=1e-5)
    assert jwnn.load("plant.npz").summary.rows_used == 500
    assert main(["update", "series.npz", "more.csv", "--json"]) == 0
    assert jwnn.load("series.npz").summary.rows_used == 500
    assert main(["update", "plant.npz", "more.csv", "--weights", "t"]) != 0
    assert "--weights is not for" in capsys.readouterr().err


@pytest.mark.long
def test_a_stream_that_begins_at_rest_ends_as_a_nonlinear_plant():
    rng = np.random.default_rng(0)
    u = np.append(rng.normal(0, 1e-3, 600), record(count=1500)[0])
    y = saturated(u) + rng.normal(0, NOISE, len(u))
    plant = jwnn.stream(1, dynamic=True).update(u, y)
    assert free_run(plant, saturated)[0] < 0.5 * NOISE
