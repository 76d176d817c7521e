import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from jwnn.datasets import noisy_ripple, ripple
from jwnn.losses import Huber, Squared, Welsch
from jwnn.models import Elliptical, Linear
from jwnn.models.vector import Flat
from jwnn.scales import Fixed
from jwnn.trainers import Growth, PublishedGrowth, Recursive

KEY = jax.random.key(0)
MODEL = Elliptical(units=4)
X, Y = noisy_ripple(203)


def start(model=MODEL, X=X, y=None):
    return jax.jit(model.init)(KEY, X, y)


def vector(params, model=MODEL):
    return np.asarray(Flat(model, params).flatten(params))


def error(model, params, truth):
    unseen = noisy_ripple(2000, seed=99)[0]
    return jwnn.metrics.rmse(truth(unseen), jax.vmap(model.apply, (None, 0))(params, unseen))


def by_hand(theta, x):
    """Equations (3) and (4), and their gradient."""
    t1, t2, a, b, c, w = theta[1:].reshape(6, -1)
    d1, d2 = x[0] - t1, x[1] - t2
    z1, z2 = a * d1, b * d1 + c * d2
    A = z1**2 + z2**2
    psi, s = (1 - A) * np.exp(-A), 2 * w * (A - 2) * np.exp(-A)
    g = [[1], -s * (z1 * a + z2 * b), -s * z2 * c, s * z1 * d1, s * z2 * d1, s * z2 * d2, psi]
    return theta[0] + w @ psi, np.concatenate(g)


@pytest.mark.parametrize(("form", "p0"), [("weight", 1.0), ("curvature", 0.05)])
def test_step_equals_the_papers_equations(x64, form, p0):
    theta = vector(start())
    P = p0 * np.eye(len(theta))
    for x, y in zip(X, Y, strict=True):
        f, g = by_hand(theta, x)
        e = y - f
        omega = np.exp(-((e / 2) ** 2))
        h = omega if form == "weight" else omega * (1 - e**2 / 2)
        theta = theta + P @ g * (omega * e) / (1 + h * g @ P @ g)
        P = P - h * np.outer(P @ g, g @ P) / (1 + h * g @ P @ g)
    trainer = Recursive(loss=Welsch(2), scale=Fixed(1), prior_variance=p0, form=form)
    result = jwnn.run(MODEL, trainer, start(), X, Y)
    np.testing.assert_allclose(vector(result.params), theta, rtol=0, atol=1e-9)
    np.testing.assert_allclose(result.state.covariance, P, rtol=0, atol=1e-9)


def test_squared_loss_on_a_linear_model_is_weighted_ridge_regression(x64):
    y, weights = np.column_stack([Y, X[:, 0] - Y]), np.arange(len(X)) % 3
    trainer = Recursive(loss=Squared(), scale=Fixed(1), prior_variance=0.25)
    params = jwnn.run(Linear(), trainer, start(Linear(), X, y), X, y, weights=weights).params
    A, b = np.repeat(np.column_stack([np.ones(len(X)), X]), weights, 0), np.repeat(y, weights, 0)
    expected = np.linalg.solve(A.T @ A + 4 * np.eye(3), A.T @ b)
    np.testing.assert_allclose(
        np.vstack([params["bias"], params["linear"].T]), expected, atol=1e-12
    )


def test_outputs_that_share_units_are_one_joint_update(x64):
    y = np.column_stack([Y, -Y])[:1]
    flat = Flat(MODEL, start(y=y))
    theta = np.random.default_rng(0).normal(size=flat.size)
    f, G = map(np.asarray, flat.linearize(theta, X[0]))
    expected = theta + G.T @ np.linalg.solve(G @ G.T + np.eye(2), y[0] - f)
    trainer = Recursive(loss=Squared(), scale=Fixed(1), prior_variance=1)
    result = jwnn.run(MODEL, trainer, flat.unflatten(theta), X[:1], y)
    np.testing.assert_allclose(vector(result.params), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("beta", "units", "bound"),
    [(1, 15, 0.055), pytest.param(0.4, 45, 0.08, marks=pytest.mark.long)],
)
def test_one_default_pass_is_accurate(beta, units, bound):
    def rmse(seed):
        X, y = noisy_ripple(beta=beta, seed=seed)
        fitted = jwnn.fit(X, y, trainer="recursive", units=units, validation=0, seed=seed)
        return jwnn.metrics.rmse(ripple(X, beta), fitted.predict(X))

    # One seed's error varies by a tenth, so the mean of five would pass or fail by luck.
    assert np.mean([rmse(seed) for seed in range(20)]) <= bound


@given(cut=st.integers(1, len(X) - 1), growth=st.sampled_from([None, PublishedGrowth()]))
def test_chunks_equal_the_whole_and_the_covariance_stays_positive(cut, growth):
    with jax.enable_x64():
        trainer, first = Recursive(growth=growth), np.arange(len(X)) < cut
        params, state = jwnn.run(MODEL, trainer, PARAMS, X, Y, weights=first)[:2]
        chunked = jwnn.run(MODEL, trainer, params, X, Y, state=state, weights=~first)
        whole = jwnn.run(MODEL, trainer, PARAMS, X, Y)
        np.testing.assert_allclose(vector(chunked.params), vector(whole.params), atol=1e-8)
        assert np.linalg.eigvalsh(np.asarray(state.covariance)).min() > 0


PARAMS = jax.device_get(start())


def test_rows_with_nan_or_infinity_are_left_out(x64):
    bad_X, bad_y = X.copy(), Y.copy()
    bad_X[0, 1], bad_X[9, 0], bad_y[5], bad_y[77] = np.nan, np.inf, np.nan, -np.inf
    kept = np.delete(np.arange(len(X)), [0, 5, 9, 77])
    masked = jwnn.run(MODEL, Recursive(), PARAMS, bad_X, bad_y)
    without = jwnn.run(MODEL, Recursive(), PARAMS, X[kept], Y[kept])
    np.testing.assert_allclose(vector(masked.params), vector(without.params), atol=1e-10)


def test_vmap_over_stacked_trainers_equals_each_alone(x64):
    trainers = [Recursive(loss=Huber(c), prior_variance=p) for c, p in [(1.0, 0.3), (2.0, 1.0)]]
    stacked = jax.tree.map(lambda *leaves: jnp.array(leaves), *trainers)
    together = jax.vmap(jwnn.run, (None, 0, None, None, None))(MODEL, stacked, PARAMS, X, Y)
    for index, trainer in enumerate(trainers):
        own = jax.tree.map(lambda leaf, index=index: leaf[index], together.params)
        alone = jwnn.run(MODEL, trainer, PARAMS, X, Y).params
        np.testing.assert_allclose(vector(own), vector(alone), atol=1e-9)


def test_run_is_differentiable(x64):
    def bias(c):
        return jwnn.run(MODEL, Recursive(loss=Welsch(c)), PARAMS, X[:20], Y[:20]).params["bias"]

    np.testing.assert_allclose(jax.grad(bias)(2.0), (bias(2.000001) - bias(1.999999)) / 2e-6, 1e-4)


def test_new_numbers_do_not_compile_again(compiled):
    jwnn.run(MODEL, Recursive(loss=Welsch(1.0)), PARAMS, X, Y)
    compiled.clear()
    for c in (2, 2.5, np.float64(3), np.array(4, np.float32)):
        jwnn.run(MODEL, Recursive(loss=Welsch(c), prior_variance=c), PARAMS, X, Y)
    assert not compiled


def test_the_curve_has_a_point_for_each_step_and_falls(wave):
    trainer = Recursive(epochs=3, shuffle=True)
    curve = jwnn.run(MODEL, trainer, PARAMS, wave.X, wave.y, curve=True).curve
    assert curve.shape == (900,)
    assert curve[-100:].mean() < curve[:20].mean() / 2


def test_divergence_is_a_status_in_run_and_an_error_in_fit():
    trainer = Recursive(loss=Welsch(1), scale=Fixed(1), prior_variance=1000, form="curvature")
    assert jwnn.run(MODEL, trainer, PARAMS, X, Y).status == jwnn.Status.DIVERGED
    with pytest.raises(jwnn.DivergenceError, match="form='weight'"):
        jwnn.fit(*noisy_ripple(2000), trainer=trainer, validation=0)


def test_prior_variance_of_1e8_is_finite_or_says_so():
    result = jwnn.run(MODEL, Recursive(prior_variance=1e8), PARAMS, X, Y)
    assert np.isfinite(vector(result.params)).all() or result.status == jwnn.Status.DIVERGED


def test_first_five_targets_of_1e6_do_no_harm():
    X, y = noisy_ripple(5000)
    spiked, model = np.append(np.full(5, 1e6), y[5:]), Elliptical()
    clean, dirty = (jwnn.run(model, Recursive(), start(model, X), X, t) for t in (y, spiked))
    assert error(model, dirty.params, ripple) < 1.2 * error(model, clean.params, ripple)
    assert dirty.state.noise.item() == pytest.approx(0.65, rel=0.15)


def test_nearly_collinear_rows_in_float32():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 1)) + 1e-4 * rng.normal(size=(100_000, 3))
    y = X.sum(1) + 0.01 * rng.normal(size=len(X))

    def train(dtype):
        with jax.enable_x64():
            trainer = Recursive(prior_variance=1e3)
            result = jwnn.run(Linear(), trainer, start(Linear(), X), X.astype(dtype), y)
        params = jax.device_get(result.params)
        assert params["linear"].dtype == dtype
        return jwnn.metrics.rmse(y, X @ params["linear"] + params["bias"]), result.state

    (single, state), (double, _) = train(np.float32), train(np.float64)
    assert single < 1.1 * double
    assert np.linalg.svd(np.asarray(state.matrix, float), compute_uv=False).min() > 0


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("outputs", "block"), [(1, 16), (2, 5)])
def test_blocks_equal_the_exact_step_for_a_linear_model(x64, dtype, outputs, block):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(203, 30)).astype(dtype)
    y, weights = X[:, :outputs] + rng.standard_t(2, (203, outputs)), np.arange(203) % 3
    trainers, params = (Recursive(block=1), Recursive(block=block)), start(Linear(), X, y)
    exact, blocks = (jwnn.run(Linear(), one, params, X, y, weights=weights) for one in trainers)
    for own, expected in zip(
        *(jax.tree.leaves((r.params, r.state.covariance, r.state.noise)) for r in (blocks, exact)),
        strict=True,
    ):
        np.testing.assert_allclose(own, expected, atol=1e4 * np.finfo(dtype).eps)


@pytest.mark.long
def test_blocks_are_as_accurate_as_the_exact_step():
    model = Elliptical()

    def rmse(block, seed):
        X, y = noisy_ripple(seed=seed)
        return error(model, jwnn.run(model, Recursive(block=block), params, X, y).params, ripple)

    params = start(model, noisy_ripple()[0])
    exact, blocks = (np.mean([rmse(block, seed) for seed in range(40)]) for block in (1, 16))
    assert blocks < 1.03 * exact


def test_blocks_refuse_growth():
    with pytest.raises(jwnn.InputError, match="exact step"):
        Recursive(block=16, growth=Growth())


def test_forgetting_of_098_then_50000_identical_rows_does_not_wind_up():
    X, noise = noisy_ripple(54_000)[0], 0.1 * np.random.default_rng(0).standard_normal(54_000)
    X[2000:52_000], noise[2000:52_000] = X[0], 0
    y = np.where(np.arange(len(X)) < 52_000, X[:, 0], X[:, 1]) + noise
    trainer = Recursive(loss=Huber(), scale=Fixed(0.1), forgetting=0.98)
    early, stuck, resumed = (
        jwnn.run(Linear(), trainer, start(Linear()), X, y, weights=np.arange(len(X)) < end)
        for end in (2000, 52_000, 54_000)
    )
    assert np.trace(stuck.state.covariance) < 1.5 * np.trace(early.state.covariance)
    np.testing.assert_allclose(resumed.params["linear"], [0, 1], atol=0.05)


def test_published_growth_adds_the_papers_unit_and_resets_the_covariance(x64):
    trainer = Recursive(scale=Fixed(1), growth=PublishedGrowth(error=1, distance=0.5))
    x = PARAMS["units"]["centres"][None, :, 0] + np.array([[0.0, 0.0], [0.6, 0.8]]) * 2
    result = jwnn.run(MODEL, trainer, PARAMS, x, np.array([0.0, 7.0]))
    added = jax.tree.map(lambda leaf: leaf[..., 1], result.params["units"])
    assert result.state.growth.units == 2
    np.testing.assert_allclose(added["centres"], x[1])
    np.testing.assert_allclose([added["weights"], *added["shapes"]], [7, 0.5, 0, 0.5])
    np.testing.assert_allclose(result.state.covariance, trainer.prior_variance * np.eye(25))


@pytest.mark.long
def test_default_growth_follows_signal_and_not_outliers():
    X, y = noisy_ripple(beta=0.4)
    model, noise = Elliptical(units=45), y - ripple(X, 0.4)

    def grow(rule, y):
        return jwnn.run(model, Recursive(growth=rule), start(model, X), X, y)

    assert grow(PublishedGrowth(), noise).state.growth.units > 30
    assert grow(Growth(), noise).state.growth.units <= 6
    grown = grow(Growth(), y)
    assert 15 < grown.state.growth.units < 45
    assert error(model, grown.params, lambda X: ripple(X, 0.4)) < 0.13


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X, Y[1:], "as many rows"),
        (X[:, :1], Y, "for 2 input"),
        (X[:, [0, 1, 1]], Y, "3 inputs"),
        (X, X, "1 output"),
    ],
)
def test_mismatched_shapes_are_named(X, y, message):
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.run(MODEL, Recursive(), PARAMS, X, y)


@pytest.mark.long
@pytest.mark.parametrize("block", [1, 16])
def test_ten_million_samples_in_float32_stay_finite_positive_and_accurate(block):
    model, trainer, state = Elliptical(), Recursive(block=block), None
    params = start(model)
    for seed in range(100):
        result = jwnn.run(model, trainer, params, *noisy_ripple(100_000, seed=seed), state)
        params, state = result[:2]
    assert result.status == jwnn.Status.OK
    assert state.matrix.dtype == np.float32
    assert np.linalg.svd(np.asarray(state.matrix, float), compute_uv=False).min() > 0
    assert error(model, params, ripple) < 0.02
