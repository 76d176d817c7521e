"""Which rows are held out to judge a model."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError, unknown
from jwnn._support.notes import note
from jwnn.data.dataset import ENOUGH_HELD_OUT, FEWEST_ROWS, NEVER, Data, Split, rows_with_targets
from jwnn.data.frames import split_columns
from jwnn.data.intake import Missing, usable_rows

FOLDS = 5
_FOUND = Missing()


def prepare(
    X: Any, y: Any, weights: Any = None, validation: Any = None, missing: Missing = _FOUND
) -> Data:
    """The user's rows, checked, in folds and shuffled. Logs what is left out or reinterpreted."""
    data, kept = usable_rows(X, y, weights, missing)
    if isinstance(validation, tuple) and len(validation) == 2:
        data = _with_held_out(data, *rows_with_targets(data.inputs, data.targets, *validation))
    else:
        data = replace(data, split=_split(validation, data, kept))
        left = min(len(data.training(fold)) for fold in range(max(data.fold_count, 1)))
        if left < FEWEST_ROWS - 1:
            raise InputError(f"This validation leaves only {left} row(s) to train on.")
    note(*data.notes)
    data = data.take(np.random.default_rng(1).permutation(len(data.X)))
    return replace(data, y=np.clip(data.y, -1e15, 1e15))


def _with_held_out(data: Data, X: NDArray, y: NDArray) -> Data:
    trainable = np.append(data.trainable, np.zeros(len(X), bool))
    X = data.scaling.standard_x(data.inputs.with_markers(X))
    return replace(
        data,
        X=np.concatenate([data.X, np.nan_to_num(X)]),
        gaps=np.concatenate([data.gaps, np.isnan(X)]),
        y=np.concatenate([data.y, data.scaling.standard_y(y)]),
        weights=np.append(data.weights, np.ones(len(X))),
        split=Split(np.where(trainable, NEVER, 0), "the rows given for validation"),
        trainable=trainable,
    )


def _split(validation: Any, data: Data, kept: NDArray) -> Split:
    """The folds of `data`, which the mask `kept` picked from the user's rows."""
    X, y, rows = data.X, data.y, len(data.X)
    if validation is None or (isinstance(validation, str) and validation == "auto"):
        if _neighbours_alike(X, y):
            return _named("blocks", X)
        random = _named("random", X)
        needed = -(-ENOUGH_HELD_OUT * FOLDS // rows)
        return random._replace(folds=np.where(random.folds < needed, random.folds, NEVER))
    if isinstance(validation, str):
        return _named(validation, X)
    if not isinstance(validation, Real):
        return _by_group(validation, kept)
    if validation == 0:
        return data.split
    if isinstance(validation, Integral) and 2 <= int(validation) <= rows:
        return _folds(int(validation), X, _neighbours_alike(X, y))
    if not 0 < float(validation) < 1:
        raise InputError(
            f"validation must be a share between 0 and 1, or from 2 to {rows} folds, "
            f"but it is {validation}."
        )
    if _neighbours_alike(X, y):
        return _last(float(validation), rows)
    lots = _lots(X)
    held = lots < _count(float(validation), lots.max() + 1)
    return Split(np.where(held, 0, NEVER), "rows drawn at random")


def _named(name: str, X: NDArray) -> Split:
    if name == "last":
        return _last(1 / FOLDS, len(X))
    if name in ("random", "blocks"):
        return _folds(min(FOLDS, len(X)), X, name == "blocks")
    raise unknown("validation", name, ["auto", "random", "blocks", "last"])


def _folds(count: int, X: NDArray, in_time_order: bool) -> Split:
    if in_time_order:
        folds = (np.arange(len(X)) * count // len(X))[::-1]  # fold 0 is the latest segment
        return Split(folds, "unbroken segments, since neighbouring rows are alike", True)
    return Split(_lots(X) % count, "rows drawn at random")


def twins(X: NDArray) -> NDArray:
    """For each row, the first with equal inputs, whose fold it must share.

    A few settings or categories that are read many times are the exception: new rows will have
    them too, and none could be told from the rest.
    """
    _, first, kind = np.unique((X * np.sin(np.arange(1, X.shape[1] + 1))).sum(1), True, True)
    switches = int(((X.min(0) == X) | (X.max(0) == X)).all(0).sum())
    return first[kind] if len(first) >= max(4 * FOLDS, 2 * switches) else np.arange(len(X))


def _lots(X: NDArray) -> NDArray:
    """The rows' places in a random order, where twins share one."""
    first, lot = np.unique(twins(X), return_inverse=True)
    return _shuffled(len(first))[lot]


def _last(share: float, rows: int) -> Split:
    held = np.arange(rows) >= rows - _count(share, rows)
    return Split(np.where(held, 0, NEVER), "the last rows", True)


def _by_group(groups: Any, kept: NDArray) -> Split:
    columns = split_columns(groups, "validation")[1]
    if len(columns) != 1 or len(columns[0]) != len(kept):
        raise InputError(
            f"validation must give one group for each of the {len(kept)} rows, but its shape is "
            f"{np.shape(groups)}. To hold out given rows, pass the tuple (X, y)."
        )
    _, group, sizes = np.unique(columns[0][kept].astype(str), False, True, True)
    if len(sizes) < 2:
        raise InputError("validation has only one group, so none can be held out.")
    fold_of, filled = np.zeros(len(sizes), int), np.zeros(min(FOLDS, len(sizes)))
    for largest in np.argsort(-sizes, kind="stable"):
        fold_of[largest] = filled.argmin()
        filled[fold_of[largest]] += sizes[largest]
    return Split(fold_of[group], "whole groups", by_groups=True)


def _neighbours_alike(X: NDArray, y: NDArray) -> bool:
    """Whether rows that are next to each other are near copies, as in a logger's file."""
    if len(X) < 50:
        return False
    # The rows of a sorted curve or of a grid are alike too, but only because of their order.
    is_sorted = ((np.diff(X, axis=0) >= 0).all(0) | (np.diff(X, axis=0) <= 0).all(0)).any()
    if is_sorted and sum(np.log(len(np.unique(column))) for column in X.T) <= np.log(2 * len(X)):
        return False

    def ratio(values: NDArray) -> float:
        def typical_step(ordered: NDArray) -> float:
            return float(np.minimum(np.abs(np.diff(ordered, axis=0)), 1).mean())

        return typical_step(values) / max(typical_step(values[_shuffled(len(values))]), 1e-12)

    # One input that moves slowly, a time column above all, is enough to give a row away.
    moves_slowly = any(ratio(column) < 0.7 for column in X.T if not _is_setting(column))
    return bool(np.ptp(y)) and moves_slowly and ratio(y) < 0.7


def _is_setting(column: NDArray) -> bool:
    """Whether an input was set, as in a designed experiment: a few levels, or each held a while."""
    levels, changes = len(np.unique(column)), np.count_nonzero(np.diff(column))
    held = changes < len(column) / 5 and changes < 2 * levels
    return bool(levels <= 30 or (held and _jumps(column)))


def _jumps(column: NDArray) -> bool:
    steps = np.abs(np.diff(column))
    return bool(np.median(steps[steps > 0]) > 2 * np.median(np.diff(np.unique(column))))


def _count(share: float, rows: int) -> int:
    return int(np.clip(round(share * rows), 1, rows - 1))


def _shuffled(rows: int) -> NDArray:
    # Always the same order, so that fits with different seeds are judged on the same rows.
    return np.random.default_rng(0).permutation(rows)
