"""A thousand runs through `sweep`, compiling included, beside the same runs one after another."""

import time
from functools import partial

import jax
import numpy as np

import jwnn
from experiments import report
from experiments.speed.measuring import apart, duration, size, times

MODEL = jwnn.models.Elliptical(units=15)
OVER = {"loss": ["welsch", "huber", "cauchy", "tukey", "geman-mcclure"], "c": [1, 1.5, 2, 3, 5]}
TRAINED_ROWS = 8000  # the sweep holds out the rest


def swept(runs: int, exact: bool) -> tuple[float, str, list[float]]:
    """The seconds, how the runs were computed, and their errors in the order of the settings."""
    X, y = jwnn.datasets.noisy_ripple()
    sweep, over = jwnn.sweep, OVER | {"seed": range(runs // 25)}
    start = time.perf_counter()
    table = sweep(X, y, MODEL, over=over, exact=exact)
    seconds = time.perf_counter() - start
    ways = {f"{row['steps']}, {row['precision']}" for row in table}
    ordered = sorted(table, key=lambda row: [row[name] for name in over])
    return seconds, " and ".join(sorted(ways)), [row["error"] for row in ordered]


def peers() -> dict[str, float]:
    """The seconds of one run, compiled, on the rows that a run of the sweep trains on."""
    from experiments.step_speed import blas_loop, dynamax_filter

    X, y = (array[:TRAINED_ROWS] for array in jwnn.datasets.noisy_ripple())
    with jax.enable_x64():
        params = MODEL.init(jax.random.key(0), X)
        works = {
            "NumPy on BLAS": partial(blas_loop, params, X, y),
            "Dynamax": partial(dynamax_filter(MODEL, params), X, y),
        }
        return {name: report.seconds(work, 3)[1] for name, work in works.items()}


def run(write: bool) -> None:
    one_run, lines, errors = peers(), [], {}
    for runs, exact in (1000, True), (1000, False), (10_000, False):
        (seconds, ways, errors[runs, exact]), launched = apart(swept, runs, exact)
        beside = [f"{duration(runs * t)} ({times(runs * t / seconds)})" for t in one_run.values()]
        own = [duration(seconds), f"{runs / seconds:.0f}", size(launched.memory)]
        lines.append([f"{runs:,}", ways, *own, *beside])
    worst = np.abs(np.divide(errors[1000, False], errors[1000, True]) - 1).max()
    text = report.table(["runs", "steps", "time", "runs a second", "memory", *one_run], lines)
    text += f"\n\nThe `error` of a run differs between the first two lines by {worst:.1%} at most."
    report.publish("speed.md", "sweeps", text, write)
