"""The survey's multiresolution network: signals, surfaces and a plant that changes."""

import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from numpy.typing import NDArray

import jwnn
from experiments.report import DOCS, machine, options, publish, spread, table
from jwnn.metrics import rmse
from jwnn.models import Multiresolution, Radial
from jwnn.models.multiresolution import IGNORED, WAVELET
from jwnn.plots.canvas import DATA, MODEL, panels, save
from jwnn.scales import Fixed
from jwnn.trainers import KMeans, LeastSquares, LevenbergMarquardt, SlidingWindow

PAGE = "papers/multiresolution.md"
SEEDS = range(3)
SQUARED = LeastSquares(epochs=2, loss="squared", ridge=1e-6)
ROWS, SIGNAL_TO_NOISE = 4096, 7


def doppler(t: NDArray) -> NDArray:
    return np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))


def bumps(t: NDArray) -> NDArray:
    places = [0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81]
    heights = [4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2]
    widths = [0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005]
    return (1 + np.abs(t[:, None] - places) / widths) ** -4.0 @ heights


def sampled(signal: Callable, seed: int, rows: int = ROWS) -> tuple[NDArray, NDArray]:
    t = (np.arange(rows) + 0.5) / rows
    noise = np.random.default_rng(seed).normal(0, signal(t).std() / SIGNAL_TO_NOISE, rows)
    return t, signal(t) + noise


def placed_radial(t: NDArray, y: NDArray, units: int) -> jwnn.Fitted:
    """k-means and least squares, with the overlap that leaves the least training error."""
    trainers = [KMeans(2, loss="squared", ridge=1e-6, overlap=k) for k in (0.7, 1.0, 1.5, 2.0)]
    fits = [jwnn.fit(t, y, Radial(units), trainer, validation=0) for trainer in trainers]
    return min(fits, key=lambda fitted: rmse(y, fitted.predict(t)))


def trained_radial(t: NDArray, y: NDArray, units: int) -> jwnn.Fitted:
    """Centres and widths are trained too, from the better of two starting widths."""
    trainer = LevenbergMarquardt(
        150, loss="squared", scale=Fixed(1.0), prior=None, convex_epochs=0, tolerance=1e-9
    )
    fits = [jwnn.fit(t, y, Radial(units, width=k), trainer, validation=0) for k in (0.15, 0.4)]
    return min(fits, key=lambda fitted: rmse(y, fitted.predict(t)))


def against_radial(write: bool) -> None:
    methods = {
        "multiresolution": lambda t, y, units: jwnn.fit(
            t, y, Multiresolution(units), SQUARED, validation=0
        ),
        "the same, wavelet nodes only": lambda t, y, units: jwnn.fit(
            t, y, Multiresolution(units, fine_scaling=False), SQUARED, validation=0
        ),
        "radial, k-means, as many units": placed_radial,
        "radial, all trained, as many trained numbers": lambda t, y, units: trained_radial(
            t, y, units // 3
        ),
        "radial, all trained, as many units": trained_radial,
    }
    grid, columns = np.linspace(0, 1, 20_001), {}
    for signal, units in ((doppler, 48), (bumps, 96)):
        truth = signal(grid)
        columns[f"{signal.__name__.title()}, {units} nodes"] = [
            [
                rmse(truth, fit(*sampled(signal, s), units).predict(grid)) / truth.std()
                for s in SEEDS
            ]
            for fit in methods.values()
        ]
    rows = [
        [name, *(spread(errors[index]) for errors in columns.values())]
        for index, name in enumerate(methods)
    ]
    publish(PAGE, "signals", table(["Network", *columns], rows), write)


def node_centres(fitted: jwnn.Fitted) -> tuple[NDArray, NDArray, NDArray]:
    """Each node's centre in the user's units (NaN for an ignored input), level and kinds."""
    nodes, (scaling, wavelet) = fitted.params["fixed"], fitted.model.wavelet.pair()
    middle = np.where(nodes["kinds"] == WAVELET, wavelet.length, scaling.length) / 2
    u = np.where(
        nodes["kinds"] == IGNORED, np.nan, (nodes["shifts"] + middle) / 2 ** nodes["levels"]
    )
    centres = fitted.scaling.user_x(nodes["low"] + u.T.clip(0, 1) * nodes["span"])
    return centres, nodes["levels"].max(0), nodes["kinds"]


def draw_signals() -> None:
    figure, axes = panels(6)
    for row, signal in enumerate((doppler, bumps)):
        t, y = sampled(signal, 0)
        fitted = jwnn.fit(t, y, "multiresolution", validation=0)
        whole, parts, nodes = axes[3 * row : 3 * row + 3]
        whole.plot(t, y, ".", color=DATA, markersize=1)
        whole.plot(t, fitted.predict(t), color=MODEL, linewidth=1)
        whole.set(title=f"{signal.__name__.title()}, {fitted.model.units} nodes", xlabel="t")
        centres, levels, kinds = node_centres(fitted)
        for level in range(3, 10, 2):
            weights = np.where(levels <= level, fitted.params["weights"], 0)
            coarse = fitted.replace(params=fitted.params | {"weights": weights}).predict(t)
            parts.plot(t, level + 1.6 * coarse / np.ptp(y), color=MODEL, linewidth=0.8)
        parts.set(title="The sum up to a level", xlabel="t", ylabel="level", yticks=range(3, 10, 2))
        for name, marker, own in (("ψ", "o", kinds[0] == WAVELET), ("φ", "x", kinds[0] != WAVELET)):
            nodes.scatter(centres[own, 0], levels[own], s=14, marker=marker, label=name)
        nodes.set(title="Nodes", xlabel="t", ylabel="level")
        nodes.legend()
    save(figure, DOCS / "figures/multiresolution-signals.png")


def hill(X: NDArray) -> NDArray:
    """A slow wave with one narrow hill."""
    return np.sin(2 * X[:, 0]) * X[:, 1] + 2 * np.exp(-60 * ((X - 0.45) ** 2).sum(1))


def on_ring(rng: np.random.Generator, rows: int) -> NDArray:
    radius, angle = np.sqrt(rng.uniform(0.1, 1, rows)), rng.uniform(0, 2 * np.pi, rows)
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)]


def arm(X: NDArray) -> NDArray:
    """Where the hand of an arm with two joints is."""
    angles = np.cumsum(np.pi * X, 1)
    return np.c_[np.cos(angles) @ [1, 0.6], np.sin(angles) @ [1, 0.6]]


def friedman(X: NDArray) -> NDArray:
    waves = 10 * np.sin(np.pi * X[:, 0] * X[:, 1])
    return (waves + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]) / 5


def with_outliers(rng: np.random.Generator, truth: NDArray) -> NDArray:
    return truth + np.where(rng.random(truth.shape) < 0.1, 3, 0.1) * rng.normal(size=truth.shape)


def several_inputs(write: bool) -> None:
    problems = {
        "hill on a ring: 2 inputs": (hill, on_ring),
        "arm: 2 inputs, 2 outputs": (arm, lambda rng, rows: rng.random((rows, 2))),
        "Friedman's function: 8 inputs, 3 unused": (friedman, lambda rng, n: rng.random((n, 8))),
    }
    rows = []
    for name, (truth, draw) in problems.items():
        errors, sizes = [], []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            X, new = draw(rng, 4000), draw(rng, 4000)
            fitted = jwnn.fit(X, with_outliers(rng, truth(X)), "multiresolution", validation=0)
            errors.append(np.mean(rmse(truth(new), fitted.predict(new))))
            sizes.append(fitted.model.units)
            if write and truth is hill and seed == 0:
                draw_surface(fitted, new)
        rows.append([name, spread(sizes, 2), spread(errors, 2)])
    publish(PAGE, "inputs", table(["Problem", "Nodes", "RMSE"], rows), write)


def draw_surface(fitted: jwnn.Fitted, X: NDArray) -> None:
    figure, (surface, nodes) = panels(2)
    figure.colorbar(surface.scatter(*X.T, c=fitted.predict(X), s=12))
    centres, levels, _ = node_centres(fitted)
    nodes.plot(*X[:1500].T, ".", color="0.85", markersize=3)
    for level in np.unique(levels):
        own = np.nan_to_num(centres[levels == level], nan=-1.1)
        marks = {"facecolor": "none", "edgecolor": f"C{level:.0f}", "zorder": 3}
        nodes.scatter(*own.T, s=400 / 2**level, label=f"level {level:.0f}", **marks)
    nodes.legend(loc="center left", bbox_to_anchor=(1, 0.5), labelspacing=1.4)
    surface.set(title="The fit", xlabel="x1", ylabel="x2", aspect="equal")
    nodes.set(title="Nodes", xlabel="x1", aspect="equal")
    save(figure, DOCS / "figures/multiresolution-surface.png")


def time_against_rows(write: bool) -> None:
    rows = []
    for count in (4000, 16_000, 64_000, 256_000):
        t, y = sampled(doppler, 0, count)
        for _ in range(2):  # the first call compiles
            began = time.perf_counter()
            jwnn.fit(t, y, Multiresolution(units=48), validation=0)
            seconds = time.perf_counter() - began
        rows.append([f"{count:,}", f"{seconds:.2f}", f"{1e6 * seconds / count:.0f}"])
    text = table(["Rows", "Seconds", "µs a row"], rows)
    publish(PAGE, "time", f"{text}\n\nMeasured on {machine()}.", write)


def online(write: bool) -> None:
    """A plant whose curve changes at row 2,000; each row is predicted before it is learnt."""
    model, steps = Multiresolution(units=20), np.arange(4000)
    periods = {
        "Rows 1,000–2,000": (1000, 2000),
        "2,000–2,500": (2000, 2500),
        "2,500–4,000": (2500, 4000),
    }
    rows = []
    for name, window in (("200 rows", 200), ("500 rows", 500), ("every row", len(steps))):
        errors = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            u = rng.uniform(-1, 1, len(steps))
            y = np.tanh(3 * u) + (steps >= 2000) * np.sin(6 * u) / 2 + rng.normal(0, 0.05, len(u))
            trainer = SlidingWindow(window=window, stride=20, ridge=1e-3)
            with jax.enable_x64():
                params = model.init(jax.random.key(seed), u[:200])
                curve = np.asarray(jwnn.run(model, trainer, params, u, y, curve=True).curve)
            errors.append([rmse(0 * y[a:b], curve[a:b]) for a, b in periods.values()])
        rows.append([name, *(spread(column, 2) for column in np.transpose(errors))])
    publish(PAGE, "online", table(["Window", *periods], rows), write)


def main(data: Path | None, write: bool) -> None:
    against_radial(write)
    several_inputs(write)
    time_against_rows(write)
    online(write)
    if write:
        draw_signals()


if __name__ == "__main__":
    main(**vars(options(__doc__).parse_args()))
