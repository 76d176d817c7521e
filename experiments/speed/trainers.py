"""Every trainer through `run`, beside a library's form of the same rule."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jwnn
from experiments import report
from experiments.speed import measuring, problems
from experiments.speed.measuring import Case
from jwnn.models import Linear, Radial, Ridge

ROWS, INPUTS, UNITS, EPOCHS = 20_000, 5, 30, 10
NETWORKS = {"k-means": Radial(units=UNITS), "optax": Ridge(units=UNITS)}  # the rest train a line
SETTINGS = {"optax": {"epochs": EPOCHS, "loss": "squared"}, "k-means": {"loss": "squared"}}


def problem(name: str) -> problems.Table:
    outliers = 0.1 if name in ("least-squares", "levenberg-marquardt") else 0  # as the peer allows
    return problems.table(ROWS, INPUTS, outliers, straight=name not in NETWORKS)


def train(name: str) -> measuring.Timing:
    data, model = problem(name), NETWORKS.get(name, Linear())
    trainer = jwnn.trainers.Trainer.named(name, **SETTINGS.get(name, {}))
    with jax.enable_x64():
        params = model.init(jax.random.key(0), data.X)
        predict = jax.vmap(model.apply, (None, 0))
        case = Case(
            lambda: jwnn.run(model, trainer, params, data.X, data.y),
            lambda result: data.error(predict(result.params, data.unseen)),
        )
        return measuring.timed(case, 3)


def peers() -> dict[str, tuple[str, Callable[[problems.Table], Case]]]:
    from padasip import filters
    from sklearn.cluster import KMeans
    from sklearn.linear_model import HuberRegressor, LinearRegression
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    def estimator(made: Any) -> Callable[[problems.Table], Case]:
        return lambda data: data.case(made.fit)

    def adaptive(kind: Any, **settings: float) -> Callable[[problems.Table], Case]:
        def weights(data: problems.Table) -> np.ndarray:
            return kind(INPUTS, w="zeros", **settings).run(data.y, data.X)[2][-1]

        return lambda data: Case(lambda: weights(data), lambda w: data.error(data.unseen @ w))

    bells = FunctionTransformer(lambda distances: np.exp(-(distances**2) / 2))
    radial = make_pipeline(KMeans(UNITS, max_iter=25, random_state=0), bells, LinearRegression())
    adam = MLPRegressor(
        hidden_layer_sizes=UNITS, batch_size=32, learning_rate_init=0.01, max_iter=EPOCHS
    )
    return {
        "least-squares": ("`HuberRegressor`", estimator(HuberRegressor())),
        "levenberg-marquardt": ("`HuberRegressor`", estimator(HuberRegressor())),
        "k-means": ("`KMeans`, least squares", estimator(radial)),
        "optax": ("`MLPRegressor`", estimator(adam.set_params(random_state=0))),
        "constant-step": ("Padasip LMS", adaptive(filters.FilterLMS, mu=0.01)),
        "normalised": ("Padasip NLMS", adaptive(filters.FilterNLMS, mu=0.01)),
        "recursive": ("Padasip RLS", adaptive(filters.FilterRLS, mu=1.0)),
        "sliding-window": ("Padasip RLS, forgetting", adaptive(filters.FilterRLS, mu=0.998)),
    }


def run(write: bool) -> None:
    lines = []
    for name in jwnn.trainers.Trainer.names():
        label, case = peers()[name]
        with warnings.catch_warnings(action="ignore"):  # of convergence
            peer = {label: measuring.timed(case(problem(name)))}
        model = NETWORKS.get(name, Linear()).name
        lines.append([name, model, *measuring.cells(measuring.timed_apart(train, name), peer)])
    text = report.table(["trainer", "model", *measuring.COLUMNS], lines)
    report.publish("speed.md", "trainers", text, write)
