import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from jwnn.noise.bounds import Bounds
from jwnn.noise.choosing import table_noise
from jwnn.noise.conformal import widened
from jwnn.noise.distribution import Noise
from jwnn.noise.fitting import Errors
from jwnn.noise.mixture import Mixture

RNG = np.random.default_rng(0)
X, NORMAL, CHANCE = RNG.random(2000), RNG.standard_normal(2000), RNG.random(2000)


def noise_of(y, mean):
    features = np.column_stack([CHANCE[::-1], mean])
    noise = table_noise(Errors(features, y, mean, np.ones(len(y))), floor=1e-6, zero=0.0)
    return noise, noise.scale(features)


@given(st.floats(-1, 1), st.floats(0.4, 2.5), st.sampled_from([4.0, 10.0]), st.floats(0.01, 0.99))
def test_quantile_deviation_and_density_describe_one_distribution(mode, skew, degrees, share):
    noise = Noise(
        0.0, np.zeros((0, 2)), np.zeros((0, 2)), Mixture(share=0.0, degrees=degrees), mode, skew
    )
    y = np.sinh(np.linspace(-9, 9, 40_001))
    density = noise.densities(y, 0 * y, np.ones_like(y))[0]
    below = scipy.integrate.cumulative_trapezoid(density, y, initial=0)
    zero, one = np.zeros(1), np.ones(1)
    assert np.interp(noise.quantile(share, zero, one), y, below) == pytest.approx(share, abs=2e-3)
    squares = np.trapezoid(density * y**2, y)
    assert noise.deviation(zero, one) ** 2 == pytest.approx(squares, rel=0.01)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_are_widened_for_tails_longer_than_any_t(level):
    y = X + 0.001 * NORMAL * np.exp(6 * CHANCE)
    errors = Errors(X[:, None], y, X, np.ones(len(y)))
    seen, new = errors.take(slice(1000)), errors.take(slice(1000, None))

    def coverage(noise):
        lower, upper = noise.interval(level, new.predicted, noise.scale(new.features))
        return np.mean((lower <= new.y) & (new.y <= upper))

    noise = table_noise(seen, floor=1e-6, zero=-9.0)
    assert coverage(noise) < level - 0.02
    assert coverage(widened(noise, seen, seen.weights > 0, 1e-6)) == pytest.approx(level, abs=0.02)


def test_a_bound_falls_where_rows_beyond_it_are_predicted():
    mean = np.where(CHANCE < 0.05, -3.0, X)
    y = np.where(mean < 0, mean, np.abs(mean + 0.2 * NORMAL))
    assert Bounds.fit(y, X, zero=0.0).limits[0] == 0
    assert Bounds.fit(y, mean, zero=0.0) is None


def test_plain_noise_gets_the_plain_form():
    noise, scale = noise_of(X - 3 + 0.1 * NORMAL, X - 3)
    assert (noise.skew, noise.mode, noise.bounds) == (1, 0, None)
    np.testing.assert_allclose(scale, 0.1, rtol=0.08)


@pytest.mark.parametrize(
    ("y", "mean"),
    [
        (X - 3 + 0.3 * X * NORMAL, X - 3),
        (np.exp(X + NORMAL), np.exp(X + 0.5)),
        (-np.exp(X + NORMAL), -np.exp(X + 0.5)),
        (np.where(CHANCE < 0.3, np.exp(0.5 * NORMAL), 0), 0.34 + 0 * X),
        (np.minimum(2 * X + 0.3 * NORMAL, 1), np.minimum(2 * X, 1)),
    ],
    ids=["heteroscedastic", "log-normal", "mirrored", "mostly zero", "a ceiling"],
)
def test_intervals_hold_and_no_real_row_is_an_outlier(y, mean):
    noise, scale = noise_of(y, mean)
    lower, upper = noise.interval(0.9, mean, scale)
    assert 0.87 < np.mean((lower <= y) & (y <= upper)) < 0.97
    assert np.sum(noise.outlier_probability(y, mean, scale) > 0.5) <= 2


def test_spikes_are_found_beside_a_skewed_tail():
    y, spiked = np.exp(X + 0.5 * NORMAL), CHANCE < 0.02
    noise, scale = noise_of(y + 100 * spiked, mean := np.exp(X + 0.125))
    np.testing.assert_array_equal(
        noise.outlier_probability(y + 100 * spiked, mean, scale) > 0.5, spiked
    )


@pytest.mark.parametrize(
    ("y", "limits"),
    [
        (1.0 * (CHANCE < 0.05), (0, 1)),
        (np.where(CHANCE < 0.8, 0, 5 + NORMAL**2), (0, np.inf)),
        (np.clip(NORMAL, -1, 0.5) + 7, (6, 7.5)),
        (np.exp(NORMAL), (0, np.inf)),
        (np.where(CHANCE < 0.1, 0, 100 + NORMAL), None),
        (NORMAL + 1.5, None),
        (np.round(3 * NORMAL) + 50, None),
        (0 * X, None),
    ],
    ids=[
        "0 or 1",
        "zeros",
        "clipped",
        "positive",
        "drop-outs",
        "a few below 0",
        "rounded",
        "constant",
    ],
)
def test_which_targets_are_bounded(y, limits):
    bounds = Bounds.fit(y, np.median(y) + 0 * y if limits is None else y.mean() + 0 * y, zero=0.0)
    assert (bounds and tuple(bounds.limits)) == limits
