from functools import partial

import jax
import numpy as np
import optax
import pytest

import jwnn
from jwnn.models import Linear
from jwnn.scales import Fixed
from jwnn.trainers import Optax

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
Y = X @ [1.0, -2.0] + 0.5 + 0.05 * RNG.normal(size=200)
START = {"bias": np.zeros(()), "linear": np.zeros(2)}


def test_it_equals_a_plain_optax_loop_and_skips_weightless_rows(x64):
    trainer = Optax(epochs=2, shuffle=False, batch_size=50, loss="squared", scale=Fixed(3.0))
    weights = 1.0 * (np.arange(200) % 2)
    result = jwnn.run(Linear(), trainer, START, X, Y, weights=weights)

    adam, theta = optax.adam(0.01), np.zeros(3)
    state = adam.init(theta)
    for rows in np.tile(np.flatnonzero(weights), 2).reshape(4, 50):
        design = np.c_[X[rows], np.ones(50)]
        with jax.numpy_dtype_promotion("standard"):
            updates, state = adam.update(design.T @ (design @ theta - Y[rows]) / 50, state)
        theta = theta + np.asarray(updates)
    np.testing.assert_allclose(np.append(result.params["linear"], result.params["bias"]), theta)


@pytest.mark.parametrize("optimiser", ["adam", partial(optax.sgd, momentum=0.9), optax.adamw(0.01)])
def test_every_way_to_give_an_optimiser_ignores_outliers(optimiser):
    spoilt = Y + 100 * (np.arange(200) % 10 == 0)
    result = jwnn.run(Linear(), Optax(optimiser=optimiser), START, X, spoilt)
    np.testing.assert_allclose(result.params["linear"], [1, -2], atol=0.03)
    assert result.state.noise < 0.1


def test_an_optimiser_with_a_line_search_works(x64):
    trainer = Optax(optimiser=optax.lbfgs(), epochs=10, batch_size=200, loss="squared")
    result = jwnn.run(Linear(), trainer, START, X, Y)
    assert result.status == jwnn.Status.OK
    np.testing.assert_allclose(result.params["linear"], [1, -2], atol=0.01)


def test_rates_and_spellings_share_one_program_and_fixed_arrays_stay():
    traces = []

    class Counted(Linear, listed=False):
        def apply(self, params, x):
            traces.append(1)
            return super().apply(params, x) * params["fixed"]

    def train(**settings):
        return jwnn.run(Counted(), Optax(epochs=2, **settings), START | {"fixed": 1.0}, X, Y).params

    slow = train(optimiser="adamw")
    traces.clear()
    fast = train(optimiser=optax.adamw, learning_rate=0.1)
    assert not traces
    assert fast["linear"][0] > 3 * slow["linear"][0]
    assert fast["fixed"] == 1


def test_a_named_optimiser_loads_by_itself_and_the_users_own_is_handed_back(tmp_path):
    path, own = tmp_path / "model.npz", Optax(optimiser=optax.adam(0.01))
    fitted = jwnn.fit(X, Y, model="linear", trainer="optax", validation=0)
    assert jwnn.metrics.rmse(Y, fitted.predict(X)) < 0.06
    jwnn.save(fitted, path)
    np.testing.assert_array_equal(jwnn.load(path).predict(X), fitted.predict(X))

    jwnn.save(fitted.replace(trainer=own), path)
    with pytest.raises(jwnn.InputError, match="Hand it back"):
        jwnn.load(path)
    assert jwnn.load(path, trainer=own).trainer.optimiser is own.optimiser


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser": "adamm"}, "Did you mean 'adam"),
        ({"optimiser": "apply_updates"}, "Unknown optimiser"),
        ({"optimiser": 3}, "Expected an Optax optimiser"),
        ({"optimiser": optax.sgd(0.1), "learning_rate": 0.5}, "its own learning rate"),
        ({"learning_rate": optax.constant_schedule(0.1)}, "schedule"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(jwnn.InputError, match=message):
        Optax(**settings)
