"""`jwnn fit` from the command line, cold: time, peak memory and error, against the table's size."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import make_friedman1

import jwnn
from experiments import report
from experiments.speed.measuring import duration, launch, size
from experiments.speed.problems import Table

SIZES = ((1000, 8), (10_000, 8), (100_000, 8), (1_000_000, 8), (5000, 100))
PEER = """
import sys, numpy, pandas
from sklearn.ensemble import HistGradientBoostingRegressor
data, unseen = pandas.read_csv(sys.argv[1]), numpy.load(sys.argv[2])
trees = HistGradientBoostingRegressor(loss="absolute_error", max_iter=500, random_state=0)
print(*trees.fit(data.drop(columns="y").to_numpy(), data["y"]).predict(unseen))
"""


def measure(rows: int, inputs: int, folder: Path) -> list[str]:
    """Friedman's first function, which uses five inputs, with noise of 1 and 10 % outliers."""
    X, y = make_friedman1(rows, inputs, noise=1.0, random_state=0)
    y[::10] += 30 * (-1) ** (X[::10, -1] > 0.5)
    table = Table(X, y, *make_friedman1(5000, inputs, random_state=1))
    data, model, unseen = table.as_file(folder / "data.csv"), folder / "model.npz", folder / "X.npy"
    np.save(unseen, table.unseen)
    ours = launch("-m", "jwnn", "fit", data, "--target", "y", "-o", model)
    peer = launch("-c", PEER, data, unseen)
    predictions = jwnn.load(model).predict(table.unseen), np.array(peer.lines[0].split(), float)
    row = [f"{rows:,} × {inputs}"]
    for launched, predicted in zip((ours, peer), predictions, strict=True):
        row += [duration(launched.seconds), size(launched.memory), f"{table.error(predicted):.3f}"]
    return row


def run(write: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(*shape, Path(folder)) for shape in SIZES]
    header = ["rows × inputs", "time", "memory", "RMSE", "boosted trees", "memory", "RMSE"]
    report.publish("speed.md", "fit", report.table(header, rows), write)


if __name__ == "__main__":
    run(report.options(__doc__).parse_args().write)
