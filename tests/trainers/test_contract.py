"""Every model with every trainer. New ones are picked up from the registries."""

from functools import cache
from itertools import product
from tempfile import TemporaryDirectory

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jwnn
from jwnn.models import Elliptical, Function, Model
from jwnn.trainers import Trainer

X = np.random.default_rng(0).uniform(-1, 1, (128, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2
PHYSICS = Function(lambda p, x: p[0] * jnp.sin(p[1] * x[0]) + p[2], jnp.array([0.5, 1.5, 0.0]))


def small(name):
    model = Model.named(name)
    return model.replace(units=6) if hasattr(model, "units") else model


MODELS = {name: small(name) for name in Model.names()}
MODELS |= {"function": PHYSICS, "function+network": PHYSICS + Elliptical(units=4)}
LINEAR_ONLY = {"least-squares", "sliding-window"}
REFUSED = {
    **{(m, t): "linear" for m in ("double-neuron", "function") for t in LINEAR_ONLY},
    **{(m, "k-means"): "no local units" for m in set(MODELS) - {"elliptical", "radial"}},
}


def is_quick(model, trainer):
    """Each model and each trainer is in a quick pair, and refusals cost nothing."""
    return model == "elliptical" or trainer == "recursive" or (model, trainer) in REFUSED


pairs = pytest.mark.parametrize(
    ("model_name", "trainer_name"),
    [
        pytest.param(*pair, marks=[] if is_quick(*pair) else pytest.mark.long)
        for pair in product(MODELS, Trainer.names())
    ],
)


@pairs
def test_model_with_trainer(x64, model_name, trainer_name):
    model, trainer = MODELS[model_name], Trainer.named(trainer_name)
    trainer = trainer.replace(epochs=min(trainer.epochs, 10))
    params = start(model)
    if reason := REFUSED.get((model_name, trainer_name)):
        with pytest.raises(jwnn.InputError, match=reason):
            jwnn.run(model, trainer, params, X, Y)
        return

    result = jwnn.run(model, trainer, params, X, Y)
    after = predict(model, result.params)
    assert result.status == jwnn.Status.OK
    assert jwnn.metrics.rmse(Y, after) < 0.9 * jwnn.metrics.rmse(Y, predict(model, params))

    mapped = jax.jit(jax.vmap(lambda y: jwnn.run(model, trainer, params, X, y).params))
    first = jax.tree.map(lambda leaf: leaf[0], mapped(np.stack([Y, -Y])))
    np.testing.assert_allclose(predict(model, first), after, atol=1e-5)

    # A model file takes the parts of any job, so one job's shell serves every pair.
    fitted = shell().replace(model=model, trainer=trainer, params=result.params, state=result.state)
    assert_survives_a_file(fitted)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in ("elliptical", "function") else pytest.mark.long)
        for name in MODELS
    ],
)
def test_defaults_work_through_fit_with_outliers(name):
    y = Y + 10 * (np.arange(len(Y)) % 16 == 5)
    fitted = jwnn.fit(X, y, name if name in Model.names() else MODELS[name], validation=0)
    bound = 0.4 if name in ("linear", "function") else 0.05
    assert jwnn.metrics.rmse(Y, fitted.predict(X)) < bound
    lower, upper = fitted.interval(X)
    assert np.mean((lower <= Y) & (upper >= Y)) > 0.85
    assert_survives_a_file(fitted)


@pytest.mark.long
@pairs
def test_pair_through_sweep_and_fit_with_two_targets(model_name, trainer_name):
    if (model_name, trainer_name) in REFUSED:
        pytest.skip("refused, as the core's test shows")
    model, y = MODELS[model_name], Y if "function" in model_name else np.column_stack([Y, 9 * Y])
    table = jwnn.sweep(X, y, model, trainer_name, over={"seed": range(2)}, validation=0.2)
    assert np.all(jwnn.metrics.rmse(y, table.best.predict(X)) < y.std(0))
    assert_survives_a_file(table.best)


@jax.jit
def start(model):
    return model.init(jax.random.key(0), X, Y)


@jax.jit
def predict(model, params):
    return jax.vmap(model.apply, (None, 0))(params, X)


@cache
def shell():
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        return jwnn.fit(X, Y, "linear", "recursive", validation=0)


def assert_survives_a_file(fitted):
    with TemporaryDirectory() as folder:
        jwnn.save(fitted, f"{folder}/model.npz")
        loaded = jwnn.load(f"{folder}/model.npz", model=fitted.model)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
    np.testing.assert_equal(
        jax.tree.leaves(loaded.state), jax.device_get(jax.tree.leaves(fitted.state))
    )
