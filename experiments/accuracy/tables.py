"""Regression: six numeric tables, and twenty with text, gaps and skew."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jwnn
from experiments.accuracy.suite import Case, Figures, Method, Suite

NUMERIC = ("concrete", "energy", "yacht", "airfoil", "kin8nm", "power")
AS_THEY_COME = (
    *("ames", "autompg", "biomass", "chem_yield", "college", "diamonds", "elevators", "machine"),
    *("meats", "nox", "parkinsons", "pendulum", "pol", "sacramento", "servo", "stock", "storms"),
    *("visibility", "visits", "wage"),
)
DIRTY_SHARE = 0.1
QUICK_ROWS, QUICK_INPUTS = 140, 8
KEPT_WIDE = "meats"  # wide tables take the longest, so the quick form has only this one


class Split(NamedTuple):
    name: str
    X: pd.DataFrame
    y: NDArray
    X_test: pd.DataFrame
    y_test: NDArray
    planted: NDArray  # the training rows whose target was spoilt


Spoil = Callable[[Any, NDArray], NDArray]  # gives a wrong target for every row


def shifted(rng: Any, y: NDArray) -> NDArray:
    return y + rng.choice([-1, 1], len(y)) * rng.uniform(2, 10, len(y)) * y.std()


def split(folder: Path, case: Case, spoil: Spoil = shifted) -> Split:
    path = folder / case.suite / f"{case.name}.csv"
    table = pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
    if case.suite == "regression":
        rng, count = np.random.RandomState(case.split), int(0.9 * len(table))
    else:
        rng, count = np.random.default_rng(case.split), min(int(0.7 * len(table)), 1200)
    table = table.iloc[rng.permutation(len(table))].reset_index(drop=True)
    train, test = table[: min(count, case.rows or count)], table[count:]
    y = train["y"].to_numpy()
    planted = rng.random(len(y)) < DIRTY_SHARE * case.dirty
    y = np.where(planted, spoil(rng, y), y)
    inputs = table.columns.drop("y")
    if case.rows and case.name != KEPT_WIDE and len(inputs) > QUICK_INPUTS:
        inputs = inputs[np.linspace(0, len(inputs) - 1, QUICK_INPUTS).round().astype(int)]
    return Split(case.name, train[inputs], y, test[inputs], test["y"].to_numpy(), planted)


def full_form(suite: str, names: Iterable[str]) -> list[Case]:
    return [Case(suite, n, dirty, k) for n in names for dirty in (False, True) for k in range(3)]


def quick_form(suite: str, names: Iterable[str]) -> list[Case]:
    """Every table once, cut short; every second one is dirty."""
    return [Case(suite, name, bool(i % 2), rows=QUICK_ROWS) for i, name in enumerate(names)]


def _rmse(data: Split, predicted: NDArray) -> float:
    filled = np.where(np.isfinite(predicted), predicted, np.median(data.y))
    return np.sqrt(np.mean((filled - data.y_test) ** 2))


def _scored(data: Split, predicted: NDArray, **more: float) -> Figures:
    return {data.name: {"RMSE": _rmse(data, predicted), **more}}


def _jwnn(data: Split) -> Figures:
    fitted = jwnn.fit(data.X, data.y)
    lower, upper = fitted.interval(data.X_test)
    more = {"coverage": np.mean((lower <= data.y_test) & (data.y_test <= upper))}
    predicted = fitted.predict(data.X_test)
    more["summary / test"] = fitted.summary.held_out_error[0] / _rmse(data, predicted)
    if data.planted.any():
        flagged = fitted.outlier_probability(data.X, data.y) > 0.5
        found = np.sum(flagged & data.planted)
        more |= {"precision": found / max(flagged.sum(), 1), "recall": found / data.planted.sum()}
    else:
        cleaned = np.nan_to_num(fitted.clean(data.X, data.y)["y_clean"] - data.y)
        more["total changed"] = abs(cleaned.sum()) / np.abs(data.y).sum()
    return _scored(data, predicted, **more)


def _median(data: Split) -> Figures:
    return _scored(data, np.full(len(data.y_test), np.nan))


def _peer(regressor: Any, data: Split) -> Figures:
    return _scored(data, regressor.fit(data.X, data.y).predict(data.X_test))


def _peers(case: Case) -> dict[str, Method]:
    from experiments.accuracy.table_peers import for_any_table, for_numeric_tables

    regressors = (for_numeric_tables if case.suite == "regression" else for_any_table)(case.dirty)
    return {name: partial(_peer, regressor) for name, regressor in regressors.items()}


def _suite(name: str, tables: Iterable[str]) -> Suite:
    cases = full_form(name, tables), quick_form(name, tables)
    return Suite(name, ["RMSE"], "10 % outliers", *cases, split, _jwnn, _median, _peers)


REGRESSION, TABLES = _suite("regression", NUMERIC), _suite("tables", AS_THEY_COME)
