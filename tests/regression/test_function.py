from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jwnn
from jwnn.data.scaling import Scaling
from jwnn.metrics import rmse
from jwnn.models import Elliptical, Function
from jwnn.trainers import LevenbergMarquardt

RNG = np.random.default_rng(0)
TIME = np.linspace(0, 3000, 200)
CLEAN = 1e5 + 4e4 * np.exp(-1e-3 * TIME)
NOISE = np.where(RNG.random(200) < 0.1, 3e4, 100) * RNG.standard_normal(200)


def decay(params, time):
    return params["rest"] + params["step"] * jnp.exp(-params["rate"] * time[0])


DECAY = Function(decay, {"rest": 50_000, "step": 10_000, "rate": 0.003})
TRUE = pytest.approx({"rest": 1e5, "step": 4e4, "rate": 1e-3}, rel=0.01)


def numbers(params):
    return jax.tree.map(float, params)


@pytest.fixture(scope="module")
def fitted():
    return jwnn.fit(TIME, CLEAN + NOISE, model=DECAY)


def test_fit_gives_parameters_in_their_own_units_despite_outliers(fitted):
    assert numbers(fitted.params) == TRUE
    with jax.enable_x64():
        np.testing.assert_allclose(fitted.predict([700]), decay(fitted.params, [700]), rtol=1e-12)
        for time in (700.0, 700.5):
            expected = jax.grad(lambda t: decay(fitted.params, [t]))(time)
            np.testing.assert_allclose(jax.grad(fitted.function)(time), expected, rtol=1e-9)


def test_a_file_needs_the_function_handed_back(fitted, tmp_path):
    jwnn.save(fitted, tmp_path / "decay.npz")
    with pytest.raises(jwnn.InputError, match=r"model\.function.*jwnn\.load\(path, model="):
        jwnn.load(tmp_path / "decay.npz")
    loaded = jwnn.load(tmp_path / "decay.npz", model=DECAY)
    np.testing.assert_array_equal(loaded.predict(TIME), fitted.predict(TIME))


def test_a_sweep_sees_the_users_units():
    over = {"loss": ["squared", "cauchy"]}
    table = jwnn.sweep(TIME, CLEAN + NOISE, DECAY, "batch", over=over)
    assert table.best.trainer.loss.name == "cauchy"
    assert numbers(table.best.params) == TRUE


def test_run_trains_any_pytree_with_several_outputs_and_leaves_fixed_numbers(x64):
    class Circle(NamedTuple):
        radius: float
        others: dict

    def point(circle, angle):
        turned = circle.others["fixed"] * angle[0] + circle.others["phase"][0]
        return circle.radius * jnp.array([jnp.cos(turned), jnp.sin(turned)])

    angle = np.linspace(0, 3, 20)
    y = 3 * np.c_[np.cos(2 * angle + 0.5), np.sin(2 * angle + 0.5)]
    model = Function(point, Circle(1, {"fixed": 2, "phase": [0]}))
    start = model.init(jax.random.key(0), angle, y)
    found = jwnn.run(model, LevenbergMarquardt(prior=None), start, angle, y).params
    assert [found.radius, found.others["phase"][0]] == pytest.approx([3, 0.5], rel=1e-6)
    assert found.others["fixed"] == 2


def test_a_network_learns_the_residual_and_the_start_is_forgotten(tmp_path):
    bump = 3000 * np.exp(-(((TIME - 1000) / 300) ** 2))
    model = DECAY + Elliptical(units=4)
    fitted = jwnn.fit(TIME, CLEAN + bump + NOISE, model=model, validation=0)
    assert rmse(CLEAN + bump, fitted.predict(TIME)) < 80
    assert numbers(fitted.params[0]) == pytest.approx(TRUE.expected, rel=0.05)
    jwnn.save(fitted, tmp_path / "sum.npz")
    loaded = jwnn.load(tmp_path / "sum.npz", model=model)
    np.testing.assert_array_equal(loaded.predict(TIME), fitted.predict(TIME))


def test_two_functions_add_up_in_the_users_units():
    x = np.linspace(1, 5, 30)
    model = Function(lambda a, x: a * x[0], 1.0) + Function(lambda b, x: b / x[0], 1.0)
    fitted = jwnn.fit(x, 30 * x + 70 / x, model=model, validation=0)
    assert numbers(fitted.params) == pytest.approx((30, 70), rel=1e-8)


def test_a_zero_reaches_the_function_as_zero():
    root = Function(lambda a, x: a * jnp.sqrt(x), 1.0)
    with jax.enable_x64():
        for centre, spread in np.random.default_rng(0).uniform(0.1, 9, (30, 2, 1)):
            scaling = Scaling(centre, spread, np.zeros(1), np.ones(1), np.zeros(1))
            assert root.rescaled(scaling).apply(1.0, scaling.standard_x(0.0)) == 0


@pytest.mark.parametrize(
    ("function", "start", "cause"),
    [
        ("a * x", 1.0, "Expected a function"),
        (decay, {"rate": "fast"}, "start must hold"),
        (decay, {"rate": 1.0}, "KeyError: 'rest'"),
        (lambda a, x: np.exp(a * x), 1.0, r"jax\.numpy"),
        (lambda a, x: a * jnp.ones(2), 1.0, "gives 2 number"),
        (lambda a, x: a * jnp.log(x), 1.0, r"not finite for 1 row.*\[-?0\.0\]"),
    ],
)
def test_mistakes_are_named(function, start, cause):
    with pytest.raises(jwnn.InputError, match=cause):
        jwnn.fit(TIME, CLEAN, model=Function(function, start), validation=0)
