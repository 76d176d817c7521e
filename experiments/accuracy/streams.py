"""Streams: one pass over five tables, by the protocol of Duran-Martin et al. (2024)."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jwnn
from experiments.accuracy.suite import Case, Figures, Method, Suite

# Their best, with thresholds tuned for each table.
PUBLISHED = {
    "concrete": 0.0894,
    "energy": 0.0429,
    "yacht": 0.043,
    "kin8nm": 0.0885,
    "power": 0.0485,
}
ORDERS = 5


class Stream(NamedTuple):
    name: str
    X: NDArray
    y: NDArray


def _stream(folder: Path, case: Case) -> Stream:
    """A tenth of the rows only sets the scale. A tenth of the other targets become U(−50, 50)."""
    table = pd.read_csv(folder / "regression" / f"{case.name}.csv").to_numpy(float)
    rng = np.random.default_rng(case.split)
    warm_up, rows = np.split(rng.permutation(table), [len(table) // 10])
    rows = (rows - warm_up.min(0)) / np.where(np.ptp(warm_up, 0) > 0, np.ptp(warm_up, 0), 1)
    wild = rng.uniform(-50, 50, len(rows))
    return Stream(case.name, rows[:, :-1], np.where(rng.random(len(rows)) < 0.1, wild, rows[:, -1]))


def _scored(stream: Stream, predicted: NDArray) -> Figures:
    """`predicted` holds the prediction that was made before each row."""
    misses = np.nan_to_num(predicted - stream.y, nan=1e9)
    return {stream.name: {"root median squared error": np.sqrt(np.median(misses**2))}}


def _jwnn(stream: Stream) -> Figures:
    return _scored(stream, jwnn.stream(stream.X.shape[1]).observe(stream.X, stream.y)[1].prediction)


def _running_median(stream: Stream) -> Figures:
    return _scored(stream, pd.Series(stream.y).expanding().median().shift().to_numpy())


def _river(make: Callable[[], Any], stream: Stream) -> Figures:
    model, predicted = make(), []
    for row, target in zip(stream.X.tolist(), stream.y.tolist(), strict=True):
        x = dict(enumerate(row))
        predicted.append(model.predict_one(x) or 0.0)
        model.learn_one(x, target)
    return _scored(stream, np.array(predicted))


def _padasip(kind: type, step_size: float, shape: float, stream: Stream) -> Figures:
    X = np.column_stack([stream.X - 0.5, np.ones(len(stream.X))])
    return _scored(
        stream, kind(n=X.shape[1], w="zeros", mu=step_size, lambd=shape).run(stream.y, X)[0]
    )


def _peers(_: Case) -> dict[str, Method]:
    """Each setting is a peer of its own, so that each table meets the best."""
    from padasip.filters import FilterGMCC, FilterLlncosh
    from river import linear_model, neighbors, optim, preprocessing

    def line(rate: float) -> Any:
        robust = optim.losses.Huber(0.1)
        model = linear_model.LinearRegression(optim.SGD(rate), robust, intercept_lr=rate)
        return preprocessing.StandardScaler() | model

    def nearest() -> Any:
        window = neighbors.LazySearch(window_size=200)
        return neighbors.KNNRegressor(5, window, aggregation_method="median")

    peers = {"River neighbours": partial(_river, nearest)}
    for rate in (0.01, 0.03, 0.1):
        peers[f"River line {rate}"] = partial(_river, partial(line, rate))
        peers[f"padasip GMCC {rate}"] = partial(_padasip, FilterGMCC, rate, 1.0)
    for rate in (0.003, 0.01, 0.03):
        peers[f"padasip log-cosh {rate}"] = partial(_padasip, FilterLlncosh, rate, 10.0)
    return peers


STREAMS = Suite(
    "streams",
    ["root median squared error"],
    "10 % outliers",
    [Case("streams", name, True, order) for name in PUBLISHED for order in range(ORDERS)],
    [Case("streams", name, True) for name in PUBLISHED],
    _stream,
    _jwnn,
    _running_median,
    _peers,
    PUBLISHED,
)
