"""Monitoring: false alarms, the delay and the blame for each kind of fault, and a real rig."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jwnn
from experiments import faults, report

SIZES = {"spike": 10.0, "stuck": 0.0, "shift": 4.0, "drift": 10.0, "more noise": 3.0}
BEFORE, DURING, AFTER = 100, 400, 100
REFERENCE = 400


def false_alarms(noise: str, asked: float, rows: int, seeds: range, load: float = 3.0) -> float:
    """Over the share that was `asked` for, with a reference of so many `rows`."""
    shares = []
    for seed in seeds:
        table = faults.machine(np.random.default_rng(seed), rows + 10_000, noise, load)
        shares.append(jwnn.monitor(table[:rows], asked).observe(table[rows:])[1].alarm.mean())
    return float(np.mean(shares) / asked)


def one_fault(kind: str, seed: int, noise: str = "white") -> dict[str, float]:
    rng = np.random.default_rng(seed)
    table, sensor = faults.machine(rng, 2000 + BEFORE + DURING + AFTER, noise), seed % 5
    reference, rows = np.split(table, [2000])
    span = slice(BEFORE, BEFORE + (1 if kind == "spike" else DURING))
    rows[span, sensor] = faults.with_fault(rng, rows[span, sensor], kind, SIZES[kind])
    watcher, seen = jwnn.monitor(reference).observe(rows)
    if not seen.alarm[span].any():
        return {"found": 0, "column": 0, "kind": 0}
    delay = seen.alarm[span].argmax()
    event = max(watcher.events, key=lambda e: min(e.end + 1, span.stop) - max(e.start, BEFORE))
    return {
        "found": 1,
        "delay": delay,
        "held": seen.alarm[span][delay:].mean(),
        "lingers": np.append(seen.alarm[span.stop :], False).argmin(),
        "column": event.column == f"x{sensor + 1}",
        "kind": event.kind == kind,
    }


def fault_figures(kind: str, seeds: range, noise: str = "white") -> pd.Series:
    return pd.DataFrame([one_fault(kind, seed, noise) for seed in seeds]).astype(float).mean()


def rig_counts(path: Path) -> NDArray:
    """Rows by their label and then by their alarm, (2, 2)."""
    record = pd.read_csv(path, sep=";")
    sensors = record.drop(columns=["datetime", "anomaly", "changepoint"])
    alarm = jwnn.monitor(sensors[:REFERENCE]).observe(sensors[REFERENCE:])[1].alarm
    label = record["anomaly"].to_numpy(int)[REFERENCE:]
    return np.bincount(2 * label + alarm, minlength=4).reshape(2, 2)


def rig_figures(counts: NDArray) -> tuple[float, float, float]:
    """F1, and the shares of false and of missed alarms."""
    (quiet, false), (missed, found) = counts
    return (
        2 * found / (2 * found + false + missed),
        false / (false + quiet),
        missed / counts[1].sum(),
    )


def rig(folder: Path) -> str:
    counts = np.array([rig_counts(path) for path in sorted((folder / "faults").glob("*.csv"))])
    rows = []
    for name, own in {"developed on": counts[::2], "held out": counts[1::2], "all": counts}.items():
        f1, false, missed = rig_figures(own.sum(0))
        rows.append([f"{len(own)}, {name}", f"{f1:.3f}", f"{false:.1%}", f"{missed:.1%}"])
    return report.table(["records", "F1", "false alarms", "missed"], rows)


def main() -> None:
    options, seeds = report.options(__doc__).parse_args(), range(1000, 1040)
    settings = [(asked, rows) for rows in (400, 4000) for asked in (0.01, 0.001)]
    rates = [
        [noise, *(f"{false_alarms(noise, *own, seeds[:20]):.2f}" for own in settings)]
        for noise in faults.NOISES
    ]
    header = ["noise", *(f"{asked}, from {rows:,} rows" for asked, rows in settings)]
    report.publish("monitoring.md", "false alarms", report.table(header, rates), options.write)
    rows = []
    for noise in ("white", "autocorrelated"):
        for kind in SIZES:
            own = fault_figures(kind, seeds, noise)
            times = (f"{own[name]:.0f}" for name in ("delay", "lingers"))
            shares = (f"{own[name]:.0%}" for name in ("found", "held", "column", "kind"))
            rows.append([noise, kind, *times, *shares])
    header = ["noise", "fault", "delay", "lingers", "found", "held", "right column", "right kind"]
    report.publish("monitoring.md", "faults", report.table(header, rows), options.write)
    if options.data:
        report.publish("monitoring.md", "rig", rig(options.data), options.write)


if __name__ == "__main__":
    main()
