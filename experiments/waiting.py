"""What a user waits for before any training: starting up, and reading a file."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from experiments import report
from jwnn import tables

MEGABYTES = 100
REPEATS = 5
_IMPORT = """
import time, jax, optax
start = time.perf_counter()
from jwnn import fit
print(time.perf_counter() - start)
"""


def least_seconds(*works: Callable[[], object]) -> np.ndarray:
    """Taken in turn, so that a busy moment does not fall on one of them only."""

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return np.min([[seconds(work) for work in works] for _ in range(REPEATS)], axis=0)


def clean_tables() -> dict[str, pd.DataFrame]:
    rng, rows = np.random.default_rng(0), 50_000
    numbers = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    logged = numbers.round(3).assign(
        count=np.arange(rows), site=rng.choice(["north", "east"], rows)
    )
    logged.insert(0, "time", pd.date_range("2025", periods=rows, freq="s"))
    return {
        "10 columns, 6 decimals": numbers.round(6),
        "10 columns, 17 digits": numbers,
        "200 columns of whole numbers": pd.DataFrame(
            rng.integers(1000, size=(5000, 200))
        ).add_prefix("x"),
        "a time, 11 numbers and a label": logged,
    }


def reading(folder: Path) -> str:
    rows, path = [], folder / "data.csv"
    for name, table in clean_tables().items():
        header, body = table.to_csv(index=False).split("\n", 1)
        path.write_text(f"{header}\n{body * round(MEGABYTES * 1e6 / len(body))}")
        theirs, ours = least_seconds(partial(pd.read_csv, path), partial(tables.read, path))
        rows.append([name, f"{theirs:.2f} s", f"{ours:.2f} s", f"{ours / theirs:.2f}"])
    return report.table([f"{MEGABYTES} MB of CSV", "`pandas.read_csv`", "jwnn", "ratio"], rows)


def starting() -> str:
    def output(*command: object) -> bytes:
        return subprocess.check_output(list(map(str, command)))

    (help_,) = least_seconds(partial(output, Path(sys.executable).with_name("jwnn"), "--help"))
    added = min(float(output(sys.executable, "-c", _IMPORT)) for _ in range(REPEATS))
    rows = [
        ["`jwnn --help`, the whole process", f"{help_:.3f} s"],
        ["`from jwnn import fit`, after `import jax, optax`", f"{added:.3f} s"],
    ]
    return report.table(["start", "time"], rows)


def run(write: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        parts = [
            reading(Path(folder)),
            starting(),
            f"The least of {REPEATS}, on {report.machine()}.",
        ]
    report.publish("speed.md", "waiting", "\n\n".join(parts), write)


if __name__ == "__main__":
    run(report.options(__doc__).parse_args().write)
