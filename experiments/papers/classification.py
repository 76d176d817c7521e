"""The survey's fault diagnosis, and the classifier beside a tuned support vector machine."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import jwnn
from experiments.report import DOCS, options, publish, spread, table
from jwnn.classification.calibration import measures

PAGE = "papers/classification.md"
SEEDS = range(3)
FAULTS = ("healthy", "imbalance", "misalignment", "bearing")
ROWS, TEST_ROWS = 440, 4000

Trial = tuple[NDArray, NDArray, NDArray, NDArray]  # X and labels to learn from, and to test on


def vibrations(rng: np.random.Generator, count: int) -> tuple[NDArray, NDArray]:
    """Records of a rotating machine, at varied speeds and loads, with faults of varied severity."""
    fault, t = rng.integers(len(FAULTS), size=count), np.arange(512) / 512
    speed, load, severity = rng.uniform((7, 0.6, 0.2), (10, 1.4, 1), (count, 3)).T[..., None]
    turns = speed * t + rng.random((count, 1))
    since_impact = 3.6 * turns % 1 / (3.6 * speed)
    effects = [
        0 * turns,
        np.sin(2 * np.pi * turns),
        0.8 * np.sin(4 * np.pi * turns),
        2.5 * np.exp(-300 * since_impact) * np.sin(2 * np.pi * 170 * since_impact),
    ]
    signals = load * (np.sin(2 * np.pi * turns) + severity * np.choose(fault[:, None], effects))
    return signals + 0.3 * load * rng.normal(size=signals.shape), np.array(FAULTS)[fault]


def band_energies(signals: NDArray, levels: int = 6) -> NDArray:
    """The logarithm of the energy at each level of a periodic Daubechies transform."""
    energies, filters = [], jwnn.wavelets.Daubechies(order=4).filters()
    for _ in range(levels):
        shifted = np.stack([np.roll(signals, -k, 1)[:, ::2] for k in range(len(filters[0]))], -1)
        signals, details = (shifted @ taps / np.sqrt(2) for taps in filters)
        energies.append((details**2).sum(1))
    return np.log(energies).T


def generated(name: str, seed: int) -> Trial:
    rng, rows = np.random.default_rng(seed), ROWS + TEST_ROWS
    if name == "machine faults":
        signals, labels = vibrations(rng, rows)
        X = band_energies(signals)
    elif name == "rare class":
        labels = (rng.random(rows) < 0.04).astype(int)
        X = rng.normal(size=(rows, 6)) * (1 - 0.6 * labels[:, None])
        X[:, :2] += 1.5 * labels[:, None]
    else:
        X, labels = datasets.make_moons(rows, noise=0.2, random_state=seed)
        if name == "moons, 20 % mislabelled":
            labels = np.where(rng.random(rows) < 0.2, 1 - labels, labels)
    return X[:ROWS], labels[:ROWS], X[ROWS:], labels[ROWS:]


def trials(name: str, seed: int) -> Iterator[Trial]:
    loaders = {"wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
    if name not in loaders:
        yield generated(name, seed)
        return
    X, labels = loaders[name](return_X_y=True)
    for known, new in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, labels):
        yield X[known], labels[known], X[new], labels[new]


def ours(X: NDArray, labels: NDArray, new: NDArray, model: str | None = None) -> tuple:
    probabilities = jwnn.classify(X, labels, model).probabilities(new)
    return probabilities, probabilities.argmax(1)


def tuned_svc(X: NDArray, labels: NDArray, new: NDArray) -> tuple:
    """Its own predictions, and Platt's probabilities."""
    grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": np.array([0.03, 0.3, 1, 3]) / X.shape[1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid).fit(X, labels)
    calibrated = CalibratedClassifierCV(search.best_estimator_, ensemble=False).fit(X, labels)
    return calibrated.predict_proba(new), np.searchsorted(search.classes_, search.predict(new))


def judged(name: str, method: object, **settings: object) -> list[str]:
    figures = []
    for seed in SEEDS:
        found = [
            (*method(X, labels, new, **settings), np.searchsorted(np.unique(labels), truth))
            for X, labels, new, truth in trials(name, seed)
        ]
        probabilities, predicted, truth = map(np.concatenate, zip(*found, strict=True))
        measured = measures(probabilities, truth)
        figures.append([np.mean(predicted == truth), measured["log_loss"], measured["calibration"]])
    accuracy, log_loss, calibration = np.transpose(figures)
    return [spread(100 * accuracy), spread(log_loss, 2), spread(100 * calibration, 2)]


def main(data: Path | None, write: bool) -> None:
    header = ["Accuracy, %", "Log loss", "Calibration error, %"]
    rows = [
        ["jwnn, default", *judged("machine faults", ours)],
        ["jwnn, multiresolution", *judged("machine faults", ours, model="multiresolution")],
        ["tuned SVC", *judged("machine faults", tuned_svc)],
    ]
    publish(PAGE, "faults", table(["Classifier", *header], rows), write)
    rows = [
        [name, label, *judged(name, method)]
        for name in ("wine", "breast cancer", "moons", "moons, 20 % mislabelled", "rare class")
        for label, method in (("jwnn", ours), ("SVC", tuned_svc))
    ]
    publish(PAGE, "svc", table(["Data", "Classifier", *header], rows), write)
    if write:
        X, labels, new, truth = generated("machine faults", 0)
        figure = jwnn.plots.classes(jwnn.classify(X, labels), new, truth)
        jwnn.plots.save(figure, DOCS / "figures/classification-faults.png")


if __name__ == "__main__":
    main(**vars(options(__doc__).parse_args()))
