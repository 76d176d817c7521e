"""Generated sensors, healthy and with faults, on which `monitor` is tested."""

from collections.abc import Callable

import numpy as np
import scipy.signal
from numpy.typing import NDArray

Generator = np.random.Generator
SENSORS = 5


def lasting(rng: Generator, shape: tuple[int, ...], pole: float) -> NDArray:
    """Noise of variance 1, of which the share `pole` returns in the next row."""
    white = rng.standard_normal((shape[0] + 500, *shape[1:]))
    return scipy.signal.lfilter([np.sqrt(1 - pole**2)], [1, -pole], white, axis=0)[500:]


NOISES: dict[str, Callable[[Generator, tuple[int, int]], NDArray]] = {
    "white": lambda rng, shape: rng.standard_normal(shape),
    "autocorrelated": lambda rng, shape: lasting(rng, shape, 0.9),
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
    "skewed": lambda rng, shape: rng.gamma(4, 0.5, shape),
    "wandering": lambda rng, shape: rng.standard_normal(shape) + lasting(rng, shape, 0.98),
}


def machine(rng: Generator, rows: int, noise: str = "white", load: float = 3.0) -> NDArray:
    """Sensors that each read their own `noise`, and a share of one slowly changing `load`."""
    shares = rng.choice([-1, 1], SENSORS) * rng.uniform(0.5, 1.5, SENSORS)
    return load * lasting(rng, (rows, 1), 0.95) * shares + NOISES[noise](rng, (rows, SENSORS))


def with_fault(rng: Generator, values: NDArray, kind: str, size: float) -> NDArray:
    """One sensor's `values`, with a fault from the first on. A drift reaches `size` at the last."""
    rows = np.arange(len(values))
    return {
        "spike": values + size * (rows == 0),
        "stuck": 0 * values + values[0],
        "shift": values + size,
        "drift": values + size * rows / len(rows),
        "more noise": values + size * rng.standard_normal(len(rows)),
    }[kind]
