"""Deferred downdates, padding, the square root, blocks and fusing each equal `Recursive.step`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from jwnn.loop import is_fusable
from jwnn.losses import Huber, Welsch
from jwnn.models import Elliptical, Linear
from jwnn.models.vector import Flat
from jwnn.scales import Fixed
from jwnn.trainers import Recursive

ROWS = 43  # so that the last downdates are still waiting, and the last block is not full


@jax.jit
def plainly(model, trainer, params, X, y, weights):
    flat = Flat(model, params)

    def learn(carry, sample):
        (before, P, noise, seen), (x, y, weight) = carry, sample
        theta, (predicted, jacobian) = before, flat.linearize(before, x)
        for k, g in enumerate(jacobian):
            e = y[k] - predicted[k] - g @ (theta - before)
            theta, P = trainer.step(theta, P, g, e, noise[k], weight)
        return (
            theta,
            P,
            trainer.scale.follow(noise, y - predicted, weight, seen),
            seen + weight,
        ), None

    P = trainer.prior_variance * jnp.eye(flat.size)
    start = flat.flatten(params), P, trainer.scale.start(y), 0.0
    return jax.lax.scan(learn, start, (X, y, weights))[0][:2]


def assert_equals_the_plain_step(model, trainer, outputs, dtype=np.float64, run=jwnn.run, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (ROWS, 2))
    y, weights = (
        np.sin(2 * X[:, :outputs]) + 0.1 * rng.standard_t(2, (ROWS, outputs)),
        rng.integers(0, 3, ROWS) * 1.0,
    )
    with jax.enable_x64():
        shapes = jax.eval_shape(model.init, jax.random.key(0), X, y)
        params = jax.tree.map(lambda leaf: rng.uniform(0.1, 0.6, leaf.shape), shapes)
        theta, P = plainly(model, trainer, params, X, y, weights)
        found = run(model, trainer, params, X.astype(dtype), y, weights=weights)
        tolerance = 1e-10 if dtype == np.float64 else 2e-4
        np.testing.assert_allclose(Flat(model, params).flatten(found.params), theta, atol=tolerance)
        np.testing.assert_allclose(found.state.covariance, P, atol=tolerance)


def test_the_plain_step_is_the_published_one(x64):
    rng = np.random.default_rng(0)
    theta, g, root = rng.normal(size=3), rng.normal(size=3), rng.normal(size=(3, 3))
    P, e, omega = root @ root.T, 0.8, np.exp(-(0.4**2))
    for form, h in ("weight", omega), ("curvature", omega * (1 - e**2 / 2)):
        trainer, denominator = (
            Recursive(loss=Welsch(2.0), scale=Fixed(), form=form),
            1 + h * g @ P @ g,
        )
        found = trainer.step(*map(jnp.asarray, (theta, P, g, e, 1.0, 1.0)))
        np.testing.assert_allclose(found[0], theta + P @ g * omega * e / denominator)
        np.testing.assert_allclose(found[1], P - h * np.outer(P @ g, g @ P) / denominator)


@given(seed=st.integers(0, 999), c=st.floats(0.5, 5), forgetting=st.floats(0.95, 1))
def test_deferred_padded_and_fused_together(seed, c, forgetting):
    trainer = Recursive(loss=Huber(c), prior_variance=0.1, forgetting=forgetting)
    assert is_fusable(Elliptical(), trainer) == (jax.default_backend() == "cpu")
    assert_equals_the_plain_step(Elliptical(units=2), trainer, 1, seed=seed)


def test_deferred_and_padded_without_fusing_for_several_outputs():
    unfused = jax.jit(jwnn.run)  # inside a transformation
    assert_equals_the_plain_step(Elliptical(units=2), Recursive(prior_variance=0.1), 2, run=unfused)


def test_the_square_root_in_float32():
    assert_equals_the_plain_step(Elliptical(units=2), Recursive(prior_variance=0.1), 1, np.float32)


@pytest.mark.parametrize(("outputs", "dtype"), [(1, np.float64), (2, np.float32)])
def test_blocks_for_a_model_that_is_linear_in_its_parameters(outputs, dtype):
    assert_equals_the_plain_step(Linear(), Recursive(block=8), outputs, dtype)
