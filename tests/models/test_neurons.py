import jax
import numpy as np
import pytest

import jwnn
from experiments.papers import double_neuron as paper
from experiments.papers.double_neuron import predict
from jwnn.datasets import chaotic_map, lagged
from jwnn.metrics import rmse
from jwnn.models import DoubleNeuron, Linear, Neuron
from jwnn.models.vector import Flat
from jwnn.trainers import ConstantStep, LeastSquares, Normalised, Recursive

KEY = jax.random.key(0)
X, Y = lagged(chaotic_map(3505), 5)


def theta(model, params):
    return np.asarray(Flat(model, params).flatten(params))


def test_parameter_counts_are_the_papers():
    sizes = [Flat(m, jax.eval_shape(m.init, KEY, X)).size for m in (Neuron(), DoubleNeuron())]
    assert sizes == [100, 105]


@pytest.mark.parametrize(
    ("model", "outputs"),
    [
        (Neuron(units=6, wavelet="rasp2"), (2,)),
        (DoubleNeuron(units=6, wavelet="b-spline"), ()),
        (DoubleNeuron(units=6, linear=True), (2, 2)),
    ],
)
def test_the_fast_jacobian_is_the_plain_one(x64, model, outputs):
    flat = Flat(model, jax.jit(model.init)(KEY, X[:50], np.zeros((50, *outputs))))
    point = np.random.default_rng(0).uniform(-0.5, 0.5, flat.size)
    output, jacobian = jax.jit(flat.linearize)(point, X[7])
    plain = jax.jit(jax.jacfwd(lambda at: flat.predict(at, X[7:8])[0]))(point)
    np.testing.assert_allclose(output, jax.jit(flat.predict)(point, X[7:8])[0], atol=1e-12)
    np.testing.assert_allclose(jacobian, plain, atol=1e-12)


@pytest.mark.parametrize("trainer", [Normalised(floor=0), ConstantStep(learning_rate=0.02)])
def test_the_rules_are_the_published_ones(x64, trainer):
    model = DoubleNeuron(units=4, output_units=3, levels=1)
    start = jax.jit(model.init)(KEY, X[:40, :2])

    def functions(bank, x):
        z = (x[:, None] - np.asarray(bank["fixed"]["shifts"])) / np.asarray(
            bank["fixed"]["dilations"]
        )
        return np.c_[np.ones(len(x)), (1 - z**2) * np.exp(-(z**2) / 2)]

    def weights(bank):
        return np.c_[bank["constants"], bank["weights"][0]]

    w, w0, gamma, gamma0 = weights(start["inner"]), weights(start["outer"]), 0, 0
    for x, y in zip(X[:40, :2], Y[:40], strict=True):
        phi = functions(start["inner"], x)
        u = np.array([(w * phi).sum()])
        phi0 = functions(start["outer"], u)
        slope = (w0 * functions(start["outer"], u + 1e-20j)).sum().imag / 1e-20
        error = y - (w0 * phi0).sum()
        gamma, gamma0 = 0.99 * gamma + (phi**2).sum(1)[:, None], 0.99 * gamma0 + (phi0**2).sum()
        step, step0 = (1 / gamma, 1 / gamma0) if isinstance(trainer, Normalised) else (0.02, 0.02)
        w, w0 = w + step * error * slope * phi, w0 + step0 * error * phi0

    params = jwnn.run(model, trainer, start, X[:40, :2], Y[:40]).params
    np.testing.assert_allclose(weights(params["inner"]), w, atol=1e-9)
    np.testing.assert_allclose(weights(params["outer"]), w0, atol=1e-9)


@pytest.mark.long
def test_the_floor_keeps_many_synapses_from_overshooting():
    inputs = np.random.default_rng(0).uniform(-1, 1, (300, 60)).astype("f4")
    model = Neuron(units=4)
    start = jax.jit(model.init)(KEY, inputs)
    worst = [
        jwnn.run(
            model, Normalised(floor=floor), start, inputs, inputs[:, 0], curve=True
        ).curve.max()
        for floor in (1, 0)
    ]
    assert worst[0] < 5
    assert worst[1] > 1e3


def test_weightless_rows_change_nothing_and_outputs_learn_apart(x64):
    model, both = Neuron(units=6, linear=True), np.c_[Y, X[:, 0] ** 2][:200]
    weights = np.arange(200) % 2
    start = jax.jit(model.init)(KEY, X, both)
    padded = jwnn.run(model, Normalised(), start, X[:200], both, weights=weights).params
    start = jax.jit(model.init)(KEY, X)
    alone = jwnn.run(model, Normalised(), start, X[1:200:2], Y[1:200:2]).params
    np.testing.assert_allclose(predict(model, padded, X)[:, 0], predict(model, alone, X), atol=1e-9)


def test_a_model_without_synapses_learns_and_a_robust_loss_ignores_spikes():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((3000, 2)).astype("f4")
    y = inputs @ [2, -1] + 0.05 * rng.standard_normal(3000) + 30 * (rng.random(3000) < 0.1)
    errors = {}
    for loss in ("squared", "cauchy"):
        params = jwnn.run(Linear(), Normalised(loss=loss), Linear().init(KEY, inputs), inputs, y)[0]
        errors[loss] = np.abs(theta(Linear(), params) - [0, 2, -1]).max()
    assert errors["cauchy"] < 0.02
    assert errors["squared"] > 1


def test_the_double_neuron_starts_straight_so_that_one_recursive_pass_learns():
    model = DoubleNeuron(units=12)
    params = jwnn.run(model, Recursive(), jax.jit(model.init)(KEY, X), X, Y).params
    assert rmse(Y, predict(model, params, X)) < 0.1 * Y.std()


@pytest.mark.long
def test_least_squares_solves_the_neuron_and_refuses_the_double_one(x64):
    model = Neuron(units=32)
    start = jax.jit(model.init)(KEY, X)
    params = jwnn.run(model, LeastSquares(loss="squared", epochs=3), start, X, Y).params
    assert rmse(Y, predict(model, params, X)) < 0.002
    np.testing.assert_array_equal(params["fixed"]["shifts"], start["fixed"]["shifts"])
    with pytest.raises(jwnn.InputError, match="linear"):
        jwnn.run(DoubleNeuron(), LeastSquares(), jax.jit(DoubleNeuron().init)(KEY, X), X, Y)


@pytest.mark.long
@pytest.mark.parametrize(("name", "published"), [("neuron", 0.0101), ("double-neuron", 0.0078)])
def test_the_defaults_beat_the_published_errors(name, published, tmp_path):
    jwnn.save(jwnn.fit(X[:3000], Y[:3000], model=name, validation=0), tmp_path / "model.npz")
    assert rmse(Y[3000:], jwnn.load(tmp_path / "model.npz").predict(X[3000:])) < published


@pytest.mark.long
def test_the_default_double_neuron_ignores_noise_outliers_and_idle_inputs():
    rng = np.random.default_rng(5)
    inputs = rng.uniform(-1, 1, (1400, 8))
    truth = np.sin(3 * inputs[:, 0]) + inputs[:, 1] ** 2 + inputs[:, 2]
    y = truth + np.where(rng.random(1400) < 0.1, 6, 0.3) * rng.standard_normal(1400)
    fitted = jwnn.fit(inputs[:400], y[:400], model="double-neuron", validation=0)
    assert rmse(truth[400:], fitted.predict(inputs[400:])) < 0.15


def test_constant_and_missing_inputs_leave_the_placement_finite():
    inputs = np.array([[0, 7, 1], [0, 7, np.nan], [0, 7, 3]])
    params = jax.jit(Neuron().init)(KEY, inputs)
    assert np.isfinite(Neuron().apply(params, inputs[0]))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Neuron(units=1), "at least 2"),
        (lambda: DoubleNeuron(output_units=2, linear=True), "output_units.*at least 3"),
        (lambda: Neuron(wavelet="sombrero"), "sombrero"),
        (lambda: Normalised(forgetting=1.5), "forgetting"),
        (lambda: ConstantStep(learning_rate=0), "learning_rate"),
    ],
)
def test_bad_settings_are_refused(build, cause):
    with pytest.raises(jwnn.InputError, match=cause):
        build()


def error_on_the_papers_test_rows(model, trainer, start):
    params = jwnn.run(model, trainer, start, paper.X, paper.y).params
    return rmse(paper.Y_TEST, predict(model, params, paper.X_TEST))


@pytest.mark.long
def test_the_papers_rules_reach_its_error():
    with jax.enable_x64():
        start = paper.start_double(0, paper.choose_placement())
        assert error_on_the_papers_test_rows(paper.DOUBLE, paper.RULES, start) < 0.0078


@pytest.mark.long
def test_gauss_newton_goes_much_further():
    with jax.enable_x64():
        model = paper.gauss_newton_model()
        start = model.init(KEY, paper.X)
        assert error_on_the_papers_test_rows(model, paper.GAUSS_NEWTON, start) < 0.001
