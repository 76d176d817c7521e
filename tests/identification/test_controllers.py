"""What someone who tunes a controller takes from a plant: rest points, gains, delays, scores."""

import control
import numpy as np
import pandas as pd
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from experiments import plants
from jwnn.identification.delays import likely_delays
from jwnn.identification.linearizing import reduced
from jwnn.identification.records import prepare_records

LINEAR = {"lags": 2, "input_lags": 3, "delay": 0, "units": 0}


def record(seed):
    return plants.linear(np.random.default_rng(seed), 600)


@pytest.fixture(scope="module")
def line():
    return jwnn.identify(*record(0)[:2], dt=0.5, **LINEAR)


def with_poles(plant, first, second):
    """The same ARX model, with these coefficients on its last two outputs."""
    (group,) = plant.ensemble.groups
    linear = np.array(group.params["linear"])
    linear[0, 0, :2] = [first, second] @ np.linalg.inv(group.params["fixed"]["whitened"][0])
    changed = group.replace(params=group.params | {"linear": linear})
    return plant.replace(ensemble=plant.ensemble.replace(groups=(changed,)))


def test_the_result_goes_into_control_and_scipy_in_one_call(line):
    linear = line.linearize(0.3)
    assert linear.settles
    assert linear.gains == pytest.approx(plants.simulated_gains(line, linear.u), rel=1e-6)
    system = control.ss(*linear, linear.dt)
    assert system.dcgain() == pytest.approx(linear.gains.item())
    expected = scipy.signal.dlti(*linear, dt=linear.dt).freqresp([2 * np.pi * 0.1 * linear.dt])[1]
    assert linear.response([0.1]).item() == pytest.approx(expected.item())


def test_the_static_curve_is_where_simulations_end(line):
    ends = [line.simulate(np.full(300, u), [0.0, 0.0])[-1] for u in (-0.5, 0.8)]
    np.testing.assert_allclose(line.static_curve([-0.5, 0.8]), ends, atol=1e-8)


@pytest.mark.parametrize(
    ("coefficients", "message"),
    [((1.6, -1.02), "does not settle"), ((1.5, -0.5), "no rest point")],
    ids=["unstable", "integrator"],
)
def test_a_plant_that_does_not_come_to_rest_says_so(line, caplog, coefficients, message):
    plant = with_poles(line, *coefficients)
    linear = plant.linearize(0.8)
    assert not linear.settles
    assert message in caplog.text
    expected = np.abs(np.roots([1, *np.negative(coefficients)]))
    assert np.abs(linear.poles[:2]) == pytest.approx(expected, abs=1e-5)
    assert np.isnan(plant.static_curve([0.8])).all()


@given(st.integers(0, 1000))
def test_reduction_keeps_the_gains_and_the_stability_of_many_like_members(seed):
    rng = np.random.default_rng(seed)
    poles = 1 - np.outer(10 ** rng.uniform(-3.5, -0.3, 3), rng.lognormal(0, 0.2, 5)).ravel()
    B, C = (1 - poles)[:, None] * rng.normal(size=(15, 2)), rng.normal(size=(2, 15))
    A, reduced_B, reduced_C = reduced(np.diag(poles), B, C, least=1)
    assert len(A) < 15
    assert np.abs(np.linalg.eigvals(A)).max() < 1
    gains = reduced_C @ np.linalg.solve(np.eye(len(A)) - A, reduced_B)
    np.testing.assert_allclose(gains, C / (1 - poles) @ B, rtol=0.005, atol=1e-3)


def test_score_is_that_of_the_free_run_after_the_warm_up(line):
    u, y, _ = record(1)
    error = jwnn.metrics.rmse(np.delete(y, 300)[50:], np.delete(line.simulate(u, y[:50]), 300)[50:])
    figures = line.score(u, np.where(np.arange(600) == 300, np.nan, y))
    assert (figures["rows"], *figures["rmse"]) == pytest.approx((549, error))
    assert 0.9 < figures["coverage"][0] < 0.99
    with pytest.raises(jwnn.InputError, match="nothing to score"):
        line.score(u[:40], y[:40])
    with pytest.raises(jwnn.InputError, match="must match"):
        line.score(u[:400], y)


def test_bands_widen_while_the_input_is_beyond_the_record(line):
    u = np.repeat([0.5, 3.0, 0.5], 100)
    _, lower, upper = line.simulate(u, level=0.95)
    before, beyond, after = (upper - lower)[[99, 199, 299]]
    usual = np.diff(line.simulate(np.full(300, 0.5), level=0.95)[1:], axis=0)[0]
    assert beyond > 3 > 10 * before
    assert (before, after) == pytest.approx(usual[[99, 299]], rel=1e-3)
    _, low, high = line.forecast(np.full(50, 0.5), u_past=u[:50], u_future=u[50:200], level=0.95)
    assert (high - low)[-1] == pytest.approx(beyond, rel=0.01)


def delayed(rng, delays, count=1500):
    """Two heaters that have been running before the record starts."""
    u = np.column_stack([plants.steps(rng, count + 400, 20) for _ in delays])
    heat = sum(np.roll(own, delay) for own, delay in zip(u.T, delays, strict=True))
    y = scipy.signal.lfilter([0.1], [1, -0.9], heat)[400:]
    return u[400:], y + 0.02 * rng.standard_normal(count), y


@given(st.lists(st.integers(0, 180), min_size=1, max_size=2), st.integers(0, 1000))
def test_each_inputs_dead_time_is_found_however_long(delays, seed):
    u, y, _ = delayed(np.random.default_rng(seed), delays)
    found = likely_delays(prepare_records([(u, y, None)], None), near=33, far=187)
    np.testing.assert_allclose(found, delays, atol=1)


@pytest.mark.long
def test_a_plant_with_a_long_dead_time_runs_learns_and_is_saved(caplog, tmp_path):
    rng = np.random.default_rng(0)
    jwnn.save(jwnn.identify(*delayed(rng, [90])[:2], order=1, units=0), tmp_path / "plant.npz")
    plant, (u, y, truth) = jwnn.load(tmp_path / "plant.npz"), delayed(rng, [90], 600)
    (delay,) = plant.summary.delays
    assert delay in (89, 90)  # a state may hold the last sample of it
    assert plant.summary.warmup == 50 + delay
    assert jwnn.metrics.rmse(truth[140:], plant.simulate(u, y[:140])[140:]) < 0.005
    assert "to act" not in caplog.text
    assert jwnn.metrics.rmse(truth[140:], plant.simulate(u, y[:50])[140:]) < 0.01
    assert f"Inputs take up to {delay} samples to act" in caplog.text
    for predicted in plant.predict(u, y), plant.observe(u, y)[1].prediction:
        assert np.isnan(predicted[:90]).all()
        assert jwnn.metrics.rmse(truth[140:], predicted[140:]) < 0.02


@pytest.mark.long
@pytest.mark.parametrize("samples", [40, 70])
def test_long_dead_times_need_no_option(data_folder, samples):
    table = pd.read_csv(data_folder / f"cases/delay_{samples}.csv")
    summary = jwnn.identify(table[["heat"]], table["temp"]).summary
    assert summary.delays[0] in (samples - 1, samples)
    assert summary.held_out_error[0] < 0.17


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "rows", "points"),
    [
        ("exchanger", 3000, [0.11, 0.13, 0.3, 0.5, 0.62]),
        ("tclab_steps", None, [[75, 25], [20, 70]]),
    ],
)
def test_gains_are_those_of_the_simulation(data_folder, name, rows, points):
    table = pd.read_csv(data_folder / f"sysid/{name}.csv")[:rows]
    plant = jwnn.identify(table.filter(regex="^u"), table.filter(regex="^y"))
    for linear in map(plant.linearize, points):
        assert linear.settles
        assert np.abs(linear.poles).max() < 1
        np.testing.assert_allclose(linear.gains, plants.simulated_gains(plant, linear.u), rtol=0.02)
