"""The default fit on small, noisy tables, beside ridge regression and a tuned SVR."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes

import jwnn
from experiments import report
from experiments.accuracy.table_peers import ridge, svr

SPLITS = range(10)


def diabetes(rng: np.random.Generator) -> tuple[NDArray, NDArray, int]:
    X, y = load_diabetes(return_X_y=True)
    order = rng.permutation(len(y))
    return X[order], y[order], int(0.8 * len(y))


def linear(rows: int, rng: np.random.Generator) -> tuple[NDArray, NDArray, int]:
    """Ten inputs, of which four matter, and noise of 1."""
    X = rng.normal(size=(rows + 2000, 10))
    return X, X[:, :4] @ rng.normal(size=4) + rng.normal(size=len(X)), rows


def compare(name: str, draw: Callable) -> list[str]:
    def errors(seed: int) -> list[float]:
        X, y, rows = draw(np.random.default_rng(seed))
        X = pd.DataFrame(X).add_prefix("x")
        fits = [fit(X[:rows], y[:rows]) for fit in (ridge().fit, svr().fit, jwnn.fit)]
        return [jwnn.metrics.rmse(y[rows:], fitted.predict(X[rows:])) for fitted in fits]

    means = np.mean([errors(seed) for seed in SPLITS], axis=0)
    return [name, *(f"{mean:.4g}" for mean in means), f"{means[2] / means[:2].min():.3f}"]


def main() -> None:
    write = report.options(__doc__).parse_args().write
    problems = {f"linear, {rows} rows": partial(linear, rows) for rows in (50, 100, 400)}
    rows = [compare(name, draw) for name, draw in ({"diabetes": diabetes} | problems).items()]
    text = report.table(["", "ridge", "SVR", "jwnn", "jwnn / better peer"], rows)
    report.publish("results.md", "small", text, write)


if __name__ == "__main__":
    main()
