import jax
import numpy as np
import pytest

import jwnn
from jwnn.models import Elliptical, Linear, Ridge
from jwnn.models.fine import Fine
from jwnn.models.vector import Flat

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))


def shaken(model, outputs=()):
    """A view of the model, and parameters away from their special start."""
    flat = Flat(model, model.init(jax.random.key(0), X, np.zeros((len(X), *outputs))))
    return flat, 0.5 * np.random.default_rng(1).normal(size=flat.size)


@pytest.mark.parametrize("outputs", [(), (2,)])
@pytest.mark.parametrize(
    "model",
    [
        Elliptical(units=3),
        Elliptical(units=3, order=1, linear=True),
        Elliptical(units=3, rank=2),
        Elliptical(units=3, shape="diagonal", order=1),
        Ridge(units=3, wavelet="morlet"),
        Linear() + Ridge(units=2),
        Fine(units=4),
    ],
    ids=lambda model: model.name,
)
def test_jacobian_agrees_with_finite_differences(x64, model, outputs):
    flat, theta = shaken(model, outputs)
    output, jacobian = jax.jit(flat.linearize)(theta, X[0])
    steps, predict = 1e-6 * np.eye(flat.size), jax.jit(jax.vmap(flat.predict, (0, None)))
    differences = (predict(theta + steps, X[:1]) - predict(theta - steps, X[:1]))[:, 0] / 2e-6
    np.testing.assert_allclose(jacobian, differences.T, atol=1e-7)
    np.testing.assert_allclose(output, predict(theta[None], X[:1])[0, 0])
    assert jax.eval_shape(model.apply, flat.unflatten(theta), X[0]).shape == outputs


def test_order_one_is_the_papers_formula(x64):
    flat, theta = shaken(Elliptical(units=4, order=1))
    params = jax.device_get(flat.unflatten(theta))
    units, expected = params["units"], params["bias"]
    for i in range(4):
        factor, offset = np.zeros((3, 3)), X[0] - units["centres"][:, i]
        factor[np.tril_indices(3)] = units["shapes"][:, i]
        A = offset @ factor.T @ factor @ offset
        weight = units["weights"][i] + units["slopes"][:, i] @ X[0]
        expected = expected + weight * (1 - A) * np.exp(-A)
    assert flat.model.apply(params, X[0]) == pytest.approx(expected)


@pytest.mark.parametrize("inputs", [np.ones((1, 2)), np.where(X > 2, np.nan, X), X[:, 0]])
def test_starts_are_finite_on_odd_inputs(inputs):
    params = jax.jit(Elliptical(units=5).init)(jax.random.key(0), inputs)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params))


@pytest.mark.parametrize(
    "settings", [{"units": 0}, {"order": 2}, {"shape": "round"}, {"shape": "diagonal", "rank": 1}]
)
def test_bad_structures_are_refused(settings):
    with pytest.raises(jwnn.InputError, match=next(iter(settings))):
        Elliptical(**settings)
