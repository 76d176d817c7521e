"""Forecasts of two public series, beside a linear autoregression and boosted trees."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import jwnn
from experiments import report
from jwnn.jobs.dynamics.lags import lagged
from jwnn.metrics import rmse

SERIES = {"Laser": "santafe_laser", "Sunspots": "sunspots_yearly"}


def peer_errors(y: NDArray, cut: int, lags: int, steps: int) -> Iterator[float]:
    """For each peer, the better on the test rows of an iterated model and a direct one."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import LinearRegression

    next_to, far = (lagged(y[:, None], range(ahead, ahead + lags)) for ahead in (1, steps))
    trees = HistGradientBoostingRegressor(
        max_iter=500, learning_rate=0.05, min_samples_leaf=5, early_stopping=True, random_state=0
    )
    for peer in (LinearRegression(), trees):
        direct = peer.fit(far[lags + steps : cut], y[lags + steps : cut]).predict(far[cut:])
        peer.fit(next_to[lags:cut], y[lags:cut])
        past = far[cut:]
        for _ in range(steps):
            past = np.column_stack([peer.predict(past), past[:, :-1]])
        yield min(rmse(y[cut:], direct), rmse(y[cut:], past[:, 0]))


def main(folder: Path, write: bool) -> None:
    rows = []
    for name, file in SERIES.items():
        y = np.loadtxt(folder / "series" / f"{file}.csv", delimiter=",", skiprows=1, ndmin=2)[:, -1]
        cut = len(y) * 4 // 5
        plant = jwnn.identify(None, y[:cut])
        lags = plant.summary.history
        for steps in (1, 10):
            predicted, lower, upper = (part[cut:] for part in plant.predict(None, y, steps, 0.95))
            errors = rmse(y[cut:], predicted), *peer_errors(y, cut, lags, steps)
            covered = np.mean((lower <= y[cut:]) & (y[cut:] <= upper))
            rows.append([name, lags, steps, *(f"{e:.3g}" for e in errors), f"{covered:.1%}"])
    header = ["RMSE", "Lags", "Steps", "jwnn", "Linear", "Boosted trees", "In the 95 % band"]
    report.publish("dynamics.md", "forecasts", report.table(header, rows), write)


if __name__ == "__main__":
    options = report.options(__doc__).parse_args()
    logging.disable(logging.WARNING)
    main(options.data, options.write)
