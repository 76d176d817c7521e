import jax
import numpy as np
import pytest

import jwnn
from jwnn.metrics import rmse
from jwnn.models import Model, Multiresolution
from jwnn.models.multiresolution import IGNORED, SCALING, in_box
from jwnn.models.predicting import predict
from jwnn.models.vector import Flat
from jwnn.selection.folds import prepare
from jwnn.selection.multiresolution.nodes import Design
from jwnn.selection.multiresolution.stepwise import backward, forward
from jwnn.selection.starts import start
from jwnn.trainers import LeastSquares
from jwnn.wavelets import Daubechies, Haar


def chirp(X):
    return np.sin(40 * X[:, 0] ** 3)


def sample(truth, rows=1500, inputs=1, outliers=0.0):
    rng = np.random.default_rng(0)
    X = rng.random((rows, inputs))
    y = truth(X)
    return X, y + np.where(rng.random(y.shape) < outliers, 10, 0.05) * rng.normal(size=y.shape)


def grow(model, X, y):
    """The node table, and the predictions that come with it before any trainer has run."""
    data = prepare(X, y, validation=0)
    model, params = start(data.scaling.convert(model), np.uint32(0), data, data.training())
    standard = data.scaling.standard_x(X.reshape(len(X), -1))
    predicted = data.scaling.user_y(predict(model, params, standard))
    return params["fixed"], predicted.reshape(y.shape)


def test_default_fit_ignores_outliers_and_survives_saving(tmp_path):
    X, y = sample(chirp, outliers=0.15)
    fitted = jwnn.fit(X, y, "multiresolution", validation=0)
    assert rmse(chirp(X), fitted.predict(X)) < 0.02
    jwnn.save(fitted, tmp_path / "model.npz")
    np.testing.assert_array_equal(jwnn.load(tmp_path / "model.npz").predict(X), fitted.predict(X))


@pytest.mark.long
def test_sweep_over_the_cap():
    X, y = sample(chirp, 500)
    ranking = jwnn.sweep(X, y, "multiresolution", over={"units": [3, 30]}, validation=0.2)
    assert 3 < ranking.best.model.units <= 30


def test_fine_nodes_go_where_the_detail_is():
    table, _ = grow(Multiresolution(), *sample(lambda X: np.exp(-200 * abs(X[:, 0] - 0.3))))
    fine = table["levels"][0] >= 6
    places = (table["shifts"][0] + 3) / 2 ** table["levels"][0]
    assert fine.any()
    assert np.median(abs(places[fine] - 0.3)) < 0.02


def test_fast_wave_is_found_although_coarse_levels_gain_nothing():
    X, y = sample(lambda X: np.sin(200 * X[:, 0]))
    assert rmse(np.sin(200 * X[:, 0]), grow(Multiresolution(), X, y)[1]) < 0.04


@pytest.mark.long
def test_every_node_has_data_under_it():
    X, _ = sample(chirp, inputs=2)
    X = X[abs(X - 0.5).max(1) > 0.25]
    data, model = prepare(X, chirp(X) * X[:, 1], validation=0), Multiresolution(units=60)
    model, params = start(model, np.uint32(0), data, data.training())
    values = jax.vmap(model.basis, (None, 0))(params, data.X)
    assert model.units > 20
    assert (values**2).sum(0).min() > 0.3


def test_limits_stop_the_growth():
    X, y = sample(lambda X: 100 * chirp(X))

    def size(**settings):
        return grow(Multiresolution(**settings), X, y)[0]["levels"].size

    assert size(units=7) <= 7
    assert size(target_error=10.0) < size(target_error=0.5) < size()
    assert grow(Multiresolution(levels=3), X, y)[0]["levels"].max() == 2


def test_classic_network_has_scaling_nodes_at_the_coarsest_level_only():
    X, y = sample(chirp)
    table, predicted = grow(Multiresolution(wavelet=Daubechies(4), fine_scaling=False), X, y)
    assert not table["levels"][table["kinds"] == SCALING].any()
    assert rmse(chirp(X), predicted) < 0.04


def test_haar_fits_a_step():
    X, y = sample(lambda X: 1.0 * (X[:, 0] > 0.37))
    assert np.mean(abs(grow(Multiresolution(wavelet=Haar()), X, y)[1] - y)) < 0.05


def test_noise_buys_few_nodes():
    table, predicted = grow(Multiresolution(), *sample(lambda X: 0 * X[:, 0], inputs=4))
    assert table["levels"].shape[1] <= 2
    assert predicted.std() < 0.01


@pytest.mark.long
def test_several_outputs_of_eight_inputs():
    def truth(X):
        return np.c_[np.sin(4 * X[:, 1] * X[:, 6]), np.cos(9 * X[:, 3])]

    X, y = sample(truth, inputs=8, outliers=0.05)
    table, predicted = grow(Multiresolution(), X, y)
    assert rmse(truth(X), predicted).max() < 0.03
    assert (table["kinds"] != IGNORED).sum(0).max() <= 3


@pytest.mark.parametrize(
    "X", [np.arange(5.0), np.ones(30), np.arange(40.0) % 2, np.c_[np.ones(9), np.arange(9)]]
)
def test_few_rows_or_few_values(X):
    y = X.reshape(len(X), -1)[:, -1] * 2
    np.testing.assert_allclose(grow(Multiresolution(), X, y)[1], y, atol=0.2)


def test_plain_model_trains_under_vmap(x64):
    X, y = sample(lambda X: np.sin(4 * X[:, 0]) * X[:, 1], 400, 2)
    model, trainer = Multiresolution(units=30), LeastSquares(3, loss="squared", ridge=1e-6)

    def error(y):
        start = model.init(jax.random.key(0), X, y)
        params = jwnn.run(model, trainer, start, X, y).params
        return (jax.vmap(model.apply, (None, 0))(params, X) - y).std()

    errors = jax.jit(jax.vmap(error))(np.stack([y, 2 * y]))
    np.testing.assert_allclose(errors, [0.05, 0.1], rtol=0.15)


@pytest.mark.parametrize("outputs", [(), (2,)])
def test_fast_routes_equal_the_plain_ones(x64, outputs):
    rng, model = np.random.default_rng(0), Multiresolution(units=50)
    X = rng.random((600, 2))
    params = model.init(jax.random.key(0), X, np.zeros((600, *outputs)))
    fast, plain = (jax.jit(kind.linearize)(model, params, X[0])[1] for kind in (type(model), Model))
    flat = Flat(model, params)
    np.testing.assert_allclose(flat.flatten(fast), flat.flatten(plain))

    table = jax.device_get(params["fixed"])
    nodes = np.stack([table["kinds"], table["levels"], table["shifts"]]).T.astype(int)
    design = Design(model.wavelet, in_box(X, table["low"], table["span"]), X, nodes)
    basis = jax.jit(jax.vmap(model.basis, (None, 0)))(params, X)
    np.testing.assert_allclose(design.times(np.eye(design.size))[:, 3:], basis, atol=1e-12)


def test_stepwise_finds_the_columns_that_matter():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(200, 12)) + rng.normal(size=(200, 1))
    y = A[:, [0, 4, 9]] @ [[1], [3], [-2]] + 0.1 * rng.normal(size=(200, 1))
    assert sorted(forward(A.T @ A, A.T @ y, 1, penalty=0.2, most=10)) == [4, 9]
    left, solution, _ = list(backward(A.T @ A, A.T @ y, 1))[-3]
    assert np.flatnonzero(left).tolist() == [0, 4, 9]
    np.testing.assert_allclose(solution[left], np.linalg.lstsq(A[:, left], y)[0])


@pytest.mark.parametrize(
    "settings", [{"wavelet": "morlet"}, {"units": 0}, {"levels": 99}, {"target_error": -1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(jwnn.InputError, match=next(iter(settings))):
        Multiresolution(**settings)
