"""Series with a trend, a season or a floor, which get the structural model."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jwnn
from experiments.plants import spiked
from jwnn.cli import main
from jwnn.identification.kalman import Belief
from jwnn.identification.seasons.evidence import Process
from jwnn.metrics import rmse
from jwnn.models.feedback.structural import Structural


def sales(seed, count=144):
    """Monthly, with growth, and a season and noise in proportion to the level."""
    month = np.arange(count)
    truth = 100 * 1.012**month * (1 + 0.25 * np.sin(np.pi * month / 6) + 0.2 * (month % 12 == 11))
    return truth * np.random.default_rng(seed).lognormal(0, 0.03, count), truth


@pytest.fixture(scope="module")
def shop():
    return jwnn.identify(None, sales(0)[0][:120])


def test_a_season_a_trend_and_growing_noise_are_found(shop):
    y, truth = sales(0)
    prediction, lower, upper = shop.forecast(y[:120], 24, level=0.95)
    assert (shop.summary.season, shop.summary.form) == (12, "structural")
    assert "multiplicative, with a trend and a season of 12" in str(shop)
    assert rmse(1 + 0 * prediction, prediction / truth[120:]) < 0.03
    assert np.mean((lower < y[120:]) & (y[120:] < upper)) > 0.85
    _, lower, upper = shop.predict(None, y, level=0.95)
    assert np.mean((upper - lower)[-12:]) > 2 * np.mean((upper - lower)[36:48])


def test_the_phase_comes_from_the_past_that_is_given(shop):
    y, truth = sales(1)
    assert rmse(np.ones(12), shop.forecast(y[41:101], 12) / truth[101:113]) < 0.05
    with pytest.raises(jwnn.InputError, match="at least 17 past outputs"):
        shop.forecast(y[:10], 3)


def test_spikes_and_gaps_do_not_bend_the_forecast_and_are_cleaned():
    y, truth = sales(2)
    dirty = spiked(np.random.default_rng(3), y[:120])
    dirty[-1] = 5000
    plant, planted = jwnn.identify(None, dirty), np.abs(dirty - y[:120]) > 0
    assert rmse(np.ones(24), plant.forecast(dirty, 24) / truth[120:]) < 0.04
    columns = plant.clean(None, dirty)
    np.testing.assert_equal(columns["y_outlier"], planted)
    np.testing.assert_allclose(columns["y_clean"], truth[:120], rtol=0.15)


def test_a_new_level_is_accepted_once_it_repeats(shop):
    y, truth = sales(0)
    y[110:] *= 2
    assert shop.forecast(y[:111], 1) == pytest.approx(truth[111], rel=0.06)
    assert shop.forecast(y[:112], 1) == pytest.approx(2 * truth[112], rel=0.1)


@pytest.mark.parametrize("is_dirty", [False, True])
@pytest.mark.parametrize(("period", "count"), [(30, 600), (17, 120)])
def test_a_peak_on_a_schedule_is_kept_and_forecast(period, count, is_dirty):
    rng, is_peak = np.random.default_rng(period), np.arange(count + 60) % period == 7
    past = (100 + 200 * is_peak + rng.standard_normal(count + 60))[:count]
    dirty = spiked(rng, past) if is_dirty else past
    plant = jwnn.identify(None, dirty)
    assert rmse(100 + 200 * is_peak[count:], plant.forecast(dirty, 60)) < 2
    assert not plant.clean(None, dirty)["y_outlier"][dirty == past].any()


def test_rain_is_kept_and_has_no_negative_bound():
    means = []
    for rng in map(np.random.default_rng, range(3)):
        y = (rng.random(1000) < 0.25) * rng.gamma(0.7, 8, 1000)
        plant = jwnn.identify(None, y[:700])
        prediction, lower, upper = plant.forecast(y[:700], 300, level=0.95)
        assert plant.clean(None, y)["y_clean"].sum() > 0.97 * y.sum()
        assert lower.min() == 0
        assert 0.9 < np.mean(y[700:] <= upper) < 0.995
        means.append(prediction.mean())
    # One record's last months can be twice as wet by chance, and the level follows them.
    assert np.mean(means) == pytest.approx(0.25 * 0.7 * 8, rel=0.3)


def test_a_series_that_has_gone_negative_loses_its_floor(shop):
    y = np.linspace(200, 10, 60)
    assert shop.forecast(y, 24, level=0.95).lower.min() == 0
    assert shop.forecast(y - 100, 1) < 0


def test_a_daily_cycle_beats_repeating_yesterday():
    day = 2 * np.pi * np.arange(696) / 96
    y = 20 + 3 * np.sin(day) + np.sin(2 * day + 1) + np.random.default_rng(0).normal(0, 0.3, 696)
    plant = jwnn.identify(None, y[:600])
    assert plant.summary.season == 96
    assert rmse(y[600:], plant.forecast(y[:600], 96)) < 0.85 * rmse(y[600:], y[504:600])


@settings(max_examples=6)
@given(st.integers(3, 30), st.integers(0, 1000))
def test_any_period_is_found(period, seed):
    rng = np.random.default_rng(seed)
    pattern = rng.standard_normal(period)
    y = np.resize(pattern / pattern.std(), 200) + np.cumsum(rng.normal(0.02, 0.05, 200))
    assert jwnn.identify(None, y + rng.normal(0, 0.2, 200)).summary.season == period


def test_several_outputs_and_records_share_a_season_but_no_phase():
    y = np.column_stack([sales(0)[0], np.cos(np.pi * np.arange(144) / 6) + sales(1)[0] / 500])
    plant = jwnn.identify(records=[(None, y[:60]), (None, y[65:120])])
    assert plant.summary.season == 12
    assert (np.abs(plant.forecast(y[:120], 12) - y[120:132]).mean(0) < [20, 0.1]).all()


def test_units_do_not_matter(shop):
    y = sales(0)[0][:120]
    scaled = jwnn.identify(None, 1e-6 * y).forecast(1e-6 * y, 12, level=0.9)
    np.testing.assert_allclose(np.multiply(scaled, 1e6), shop.forecast(y, 12, level=0.9), rtol=1e-4)


def test_the_filter_and_the_gaussian_process_are_one_model():
    rng, model = np.random.default_rng(0), Structural.with_season(12)
    z, logs = rng.normal(0, 0.5, 60), rng.normal(-2, 1, 10)
    z[[5, 30]] = np.nan
    numbers = {"bias": 0, "knee": 1e6, "gain": 1e6, "shift": 0, "gate": 1e6}
    params = {name: np.full((1, 1), float(own)) for name, own in numbers.items()}
    params["variances"] = np.exp(logs)[None, None]
    errors, spreads = Process(12, np.ones(60, bool)).innovations(z, logs)
    found = Belief.first(model, params).through(model, params, z[:, None])[1]
    np.testing.assert_allclose(z - found.mean.ravel(), errors * spreads, atol=0.01)


def test_step_predict_and_a_stream_agree_with_forecast_and_survive_saving(shop, tmp_path):
    y = sales(0)[0]
    with jax.enable_x64():
        stepped = jax.lax.scan(shop.step, shop.start(None, y[:120]), length=6)[1]
    np.testing.assert_allclose(stepped, shop.forecast(y[:120], 6), rtol=1e-9)
    predicted = shop.predict(None, y)
    assert predicted[120] == pytest.approx(stepped[0])

    jwnn.save(shop.update(None, y[:70]), tmp_path / "shop.npz")
    after, seen = jwnn.load(tmp_path / "shop.npz").observe(None, y[70:])
    np.testing.assert_allclose(seen.prediction, predicted[70:], rtol=1e-9)
    assert after.summary.rows_used == 120 + 144
    assert np.mean((seen.lower < y[70:]) & (y[70:] < seen.upper)) > 0.88


def test_the_command_takes_a_season(tmp_path, capsys):
    pd.DataFrame({"sold": sales(0)[0]}).to_csv(tmp_path / "shop.csv", index=False)
    command = ["identify", str(tmp_path / "shop.csv"), "--target", "sold", "--json", "--season"]
    assert main([*command, "1"]) == 0
    assert json.loads(capsys.readouterr().out)["season"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"season": 0}, "season"),
        ({"season": 100}, "needs 200 samples in a row"),
        ({"season": 12, "max_history": 10}, "max_history of at least 17"),
        ({"season": 12, "lags": 3}, "takes no inputs"),
        ({"season": 12, "u": np.arange(144.0)}, "takes no inputs"),
    ],
)
def test_a_season_that_cannot_be_used_is_refused(settings, message):
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.identify(y=sales(0)[0], **settings)


def test_the_airline_beats_the_seasonal_naive_forecast(data_folder):
    y = pd.read_csv(data_folder / "series/airline.csv")["y"]
    assert rmse(y[-24:], jwnn.identify(None, y[:-24]).forecast(y[:-24], 24)) < 29


def test_rare_sales_have_no_negative_bound(data_folder):
    y = pd.read_csv(data_folder / "cases/rare_sales.csv")["sold"]
    assert jwnn.identify(None, y).forecast(y, 30, level=0.95).lower.min() == 0


@pytest.mark.long
def test_a_chaotic_series_with_no_correlation_still_gets_a_network():
    y = [0.3]
    while len(y) < 400:
        y.append(4 * y[-1] * (1 - y[-1]))
    plant = jwnn.identify(None, y[:300])
    assert plant.summary.form == "narx"
    assert rmse(y[300:], plant.predict(None, y)[300:]) < 0.01
