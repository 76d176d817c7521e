"""Using every core. JAX releases the interpreter while it compiles and while it runs."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import jax
from threadpoolctl import ThreadpoolController

type Progress = Callable[[int, int], None]  # called with (done, total)

_thread_pools = cache(ThreadpoolController)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel[Item, Outcome](
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    progress: Progress | None = None,
    threads: int | None = None,
) -> list[Outcome]:
    """`work` on each item, in float64, with the outcomes in the order of the items."""
    items, outcomes = list(items), []
    with as_they_come(work, items, threads or cores()) as coming:
        for outcome in coming:
            outcomes.append(outcome)
            if progress:
                progress(len(outcomes), len(items))
    return outcomes


@contextmanager
def as_they_come[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Iterator[Iterator[Outcome]]:
    """The same outcomes one by one, while the threads go on with later items."""
    # SciPy brings the BLAS that JAX calls, and only what is loaded can be limited.
    import scipy.linalg  # noqa: F401

    def in_float64(item: Item) -> Outcome:
        with jax.enable_x64():  # the scope is per thread
            return work(item)

    pool = ThreadPoolExecutor(threads)
    # Beside our threads, BLAS's own spin and wait for each other, and take three times as long.
    limit = _thread_pools().limit(limits=1, user_api="blas")
    try:
        yield pool.map(in_float64, items)
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the whole queue
        limit.restore_original_limits()


def stage(progress: Progress | None, start: float, end: float) -> Progress | None:
    """Report the steps of one stage as the part of a job from `start` to `end`, within [0, 1]."""
    if progress is None:
        return None
    return lambda done, total: progress(round(1000 * (start + (end - start) * done / total)), 1000)
