import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from jwnn.losses import Loss, OneOf
from jwnn.noise.mixture import Mixture

NAMES = Loss.names()
RESIDUALS = np.array([-9.3, -3.1, -1.1, -0.3, 0.004, 0.2, 0.9, 2.2, 5.7, 40.0])


def slope(function, at, step=1e-6):
    return (function(at + step) - function(at - step)) / (2 * step)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("c", [0.7, 2.5])
def test_derivatives_agree_with_finite_differences(x64, name, c):
    loss = Loss.named(name, c=c)
    np.testing.assert_allclose(loss.influence(RESIDUALS), slope(loss.rho, RESIDUALS), atol=1e-6)
    np.testing.assert_allclose(
        loss.curvature(RESIDUALS), slope(loss.influence, RESIDUALS), atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("squared", lambda e: e**2 / 2),
        ("huber", lambda e: np.where(abs(e) <= 2, e**2 / 2, 2 * abs(e) - 2)),
        ("log-cosh", lambda e: 4 * np.log(np.cosh(e / 2))),
        ("fair", lambda e: 4 * (abs(e) / 2 - np.log(1 + abs(e) / 2))),
        ("arctan", lambda e: 2 * np.arctan(e**2 / 4)),
        ("andrews", lambda e: 4 * np.where(abs(e) <= 2 * np.pi, 1 - np.cos(e / 2), 2)),
        ("geman-mcclure", lambda e: 2 * e**2 / (4 + e**2)),
        ("welsch", lambda e: 2 * (1 - np.exp(-(e**2) / 4))),
        ("cauchy", lambda e: 2 * np.log(1 + e**2 / 4)),
        ("tukey", lambda e: 4 / 6 * (1 - np.maximum(1 - e**2 / 4, 0) ** 3)),
    ],
)
def test_rho_is_the_textbook_formula(x64, name, formula):
    np.testing.assert_allclose(Loss.named(name, c=2).rho(RESIDUALS), formula(RESIDUALS), atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_finite_at_zero_and_for_huge_residuals(name):
    loss, residuals = Loss.named(name), jnp.array([0.0, 1e-30, -1e30, 3e38])
    assert np.isfinite([loss.weight(residuals), loss.curvature(residuals[:2].repeat(2))]).all()
    assert loss.rho(0.0) == 0
    if name not in ("power", "absolute"):
        assert loss.weight(0.0) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"squared", "power", "absolute", "mixture"}))
def test_default_c_is_95_percent_efficient(x64, name):
    z = np.linspace(-8, 8, 4001)
    density, influence = np.exp(-(z**2) / 2), np.asarray(Loss.named(name).influence(z))
    efficiency = np.average(z * influence, weights=density) ** 2
    assert efficiency / np.average(influence**2, weights=density) == pytest.approx(0.95, abs=0.001)


@given(st.sampled_from(NAMES), st.floats(0.1, 10), st.floats(0, 1e3), st.floats(0, 1e3))
def test_larger_residuals_cost_more_and_weigh_less(name, c, first, second):
    loss, (small, large) = Loss.named(name, c=c), sorted([first, second])
    assert loss.rho(small) <= loss.rho(-large) * (1 + 1e-5) + 1e-5
    assert loss.weight(small) >= loss.weight(-large) * (1 - 1e-5) - 1e-6


def test_jit_tells_losses_with_the_same_fields_apart():
    weight = jax.jit(lambda loss: loss.weight(3.0))
    for name in NAMES * 2:
        loss = Loss.named(name, c=2.0)
        assert weight(loss) == pytest.approx(float(loss.weight(3.0)), rel=1e-5)


def test_one_of_switches_under_vmap():
    family = tuple(map(Loss.named, NAMES))
    weights = jax.vmap(lambda index: OneOf(family=family, index=index).weight(3.0))
    expected = [loss.weight(3.0) for loss in family]
    np.testing.assert_allclose(weights(jnp.arange(len(family))), expected, rtol=1e-5)


def test_mixture_learns_the_share_of_outliers_and_the_noise():
    rng = np.random.default_rng(0)
    errors = np.where(rng.random((5000, 1)) < 0.2, 30, 0.5) * rng.standard_normal((5000, 1))
    mixture, noise = Mixture(), 2.0
    for _ in range(60):
        mixture, factor = mixture.refit(errors / noise, np.ones_like(errors), noise)
        noise = noise * factor
    assert mixture.share.item() == pytest.approx(0.2, abs=0.02)
    assert noise.item() == pytest.approx(0.5, rel=0.1)


def test_names_are_forgiving_and_mistakes_are_named():
    assert Loss.named("Geman_McClure") == jwnn.losses.GemanMcClure()
    with pytest.raises(jwnn.InputError, match=r"Unknown loss 'welsh'. Did you mean 'welsch'"):
        Loss.named("welsh")
    with pytest.raises(jwnn.InputError, match="c must be a positive number"):
        Loss.named("huber", c=0)
