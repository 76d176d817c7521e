"""Plants: free-run error on ten public systems."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

import jwnn
from experiments.accuracy import plant_peers, state_space_peers
from experiments.accuracy.plant_peers import Record, Simulator
from experiments.accuracy.suite import Case, Figures, Method, Suite
from experiments.plants import simulated_gains, spiked

Rows = tuple[str, int | None, int | None]  # a file, and where its record starts and ends


class Protocol(NamedTuple):
    train: list[Rows]
    tests: dict[str, Rows]
    warmup: int = 50
    unit: float = 1.0  # of the reported error, in the file's


def _cut(file: str, at: int, title: str, warmup: int = 50) -> Protocol:
    return Protocol([(file, None, at)], {title: (file, at, None)}, warmup)


def _pair(file: str, title: str, warmup: int = 50, unit: float = 1.0) -> Protocol:
    test = {title: (f"{file}_test", None, None)}
    return Protocol([(f"{file}_train", None, None)], test, warmup, unit)


WITH_SPIKES = {
    "silverbox": Protocol(
        [("silverbox", 40650, 105712)],
        {
            "Silverbox multisine, mV": ("silverbox", 105712, 127400),
            "Silverbox arrow, mV": ("silverbox", 100, 40575),
            "Silverbox arrow, no extrapolation, mV": ("silverbox", 100, 32100),
        },
        unit=1e-3,
    ),
    "wiener-hammerstein": Protocol(
        [("wiener_hammerstein", 5200, 105200)],
        {"Wiener–Hammerstein, mV": ("wiener_hammerstein", 105200, 184000)},
        unit=1e-3,
    ),
    "emps": _pair("emps", "EMPS, mm", 20, 1e-3),
    "tanks": _pair("cascaded_tanks", "cascaded tanks, V"),
    "drives": Protocol(
        [("ced_low", None, 400), ("ced_high", None, 400)],
        {f"coupled drives, {own}": (f"ced_{own}", 400, None) for own in ("low", "high")},
        warmup=10,
    ),
}
PROTOCOLS = WITH_SPIKES | {
    "cstr": _cut("cstr", 3750, "stirred tank"),
    "furnace": _cut("gas_furnace", 148, "gas furnace", warmup=20),
    "ballbeam": _cut("ballbeam", 500, "ball and beam"),
    "exchanger": _cut("exchanger", 3000, "heat exchanger"),
    "steam": _cut("steam", 1500, "steam generator"),
}
# The best black-box figures that Champneys et al. (2024) measure or cite.
PUBLISHED = {
    "Silverbox multisine, mV": 0.301,
    "Silverbox arrow, mV": 0.26,
    "Silverbox arrow, no extrapolation, mV": 0.259,
    "Wiener–Hammerstein, mV": 0.241,
    "EMPS, mm": 2.64,
    "cascaded tanks, V": 0.306,
    "coupled drives, low": 0.1,
    "coupled drives, high": 0.074,
}


class System(NamedTuple):
    train: list[Record]
    tests: dict[str, Record]
    warmup: int
    unit: float
    dirty: bool


def system(folder: Path, case: Case) -> System:
    def read(file: str, start: int | None, end: int | None) -> Record:
        table = pd.read_csv(folder / "sysid" / f"{file}.csv")[start:end]
        return table.filter(regex="^u").to_numpy(float), table.filter(regex="^y").to_numpy(float)

    protocol, rng = PROTOCOLS[case.name], np.random.default_rng(case.split)
    whole = (read(*rows) for rows in protocol.train)
    train = [(u[: case.rows or None], y[: case.rows or None]) for u, y in whole]
    train = [(u, spiked(rng, y) if case.dirty else y) for u, y in train]
    tests = {title: read(*rows) for title, rows in protocol.tests.items()}
    return System(train, tests, protocol.warmup, protocol.unit, case.dirty)


def _scored(plant: System, simulate: Simulator) -> Figures:
    """With several outputs, the geometric mean of their errors."""

    def error(u: np.ndarray, y: np.ndarray) -> float:
        misses = (simulate(u, y[: plant.warmup]).reshape(y.shape) - y)[plant.warmup :]
        return scipy.stats.gmean(np.sqrt(np.mean(misses**2, axis=0))) / plant.unit

    return {title: {"free-run RMSE": error(*record)} for title, record in plant.tests.items()}


def _jwnn(plant: System) -> Figures:
    found = jwnn.identify(records=plant.train, max_history=plant.warmup)
    figures = _scored(plant, found.simulate)
    for own, (u, y) in zip(figures.values(), plant.tests.values(), strict=True):
        _, lower, upper = found.simulate(u, y[: plant.warmup], 0.95)
        own["coverage"] = np.mean(((lower <= y) & (y <= upper))[plant.warmup :])
    linearized = _linearized(found, plant)
    return {title: own | linearized for title, own in figures.items()}


def _linearized(found: Any, plant: System) -> dict[str, float]:
    """At five operating points: the share that settle, and there the worst error of a gain.

    A gain counts as at least 1 % of its output's largest, and an unstable pole as all wrong.
    """
    u, misses = np.vstack([u for u, _ in plant.train]), []
    for linear in map(found.linearize, np.linspace(*np.quantile(u, [0.05, 0.95], axis=0), 5)):
        if linear.settles:
            gains, wanted = linear.gains * u.std(0), simulated_gains(found, linear.u) * u.std(0)
            sizes = np.maximum(np.abs(wanted), np.abs(wanted).max(1, keepdims=True) / 100)
            is_stable = np.abs(linear.poles).max() < 1
            misses.append(np.max(np.abs(gains - wanted) / (sizes + 1e-12)) if is_stable else 1.0)
    return {"settled": len(misses) / 5} | ({"gain error": max(misses)} if misses else {})


def _median(plant: System) -> Figures:
    median = np.nanmedian(np.vstack([y for _, y in plant.train]), axis=0)
    return _scored(plant, lambda u, _: np.tile(median, (len(u), 1)))


def _peer(family: plant_peers.Family, plant: System) -> Figures:
    records = [(u, plant_peers.despiked(y) if plant.dirty else y) for u, y in plant.train]
    return _scored(plant, plant_peers.tuned(family, records, plant.warmup))


def _peers(_: Case) -> dict[str, Method]:
    families = {
        "ARX": plant_peers.arx,
        "fastcan": plant_peers.fastcan,
        "N4SID": state_space_peers.subspace,
        "jax-sysid": state_space_peers.jax_sysid,
    }
    return {name: partial(_peer, family) for name, family in families.items()}


PLANTS = Suite(
    "plants",
    ["free-run RMSE"],
    "5 % spikes and 2 % gaps",
    [Case("plants", name, False) for name in PROTOCOLS]
    + [Case("plants", name, True) for name in WITH_SPIKES],
    [Case("plants", "tanks", True, rows=500)],
    system,
    _jwnn,
    _median,
    _peers,
    PUBLISHED,
)
