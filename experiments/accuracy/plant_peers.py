"""A linear ARX model and fastcan's polynomial NARX, each tuned on held-out free-run error."""

import copy
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Record = tuple[NDArray, NDArray]  # u and y, each with a column for each signal
Simulator = Callable[[NDArray, NDArray], NDArray]  # from all of u and the first few y
Family = Callable[[list[Record], int], Iterator[Simulator]]
MOST_SAMPLES = 20_000  # for the peers whose time grows fastest with them


def _windows(signals: NDArray, length: int) -> NDArray:
    return sliding_window_view(signals, (length, signals.shape[1])).reshape(
        len(signals) - length + 1, -1
    )


def arx(records: list[Record], warmup: int) -> Iterator[Simulator]:
    def forcing(u: NDArray, lags: int) -> NDArray:
        return np.column_stack([_windows(u, lags + 1), np.ones(len(u) - lags)])

    def simulate(lags: int, a: NDArray, b: NDArray, u: NDArray, start: NDArray) -> NDArray:
        y = np.vstack([start, forcing(u, lags)[len(start) - lags :] @ b])
        for t in range(len(start), len(u)):
            y[t] += y[t - lags : t].ravel() @ a
        return y

    for lags in (one for one in (1, 2, 3, 4, 6, 8, 10, 15, 20) if one <= warmup):
        X = np.vstack([np.hstack([_windows(y[:-1], lags), forcing(u, lags)]) for u, y in records])
        Y = np.vstack([y[lags:] for _, y in records])
        whole = np.isfinite(X).all(1) & np.isfinite(Y).all(1)
        found = np.linalg.lstsq(X[whole], Y[whole])[0]
        yield partial(simulate, lags, *np.split(found, [lags * Y.shape[1]]))


def fastcan(records: list[Record], warmup: int) -> Iterator[Simulator]:
    """Trained one step ahead, and then on simulation error."""
    from fastcan.narx import make_narx

    u, y = (np.concatenate(parts)[:MOST_SAMPLES] for parts in zip(*records, strict=True))
    sizes = [len(own) for own, _ in records] if len(records) > 1 else None
    (u_mean, u_std), (y_mean, y_std) = ((np.nanmean(own, 0), np.nanstd(own, 0)) for own in (u, y))
    X, y = (u - u_mean) / u_std, (y - y_mean) / y_std

    def simulate(model: object, u: NDArray, start: NDArray) -> NDArray:
        lead = len(start) - model.max_delay_
        run = model.predict((u[lead:] - u_mean) / u_std, (start[lead:] - y_mean) / y_std)
        return np.vstack([start[:lead], run.reshape(len(run), -1) * y_std + y_mean])

    for (lags, degree), terms in itertools.product(((2, 3), (3, 3), (6, 3), (10, 2)), (10, 25)):
        if degree == 3 and lags * (X.shape[1] + y.shape[1]) > 24:
            continue  # tens of thousands of terms
        chosen = make_narx(X, y, terms, lags, degree, session_sizes=sizes, verbose=0)
        for start in (None, "one_step_ahead"):
            model = copy.deepcopy(chosen)
            settings = {"coef_init": start, "max_nfev": 20} if start else {}
            try:
                yield partial(simulate, model.fit(X, y, session_sizes=sizes, **settings))
            except ValueError:  # its one-step model diverges
                continue


def filled(y: NDArray) -> NDArray:
    return pd.DataFrame(y).interpolate(limit_direction="both").to_numpy()


def despiked(y: NDArray) -> NDArray:
    """Hampel's filter, which is what a peer's user would reach for."""
    median = scipy.ndimage.median_filter(filled(y), (7, 1), mode="mirror")
    limit = 2 * scipy.stats.median_abs_deviation(filled(y), scale="normal")
    return np.where(np.abs(y - median) > limit, np.nan, y)


def tuned(family: Family, records: list[Record], warmup: int) -> Simulator:
    """The model with the least free-run error on the last fifth of the training records."""
    held = [(u[len(u) * 4 // 5 :], y[len(u) * 4 // 5 :]) for u, y in records]
    measured = np.concatenate([y for _, y in held])

    def error(simulate: Simulator) -> float:
        runs = np.concatenate([simulate(u, filled(y[:warmup])) for u, y in held])
        misses = ((runs - measured) / np.nanstd(measured, 0))[np.isfinite(measured)]
        return np.nan_to_num(np.mean(misses**2), nan=np.inf)

    rest = [(u[: len(u) * 4 // 5], y[: len(u) * 4 // 5]) for u, y in records]
    return min(family(rest, warmup), key=error)
