"""The usual regressors and classifiers, set up as a competent user would."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import HuberRegressor, LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR

from experiments.accuracy.gaussian_process import GaussianProcess

GRID_ROWS = 1500  # a grid is searched on these, and its best is fitted to all


def _encoded(estimator: BaseEstimator) -> BaseEstimator:
    """Gaps get the median and a marker, numbers are standardised, and text is one-hot."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    text = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=3, sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=text
    )
    return make_pipeline(columns, estimator)


def _scaled_target(regressor: BaseEstimator) -> BaseEstimator:
    return TransformedTargetRegressor(regressor, transformer=RobustScaler(quantile_range=(15, 85)))


def regressor(estimator: BaseEstimator) -> BaseEstimator:
    return _scaled_target(_encoded(estimator))


class KernelGrid(BaseEstimator):
    """A support vector machine whose C and γ are chosen on three folds."""

    def __init__(self, machine: BaseEstimator, scoring: str) -> None:
        self.machine, self.scoring = machine, scoring

    def fit(self, X: NDArray, y: NDArray) -> KernelGrid:
        prefix = "estimator__" if isinstance(self.machine, CalibratedClassifierCV) else ""
        widths = np.array([0.03, 0.3, 1, 3]) / X.var(0).sum()
        grid = {f"{prefix}C": [0.1, 1, 10, 100], f"{prefix}gamma": widths}
        search = GridSearchCV(self.machine, grid, cv=3, scoring=self.scoring, refit=False)
        best = search.fit(X[:GRID_ROWS], y[:GRID_ROWS]).best_params_
        self.best_ = clone(self.machine).set_params(**best).fit(X, y)
        return self

    def predict(self, X: NDArray) -> NDArray:
        return self.best_.predict(X)

    def predict_proba(self, X: NDArray) -> NDArray:
        return self.best_.predict_proba(X)


class CatBoost(BaseEstimator):
    """With its own handling of gaps and text. Without a `loss`, it classifies."""

    def __init__(self, loss: str | None = None) -> None:
        self.loss = loss

    def fit(self, X: pd.DataFrame, y: NDArray) -> CatBoost:
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if self.loss else CatBoostClassifier
        self.text_ = list(X.select_dtypes(exclude="number"))
        self.trees_ = kind(
            loss_function=self.loss, silent=True, allow_writing_files=False, thread_count=1
        )
        self.trees_.fit(self._filled(X), y, cat_features=self.text_)
        return self

    def _filled(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.fillna(dict.fromkeys(self.text_, ""))

    def predict(self, X: pd.DataFrame) -> NDArray:
        return self.trees_.predict(self._filled(X))

    def predict_proba(self, X: pd.DataFrame) -> NDArray:
        return self.trees_.predict_proba(self._filled(X))


def svr() -> BaseEstimator:
    return regressor(KernelGrid(SVR(epsilon=0.03), "neg_mean_absolute_error"))


def ridge() -> BaseEstimator:
    return regressor(RidgeCV(np.logspace(-4, 4, 17)))


def for_numeric_tables(dirty: bool) -> dict[str, BaseEstimator]:
    trees = {"max_iter": 500, "random_state": 0}
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64), max_iter=500, early_stopping=dirty, random_state=0
    )
    return {
        "trees": HistGradientBoostingRegressor(**trees),
        "trees, L1": HistGradientBoostingRegressor("absolute_error", **trees),
        "SVR": svr(),
        "MLP": regressor(network),
        "GP": regressor(GaussianProcess()),
    }


def for_any_table(dirty: bool) -> dict[str, BaseEstimator]:
    shared = {"SVR": svr(), "GP": regressor(GaussianProcess())}
    if not dirty:
        return shared | {"CatBoost": CatBoost("RMSE"), "ridge": ridge()}
    huber = GridSearchCV(
        HuberRegressor(max_iter=300),
        {"alpha": [1e-3, 1, 30, 1000]},
        cv=3,
        scoring="neg_mean_absolute_error",
    )
    return shared | {
        "CatBoost, L1": CatBoost("MAE"),
        "CatBoost, Huber": _scaled_target(CatBoost("Huber:delta=0.5")),
        "Huber": regressor(huber),
    }


def for_classes() -> dict[str, BaseEstimator]:
    machine = CalibratedClassifierCV(SVC(), cv=3, ensemble=False)
    logistic = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": np.logspace(-3, 2, 6)},
        cv=3,
        scoring="neg_log_loss",
    )
    return {
        "CatBoost": CatBoost(),
        "SVC": _encoded(KernelGrid(machine, "neg_log_loss")),
        "logistic": _encoded(logistic),
    }
