import jax
import numpy as np
import pytest

import jwnn
from experiments.papers import survey
from jwnn.metrics import rmse
from jwnn.models import Tensor
from jwnn.models.vector import Flat

KEY = jax.random.key(0)


def test_a_unit_in_two_inputs_is_zhang_and_benvenistes(x64):
    model = Tensor(units=1)
    params = jax.jit(model.init)(KEY, np.eye(2))
    params["units"] |= {
        "weights": np.ones(1),
        "stretches": np.ones((2, 1)),
        "shifts": np.zeros((2, 1)),
    }
    x = np.array([0.4, -1.3])
    expected = np.e * x.prod() * np.exp(-(x @ x) / 2)  # e is 1/peak²
    assert model.apply(params, x) == pytest.approx(expected, rel=2e-3)


def test_the_fast_jacobian_is_the_plain_one_even_where_a_factor_is_zero(x64):
    model, X = Tensor(units=3, linear=True), np.random.default_rng(0).normal(size=(20, 3))
    params = jax.jit(model.init)(KEY, X, np.zeros((20, 2)))
    params["units"] |= {"weights": np.ones((2, 3)), "shifts": np.eye(3)}
    flat, x = Flat(model, params), np.array([0, 0.5, 1])
    theta = flat.flatten(params)
    plain = jax.jit(jax.jacrev(lambda at: flat.predict(at, x[None])[0]))(theta)
    np.testing.assert_allclose(jax.jit(flat.linearize)(theta, x)[1], plain, atol=1e-12)
    assert flat.size == 2 + 6 + 3 * (2 + 3 + 3)


@pytest.mark.parametrize("wavelet", ["gaussian-derivative", "rasp2", "b-spline"])
def test_a_product_of_many_wavelets_does_not_vanish(wavelet):
    model = Tensor(units=1, wavelet=wavelet, width=3.0)
    X = np.random.default_rng(0).normal(size=(200, 40)).astype("f4")
    params = jax.jit(model.init)(KEY, X)
    params["units"]["weights"] += 1
    assert np.median(jax.jit(jax.vmap(model.apply, (None, 0)))(params, X)) > 0.5


@pytest.mark.long
@pytest.mark.parametrize("inputs", [1, 8])
def test_the_default_learns_through_noise_and_outliers(inputs):
    rng = np.random.default_rng(inputs)
    X = rng.uniform(-1, 1, (1500, inputs))
    truth = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, -1]) + X[:, inputs // 2] ** 2
    y = truth + np.where(rng.random(1500) < 0.1, 5, 0.1) * rng.standard_normal(1500)
    fitted = jwnn.fit(X[:500], y[:500], model="tensor", validation=0)
    assert rmse(truth[500:], fitted.predict(X[500:])) < 0.06


@pytest.mark.long
def test_the_morlet_ridge_network_reaches_the_surveys_error_on_sinc():
    x = np.linspace(-5, 5, 101)
    predict, _ = survey.learn(survey.MORLET, x, survey.sinc(x), seed=0)
    assert rmse(survey.sinc(x), predict(x)) ** 2 <= 1e-8
