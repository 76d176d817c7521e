"""Plants that must settle, and experiments that show too little."""

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.signal

import jwnn
from experiments import plants
from experiments.accuracy import plant_peers
from jwnn.identification import settling
from jwnn.identification.excitation import is_weak, shortcomings, with_rest
from jwnn.identification.records import prepare_records
from jwnn.identification.settling import Outcome
from jwnn.metrics import rmse
from jwnn.models.feedback.narx import Narx


def step_test(seed):
    """A heater with losses that grow faster than its temperature, from rest at 20 degrees."""
    rng, y = np.random.default_rng(seed), np.full(500, 20.0)
    u = np.repeat([0, *rng.permutation([100, 10, 60])], [12, 170, 160, 158])
    for t in range(1, len(y)):
        y[t] = y[t - 1] + 0.004 * u[t - 1] - 0.006 * (y[t - 1] - 20) * (1 + (y[t - 1] - 20) / 60)
    y = 20 + scipy.signal.lfilter([0.07], [1, -0.93], y - 20)
    return u, y + 0.05 * rng.standard_normal(len(y))


def records(u, y=None):
    y = np.random.default_rng(0).standard_normal(len(u)) if y is None else y
    return prepare_records([(u, y, None)], None)


@pytest.mark.parametrize(
    ("poles", "expected"),
    [
        ([0.5, 0.99], Outcome.RESTS),
        ([0.9 + 0.4j, 0.9 - 0.4j], Outcome.RESTS),
        ([0.5, 1], Outcome.RAMPS),
        ([0.6 + 0.8j, 0.6 - 0.8j], Outcome.RESTLESS),
        ([0.5, 1.01], Outcome.RESTLESS),
        ([0.5, 5], Outcome.RESTLESS),
    ],
)
def test_held_inputs_tell_rest_from_a_ramp_an_oscillation_and_a_runaway(poles, expected):
    fixed = {"switches": np.ones(1), "whitened": np.eye(2)}
    linear = np.append(-np.poly(poles)[1:], 1)[None]
    params = {"bias": np.zeros(1), "linear": linear, "fixed": fixed}
    with jax.enable_x64():
        assert settling.outcome(Narx(None, 2, 1, 1), params, np.ones((2, 1)), 256) is expected


@pytest.mark.parametrize("seed", range(3))
def test_a_step_test_gives_a_small_linear_model_that_rests_where_it_began(seed):
    plant = jwnn.identify(*step_test(seed))
    assert plant.summary.model.startswith("linear")
    assert plant.summary.order <= 3
    assert "Record 10 steps or more" in plant.summary.notes[0]
    assert np.abs(plant.simulate(np.zeros(2000), np.full(10, 20.0)) - 20).max() < 1


def test_only_an_integrators_band_goes_on_widening():
    rng = np.random.default_rng(0)
    u, later = plants.steps(rng, 600), np.resize([1.0, -1.0], 16_000)
    for pole, growth in (1, 2), (0.8, 1):
        y = scipy.signal.lfilter([0, 1], [1, -pole], u) + rng.normal(0, 0.1, 600)
        plant = jwnn.identify(u, y, order=1, delay=0, units=0)
        _, lower, upper = plant.simulate(later / 2, np.zeros(2), level=0.95)
        width = upper - lower
        assert width[15_999] / width[3999] == pytest.approx(growth, rel=0.15)


def test_noise_on_an_input_is_no_move_and_a_staircase_is_no_weak_record():
    u = step_test(0)[0] + np.random.default_rng(0).normal(0, 0.3, 500)
    assert is_weak(records(u))
    assert not is_weak(staircase := records(np.repeat(np.arange(10.0), 50)))
    assert not shortcomings(staircase)


def test_only_a_record_that_starts_still_is_taken_to_start_at_rest():
    u, y = step_test(0)
    assert with_rest(records(u, y)).live.sum() > len(u)
    assert with_rest(records(u[40:], y[40:])).live.sum() == len(u) - 40


def test_inputs_that_move_together_are_named():
    rng = np.random.default_rng(0)
    fuel, load = plants.steps(rng, 400), plants.steps(rng, 400)
    u = pd.DataFrame({"fuel": fuel, "air": 3 * fuel + 1, "load": load})
    (note,) = shortcomings(records(u))
    assert "'fuel', 'air' move together" in note


@pytest.mark.long
@pytest.mark.parametrize("name", ["wiener", "duffing", "rational", "tanks"])
def test_a_plant_settles_under_every_constant_input_in_its_range(name):
    u, y, _ = getattr(plants, name)(np.random.default_rng(41), 700)
    assert np.isfinite(
        jwnn.identify(u, y).static_curve(np.quantile(u, np.arange(1, 20) / 20))
    ).all()


@pytest.mark.long
def test_a_record_that_shows_an_oscillation_keeps_it():
    u, y, _ = plants.van_der_pol(np.random.default_rng(0), 1200)
    held = jwnn.identify(u, y).simulate(np.zeros(1000), y[:50])
    assert held[500:].std() == pytest.approx(y.std(), rel=0.2)


@pytest.mark.long
def test_heaters_that_are_off_warm_nothing(data_folder):
    table = pd.read_csv(data_folder / "sysid/tclab_steps.csv")
    plant = jwnn.identify(table.filter(regex="^u"), table.filter(regex="^y"))
    assert np.abs(plant.simulate(np.zeros((3000, 2)), np.full((10, 2), 21)) - 21).max() < 2
    assert plant.summary.model.startswith("linear")
    assert "shows little of the plant" in plant.summary.notes[0]


@pytest.mark.long
@pytest.mark.xfail(
    raises=AssertionError, strict=True, reason="a network wins on the held-out blocks by chance"
)
def test_the_ball_and_beam_is_no_worse_than_arx(data_folder):
    u, y = np.hsplit(pd.read_csv(data_folder / "sysid/ballbeam.csv")[["u", "y"]].to_numpy(), 2)
    peer = plant_peers.tuned(plant_peers.arx, [(u[:500], y[:500])], 50)
    ours, theirs = (
        rmse(y[550:], simulate(u[500:], y[500:550])[50:])
        for simulate in (jwnn.identify(u[:500], y[:500]).simulate, peer)
    )
    assert ours <= theirs
