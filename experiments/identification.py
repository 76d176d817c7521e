"""Free-run error on public plants, clean and with spikes, beside fastcan and a linear ARX model."""

import copy
import itertools
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

import jwnn
from experiments import report
from experiments.plants import spiked
from jwnn.jobs.dynamics.lags import interpolated, lagged, regress, with_constant
from jwnn.metrics import rmse

Record = tuple[NDArray, NDArray]
Simulator = Callable[[NDArray, NDArray], NDArray]  # from all of u and the first few y
PEER_SAMPLES = 20_000  # on which fastcan picks its terms


class System(NamedTuple):
    train: list[Record]
    tests: dict[str, Record]
    warmup: int
    unit: float  # of the reported error, in the file's


def systems(folder: Path) -> dict[str, System]:
    def read(name: str, *bounds: int | None) -> Record:
        table = np.loadtxt(folder / "sysid" / f"{name}.csv", delimiter=",", skiprows=1)
        return tuple(table[slice(*bounds or [None])].T)

    box, chain = partial(read, "silverbox"), partial(read, "wiener_hammerstein")
    return {
        "silverbox": System(
            [box(40650, 105712)],
            {
                "Silverbox multisine, mV": box(105712, 127400),
                "Silverbox arrow, mV": box(100, 40575),
            },
            50,
            1e-3,
        ),
        "wiener-hammerstein": System(
            [chain(5200, 105200)], {"Wiener–Hammerstein, mV": chain(105200, 184000)}, 50, 1e-3
        ),
        "emps": System([read("emps_train")], {"EMPS, mm": read("emps_test")}, 20, 1e-3),
        "tanks": System(
            [read("cascaded_tanks_train")],
            {"Cascaded tanks, V": read("cascaded_tanks_test")},
            50,
            1,
        ),
        "drives": System(
            [read("ced_low", 400), read("ced_high", 400)],
            {f"Coupled drives, {own}": read(f"ced_{own}", 400, None) for own in ("low", "high")},
            10,
            1,
        ),
    }


def arx_models(records: list[Record], warmup: int) -> Iterator[Simulator]:
    def simulate(a: NDArray, b: NDArray, bias: float, u: NDArray, start: NDArray) -> NDArray:
        a, push = np.append(1, -a), np.convolve(u, b)[len(start) : len(u)] + bias
        held = scipy.signal.lfiltic([1], a, start[::-1])
        return np.append(start, scipy.signal.lfilter([1], a, push, zi=held)[0])

    for lags in (one for one in (1, 2, 3, 4, 6, 8, 10, 15, 20) if one <= warmup):
        X = [
            with_constant(
                lagged(y[:, None], range(1, lags + 1)), lagged(u[:, None], range(lags + 1))
            )
            for u, y in records
        ]
        found = regress(np.vstack(X), np.concatenate([y for _, y in records]))
        yield partial(simulate, found[:lags], found[lags:-1], found[-1])


def fastcan_models(records: list[Record], warmup: int) -> Iterator[Simulator]:
    """Polynomial NARX models, trained one step ahead, and then on simulation error."""
    from fastcan.narx import make_narx

    u, y = (np.concatenate(parts)[:PEER_SAMPLES] for parts in zip(*records, strict=True))
    sizes = [len(own) for own, _ in records] if len(records) > 1 else None
    (u_mean, u_std), (y_mean, y_std) = ((np.nanmean(own), np.nanstd(own)) for own in (u, y))
    X, y = (u[:, None] - u_mean) / u_std, (y - y_mean) / y_std

    def simulate(model: object, u: NDArray, start: NDArray) -> NDArray:
        lead = len(start) - model.max_delay_
        run = model.predict((u[lead:, None] - u_mean) / u_std, (start[lead:] - y_mean) / y_std)
        return np.append(start[:lead], run * y_std + y_mean)

    for (lags, degree), terms in itertools.product(((2, 3), (3, 3), (6, 3), (10, 2)), (10, 25)):
        chosen = make_narx(X, y, terms, lags, degree, session_sizes=sizes, verbose=0)
        for start in (None, "one_step_ahead"):
            model = copy.deepcopy(chosen)
            settings = {"coef_init": start, "max_nfev": 20} if start else {}
            try:
                yield partial(simulate, model.fit(X, y, session_sizes=sizes, **settings))
            except ValueError:  # its one-step model diverges
                continue


def despiked(y: NDArray) -> NDArray:
    """Hampel's filter, which is what a peer's user would reach for."""
    filled = interpolated(y[:, None]).ravel()
    median = scipy.ndimage.median_filter(filled, 7, mode="mirror")
    limit = 2 * scipy.stats.median_abs_deviation(filled, scale="normal")
    return np.where(np.abs(y - median) > limit, np.nan, y)


def tuned(models: Callable, records: list[Record], warmup: int, dirty: bool) -> Simulator:
    """The peer's model with the least free-run error on the last fifth of the training records."""
    records = [(u, despiked(y) if dirty else y) for u, y in records]
    held = [(u[len(u) * 4 // 5 :], y[len(u) * 4 // 5 :]) for u, y in records]

    def error(simulate: Simulator) -> float:
        runs = [simulate(u, interpolated(y[:warmup, None]).ravel()) - y for u, y in held]
        known = np.isfinite(np.concatenate([y for _, y in held]))
        return np.nan_to_num(np.mean(np.concatenate(runs)[known] ** 2), nan=np.inf)

    return min(
        models([(u[: len(u) * 4 // 5], y[: len(u) * 4 // 5]) for u, y in records], warmup),
        key=error,
    )


def measure(system: System, dirty: bool) -> Iterator[tuple[str, list[float], list[float], float]]:
    """For each test, each method's error and seconds a sample, and the seconds of our fit."""
    rng = np.random.default_rng(0)
    records = [(u, spiked(rng, y) if dirty else y) for u, y in system.train]
    began = time.perf_counter()
    plant = jwnn.identify(records=records, max_history=system.warmup)
    seconds = time.perf_counter() - began
    peers = [tuned(own, records, system.warmup, dirty) for own in (fastcan_models, arx_models)]
    for name, (u, y) in system.tests.items():
        runs = [partial(simulate, u, y[: system.warmup]) for simulate in (plant.simulate, *peers)]
        errors = [rmse(y[system.warmup :], run()[system.warmup :]) / system.unit for run in runs]
        speeds = [report.seconds(run, 5)[1] / len(u) for run in runs]
        diverged = ~(np.array(errors) < 100 * y.std() / system.unit)  # and may have stopped early
        errors, speeds = np.where(diverged, np.inf, errors), np.where(diverged, np.nan, speeds)
        print(name, "spiked" * dirty, errors, plant.summary.model, flush=True)
        yield name, errors.tolist(), speeds.tolist(), seconds


def main(folder: Path, names: list[str] | None, write: bool) -> None:
    chosen = [own for name, own in systems(folder).items() if not names or name in names]
    clean, dirty = ([row for own in chosen for row in measure(own, flag)] for flag in (False, True))
    rows = [
        [first[0], *(f"{error:.3g}" for error in first[1] + second[1])]
        for first, second in zip(clean, dirty, strict=True)
    ]
    ratios = [
        scipy.stats.gmean([row[1][0] / min(row[1][1:]) for row in own]) for own in (clean, dirty)
    ]
    rows.append(
        [
            "Share of the best peer's, geometric mean",
            *(c for r in ratios for c in (f"{r:.2f}", "", "")),
        ]
    )
    methods = ["jwnn", "fastcan", "ARX"]
    header = ["Free-run RMSE", *methods, *(f"{name}, spikes" for name in methods)]
    report.publish(
        "dynamics.md", "plants", report.table(header, rows).replace("inf", "diverges"), write
    )

    rows = [
        [name.rpartition(",")[0] if name[-1] in "Vm" else name, f"{seconds:.0f}"]
        + [f"{speed * 1e6:.2f}" for speed in speeds[:2]]
        + [f"{speeds[1] / speeds[0]:.1f}"]
        for name, _, speeds, seconds in clean
    ]
    header = [report.machine(), "`identify`, s", "jwnn, µs a sample", "fastcan", "Ratio"]
    report.publish(
        "dynamics.md", "plant-speed", report.table(header, rows).replace("nan", "–"), write
    )


if __name__ == "__main__":
    parser = report.options(__doc__)
    parser.add_argument("names", nargs="*", help="only these systems")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # peers that diverge overflow
    main(options.data, options.names, options.write)
