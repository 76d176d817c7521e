"""`identify` and `Plant`. Most tests share a few plants, since each takes seconds to find."""

import logging

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.signal

import jwnn
from experiments import plants
from jwnn.metrics import rmse

SMALL = {"order": 2, "delay": 0, "units": 4, "polynomial": False}
LINEAR = {"lags": 2, "input_lags": 3, "delay": 0, "units": 0}


def record(name, seed=0, count=600):
    return getattr(plants, name)(np.random.default_rng(seed), count)


def free_run_error(plant, name):
    u, y, truth = record(name, seed=1)
    return rmse(truth[50:], plant.simulate(u, y[:50])[50:])


@pytest.fixture(scope="module")
def wiener():
    """With default settings, from a record with spikes and gaps."""
    u, y, _ = record("wiener")
    frame = pd.DataFrame({"valve": u, "flow": plants.spiked(np.random.default_rng(0), y)})
    return jwnn.identify(frame[["valve"]], frame["flow"], dt=0.5)


@pytest.fixture(scope="module")
def line():
    return jwnn.identify(*record("linear")[:2], **LINEAR)


@pytest.fixture(scope="module")
def cycle():
    """A noisy limit cycle, and a model of its first 400 samples."""
    rng, y = np.random.default_rng(0), np.zeros(800)
    for t in range(2, len(y)):
        y[t] = 2.4 * np.tanh(0.8 * y[t - 1]) - 0.9 * y[t - 2] + 0.05 * rng.standard_normal()
    return y, jwnn.identify(None, y[:400], lags=2, units=4, polynomial=False)


@pytest.mark.long
def test_spikes_that_return_as_lags_and_missing_outputs_do_not_bias_the_plant(wiener):
    assert free_run_error(wiener, "wiener") < 0.01  # the noise is 0.02
    assert wiener.summary.held_out_error[0] < wiener.summary.linear_error[0] / 4
    assert 20 <= wiener.summary.outliers[0] <= 45
    assert "a linear model has" in str(wiener)


def test_spikes_do_not_bias_the_lags_of_an_arx_model(line):
    u, y, _ = record("linear")
    dirty = jwnn.identify(u, plants.spiked(np.random.default_rng(1), y), **LINEAR)
    np.testing.assert_allclose(dirty.linearize().poles, line.linearize().poles, atol=0.005)
    assert dirty.summary.rows_skipped == 600 - dirty.summary.rows_used > 0


def test_bands_of_a_simulation_cover_the_measurements(wiener):
    u, y, _ = record("wiener", seed=2)
    _, lower, upper = wiener.simulate(u, y[:50], level=0.95)
    assert 0.9 < np.mean(((lower < y) & (y < upper))[50:]) < 0.995


@pytest.mark.long
def test_a_spike_or_a_gap_in_the_warm_up_is_harmless(wiener, line):
    for plant, name in (wiener, "wiener"), (line, "linear"):
        u, y, _ = record(name, seed=1)
        start = y[:50].copy()
        start[[20, 49]], start[[0, 47]] = 30, np.nan
        np.testing.assert_allclose(
            plant.simulate(u, start)[50:], plant.simulate(u, y[:50])[50:], atol=0.25
        )


def test_step_in_a_scan_equals_simulate_and_has_a_gradient(wiener):
    u, y, _ = record("wiener", seed=1, count=80)
    state = wiener.start(u[:50], y[:50])

    def run(inputs):
        return jax.lax.scan(wiener.step, jnp.asarray(state), inputs)[1]

    outputs, slope = jax.jit(lambda u: jax.jvp(run, (u,), (jnp.ones_like(u),)))(jnp.asarray(u[50:]))
    np.testing.assert_allclose(outputs, wiener.simulate(u, y[:50])[50:], atol=1e-4)
    moved = wiener.simulate(np.append(u[:50], u[50:] + 1e-6), y[:50]) - wiener.simulate(u, y[:50])
    np.testing.assert_allclose(slope, moved[50:] / 1e-6, atol=0.02)


def test_linearize_gives_the_poles_and_the_local_gain(wiener):
    for level in (0.0, 0.4):
        linear = wiener.linearize(level)
        response = scipy.signal.dlti(*linear, dt=linear.dt).step(n=100)[1][0]
        assert linear.dt == 0.5
        assert linear.y == pytest.approx(np.tanh(2 * level), abs=0.02)
        assert response[-1] == pytest.approx(2 / np.cosh(2 * level) ** 2, rel=0.1)
        assert np.abs(linear.poles - (0.8 + 0.35j)).min() < 0.02


def test_a_simulation_can_start_from_rest(line):
    np.testing.assert_allclose(line.simulate(np.full(20, 0.5)), 0.5, atol=0.02)


def test_a_missing_input_or_a_jump_in_time_is_never_bridged(line, caplog):
    u, y, _ = record("linear")
    u, y = u.copy(), y.copy()
    other_u, other_y, _ = record("linear", seed=5)
    u[300:], y[300:] = other_u[300:], other_y[300:]  # a lag over the seam would be wrong
    apart = jwnn.identify(records=[(u[:300], y[:300]), (u[300:], y[300:])], **LINEAR)
    time = np.arange(600) * 0.1 + np.where(np.arange(600) < 300, 0, 7.0)
    with caplog.at_level(logging.WARNING):
        jumped = jwnn.identify(u, y, time=time, **LINEAR)
    holed = jwnn.identify(np.insert(u, 300, np.nan), np.insert(y, 300, 9.0), **LINEAR)
    assert "Time jumps 1 time" in caplog.text
    assert jumped.dt == pytest.approx(0.1)
    for plant in (jumped, holed):
        np.testing.assert_allclose(plant.linearize().A, apart.linearize().A, atol=1e-6)


def test_inputs_that_are_missing_here_and_there_leave_a_usable_plant():
    u, y, _ = record("linear")
    u = np.where(np.random.default_rng(0).random(600) < 0.03, np.nan, u)
    assert free_run_error(jwnn.identify(u, y, **LINEAR), "linear") < 0.02


def test_records_of_unequal_length_share_no_lags():
    parts = [record("linear", seed, count)[:2] for seed, count in enumerate((300, 90, 25, 3, 180))]
    assert free_run_error(jwnn.identify(records=parts, **LINEAR), "linear") < 0.02


def test_a_missing_input_in_a_simulation_keeps_its_row_and_is_marked(line, caplog):
    u, y, _ = record("linear", seed=1)
    whole = line.simulate(u, y[:50])
    holed = line.simulate(np.where(np.arange(600) == 200, np.nan, u), y[:50])
    skipped = line.simulate(np.delete(u, 200), y[:50], time=np.delete(np.arange(600), 200))
    assert np.isnan(holed[200:204]).all()
    assert "stay empty" in caplog.text
    np.testing.assert_array_equal(holed[:200], whole[:200])
    np.testing.assert_allclose(holed[260:], whole[260:], atol=1e-3)
    np.testing.assert_array_equal(skipped, np.delete(holed, 200))


def test_a_missing_output_does_not_close_up_time(cycle):
    y, plant = cycle
    past = np.append(y[:500], [np.nan] * 3)
    np.testing.assert_allclose(plant.forecast(past, 5), plant.forecast(y[:500], 8)[3:])


def test_a_series_with_no_input_is_forecast_with_bands_that_cover(cycle):
    y, plant = cycle
    for steps, most in (1, 0.06), (10, 0.4):
        predicted, lower, upper = (part[400:] for part in plant.predict(None, y, steps, 0.95))
        assert rmse(y[400:], predicted) < most
        assert 0.88 < np.mean((lower < y[400:]) & (y[400:] < upper)) < 0.995
    np.testing.assert_allclose(plant.forecast(y[:600], 10)[-1], predicted[209])


def test_changing_future_samples_changes_no_earlier_forecast(cycle, wiener):
    later = np.arange(200) >= 120
    cases = (wiener, *record("wiener", count=200)[:2]), (cycle[1], None, cycle[0][:200])
    for plant, u, y in cases:
        other_u = u if u is None else np.where(later, -u, u)
        first, second = plant.predict(u, y, 3), plant.predict(other_u, np.where(later, 9, y), 3)
        np.testing.assert_array_equal(first[:120], second[:120])
        assert np.isfinite(first[20:]).all()


def test_a_forecast_uses_the_disturbance_that_lasts():
    u, y, _ = record("disturbed", count=1200)
    plant = jwnn.identify(u[:600], y[:600], **LINEAR)
    assert rmse(y[600:], plant.predict(u, y)[600:]) < 0.045  # the best possible is about 0.033
    ahead = plant.forecast(y[:700], u_past=u[:700], u_future=u[700:705])
    np.testing.assert_allclose(ahead[-1], plant.predict(u, y, 5)[704])


def test_clean_finds_the_spikes_of_a_series_and_replaces_them(cycle):
    y, plant = cycle
    dirty = plants.spiked(np.random.default_rng(3), y)
    cleaned = plant.clean(None, dirty)
    spikes = np.abs(dirty - y) > 0
    assert cleaned["y_outlier"][spikes].all()
    assert cleaned["y_outlier"][~spikes].sum() <= 2
    assert np.abs(cleaned["y_clean"] - y).max() < 0.3


@pytest.mark.long
def test_several_outputs_and_twenty_inputs_matched_by_name():
    rng = np.random.default_rng(0)
    u = pd.DataFrame(rng.standard_normal((900, 20))).add_prefix("in")
    truth = np.column_stack([plants.resonance(u["in3"] - u["in7"]), 1e6 + 50 * u["in0"].shift(1)])
    y = truth + rng.standard_normal((900, 2)) * [0.01, 1]
    plant = jwnn.identify(u[:600], y[:600], order=3, delay=0, units=0)
    simulated = plant.simulate(u[600:].iloc[:, ::-1], y[600:650])
    assert (rmse(truth[650:], simulated[50:]) < [0.01, 1]).all()
    with pytest.raises(jwnn.InputError, match="in7"):
        plant.simulate(u.drop(columns="in7"), y[:50])


def test_columns_lists_and_integers_are_accepted_and_units_do_not_matter(line):
    u, y, _ = record("linear")
    plant = jwnn.identify(
        (u * 1e6).round().astype(int).tolist(), (y * 1e-6 + 1e3)[:, None], **LINEAR
    )
    simulated = plant.simulate(u * 1e6, (y[:50] * 1e-6 + 1e3)[:, None])
    assert simulated.shape == (600, 1)
    np.testing.assert_allclose((simulated[:, 0] - 1e3) * 1e6, line.simulate(u, y[:50]), atol=1e-3)


def test_less_history_than_the_lags_need_says_how_much(line, cycle):
    with pytest.raises(jwnn.InputError, match=r"at least 2 past outputs.*there are 1"):
        line.simulate(np.zeros(30), [0.0])
    with pytest.raises(jwnn.InputError, match="at least 2 past outputs"):
        cycle[1].forecast([], 3)
    with pytest.raises(jwnn.InputError, match="max_history must be at least"):
        jwnn.identify(*record("linear")[:2], lags=8, max_history=5)


def test_a_simulation_that_diverges_is_reported(line):
    (group,) = line.ensemble.groups
    wild = group.replace(params=group.params | {"linear": 1.5 * group.params["linear"]})
    unstable = line.replace(ensemble=line.ensemble.replace(groups=(wild,)))
    u, y, _ = record("linear")
    with pytest.raises(jwnn.DivergenceError, match="diverges"):
        unstable.simulate(u, y[:50])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.zeros(599)}, "must match"),
        ({"u": np.zeros(9), "y": np.zeros(9)}, "at least 40"),
        ({"u": np.where(np.arange(600) % 4, np.arange(600), np.nan)}, "too broken"),
        ({"time": np.arange(600) % 300}, "data row 301, repeat the stamp"),
        ({"time": np.random.default_rng(0).exponential(size=600).cumsum()}, "irregular"),
        ({"time": np.arange(600), "dt": 2.0}, "sample time must be 2"),
        ({"lags": 2, "order": 2}, "ask for both"),
        ({"form": "nrax"}, "Did you mean 'narx'"),
        ({"delay": [1, 2]}, "2 delay"),
        ({"u": np.ones(600)}, "never change"),
        ({"units": -1}, "units must be"),
        ({"records": []}, "not both"),
    ],
)
def test_bad_records_and_settings_are_refused(change, message):
    u, y, _ = record("linear")
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.identify(**{"u": u, "y": y} | change)


def test_a_saved_plant_equals_the_live_one(wiener, tmp_path):
    jwnn.save(wiener, tmp_path / "plant.npz")
    loaded, (u, y, _) = jwnn.load(tmp_path / "plant.npz"), record("wiener")
    np.testing.assert_array_equal(loaded.simulate(u, y[:50], 0.9), wiener.simulate(u, y[:50], 0.9))
    assert str(loaded) == str(wiener)


@pytest.mark.long
@pytest.mark.parametrize("name", ["nearly_linear", "disturbed"])
def test_a_nearly_linear_plant_is_no_worse_than_a_linear_model(name):
    u, y, _ = record(name, count=1000)
    plant, linear = jwnn.identify(u, y), jwnn.identify(u, y, **SMALL | {"units": 0})
    u, y, _ = record(name, seed=1, count=5000)
    assert rmse(y, plant.simulate(u, y[:50])) < 1.05 * rmse(y, linear.simulate(u, y[:50]))


@pytest.mark.long
def test_a_transport_delay_is_found():
    plant = jwnn.identify(*record("dead_zone", count=1000)[:2])
    assert plant.summary.delays[0] in (7, 8)
    assert free_run_error(plant, "dead_zone") < 0.01
