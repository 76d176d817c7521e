"""`monitor`, on tables, models and plants."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from experiments import faults, plants
from experiments import monitoring as benchmark
from jwnn.noise.changes import ChangeDetector, limit_for

HEALTHY, LATER = np.split(faults.machine(np.random.default_rng(0), 1600), [1000])
ROWS = np.arange(2000)
DURING = (ROWS >= 500) & (ROWS < 1500)
# What is added, in σ, and the rows that must be in alarm.
FAULTS = {
    "shift": (9.0 * DURING, DURING),
    "drift": (DURING * (ROWS - 500) / 100, DURING & (ROWS > 800)),
}


@pytest.fixture(scope="module")
def watcher():
    return jwnn.monitor(HEALTHY)


@pytest.fixture(scope="module")
def plant():
    u, y, _ = plants.linear(np.random.default_rng(0), 300)
    return jwnn.identify(u, y, dt=2.0, lags=2, input_lags=3, delay=0, units=0)


def lasting(watcher):
    return [event[2:] for event in watcher.events if event.end - event.start > 40]


@pytest.mark.parametrize("asked", [0.01, 0.0001])
def test_the_detectors_limit_gives_its_rate(asked):
    limit, moved = limit_for(asked), np.full(200, -np.inf)

    def step(detector, innovations):
        detector = detector.after(innovations, moved, limit)
        return detector, (detector.evidence.max(1) > limit).mean()

    innovations = np.random.default_rng(0).standard_normal((10_000, 200))
    assert 0.67 < jax.lax.scan(step, ChangeDetector.quiet(200), innovations)[1].mean() / asked < 1.5


@pytest.mark.parametrize("noise", ["white", "autocorrelated", "heavy tails"])
def test_false_alarms_come_at_the_rate_asked_for(noise):
    assert 0.5 < benchmark.false_alarms(noise, 0.005, 2000, range(50, 52)) < 2


@pytest.mark.parametrize("kind", benchmark.SIZES)
@pytest.mark.parametrize(
    "seeds", [range(50, 51), pytest.param(range(60, 80), marks=pytest.mark.long)]
)
def test_each_kind_of_fault_is_found_named_and_held(kind, seeds):
    found = benchmark.fault_figures(kind, seeds)
    assert min(found[["found", "held", "column", "kind"]]) >= 0.9
    assert found["delay"] < (100 if kind == "drift" else 15)
    assert found["lingers"] < 30


@pytest.mark.parametrize("kind", FAULTS)
def test_a_models_fault_is_alarmed_for_as_long_as_it_lasts(kind):
    rng, (added, due) = np.random.default_rng(0), FAULTS[kind]
    x = rng.uniform(0, 1, 2500)
    y = 3 * x + 0.1 * rng.standard_normal(2500)
    watcher = jwnn.monitor(jwnn.fit(x[:500], y[:500], "linear", validation=0))
    after, seen = watcher.observe(x[500:], y[500:] + 0.1 * added)
    assert seen.alarm[due].all()
    assert seen.alarm[1540:].mean() < 0.01
    assert lasting(after) == [("y", kind)]


@pytest.mark.parametrize("kind", FAULTS)
def test_a_plants_fault_is_alarmed_for_as_long_as_it_lasts(plant, kind):
    (u, y, _), (added, due) = plants.linear(np.random.default_rng(1), 2000), FAULTS[kind]
    after, seen = jwnn.monitor(plant).observe(np.column_stack([u, y + 0.05 * added]))
    assert seen.alarm[due].all()
    assert seen.alarm[1540:].mean() < 0.01
    assert lasting(after) == [("y", kind)]


def test_a_plant_starts_again_after_codes_or_a_jump_in_time(plant):
    u, y, _ = plants.linear(np.random.default_rng(1), 900)
    u[100:250], kept = -999, (ROWS[:900] < 500) | (ROWS[:900] > 600)
    seen = jwnn.monitor(plant).observe(u[kept], y[kept], time=2.0 * ROWS[:900][kept])[1]
    assert np.isnan(seen.score[100:255]).all()
    assert np.isfinite(seen.score[550:]).all()
    assert seen.alarm.sum() < 3


def test_healthy_rows_set_the_limits_of_a_model_whose_errors_last():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 8000)
    rows = np.column_stack([x, 3 * x + 0.1 * faults.lasting(rng, x.shape, 0.9)])
    fitted = jwnn.fit(*rows[:500].T, "linear", validation=0)
    plain, told = (jwnn.monitor(fitted, 0.005, healthy=own) for own in (None, rows[500:2500]))
    assert (
        told.observe(rows[2500:])[1].alarm.mean()
        < 0.01
        < plain.observe(rows[2500:])[1].alarm.mean()
    )


def test_a_series_is_watched_through_its_forecasts():
    y = faults.lasting(np.random.default_rng(0), (900,), 0.5)
    watcher = jwnn.monitor(jwnn.identify(None, y[:300], lags=2, units=0))
    assert lasting(watcher.observe(y[300:] + 9 * (ROWS[:600] > 400))[0]) == [("y", "shift")]


def test_a_fault_within_the_range_shows_in_a_curved_relation():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1400)
    rows = np.column_stack([x, np.cos(3 * x) + 0.03 * rng.standard_normal(1400)])
    rows[1200:, 1] -= 0.2
    seen = jwnn.monitor(rows[:1000]).observe(rows[1000:])[1]
    assert seen.alarm[:200].mean() < 0.02 < 0.95 < seen.alarm[200:].mean()


def test_a_random_walk_is_healthy_but_its_jump_is_not():
    walk = np.random.default_rng(3).standard_normal(10_000).cumsum()
    watcher, seen = jwnn.monitor(walk[:1000]).observe(walk[1000:9000])
    assert seen.alarm.mean() < 0.005
    assert watcher.observe(walk[9000:] + 100)[1].alarm[:50].all()


def test_a_coarse_sensor_may_rest_or_flicker_between_two_steps():
    noise = 0.3 * np.random.default_rng(0).standard_normal(20_000)
    watcher = jwnn.monitor(np.round(noise[:1000]))
    assert watcher.observe(np.round(noise[1000:] + 0.5))[1].alarm.mean() < 0.005
    assert watcher.observe(np.round(noise[1000:] + 3))[1].alarm[10:].all()


def test_gaps_raise_no_alarm_and_hide_no_other_sensors_fault(watcher):
    rows = np.where(np.random.default_rng(0).random(LATER.shape) < 0.05, np.nan, LATER)
    rows[100:, 0], rows[50] = np.nan, np.nan
    rows[400:, 3] += 15
    after, seen = watcher.observe(rows)
    assert np.isnan(seen.score[50])
    assert seen.alarm[:400].sum() < 3
    assert lasting(after) == [("x4", "shift")]


def test_a_sensor_without_any_value_is_noted(watcher, caplog):
    watcher.observe(LATER * [1, np.nan, 1, 1, 1])
    assert "'x2' has no value" in caplog.text


@pytest.mark.parametrize("code", [-999, 1e300])
def test_a_code_is_blamed_on_its_own_sensor_and_leaves_no_trace(watcher, code):
    rows = LATER.copy()
    rows[100:250, 2] = code
    after, seen = watcher.observe(rows)
    assert lasting(after) == [("x3", "stuck")]
    assert set(seen.column[100:250]) == {"x3"}
    assert seen.alarm[290:].sum() < 3


def test_a_second_fault_during_the_first_is_an_event_too(watcher):
    rows = LATER.copy()
    rows[100:, 0] += 5
    rows[300:, 4] += 30
    assert lasting(watcher.observe(rows)[0]) == [("x1", "shift"), ("x5", "shift")]


@given(cuts=st.lists(st.integers(0, 600), max_size=4))
def test_calls_of_any_size_give_the_same_answers(watcher, cuts):
    rows = LATER + np.outer((ROWS[:600] // 100) % 2, [0, 6, 0, 0, 0])
    rows[7::31, 2] = np.nan
    whole, seen = watcher.observe(rows)
    after, scores = watcher, []
    for part in np.split(rows, sorted(cuts)):
        after, own = pickle.loads(pickle.dumps(after)).observe(part)
        scores.append(own.score)
    np.testing.assert_allclose(np.concatenate(scores), seen.score, atol=1e-9)
    assert after.events == whole.events


@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e6)])
def test_the_sensors_units_do_not_matter(watcher, factor, offset):
    other = jwnn.monitor(factor * HEALTHY + offset).observe(factor * LATER + offset)[1]
    np.testing.assert_allclose(other.score, watcher.observe(LATER)[1].score, atol=1e-3)


def test_times_text_and_constants_are_left_out_with_a_note(caplog):
    frame = pd.DataFrame({"n": ROWS[:1000], "a": HEALTHY[:, 0], "mode": "on", "spare": 0.0})
    watcher = jwnn.monitor(frame)
    assert watcher.targets.labels == ["a"]
    assert all(f"{name!r} is not watched" in caplog.text for name in ("n", "mode", "spare"))
    assert watcher.observe({"a": 99.0})[1].column.tolist() == ["a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: jwnn.monitor(HEALTHY[:49]), "needs 50 rows"),
        (lambda w: jwnn.monitor(HEALTHY, 5), "false_alarms"),
        (lambda w: jwnn.monitor(np.ones((99, 2))), "never changes"),
        (lambda w: jwnn.monitor(HEALTHY, columns=["x9"]), "x9"),
        (lambda w: jwnn.monitor(HEALTHY, healthy=LATER), "healthy must be None"),
        (lambda w: jwnn.monitor(jwnn.stream(1, dynamic=True)), "identified plant"),
        (lambda w: w.observe(LATER[:, :3]), "3 column"),
        (lambda w: w.observe(LATER, time=ROWS[:600]), "Only a plant"),
    ],
)
def test_bad_input_is_named(watcher, call, message):
    with pytest.raises(jwnn.InputError, match=message):
        call(watcher)


@pytest.mark.long
def test_the_pump_rig_beats_the_published_figures(data_folder):
    counts = sum(map(benchmark.rig_counts, (data_folder / "faults").glob("*.csv")))
    f1, false_alarms, _ = benchmark.rig_figures(counts)
    assert f1 > 0.78
    assert false_alarms < 0.136
