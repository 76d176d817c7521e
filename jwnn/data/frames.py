"""The containers that users bring: arrays, lists, and pandas or Polars frames and series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError


def split_columns(table: Any, what: str) -> tuple[Sequence[str] | None, Sequence[NDArray]]:
    """The names, if there are any, and the columns of a frame, a series, an array or a list."""
    if hasattr(type(table), "collect"):
        raise InputError(f"{what} is a lazy frame. Call its collect() first.")
    if hasattr(table, "columns"):
        names = [str(name) for name in table.columns]
        if len(set(names)) < len(names):
            raise InputError(f"{what} has several columns with the same name.")
        return names, [_one_value_a_row(table[name]) for name in table.columns]
    try:
        array = np.asarray(table)
        if np.ma.is_masked(table):
            array = np.where(table.mask, np.array(None), array)
    except ValueError as error:
        raise InputError(f"The rows of {what} differ in length.") from error
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must have one or two axes, but its shape is {array.shape}.")
    name = getattr(table, "name", None)
    return [name] if name and isinstance(name, str) else None, list(np.atleast_2d(array.T))


def plain_numbers(table: Any) -> NDArray | None:
    """A float64 copy, (rows, columns), of an array or a list of numbers; None for all else."""
    if type(table) not in (np.ndarray, list, tuple):
        return None
    try:
        array = np.asarray(table)
    except ValueError:
        return None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        return None
    return (array if array.ndim == 2 else array[:, None]).astype(np.float64, order="C")


def declared_categories(table: Any) -> dict[str, tuple[str, ...]]:
    """The columns of a frame whose type is categorical, with any levels that the type lists."""
    declared = {}
    for name in getattr(table, "columns", ()):
        dtype = table[name].dtype
        if str(dtype).lower().startswith(("categor", "enum")):
            is_open = str(dtype).startswith("Categorical")  # Polars lists only an Enum's levels
            declared[str(name)] = () if is_open else tuple(str(v).strip() for v in dtype.categories)
    return declared


def _one_value_a_row(series: Any) -> NDArray:
    """A column of lists or records comes back as text, and so is treated as any other text."""
    values = np.asarray(series)
    if values.ndim > 1 or (len(values) and isinstance(values[0], list | tuple | np.ndarray)):
        return np.array([str(value) for value in values])
    return values
