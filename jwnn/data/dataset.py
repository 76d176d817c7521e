"""The user's X and y, checked, screened and standardised, as every job needs them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.data.columns import Columns, as_numbers
from jwnn.data.scaling import Scaling

FEWEST_ROWS = 5
ENOUGH_HELD_OUT = 1000  # by default, no more folds are used than it takes to judge this many rows
NEVER = -1  # the fold of a row that is never held out


class Split(NamedTuple):
    folds: NDArray  # for each row, the fold that holds it out; a single hold-out is fold 0
    description: str
    in_time_order: bool = False
    by_groups: bool = False


class TableSize(NamedTuple):
    rows: int
    inputs: int
    targets: int


@dataclass(frozen=True)
class Data:
    """The usable rows in standard units. Jobs get them shuffled, so any prefix is a fair sample."""

    X: NDArray  # (rows, features and markers), with 0, which is the mean, in each gap
    gaps: NDArray  # marks those
    y: NDArray  # (rows, targets)
    weights: NDArray
    split: Split
    trainable: NDArray  # False for rows that the user gave for validation only
    inputs: Columns
    targets: Columns
    output_shape: tuple[int, ...]  # of one row of the user's y
    scaling: Scaling
    rows_used: int
    rows_skipped: int
    notes: tuple[str, ...]

    @property
    def size(self) -> TableSize:
        return TableSize(len(self.X), self.X.shape[1], self.y.shape[1])

    @property
    def fold_count(self) -> int:
        return int(self.split.folds.max()) + 1

    @property
    def classes(self) -> NDArray:
        """Of each row, where y has zeros and ones for each, or for the second of two."""
        return self.y[:, 0].astype(int) if self.y.shape[1] == 1 else self.y.argmax(1)

    @property
    def class_shares(self) -> NDArray:
        y = np.hstack([1 - self.y, self.y]) if self.y.shape[1] == 1 else self.y
        mass = (self.weights * self.trainable) @ y
        return (mass + 0.5) / (mass + 0.5).sum()

    @property
    def held_out_are_typical(self) -> bool:
        """Whether the held-out rows are all the rows, or a large random sample of them."""
        held, split = np.count_nonzero(self.split.folds != NEVER), self.split
        is_sample = held >= ENOUGH_HELD_OUT and not (split.in_time_order or split.by_groups)
        return bool(self.trainable.all() and (held == len(self.X) or is_sample))

    def training(self, fold: int | None = None) -> NDArray:
        """The indices of the rows to train on when `fold` is held out, or none is."""
        held = False if fold is None else self.split.folds == fold
        return np.flatnonzero(self.trainable & ~np.asarray(held))

    def held_out(self, fold: int) -> NDArray:
        return np.flatnonzero(self.split.folds == fold)

    def all_held_out(self) -> NDArray:
        """The held-out rows, fold after fold."""
        return np.concatenate([self.held_out(fold) for fold in range(self.fold_count)])

    def with_gaps(self, rows: NDArray) -> NDArray:
        return np.where(self.gaps[rows], np.nan, self.X[rows])

    def sample(self, rows: int) -> Data:
        """About `rows` of the rows, with some of every fold however small it is."""
        kept = np.arange(len(self.X)) < rows
        kept[self.training(0)[: rows // 2]] = True
        for fold in range(self.fold_count):
            kept[self.held_out(fold)[: rows // (5 * self.fold_count)]] = True
        return self.take(kept)

    def take(self, rows: NDArray) -> Data:
        """The rows that a mask marks, or that a list of indices names."""
        return replace(
            self,
            X=self.X[rows],
            gaps=self.gaps[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            split=self.split._replace(folds=self.split.folds[rows]),
            trainable=self.trainable[rows],
        )

    def by_target(self) -> list[Data]:
        """The same rows with one target at a time."""

        def only(own: slice) -> Data:
            fields = ("y_centre", "y_spread", "noise_floor")
            scaling = self.scaling.replace(**{f: getattr(self.scaling, f)[own] for f in fields})
            return replace(self, y=self.y[:, own], output_shape=(), scaling=scaling)

        return [only(slice(index, index + 1)) for index in range(self.y.shape[1])]


def encode_pair(inputs: Columns, targets: Columns, X: Any, y: Any) -> tuple[NDArray, NDArray]:
    """`X` and `y` as floats in the user's units, with NaN for whatever is missing."""
    X, y = inputs.encode(X), targets.encode(y, "y")
    require_same_rows(X, y)
    return X, y


def rows_with_targets(inputs: Columns, targets: Columns, X: Any, y: Any) -> tuple[NDArray, NDArray]:
    """The same, less the rows that lack a target."""
    X, y = encode_pair(inputs, targets, X, y)
    whole = np.isfinite(y).all(1)
    if not whole.any():
        raise InputError("No row to compare with has a value for every target.")
    return X[whole], y[whole]


def require_same_rows(X: NDArray, y: NDArray) -> None:
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows, but y has {len(y)}; they must match.")


def checked_weights(weights: Any, rows: int) -> NDArray:
    if weights is None:
        return np.ones(rows)
    numbers = as_numbers(np.asarray(weights))
    if numbers is None or numbers.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"weights must be one number for each of the {rows} rows, "
            f"but its shape is {np.shape(weights)}."
        )
    if (numbers < 0).any():
        raise InputError(f"weights must not be negative, but the least is {np.nanmin(numbers):g}.")
    return np.where(np.isfinite(numbers), numbers, 0).ravel()
