"""A table of any shape, and the peers that fit it."""

import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.speed.measuring import Case, Timing, timed


class Table(NamedTuple):
    X: NDArray
    y: NDArray
    unseen: NDArray
    truth: NDArray

    def error(self, predicted: Any) -> float:
        return float(np.sqrt(np.mean((np.ravel(predicted) - self.truth) ** 2)))

    def as_file(self, path: Path) -> str:
        import pandas

        frame = pandas.DataFrame(self.X).add_prefix("x").assign(y=self.y)
        frame.to_csv(path, index=False, float_format="%.6g")
        return str(path)

    def case(self, fit: Callable[[NDArray, NDArray], Any]) -> Case:
        return Case(lambda: fit(self.X, self.y), lambda made: self.error(made.predict(self.unseen)))


def table(rows: int, inputs: int, outliers: float = 0.1, straight: bool = False) -> Table:
    """A smooth function of up to four of the inputs, with noise of 0.1 and outliers of 3."""
    rng = np.random.default_rng(rows + inputs)
    X = rng.uniform(-1, 1, (rows + 2000, inputs))
    a, b, c, d = X[:, np.arange(4) % inputs].T
    truth = a - b / 2 + c / 4 if straight else np.sin(2 * a + b) + c**2 + np.tanh(3 * d) / 2
    noise = np.where(rng.random(rows) < outliers, 3, 0.1) * rng.standard_normal(rows)
    return Table(X[:rows], truth[:rows] + noise, X[rows:], truth[rows:])


def fits() -> dict[str, Callable[[NDArray, NDArray], Any]]:
    """Single fits with no search for settings, which is as fast as these peers get."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.svm import SVR

    trees = HistGradientBoostingRegressor(loss="absolute_error", random_state=0)
    return {"boosted trees": trees.fit, "SVR": SVR().fit, "MLP": MLPRegressor(random_state=0).fit}


@cache
def regressors(rows: int, inputs: int) -> dict[str, Timing]:
    with warnings.catch_warnings(action="ignore"):  # of convergence
        return {name: timed(table(rows, inputs).case(fit), 0) for name, fit in fits().items()}
