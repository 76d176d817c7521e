import jax
import numpy as np
import pytest

import jwnn
from jwnn.models import Elliptical, Linear, Model, Radial, Ridge
from jwnn.trainers import KMeans, LeastSquares, SlidingWindow

KEY = jax.random.key(0)


def train(model, trainer, X, y, **options):
    return jwnn.run(model, trainer, jax.jit(model.init)(KEY, X, y), X, y, **options)


def predict(model, params, X):
    return jax.jit(jax.vmap(model.apply, (None, 0)))(params, X)


def coefficients(params):
    return np.append(params["linear"], params["bias"])


def plane(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X @ [1.0, -2.0] + 3 + 0.1 * rng.normal(size=rows)


def ordinary(X, y):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]


@pytest.mark.parametrize(
    ("loss", "published"),
    [
        ("huber", [0.82937, 0.92611, -0.12785, -41.0265]),
        ("tukey", [0.92755, 0.65073, -0.11233, -42.2853]),
        ("andrews", [0.9282, 0.6492, -0.1123, -42.293]),
    ],
)
def test_stack_loss_matches_statsmodels(x64, data_folder, loss, published):
    table = np.loadtxt(data_folder / "nist" / "stackloss.csv", delimiter=",", skiprows=1)
    result = train(Linear(), LeastSquares(loss=loss), table[:, 1:], table[:, 0])
    np.testing.assert_allclose(coefficients(result.params), published, rtol=1e-5, atol=1e-4)


def test_one_squared_epoch_is_weighted_least_squares_for_each_output(x64):
    X, y = plane(50)
    y, weights = np.c_[y, y**2], np.arange(50.0)
    result = train(Linear(), LeastSquares(loss="squared", epochs=1), X, y, weights=weights)
    root = np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(root * np.c_[X, np.ones(50)], root * y)[0]
    np.testing.assert_allclose(result.params["linear"], expected[:2].T, rtol=1e-9)


def test_a_redescending_loss_survives_a_far_start_huge_outliers_and_a_copied_input():
    X, y = plane(200)
    y = np.where(np.arange(200) % 5 == 0, 1e12, y + 1000)
    X = np.c_[X, X[:, 1]].astype("f4")
    first, second, copy, bias = coefficients(train(Linear(), LeastSquares(loss="tukey"), X, y)[0])
    np.testing.assert_allclose([first, second + copy, bias], [1, -2, 1003], atol=0.03)


def test_only_the_linear_parameters_move():
    X, y = plane(100)
    model = Radial(units=5)
    start = jax.jit(model.init)(KEY, X)
    units = jwnn.run(model, LeastSquares(), start, X, y).params["units"]
    np.testing.assert_array_equal(units["centres"], start["units"]["centres"])
    assert np.all(units["weights"] != 0)


@pytest.mark.parametrize("trainer", [LeastSquares(), SlidingWindow()])
def test_a_model_without_linear_weights_is_refused(trainer):
    class Decay(Model, listed=False):
        def apply(self, params, x):
            return jax.numpy.exp(-params * x[0])

    with pytest.raises(jwnn.InputError, match="linear"):
        jwnn.run(Decay(), trainer, 1.0, *plane(10))


def test_k_means_needs_local_units():
    with pytest.raises(jwnn.InputError, match="no local units"):
        train(Ridge(), KMeans(), *plane(10))


def test_k_means_finds_clusters_ignores_weightless_rows_and_places_once(x64):
    X = np.append(np.repeat([0.0, 1.0, 5.0], 20) + np.tile([-0.1, 0.1], 30), [50] * 4)[:, None]
    y, weights = np.sin(X[:, 0]), 1.0 * (X[:, 0] < 50)
    model = Radial(units=3)
    start = jax.jit(model.init)(KEY, X[:60])
    first = jwnn.run(model, KMeans(), start, X, y, weights=weights)
    units = first.params["units"]
    np.testing.assert_allclose(units["centres"], [[0, 1, 5]], atol=1e-12)
    np.testing.assert_allclose(1 / units["inverse_widths"], [[3, 2.5, 4.5]])
    second = jwnn.run(model, KMeans(), first.params, X + 1, y, first.state, weights)
    np.testing.assert_array_equal(second.params["units"]["centres"], units["centres"])


@pytest.mark.parametrize("model", [Radial(kernel="quartic"), Elliptical()], ids=lambda m: m.name)
def test_k_means_fits_a_curve(model):
    X = np.linspace(-3, 3, 200)[:, None]
    y = np.sin(2 * X[:, 0])
    assert jwnn.metrics.rmse(y, predict(model, train(model, KMeans(), X, y).params, X)) < 0.05


def test_the_window_equals_least_squares_on_its_rows_across_calls(x64):
    X, y = plane(100)
    y[::7] = np.nan
    trainer = SlidingWindow(window=30, stride=8, loss="squared", ridge=0)
    params, state = Linear().init(KEY, X), None
    for end in range(20, 101, 20):
        rows = slice(end - 20, end)
        params, state, *_ = jwnn.run(Linear(), trainer, params, X[rows], y[rows], state)
        last = np.flatnonzero(np.isfinite(y[:end]))[-30:]
        np.testing.assert_allclose(coefficients(params), ordinary(X[last], y[last]), rtol=1e-9)


def test_the_robust_window_forgets_an_old_regime(x64):
    X, y = plane(400)
    y = np.where(np.arange(400) < 200, -y, y) + 50 * (np.arange(400) % 10 == 0)
    result = train(Linear(), SlidingWindow(window=100, loss="tukey"), X, y, curve=True)
    batch = train(Linear(), LeastSquares(loss="tukey"), X[-100:], y[-100:])
    np.testing.assert_allclose(coefficients(result.params), coefficients(batch.params), atol=1e-4)
    assert np.median(result.curve[200:220]) > 1 > 0.15 > np.median(result.curve[-50:])
