import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jwnn
from jwnn.models import Radial
from jwnn.trainers import Growth, Recursive
from jwnn.wavelets.kernels import Epanechnikov, Gaussian, Quartic, Triangular

KERNELS = [Gaussian(), Quartic(), Epanechnikov(), Triangular()]


def test_kernels_have_the_published_values():
    z = np.array([0.0, 0.5, -1.5])
    np.testing.assert_allclose(Gaussian()(z), np.exp([0, -0.125, -1.125]))
    np.testing.assert_allclose(Quartic()(z), [15 / 16, 15 / 16 * 0.75**2, 0])
    np.testing.assert_allclose(Epanechnikov()(z), [0.75, 0.5625, 0])


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_a_kernel_is_the_slope_of_its_integral(kernel):
    z = np.linspace(-kernel.reach - 1, kernel.reach + 1, 100_001)
    assert kernel.integral(z)[0] == pytest.approx(0, abs=1e-20)
    np.testing.assert_allclose(np.gradient(kernel.integral(z), z), kernel(z), atol=1e-4)


@pytest.mark.parametrize("kernel", ["gaussian", "quartic", "epanechnikov", "morlet"])
def test_a_placed_unit_has_its_height_and_finite_gradients_at_its_centre(x64, kernel):
    model, x = Radial(units=2, kernel=kernel), jnp.array([0.3, -1.0])

    @jax.jit
    def at_centre():
        params = model.init(jax.random.key(0), jnp.eye(2))
        params = model.place(params, jnp.array([True, False]), x, jnp.array([3.0]), jnp.ones(()))
        return model.linearize(params, x), jax.grad(model.apply)(params, x)

    (height, forward), reverse = at_centre()
    assert height == pytest.approx(3)
    for first, second in zip(jax.tree.leaves(forward), jax.tree.leaves(reverse), strict=True):
        np.testing.assert_allclose(np.ravel(first), np.ravel(second), equal_nan=False)


def test_an_isotropic_unit_depends_on_the_distance_alone():
    unit = {"weights": 2.0, "centres": jnp.ones(2), "inverse_widths": jnp.array([0.2])}
    model = Radial(isotropic=True)
    assert model.unit(unit, jnp.array([4.0, 5.0])) == pytest.approx(2 * np.exp(-0.5))
    params = jax.eval_shape(model.init, jax.random.key(0), jnp.eye(3))
    assert params["units"]["inverse_widths"].shape == (1, 15)


def test_it_grows():
    X = np.random.default_rng(0).uniform(-3, 3, (2000, 1)).astype("f4")
    y, model = np.sin(3 * X[:, 0]), Radial(units=20)
    start = jax.jit(model.init)(jax.random.key(0), X)
    result = jwnn.run(model, Recursive(growth=Growth()), start, X, y)
    assert result.state.growth.units > 3
    assert jwnn.metrics.rmse(y, jax.vmap(model.apply, (None, 0))(result.params, X)) < 0.15


@pytest.mark.long
def test_the_default_fits_eight_inputs_with_outliers():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 8))
    clean = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]
    y = clean + rng.normal(0, 0.05, 1000) + 10 * (rng.random(1000) < 0.1)
    fitted = jwnn.fit(X[:800], y[:800], model="radial", validation=0)
    assert jwnn.metrics.rmse(clean[800:], fitted.predict(X[800:])) < 0.1
