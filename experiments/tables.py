"""The default fit beside the usual regressors, on six public tables, clean and with outliers."""

import json
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import gmean
from sklearn.base import RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVR

import jwnn
from experiments import report

TABLES = ("concrete", "energy", "yacht", "airfoil", "kin8nm", "power")
SPLITS = range(5)
SMALL = 3000  # rows up to which the SVR is grid-searched and the Gaussian process is run


def split(folder: Path, name: str, seed: int, share: float) -> tuple[NDArray, ...]:
    """Training X and y, clean test X and y, and the mask of the planted outliers."""
    table = np.loadtxt(folder / "regression" / f"{name}.csv", delimiter=",", skiprows=1)
    rng = np.random.RandomState(seed)
    train, test = np.split(table[rng.permutation(len(table))], [int(0.9 * len(table))])
    y, rows = train[:, -1], len(train)
    planted = rng.rand(rows) < share
    y = y + planted * rng.choice([-1, 1], rows) * rng.uniform(2, 10, rows) * y.std()
    return train[:, :-1], y, test[:, :-1], test[:, -1], planted


def scaled(regressor: RegressorMixin) -> RegressorMixin:
    pipeline = make_pipeline(StandardScaler(), regressor)
    return TransformedTargetRegressor(pipeline, transformer=RobustScaler(quantile_range=(15, 85)))


def tuned_svr(inputs: int) -> RegressorMixin:
    grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.03, 0.3, 1, 3]) / inputs}
    return scaled(GridSearchCV(SVR(epsilon=0.03), grid, cv=3, scoring="neg_mean_absolute_error"))


def peers(rows: int, inputs: int, clean: bool) -> dict[str, RegressorMixin]:
    found = {
        "trees": HistGradientBoostingRegressor(max_iter=500, random_state=0),
        "trees, L1": HistGradientBoostingRegressor("absolute_error", max_iter=500, random_state=0),
        "SVR": tuned_svr(inputs) if rows < SMALL else scaled(SVR(C=3, epsilon=0.03)),
        "MLP": scaled(
            MLPRegressor(
                hidden_layer_sizes=(64, 64), max_iter=500, early_stopping=not clean, random_state=0
            )
        ),
    }
    if clean and rows < SMALL:
        kernel = 1.0 * kernels.Matern(np.ones(inputs), nu=2.5) + kernels.WhiteKernel(0.01)
        found["GP"] = scaled(GaussianProcessRegressor(kernel))
    return found


def measure(folder: Path, name: str, seed: int, share: float, who: str) -> dict[str, float]:
    X, y, X_test, y_test, planted = split(folder, name, seed, share)
    if who == "peers":
        regressors = peers(*X.shape, clean=not share).items()
        return {n: jwnn.metrics.rmse(y_test, r.fit(X, y).predict(X_test)) for n, r in regressors}
    fitted = jwnn.fit(X, y)
    lower, upper = fitted.interval(X_test)
    flagged = fitted.outlier_probability(X, y) > 0.5
    return {
        "rmse": jwnn.metrics.rmse(y_test, fitted.predict(X_test)),
        "coverage": np.mean((lower <= y_test) & (y_test <= upper)),
        "precision": np.sum(flagged & planted) / max(flagged.sum(), 1),
        "recall": np.sum(flagged & planted) / max(planted.sum(), 1),
    }


def main() -> None:
    parser = report.options(__doc__)
    parser.add_argument("--resume", type=Path, help="a JSON file that keeps finished measurements")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("--data is needed")
    warnings.simplefilter("ignore", ConvergenceWarning)
    resume = arguments.resume
    done = json.loads(resume.read_text()) if resume and resume.exists() else {}

    def means(name: str, share: float, who: str) -> dict[str, float]:
        key = f"{who} {name} {share}"
        if key not in done:
            runs = [measure(arguments.data, name, seed, share, who) for seed in SPLITS]
            done[key] = {what: float(np.mean([run[what] for run in runs])) for what in runs[0]}
            print(key, done[key], flush=True)
            if resume:
                resume.write_text(json.dumps(done))
        return done[key]

    theirs = {share: [means(name, share, "peers") for name in TABLES] for share in (0, 0.1)}
    ours = {share: [means(name, share, "jwnn") for name in TABLES] for share in (0, 0.1, 0.3)}
    errors = {share: np.array([run["rmse"] for run in runs]) for share, runs in ours.items()}

    def row(label: str, values: list, mean: bool = False) -> list[str]:
        cells = ["–" if value is None else f"{value:.3g}" for value in values]
        return [label, *cells, f"**{gmean(values):.2f}**" if mean else ""]

    def publish(name: str, rows: list[list[str]]) -> None:
        text = report.table(["", *TABLES, "geometric mean"], rows)
        report.publish("results.md", name, text, arguments.write)

    for share, name in ((0.1, "dirty"), (0, "clean")):
        rows = [row(peer, [run.get(peer) for run in theirs[share]]) for peer in theirs[share][0]]
        ratios = errors[share] / [min(run.values()) for run in theirs[share]]
        publish(
            name, [*rows, row("**jwnn**", errors[share]), row("jwnn / best peer", ratios, True)]
        )
    rows = [row(f"RMSE at {s:.0%} / clean", errors[s] / errors[0], True) for s in (0.1, 0.3)]
    for what, share in (("coverage", 0), ("coverage", 0.1), ("precision", 0.1), ("recall", 0.1)):
        rows.append(row(f"{what} at {share:.0%}", [run[what] for run in ours[share]]))
    publish("trust", rows)


if __name__ == "__main__":
    main()
