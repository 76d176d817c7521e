"""Generated problems whose true functions are known."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["chaotic_map", "lagged", "noisy_ripple", "ripple"]


def ripple(X: ArrayLike, beta: float = 1.0) -> NDArray:
    """Rudenko and Bezsonov's test surface, their (22). A smaller `beta` gives more ripples."""
    x1, x2 = np.moveaxis(np.asarray(X, float), -1, 0)
    phase = (16 * x1 + 8 * x2) / (beta * (3 + 4 * x1**2 + 4 * x2**2))
    return 0.725 * np.sin(phase) + 0.2 * (x1 + x2)


def noisy_ripple(
    rows: int = 10_000, beta: float = 1.0, outliers: float = 0.1, seed: int = 0
) -> tuple[NDArray, NDArray]:
    """`ripple` on [−1, 1]², with noise N(0, 0.6²) or, in a share of `outliers`, N(0, 3²)."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    noise = np.where(rng.random(rows) < outliers, 3.0, 0.6) * rng.standard_normal(rows)
    return X, ripple(X, beta) + noise


def chaotic_map(length: int) -> NDArray:
    """The series x′ = 5x/(1 + x²) − (x + x₋₁ − x₋₂)/2, from 0.2, 0.3, 1.0."""
    series = [0.2, 0.3, 1.0]
    while len(series) < length:
        oldest, older, last = series[-3:]
        series.append(5 * last / (1 + last**2) - 0.5 * last - 0.5 * older + 0.5 * oldest)
    return np.array(series[:length])


def lagged(series: ArrayLike, lags: int) -> tuple[NDArray, NDArray]:
    """Each value of a series as y, with the `lags` values before it, newest first, as X."""
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(series, float), lags + 1)
    return windows[:, -2::-1].copy(), windows[:, -1].copy()
