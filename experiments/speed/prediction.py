"""`predict` on a million rows beside an SVR, and on a few beside a multilayer perceptron."""

import warnings
from functools import partial

import numpy as np

import jwnn
from experiments import report
from experiments.speed import problems
from experiments.speed.measuring import duration, times

MANY, SVR_SAMPLE = 1_000_000, 10_000


def many_rows() -> str:
    """The SVR's settings are searched for, on folds, since it must be about as accurate."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVR

    X, y = jwnn.datasets.noisy_ripple()
    unseen = np.random.default_rng(1).uniform(-1, 1, (MANY, 2))
    few = unseen[:SVR_SAMPLE]
    grid = {"C": [0.3, 1, 3], "gamma": [1, 3, 10], "epsilon": [0.5]}
    search = GridSearchCV(SVR(), grid, scoring="neg_mean_absolute_error", cv=3, refit=False)
    svr = SVR(**search.fit(X[:2000], y[:2000]).best_params_).fit(X, y)
    network = jwnn.fit(X, y, units=15)
    spent = {
        "15 elliptical units": (network, report.seconds(partial(network.predict, unseen), 3)[1]),
        "SVR": (svr, report.seconds(partial(svr.predict, few), 0)[1] * MANY / SVR_SAMPLE),
    }
    ours, truth = spent["15 elliptical units"][1], jwnn.datasets.ripple(few)
    lines = [
        [name, f"{jwnn.metrics.rmse(truth, made.predict(few)):.3f}", duration(t), times(t / ours)]
        for name, (made, t) in spent.items()
    ]
    return report.table(["model", "RMSE", "a million rows", "in units of jwnn's"], lines)


def few_rows() -> str:
    from sklearn.neural_network import MLPRegressor

    from jwnn.sklearn import WaveletRegressor

    narrow, wide = problems.table(300, 4), problems.table(300, 100)
    one_pass = {"units": 5, "trainer": "recursive"}
    fits = [
        ("one network", narrow, partial(jwnn.fit, **one_pass)),
        ("one network", wide, partial(jwnn.fit, **one_pass)),
        ("the default fit", narrow, jwnn.fit),
        ("one network, as an estimator", narrow, WaveletRegressor(**one_pass).fit),
    ]
    lines = []
    for name, data, fit in fits:
        with warnings.catch_warnings(action="ignore"):  # of convergence
            both = fit(data.X, data.y), MLPRegressor(max_iter=5).fit(data.X, data.y)
        lines.append([name, data.X.shape[1]])
        for rows in 1, 50, 2000:
            spent = (report.seconds(partial(one.predict, data.unseen[:rows]), 300) for one in both)
            lines[-1].append(" / ".join(duration(best) for _, best in spent))
    return report.table(["model", "inputs", "1 row", "50 rows", "2,000 rows"], lines)


def run(write: bool) -> None:
    report.publish("speed.md", "many-rows", many_rows(), write)
    report.publish("speed.md", "few-rows", few_rows(), write)
