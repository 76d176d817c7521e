"""Measures of error, in NumPy. With several targets there is one figure for each."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jwnn._support.errors import InputError

__all__ = ["rmse", "robust_rmse", "trefferquote", "wegstrecke"]

MEDIAN_OF_NORMAL = 0.6744897501960817  # the median of |z| for a standard normal z


def rmse(measured: ArrayLike, predicted: ArrayLike) -> Any:
    """The root mean squared error."""
    return np.sqrt(np.mean(_errors(measured, predicted) ** 2, axis=0))


def robust_rmse(
    measured: ArrayLike,
    predicted: ArrayLike,
    weights: ArrayLike | None = None,
    floor: ArrayLike = 0.0,
) -> Any:
    """The RMSE with each error capped at 3σ, where σ = max(median|e| / 0.6745, floor).

    It equals the RMSE under normal noise, and no minority of outliers can dominate it.
    """
    sizes = np.abs(_errors(measured, predicted))
    weights = np.ones(len(sizes)) if weights is None else np.asarray(weights)
    median = np.quantile(sizes, 0.5, axis=0, weights=weights, method="inverted_cdf")
    cap = 3 * np.maximum(median / MEDIAN_OF_NORMAL, floor)
    return np.sqrt(np.average(np.minimum(sizes, cap) ** 2, axis=0, weights=weights))


def scores(measured: NDArray, predicted: NDArray, floor: NDArray) -> dict[str, Any]:
    """What a result's `score` gives, from tables without gaps."""
    return {
        "rows": len(measured),
        "rmse": rmse(measured, predicted).tolist(),
        "robust_rmse": robust_rmse(measured, predicted, floor=floor).tolist(),
        "median_error": np.median(np.abs(measured - predicted), axis=0).tolist(),
    }


def trefferquote(series: ArrayLike, predicted: ArrayLike) -> Any:
    """The share of steps whose direction was predicted. `predicted[k]` is for `series[k]`."""
    direction, change = _moves(series, predicted)
    return np.mean(direction == np.sign(change), axis=0)


def wegstrecke(series: ArrayLike, predicted: ArrayLike) -> Any:
    """Σ sΔ / Σ|Δ| for predicted directions s and true changes Δ: 1 if every s is right."""
    direction, change = _moves(series, predicted)
    return np.sum(direction * change, axis=0) / np.sum(np.abs(change), axis=0)


def _moves(series: ArrayLike, predicted: ArrayLike) -> tuple[NDArray, NDArray]:
    errors = _errors(series, predicted)
    change = np.diff(np.asarray(series, float), axis=0)
    return np.sign(change - errors[1:]), change


def _errors(measured: ArrayLike, predicted: ArrayLike) -> NDArray:
    first, second = np.asarray(measured, float), np.asarray(predicted, float)
    if first.shape[:1] != second.shape[:1] or first.size != second.size:
        raise InputError(f"Cannot compare values of shapes {first.shape} and {second.shape}.")
    return first - second.reshape(first.shape)
