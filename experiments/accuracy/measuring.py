"""Running the cases that a record lacks, in one process for each core."""

import logging
import math
import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jax

from experiments.accuracy import records
from experiments.accuracy.records import OURS, Measurement
from experiments.accuracy.suite import Case, Method, Suite
from experiments.accuracy.suites import SUITES

MOST_SECONDS = 420  # of processor time for one case; after that a method has given no answer


def _give_up(*_: Any) -> None:
    raise TimeoutError(f"no answer in {MOST_SECONDS} s")


def measure(suite: Suite, method: Method, problem: Any) -> Measurement:
    """A method that raises, takes too long or diverges is scored as the suite's trivial one."""
    began, failure = time.process_time(), ""
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        figures = method(problem)
    except (TimeoutError, ValueError, ArithmeticError) as error:
        figures, failure = suite.trivial(problem), f"{type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    for row, own in figures.items():
        if not all(math.isfinite(own[error]) for error in suite.errors):
            own, failure = suite.trivial(problem)[row], "diverged"
        figures[row] = {name: float(f"{value:.6g}") for name, value in own.items()}
    return Measurement(figures, round(time.process_time() - began, 1), failure)


def _take_a_core(free: Any) -> None:
    os.sched_setaffinity(0, {free.get()})
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # peers that diverge overflow


def _work(folder: Path, path: Path, peers: bool, cases: Sequence[Case]) -> None:
    jax.clear_caches()  # the last data set's programs suit no other
    for case in cases:
        suite = SUITES[case.suite]
        problem, methods = (
            suite.problem(folder, case),
            suite.peers(case) if peers else {OURS: suite.jwnn},
        )
        found = {name: measure(suite, method, problem) for name, method in methods.items()}
        records.append(path, case, found)
        for name, one in found.items():
            print(*case, name, f"{one.seconds} s", one.failure, file=sys.stderr, flush=True)


def complete(folder: Path, cases: Sequence[Case], path: Path, peers: bool) -> None:
    """Add to the record at `path` what it lacks of jwnn's figures, or of the peers'."""
    done, groups = records.read(path), {}
    for case in cases:
        if case not in done:
            groups.setdefault((case.suite, case.name), []).append(case)
    # The workers read these as they start.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(records.SCRATCH / "programs"))
    os.environ |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0", "OMP_NUM_THREADS": "1"}
    context, cores = multiprocessing.get_context("spawn"), os.sched_getaffinity(0)
    free = context.SimpleQueue()
    for core in cores:
        free.put(core)
    with ProcessPoolExecutor(len(cores), context, _take_a_core, (free,)) as pool:
        list(pool.map(partial(_work, folder, path, peers), groups.values()))
