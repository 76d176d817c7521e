"""Every job as a function, an estimator and a command, beside the usual tool for that job."""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import jwnn
from experiments import plants, report
from experiments.speed import measuring, problems
from experiments.speed.measuring import Timing
from experiments.speed.problems import Table

Fit = Callable[[NDArray, NDArray], Any]


class Job(NamedTuple):
    data: Table
    function: Fit
    estimator: str | None  # a class and its method
    command: str  # before `--target y`
    peers: Callable[[], dict[str, Fit]]
    predict: Callable[[Any, NDArray], Any] = lambda made, X: made.predict(X)


def regression() -> Job:
    return Job(problems.table(700, 5), jwnn.fit, "WaveletRegressor.fit", "fit DATA", problems.fits)


def classification() -> Job:
    def peers() -> dict[str, Fit]:
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.svm import SVC

        return {"boosted trees": HistGradientBoostingClassifier().fit, "SVC": SVC().fit}

    def predict(made: Any, X: NDArray) -> NDArray:
        return made.predict(X).astype(int)  # labels from a file are text

    X, y, unseen, truth = problems.table(1400, 5)
    data = Table(X, 1 * (y > 0.3), unseen, 1 * (truth > 0.3))
    return Job(data, jwnn.classify, "WaveletClassifier.fit", "fit DATA --classify", peers, predict)


def stream() -> Job:
    def learn(X: NDArray, y: NDArray) -> Any:
        return jwnn.stream(X.shape[1]).update(X, y)

    def peers() -> dict[str, Fit]:
        from sklearn.neural_network import MLPRegressor

        network = partial(MLPRegressor, batch_size=8, learning_rate_init=0.01, random_state=0)
        return {"MLP, one pass": lambda X, y: network().partial_fit(X, y)}

    estimator = "WaveletRegressor.partial_fit"
    return Job(problems.table(20_000, 5), learn, estimator, "update BLANK DATA", peers)


def sweep() -> Job:
    def peers() -> dict[str, Fit]:
        from sklearn.model_selection import GridSearchCV, ShuffleSplit
        from sklearn.svm import SVR

        grid = {"C": [0.3, 1, 3, 10], "gamma": [0.1, 0.3, 1]}
        split = ShuffleSplit(1, test_size=0.2, random_state=0)
        search = GridSearchCV(SVR(), grid, scoring="neg_mean_absolute_error", cv=split)
        return {"SVR, 12 settings": search.fit}

    def best(X: NDArray, y: NDArray) -> Any:
        return jwnn.sweep(X, y, over={"loss": ["welsch", "huber", "cauchy"], "seed": range(4)}).best

    return Job(problems.table(5000, 3), best, None, "sweep DATA --seeds 4", peers)


def density() -> Job:
    def peers() -> dict[str, Fit]:
        from sklearn.mixture import GaussianMixture

        def by_bic(_: NDArray, y: NDArray) -> Any:
            mixtures = (GaussianMixture(k, random_state=0).fit(y[:, None]) for k in range(1, 9))
            return min(mixtures, key=lambda mixture: mixture.bic(y[:, None]))

        return {"Gaussian mixtures": by_bic}

    def pdf(made: Any, grid: NDArray) -> NDArray:
        return made.pdf(grid[:, 0]) if hasattr(made, "pdf") else np.exp(made.score_samples(grid))

    samples, grid = np.random.default_rng(0).gamma(3, size=20_000), np.linspace(0, 12, 500)
    data = Table(np.empty((len(samples), 0)), samples, grid[:, None], grid**2 * np.exp(-grid) / 2)
    return Job(data, lambda _, y: jwnn.density(y), None, "density DATA", peers, pdf)


def identification() -> Job:
    """Of one given structure, since the peer does not search either."""

    def peers() -> dict[str, Fit]:
        from fastcan.narx import make_narx

        def narx(u: NDArray, y: NDArray) -> Any:
            terms = make_narx(u, y, n_terms_to_select=15, max_delay=4, poly_degree=3, verbose=0)
            return terms.fit(u, y, coef_init="one_step_ahead")

        return {"FastCan's NARX": narx}

    def simulate(made: Any, u: NDArray) -> NDArray:
        return getattr(made, "simulate" if isinstance(made, jwnn.Plant) else "predict")(u, start)

    (u, y, _), (unseen, _, truth) = (plants.duffing(np.random.default_rng(k), 600) for k in (0, 1))
    data, start = Table(u.reshape(-1, 1), y, unseen.reshape(-1, 1), truth), truth[:50]
    given: dict[str, Any] = {"form": "narx", "lags": 3, "input_lags": 3, "delay": 0, "units": 6}
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in given.items())
    command = f"identify DATA --inputs x0 {options} --no-polynomial"
    identify = partial(jwnn.identify, polynomial=False, **given)
    return Job(data, identify, None, command, peers, simulate)


JOBS = {
    "fit": regression,
    "classify": classification,
    "stream": stream,
    "sweep": sweep,
    "density": density,
    "identify": identification,
}


def timed(job: Job, fit: Fit, repeats: int = 1) -> Timing:
    case = measuring.Case(partial(fit, job.data.X, job.data.y), partial(error, job))
    return measuring.timed(case, repeats)


def error(job: Job, made: Any) -> float:
    return job.data.error(job.predict(made, job.data.unseen))


def as_function(name: str) -> Timing:
    job = JOBS[name]()
    return timed(job, job.function)


def as_estimator(name: str) -> Timing:
    from jwnn import sklearn

    job = JOBS[name]()
    kind, method = str(job.estimator).split(".")
    return timed(job, lambda X, y: getattr(getattr(sklearn, kind)(), method)(X, y))


def as_command(job: Job) -> Timing:
    """Cold with an empty cache, and warm with the programs of that first time."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {"DATA": job.data.as_file(folder / "data.csv"), "BLANK": folder / "blank.npz"}
        words = [files.get(word, word) for word in job.command.split()]
        if files["BLANK"] in words:
            inputs = [f"x{index}" for index in range(job.data.X.shape[1])]
            jwnn.save(jwnn.stream(inputs, ["y"]), files["BLANK"])
        else:
            words += ["--target", "y"]
        command = "-m", "jwnn", *words, "-o", folder / "model.npz"
        cold, warm = (measuring.launch(*command, cache=folder) for _ in range(2))
        return Timing(cold.seconds, warm.seconds, error(job, jwnn.load(command[-1])), cold.memory)


def run(write: bool) -> None:
    starting = measuring.launch("-c", "import pandas, sklearn.svm").seconds
    lines = []
    for name, build in JOBS.items():
        job = build()
        with warnings.catch_warnings(action="ignore"):  # of convergence
            peers = {label: timed(job, fit, 0) for label, fit in job.peers().items()}
        scripts = {label: own._replace(warm=own.warm + starting) for label, own in peers.items()}
        found = {"function": (measuring.timed_apart(as_function, name), peers)}
        if job.estimator:
            found["estimator"] = measuring.timed_apart(as_estimator, name), peers
        found["command"] = as_command(job), scripts
        shape = f"{len(job.data.X):,} × {max(1, job.data.X.shape[1])}"
        lines += [[name, shape, way, *measuring.cells(*pair)] for way, pair in found.items()]
    text = report.table(["job", "rows × inputs", "as", *measuring.COLUMNS], lines)
    report.publish("speed.md", "jobs", text, write)
