"""Streams: following a change, the cost of a row, and the block form."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from numpy.typing import NDArray

import jwnn
from experiments import report
from experiments.step_speed import blas_loop, fastest
from jwnn.datasets import noisy_ripple, ripple

SEEDS = 10
UNSEEN = noisy_ripple(2000, seed=999)[0]


def other_surface(X: NDArray) -> NDArray:
    return np.sin(3 * X[:, 1]) - X[:, 0] ** 2


def draw(
    rng: np.random.Generator, rows: int, truth: Callable, noise: float
) -> tuple[NDArray, NDArray]:
    """A tenth of the rows are outliers, with a standard deviation of 3."""
    X = rng.uniform(-1, 1, (rows, 2))
    return X, truth(X) + np.where(rng.random(rows) < 0.1, 3, noise) * rng.standard_normal(rows)


def change_ratios(noise: float, seed: int) -> list[float]:
    """After a shift, after a new function, and without a change: each error over its yardstick."""
    rng = np.random.default_rng(seed)
    one_pass = partial(jwnn.fit, trainer="recursive", units=15, validation=0, seed=seed)

    def error(fitted: jwnn.Fitted, truth: Callable) -> float:
        return jwnn.metrics.rmse(truth(UNSEEN), fitted.predict(UNSEEN))

    def shifted(X: NDArray) -> NDArray:
        return ripple(X) + 50 * noise

    X, y = draw(rng, 20_000, ripple, noise)
    settled = jwnn.stream(2, units=15, seed=seed).update(X[:5000], y[:5000])
    new = draw(rng, 500, other_surface, noise)
    return [
        error(settled.update(*draw(rng, 500, shifted, noise)), shifted) / error(settled, ripple),
        error(settled.update(*new), other_surface) / error(one_pass(*new), other_surface),
        error(settled.update(X[5000:], y[5000:]), ripple) / error(one_pass(X, y), ripple),
    ]


def changes() -> str:
    rows = []
    for noise in (0.6, 0.1, 0.02):
        ratios = np.transpose([change_ratios(noise, seed) for seed in range(SEEDS)])
        rows.append([noise, *(f"{own.mean():.2f} (at most {own.max():.2f})" for own in ratios)])
    return report.table(["σ", "level shift", "new function", "no change"], rows)


def row_costs(units: int, beta: float) -> list[object]:
    X, y = noisy_ripple(3000, beta)
    model = jwnn.models.Elliptical(units=units)
    fitted = jwnn.stream(2, model=model).update(X, y)
    params = jax.device_get(model.init(jax.random.key(0), X))

    def singly(method: str, rows: int = 100) -> None:
        learner = fitted
        for row in range(rows):
            after = getattr(learner, method)(X[row : row + 1], y[row : row + 1])
            learner = after if method == "update" else after[0]

    works = [partial(singly, "update"), partial(singly, "observe"), partial(fitted.observe, X, y)]
    works.append(partial(blas_loop, params, X[:200], y[:200]))
    micro = np.min([fastest(works) for _ in range(3)], 0) * 1e6 / [100, 100, len(X), 200]
    return [units, *(f"{time:.1f}" for time in micro)]


def blocks() -> str:
    predict, rows = (
        jax.jit(lambda model, params: jax.vmap(model.apply, (None, 0))(params, UNSEEN)),
        [],
    )
    for units, beta in ((15, 1.0), (45, 0.4)):
        model, errors = jwnn.models.Elliptical(units=units), []
        start = jax.jit(model.init)
        for seed in range(40):
            X, y = noisy_ripple(beta=beta, seed=seed)
            trainers = (jwnn.trainers.Recursive(block=block) for block in (1, 16))
            runs = (jwnn.run(model, one, start(jax.random.key(seed), X), X, y) for one in trainers)
            errors.append(
                [
                    jwnn.metrics.rmse(ripple(UNSEEN, beta), predict(model, run.params))
                    for run in runs
                ]
            )
        exact, block = np.transpose(errors)
        rows.append(
            [
                units,
                report.spread(exact),
                report.spread(block),
                f"{block.mean() / exact.mean():.3f}",
            ]
        )
    return report.table(["units", "exact", "blocks of 16", "ratio"], rows)


def main() -> None:
    options = report.options(__doc__).parse_args()
    publish = partial(report.publish, "streams.md", write=options.write)
    publish("changes", changes())
    header = [
        "units",
        "`update`, one row",
        "`observe`, one row",
        "many rows a call",
        "NumPy on BLAS",
    ]
    costs = report.table(header, [row_costs(15, 1.0), row_costs(45, 0.4)])
    publish("row", f"{costs}\n\nOn {report.machine()}.")
    with jax.enable_x64():
        publish("blocks", blocks())


if __name__ == "__main__":
    main()
