"""The time that `identify` and a free run take on public plants, beside fastcan's free run."""

import logging
import time
import warnings
from functools import partial

import numpy as np

import jwnn
from experiments import report
from experiments.accuracy import plant_peers, plants
from experiments.accuracy.suite import Case


def timings(system: plants.System) -> list[str]:
    began = time.perf_counter()
    plant = jwnn.identify(records=system.train, max_history=system.warmup)
    seconds = time.perf_counter() - began
    peer = plant_peers.tuned(plant_peers.fastcan, system.train, system.warmup)
    title, (u, y) = next(iter(system.tests.items()))
    runs = [partial(simulate, u, y[: system.warmup]) for simulate in (plant.simulate, peer)]
    ours, theirs = (1e6 * report.seconds(run)[1] / len(u) for run in runs)
    diverged = not np.abs(runs[1]() - y).max() < 100 * y.std()  # and may have stopped early
    cells = ["diverges", "–"] if diverged else [f"{theirs:.2f}", f"{theirs / ours:.1f}"]
    return [title.partition(",")[0], f"{seconds:.0f}", f"{ours:.2f}", *cells]


def main() -> None:
    parser = report.options(__doc__)
    options = parser.parse_args()
    if not options.data:
        parser.error("--data is needed")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # peers that diverge overflow
    systems = (plants.system(options.data, Case("plants", n, False)) for n in plants.WITH_SPIKES)
    header = [report.machine(), "`identify`, s", "jwnn, µs a sample", "fastcan", "Ratio"]
    text = report.table(header, map(timings, systems))
    report.publish("dynamics.md", "plant-speed", text, options.write)


if __name__ == "__main__":
    main()
