"""`jwnn fit` from the command line, cold: time, peak memory and error, against the table's size."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_friedman1

import jwnn
from experiments import report

SIZES = ((1000, 8), (10_000, 8), (100_000, 8), (1_000_000, 8), (5000, 100))


def measure(rows: int, inputs: int, folder: Path) -> list[str]:
    """Friedman's first function, which uses five inputs, with noise of 1 and 10 % outliers."""
    X, y = make_friedman1(rows, inputs, noise=1.0, random_state=0)
    y[::10] += 30 * (-1) ** (X[::10, -1] > 0.5)
    data, model = folder / "data.csv", folder / "model.npz"
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(data, index=False, float_format="%.6g")
    command = [sys.executable, "-m", "jwnn", "fit", data, "--target", "y", "-o", model]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit("The fit failed.")
    X, truth = make_friedman1(5000, inputs, random_state=1)
    error = jwnn.metrics.rmse(truth, jwnn.load(model).predict(X))
    row = [
        f"{rows:,} × {inputs}",
        f"{seconds:.1f} s",
        f"{usage.ru_maxrss / 1e6:.2f} GB",
        f"{error:.3f}",
    ]
    print(row, flush=True)
    return row


def main() -> None:
    write = report.options(__doc__).parse_args().write
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(*size, Path(folder)) for size in SIZES]
    text = report.table(["rows × inputs", "time", "peak memory", "RMSE against the truth"], rows)
    report.publish("results.md", "fit-speed", f"{text}\n\nOn {report.machine()}.", write)


if __name__ == "__main__":
    main()
