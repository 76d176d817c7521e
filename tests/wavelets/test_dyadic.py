import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import interpolate

from jwnn._support.errors import InputError
from jwnn.wavelets import BSpline, Daubechies, Haar, Wavelet

ALL = [Haar(), *map(BSpline, (2, 3, 4, 6)), *map(Daubechies, (1, 2, 3, 4, 10))]
STEP = 2**-12
MIDDLES = np.arange(-2 + STEP / 2, 22, STEP)


def integral(values):
    return values.sum() * STEP


@pytest.mark.parametrize("wavelet", ALL, ids=repr)
def test_refinement_equations(wavelet):
    x = np.arange(-2, 22, 2**-8)
    for function, taps in zip((wavelet.scaling, wavelet), wavelet.filters(), strict=True):
        refined = sum(tap * wavelet.scaling(2 * x - k) for k, tap in enumerate(taps))
        np.testing.assert_allclose(function(x), refined, atol=1e-9)


@pytest.mark.parametrize("wavelet", ALL, ids=repr)
def test_shifts_of_the_scaling_function_sum_to_one(wavelet):
    x = np.random.default_rng(0).random(50)
    np.testing.assert_allclose(sum(wavelet.scaling(x + k) for k in range(20)), 1, atol=1e-9)


@pytest.mark.parametrize("wavelet", ALL, ids=repr)
def test_exactly_order_moments_vanish(wavelet):
    centred = MIDDLES - wavelet.pair()[1].length / 2
    *vanishing, first = (integral(wavelet(MIDDLES) * centred**k) for k in range(wavelet.order + 1))
    assert np.abs(vanishing).max() < 1e-4 * abs(first)


@pytest.mark.parametrize("wavelet", ALL, ids=repr)
def test_wavelet_has_unit_energy_and_is_orthogonal_to_other_levels(wavelet):
    values = wavelet(MIDDLES)
    assert integral(values**2) == pytest.approx(1, abs=1e-3)
    for k in range(-3, 6):
        assert abs(integral(values * wavelet.scaling(MIDDLES - k))) < 1e-3
        assert abs(integral(values * wavelet(2 * MIDDLES - k))) < 1e-3


@pytest.mark.parametrize("order", [1, 2, 4, 10])
def test_daubechies_shifts_are_orthonormal(order):
    wavelet = Daubechies(order)
    for function in (wavelet, wavelet.scaling):
        products = [integral(function(MIDDLES) * function(MIDDLES - k)) for k in range(4)]
        np.testing.assert_allclose(products, [1, 0, 0, 0], atol=1e-3)


def test_known_closed_forms():
    root = np.sqrt(3)
    np.testing.assert_allclose(
        4 * Daubechies(2).filters()[0], [1 + root, 3 + root, 3 - root, 1 - root]
    )
    assert Haar()(np.array([-0.1, 0, 0.49, 0.5, 0.99, 1])).tolist() == [0, 1, 1, -1, -1, 0]
    x = np.linspace(0, 5, 41)
    reference = interpolate.BSpline.basis_element(range(6))
    np.testing.assert_allclose(BSpline(5).scaling(x), reference(x), atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_jax_agrees_with_numpy_and_differentiates(x64, dtype):
    wavelet, x = BSpline(4), np.linspace(-1, 8, 37)
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(wavelet)))(jnp.asarray(x, dtype))
    assert values.dtype == dtype
    np.testing.assert_allclose(values, wavelet(x), atol=1e-5)
    np.testing.assert_allclose(slopes, (wavelet(x + 1e-6) - wavelet(x - 1e-6)) / 2e-6, atol=1e-4)


def test_far_values_give_zero_and_nan_stays():
    np.testing.assert_array_equal(BSpline()(np.array([-np.inf, 1e300, np.nan])), [0, 0, np.nan])


def test_names_and_bad_orders():
    assert Wavelet.named("bspline", order=2) == BSpline(2)
    for kind, order in ((BSpline, 0), (BSpline, 2.5), (Daubechies, 11), (Haar, 2)):
        with pytest.raises(InputError, match="order"):
            kind(order)
