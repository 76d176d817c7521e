"""Each fast path gives what the plain one does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jwnn
from jwnn._support import compiling
from jwnn.loop import is_fusable
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.models import Elliptical, Linear, Model, Probabilities, Radial, Ridge, Tensor
from jwnn.models.predicting import predict
from jwnn.models.vector import Flat
from jwnn.models.views import Warped
from jwnn.scales import median_scale
from jwnn.selection.runs import size_for
from jwnn.selection.view import fit_warp
from jwnn.trainers import LevenbergMarquardt, Recursive
from jwnn.trainers.normal_equations import normal_equations


def shaken(model, X, y=None):
    """Parameters with no zero among them."""
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(model.init, jax.random.key(0), X, y)
    return jax.tree.map(lambda leaf: rng.uniform(0.1, 0.6, leaf.shape), shapes)


@pytest.mark.parametrize(
    ("model", "inputs", "outputs"),
    [
        (Elliptical(units=3), 2, ()),
        (Elliptical(units=3, order=1, linear=True), 3, (2,)),
        (Elliptical(units=2, rank=2), 6, (2,)),
        (Tensor(units=2), 4, ()),
        (Probabilities(Ridge(units=30)), 4, (3,)),
        (Ridge(units=3) + Radial(units=2) + Linear(), 5, (3,)),
    ],
)
def test_normal_equations_are_those_of_the_whole_jacobian(x64, model, inputs, outputs):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (400, inputs))
    params = shaken(model, X, np.zeros((400, *outputs)))
    flat = Flat(model, params)
    theta = flat.flatten(params)
    J = np.asarray(jax.jit(jax.jacfwd(flat.predict))(theta, X))
    errors, weights = rng.uniform(0, 1, (2, *J.shape[:2]))
    weights[100:300] = 0  # whole chunks, which are skipped
    found = jax.jit(normal_equations, static_argnums=0)(flat, theta, X, errors, weights)
    np.testing.assert_allclose(found[0], np.einsum("rki,rk,rkj->ij", J, weights, J), atol=1e-10)
    np.testing.assert_allclose(found[1], np.einsum("rki,rk->i", J, weights * errors), atol=1e-10)


@pytest.mark.parametrize("inputs", [1, 2, 3, 4])
def test_a_triangular_shape_is_read_row_by_row(x64, inputs):
    model, x = Elliptical(units=1), np.linspace(-1, 0.5, inputs)
    params = shaken(model, x[None])
    unit = jax.tree.map(lambda array: array[..., 0], params["units"])
    L = np.zeros((inputs, inputs))
    L[np.tril_indices(inputs)] = unit["shapes"]
    A = np.sum((L @ (x - unit["centres"])) ** 2)
    expected = params["bias"] + unit["weights"] * (1 - A) * np.exp(-A)
    assert model.apply(params, jnp.asarray(x)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("rows", [0, 1, 2, 64, 65, 2049, 140_001])
def test_any_number_of_rows_is_predicted_in_order_and_in_float64(rows):
    X = np.random.default_rng(rows).normal(size=(rows, 2))
    params = {"bias": np.array(1e9), "linear": np.array([2.0, -3.0])}
    expected = 1e9 + X @ params["linear"][:, None]
    np.testing.assert_allclose(predict(Linear(), params, X), expected, rtol=1e-15)


def test_warped_inputs_have_the_same_gradients_by_rows(x64):
    X = np.random.default_rng(0).lognormal(size=(20, 3))
    model = Warped(Ridge(units=2), columns=(1,))
    warp = {name: np.full(1, value) for name, value in fit_warp(X[:, 1])._asdict().items()}
    params = {"inner": shaken(model.inner, np.ones((9, 4))), "fixed": warp}
    flat = Flat(model, params)
    by_rows, plain = (
        jax.jit(way)(flat.flatten(params), X) for way in (flat.gradients, jax.jacfwd(flat.predict))
    )
    np.testing.assert_allclose(by_rows.T, plain[:, 0], atol=1e-12)


def test_a_prediction_follows_parameters_that_were_changed_in_place():
    params, x = {"bias": np.array(0.0), "linear": np.ones(2)}, np.ones((1, 2))
    assert predict(Linear(), params, x) == 2
    params["linear"][0] = 5
    assert predict(Linear(), params, x) == 6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(0, 3)), min_size=9, max_size=9))
def test_the_median_by_bits_is_the_weighted_median(dtype, pairs):
    residuals, weights = np.round(np.array([(1.5, 1), *pairs]), 6).astype(dtype).T[..., None]
    expected = np.quantile(np.abs(residuals), 0.5, 0, weights=weights, method="inverted_cdf")
    with jax.enable_x64():
        found = np.asarray(jax.jit(median_scale)(residuals, weights))
    assert found * MEDIAN_OF_NORMAL == pytest.approx(expected, rel=1e-6)


@given(st.integers(1, 10**7))
def test_padding_is_bounded(rows):
    assert rows <= size_for(LevenbergMarquardt(), rows) <= max(384, 2 * rows)
    assert rows <= size_for(Recursive(), rows) <= rows + max(64, rows / 8)


def test_run_works_inside_a_users_jit_with_constant_arguments():
    X, y = jwnn.datasets.noisy_ripple(64)
    params = Linear().init(jax.random.key(0), X)

    def bias():
        return jwnn.run(Linear(), Recursive(), params, X, y).params["bias"]

    np.testing.assert_allclose(jax.jit(bias)(), bias(), rtol=1e-4)


def test_a_plain_call_is_fused_and_one_inside_a_transformation_is_not():
    assert compiling.can_fuse() == (jax.default_backend() == "cpu")
    assert not jax.jit(lambda: compiling.can_fuse())()


def test_a_users_class_that_xla_cannot_fuse_trains_without_being_told_so(monkeypatch):
    monkeypatch.setattr(Model, "registry", dict(Model.registry))

    class Sorting(Ridge):
        idle: float = 1.0

        def unit(self, unit, x):
            return super().unit(unit, jnp.sort(x)) + jnp.where(False, self.idle, 0)

    class Asking(Ridge):
        fusable = True

    model, (X, y) = Linear() + Sorting(units=3), jwnn.datasets.noisy_ripple(50)
    assert not is_fusable(model, Recursive())
    assert is_fusable(Linear() + Asking(), Recursive()) == compiling.can_fuse()
    assert jwnn.run(model, Recursive(), shaken(model, X), X, y).status == jwnn.Status.OK
