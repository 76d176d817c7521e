"""Bodyanskiy, Vynokurova and Lamonova (2006): the double wavelet neuron on a chaotic map."""

import itertools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jwnn
from experiments import report
from jwnn import metrics
from jwnn.models import DoubleNeuron, Function, Neuron, Radial
from jwnn.models.base import FIXED
from jwnn.models.synapses import randomised
from jwnn.models.vector import Flat
from jwnn.plots import canvas
from jwnn.scales import Fixed
from jwnn.trainers import (
    ConstantStep,
    LeastSquares,
    LevenbergMarquardt,
    Normalised,
    Optax,
    Recursive,
)

PAGE = "papers/double_neuron.md"
SEEDS = range(5)
LAGS, TRAINING, TEST = 5, 10_000, 500
_X, _y = jwnn.datasets.lagged(jwnn.datasets.chaotic_map(LAGS + TRAINING + TEST), LAGS)
X, y, X_TEST, Y_TEST = _X[:TRAINING], _y[:TRAINING], _X[TRAINING:], _y[TRAINING:]

SYNAPSE = {"units": 20, "levels": 3, "wavelet": "polywog1", "reach": 1.3, "width": 0.8}
DOUBLE = DoubleNeuron(**SYNAPSE, output_units=5, output_reach=1.0, output_width=20.0)
RADIAL = Radial(units=99, isotropic=True)
RULES = Normalised(forgetting=0.99, epochs=10)
GAUSS_NEWTON = LevenbergMarquardt(loss="squared", prior=None, convex_epochs=0, epochs=60)

PUBLISHED = {
    "double neuron, (11) and (15)": "0.0078, 1, 99.8 %",
    "neuron, constant step": "0.0101, 0.98, 98.8 %",
    "radial, recursive least squares": "0.5774, 0.4883, 55.2 %",
    "perceptron, gradient": "0.6132, 0.5882, 75.5 %",
}


@jax.jit
def predict(model, params, X):
    return jax.vmap(model.apply, (None, 0))(params, X)


def moved(bank, moves):
    """`bank` with each wavelet shifted by `moves[0]` dilations, and stretched by exp(moves[1])."""
    shifts, dilations = bank[FIXED]["shifts"], bank[FIXED]["dilations"]
    shifts, dilations = shifts + dilations * moves[0], dilations * jnp.exp(moves[1])
    return bank | {FIXED: {"shifts": shifts, "dilations": dilations}}


def start_double(seed, moves=None):
    """Every weight uniform in ±0.1, as in the paper."""
    inner, outer = jax.random.split(jax.random.key(seed))
    params = DOUBLE.init(inner, X, y)
    params["outer"] = randomised(outer, params["outer"], 0.1)
    return {name: moved(params[name], moves[name]) for name in params} if moves else params


def choose_placement(steps=80):
    """The moves that leave the least training error, found by differentiating through `run`.

    One epoch with steps ten times as long stands in for the ten. Every step draws new weights,
    so that the placement suits no start in particular.
    """

    def log_error(moves, seed):
        trainer = RULES.replace(forgetting=0.9, epochs=1)
        params = jwnn.run(DOUBLE, trainer, start_double(seed, moves), X, y).params
        return jnp.log(jnp.mean((y - predict(DOUBLE, params, X)) ** 2))

    adam = optax.adam(optax.cosine_decay_schedule(0.08, steps), b1=0.6, b2=0.9)
    optimiser = optax.chain(optax.clip_by_global_norm(2.0), adam)

    @jax.jit
    def improve(moves, state, seed):
        updates, state = optimiser.update(jax.grad(log_error)(moves, seed), state)
        return optax.apply_updates(moves, updates), state

    banks = start_double(0).items()
    moves = {name: jnp.zeros((2, *bank[FIXED]["shifts"].shape)) for name, bank in banks}
    state = optimiser.init(moves)
    for step in range(steps):
        moves, state = improve(moves, state, 1000 + step)
    return moves


def radial_readout(seed):
    """99 Gaussians placed by k-means, and a bias: only these 100 weights are trained."""
    params = RADIAL.init(jax.random.key(seed), X, y)
    weights = params["units"].pop("weights")
    return {"bias": params["bias"], "weights": weights, FIXED: params["units"]}


def radial(params, x):
    units = params[FIXED] | {"weights": params["weights"]}
    return RADIAL.apply({"bias": params["bias"], "units": units}, x)


def perceptron(params, x):
    hidden = jnp.tanh(params["hidden"] @ x + params["offsets"])
    return params["output"] @ hidden + params["bias"]


def start_perceptron(seed, units=16):
    normal = np.random.default_rng(seed).standard_normal
    hidden, output = normal((units, LAGS)) / (LAGS**0.5 * X.std()), normal(units) / units**0.5
    return {"hidden": hidden, "offsets": normal(units) / 2, "output": output, "bias": 0.0}


def best_on_training_rows(model, setups):
    """The pair of a trainer and a start that leaves the least training error from seed 0."""

    def error(setup):
        trainer, start = setup
        params = jwnn.run(model, trainer, start(0), X, y).params
        return np.nan_to_num(metrics.rmse(y, predict(model, params, X)), nan=np.inf)

    return min(setups, key=error)


def gauss_newton_model():
    """One even level of wavelets, placed where least squares fits a single neuron best.

    Gauss–Newton does not mind nearly dependent wavelets, which slow the gradient rules.
    """

    def error(placement):
        neuron = Neuron(**SYNAPSE | placement)
        solve = LeastSquares(loss="squared", epochs=2)
        params = jwnn.run(neuron, solve, neuron.init(jax.random.key(0), X), X, y).params
        return metrics.rmse(y, predict(neuron, params, X))

    grid = itertools.product((0.8, 0.9, 1.0, 1.1), (1.2, 1.4, 1.6, 1.8))
    placements = ({"levels": 1, "reach": reach, "width": width} for reach, width in grid)
    return DOUBLE.replace(**min(placements, key=error), output_width=100.0)


def contenders(moves):
    """Each row of the table: a model, its trainer, and its start as a function of the seed."""
    neuron, even = Neuron(**SYNAPSE), gauss_newton_model()
    readout = Function(radial, radial_readout(0))
    network = Function(perceptron, start_perceptron(0))

    def placed(seed):
        return start_double(seed, moves)

    def start_neuron(seed):
        return moved(neuron.init(jax.random.key(seed), X, y), moves["inner"])

    def widened(factor):
        def start(seed):
            params = radial_readout(seed)
            params[FIXED]["inverse_widths"] /= factor
            return params

        return start

    steps = [ConstantStep(learning_rate=rate, epochs=10) for rate in (0.003, 0.01, 0.03, 0.1)]
    rls = Recursive(loss="squared", scale=Fixed(1.0), prior_variance=1e10)
    adam = optax.adam(optax.cosine_decay_schedule(0.02, 100 * -(-TRAINING // 32)))
    return {
        "double neuron, (11) and (15)": (DOUBLE, RULES, placed),
        "neuron, constant step": (
            neuron,
            *best_on_training_rows(neuron, [(step, start_neuron) for step in steps]),
        ),
        "radial, recursive least squares": (
            readout,
            *best_on_training_rows(readout, [(rls, widened(f)) for f in (0.35, 0.5, 0.7, 1, 1.4)]),
        ),
        "perceptron, gradient": (
            network,
            Optax(optimiser=adam, loss="squared", epochs=100, batch_size=32),
            start_perceptron,
        ),
        "double neuron, (11) and (15), even placement": (DOUBLE, RULES, start_double),
        "double neuron, Gauss–Newton": (
            even,
            GAUSS_NEWTON,
            lambda seed: even.init(jax.random.key(seed), X),
        ),
    }


def scores(predictions):
    """RMSE, Wegstrecke and Trefferquote, over one row of test predictions for each seed."""

    def over_seeds(metric):
        return np.array([metric(Y_TEST, predicted) for predicted in predictions])

    return [
        report.spread(over_seeds(metrics.rmse), 2),
        f"{over_seeds(metrics.wegstrecke).mean():.4f}",
        f"{100 * over_seeds(metrics.trefferquote).mean():.1f} %",
    ]


def default_row(name):
    fitted = jwnn.fit(X[:3000], y[:3000], model=name)
    error = metrics.rmse(Y_TEST, fitted.predict(X_TEST))
    return [f"`{name}`", fitted.summary.parameters, f"{error:.1g}"]


def draw(predicted, curves):
    figure, (series, errors, learning) = canvas.panels(3)
    series.plot(Y_TEST[:60], "o", color=canvas.DATA, label="map")
    series.plot(predicted[:60], color=canvas.MODEL, label="double neuron")
    series.set(xlabel="test step", ylabel="x", title="One step ahead", ylim=(-3.4, 4.4))
    series.legend(ncols=2, loc="upper center")
    errors.plot(Y_TEST - predicted, color=canvas.MODEL, linewidth=0.7)
    errors.set(xlabel="test step", title="Its error")
    for name, curve in curves.items():
        means = np.reshape(curve, (-1, 1000)).mean(1)
        learning.semilogy(np.arange(1, len(means) + 1) * 1000 / TRAINING, means, label=name)
    learning.set(xlabel="epoch", ylabel="mean absolute error", title="Learning")
    learning.legend(fontsize="small")
    canvas.save(figure, report.DOCS / "figures" / "double_neuron.png")


def main(data: Path | None, write: bool) -> None:
    rows, predictions, curves = [], {}, {}
    with jax.enable_x64():
        for name, (model, trainer, start) in contenders(choose_placement()).items():
            runs = [jwnn.run(model, trainer, start(seed), X, y, curve=True) for seed in SEEDS]
            predictions[name] = [np.asarray(predict(model, run.params, X_TEST)) for run in runs]
            size = Flat(model, runs[0].params).size
            rows.append([name, size, *scores(predictions[name]), PUBLISHED.get(name, "")])
            if isinstance(trainer, Normalised | ConstantStep):
                curves[name] = np.asarray(runs[0].curve)
    header = ["Network", "Parameters", "RMSE", "Wegstrecke", "Trefferquote", "Published"]
    report.publish(PAGE, "table", report.table(header, rows), write)
    defaults = map(default_row, ("neuron", "double-neuron"))
    report.publish(PAGE, "defaults", report.table(["Model", "Parameters", "RMSE"], defaults), write)
    if write:
        draw(predictions["double neuron, (11) and (15)"][0], curves)


if __name__ == "__main__":
    main(**vars(report.options(__doc__).parse_args()))
