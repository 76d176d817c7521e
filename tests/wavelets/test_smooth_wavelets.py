import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jwnn import wavelets
from jwnn.wavelets import Wavelet

PEAK_ONE = ["rasp1", "rasp2", "polywog1", "polywog2", "polywog3", "polywog4", "mexican-hat"]
ODD = ["rasp1", "rasp2", "polywog1", "polywog2", "gaussian-derivative"]
ALL = [*PEAK_ONE, "morlet", "gaussian-derivative"]
GRID = np.linspace(-12, 12, 24_001)

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize("name", [*PEAK_ONE, "morlet"])
def test_the_peak_is_one(name):
    assert np.abs(Wavelet.named(name)(GRID)).max() == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("name", ALL)
def test_parity(name):
    wavelet, sign = Wavelet.named(name), -1 if name in ODD else 1
    np.testing.assert_allclose(wavelet(-GRID), sign * wavelet(GRID), atol=1e-14)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_polywogs_are_derivatives_of_the_gaussian(order):
    wavelet = Wavelet.named({1: "polywog1", 2: "polywog4", 3: "polywog2", 4: "polywog3"}[order])
    values = np.asarray(wavelet(GRID))
    hermite = np.polynomial.HermiteE.basis(order)(GRID) * np.exp(-(GRID**2) / 2)
    assert abs(np.corrcoef(values, hermite)[0, 1]) == pytest.approx(1, abs=1e-12)


def test_morlet_and_the_gaussian_derivative_at_one():
    assert wavelets.Morlet()(jnp.array(1.0)) == pytest.approx(-0.108112, abs=1e-6)
    assert wavelets.GaussianDerivative()(jnp.array(1.0)) == pytest.approx(-0.606531, abs=1e-6)


def test_rasp2_is_the_published_quotient_with_its_poles_removed():
    x, rasp = GRID + 5e-4, wavelets.Rasp2()
    np.testing.assert_allclose(rasp(x), 0.6111 * np.sin(np.pi * x) / (x**2 - 1), atol=1e-11)
    assert rasp(jnp.array(1.0)) == pytest.approx(-0.6111 * np.pi / 2)
    assert jax.grad(rasp)(1.0) == pytest.approx(0.6111 * np.pi / 4)


@pytest.mark.parametrize("name", ALL)
def test_slopes_are_right_in_float32_even_at_awkward_points(name):
    wavelet = Wavelet.named(name)
    x = np.array([-1, 0, 1, 1.0001, 0.981, 1.021, 2.5, 1e3])
    expected = (wavelet(x + 1e-6) - wavelet(x - 1e-6)) / 2e-6
    slopes = jax.vmap(jax.grad(wavelet))(x.astype("f4"))
    assert slopes.dtype == np.float32
    np.testing.assert_allclose(slopes, expected, atol=2e-5)
