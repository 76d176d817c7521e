"""Rows as they come to a running job: a table, or a single row in any of its usual forms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jwnn._support.errors import InputError
from jwnn.data.columns import Columns


def as_rows(values: Any, columns: Columns) -> Any:
    """A table, from one that may be a single row: a number, a flat list, or a mapping by name."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return values
    is_record = hasattr(values, "keys") and not hasattr(values, "columns")
    if columns.by_name and is_record and set(columns.labels) <= set(values.keys()):
        named = [np.atleast_1d(values[label]) for label in columns.labels]
        if len(set(map(len, named))) > 1:
            raise InputError("The columns differ in length.")
        return np.array(named, object).T if columns.text_labels else np.array(named).T
    if isinstance(values, Mapping):
        raise InputError(f"A row given by name needs the columns {columns.labels}.")
    if np.isscalar(values) or values is None or getattr(values, "shape", None) == ():
        return np.reshape(values, (1, 1))
    if isinstance(values, list | tuple):  # whose rows may differ in length, so not np.ndim
        is_flat = bool(values) and np.ndim(values[0]) == 0
    else:
        is_flat = np.ndim(values) == 1 and len(values) > 0
    return (
        np.array([values], object if columns.text_labels else None)
        if is_flat and len(columns.given) > 1
        else values
    )
