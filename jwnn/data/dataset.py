"""The user's X and y, checked, screened and standardised, as every job needs them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.data.columns import Columns, Numbers, as_numbers
from jwnn.data.scaling import Scaling, find_scaling
from jwnn.data.screening import wild_values

FEWEST_ROWS = 5
MOST_INPUTS = 1000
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

    X: NDArray  # (rows, features)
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

    def training(self, fold: int | None = None) -> NDArray:
        """The indices of the rows to train on when `fold` is held out, or none is."""
        held = False if fold is None else self.split.folds == fold
        return np.flatnonzero(self.trainable & ~np.asarray(held))

    def held_out(self, fold: int) -> NDArray:
        return np.flatnonzero(self.split.folds == fold)

    def all_held_out(self) -> NDArray:
        """The held-out rows, fold after fold."""
        return np.concatenate([self.held_out(fold) for fold in range(self.fold_count)])

    def sample(self, rows: int) -> "Data":
        """About `rows` of the rows, with some of every fold however small it is."""
        kept = np.arange(len(self.X)) < rows
        kept[self.training(0)[: rows // 2]] = True
        for fold in range(self.fold_count):
            kept[self.held_out(fold)[: rows // (5 * self.fold_count)]] = True
        return self.take(kept)

    def take(self, rows: NDArray) -> "Data":
        """The rows that a mask marks, or that a list of indices names."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            split=self.split._replace(folds=self.split.folds[rows]),
            trainable=self.trainable[rows],
        )

    def by_target(self) -> list["Data"]:
        """The same rows with one target at a time."""

        def only(own: slice) -> Data:
            fields = ("y_centre", "y_spread", "noise_floor")
            scaling = self.scaling.replace(**{f: getattr(self.scaling, f)[own] for f in fields})
            return replace(self, y=self.y[:, own], output_shape=(), scaling=scaling)

        return [only(slice(index, index + 1)) for index in range(self.y.shape[1])]


def usable_rows(X: Any, y: Any, weights: Any) -> tuple[Data, NDArray]:
    """Those rows in their own order with none held out, and which of the user's they are."""
    notes: list[str] = []
    targets = learn_targets(y, notes)
    y_all = targets.encode(y, "y")
    weights = checked_weights(weights, len(y_all))
    if len(weights) and not weights.any():
        raise InputError("Every weight is zero or missing, so there is no row to learn from.")
    wanted = np.isfinite(y_all).all(1) & (weights > 0)
    inputs, X_all = _learn_inputs(X, wanted, notes)
    kept = wanted & np.isfinite(X_all).all(1)
    _require_rows(kept, wanted, X_all, inputs)
    # Codes and wild values are numbers, so their rows count as used: they are outliers.
    numbered = (weights > 0) & _has_numbers(inputs, X) & _has_numbers(targets, y)
    kept[kept] = ~_wild_rows(X_all[kept], inputs, notes)

    scaling = find_scaling(X_all[kept], y_all[kept])
    data = Data(
        X=scaling.standard_x(X_all[kept]),
        y=scaling.standard_y(y_all[kept]),
        weights=_as_counts(weights[kept]),
        split=Split(np.full(kept.sum(), NEVER), "no rows held out"),
        trainable=np.ones(kept.sum(), bool),
        inputs=inputs,
        targets=targets,
        output_shape=np.shape(y)[1:],
        scaling=scaling,
        rows_used=int(numbered.sum()),
        rows_skipped=int((~numbered).sum()),
        notes=tuple(notes),
    )
    return data, kept


def encode_pair(inputs: Columns, targets: Columns, X: Any, y: Any) -> tuple[NDArray, NDArray]:
    """`X` and `y` as floats in the user's units, with NaN for whatever is missing."""
    X, y = inputs.encode(X), targets.encode(y, "y")
    require_same_rows(X, y)
    return X, y


def whole_rows(inputs: Columns, targets: Columns, X: Any, y: Any) -> tuple[NDArray, NDArray]:
    """The same, less the rows that lack a value."""
    X, y = encode_pair(inputs, targets, X, y)
    whole = np.isfinite(X).all(1) & np.isfinite(y).all(1)
    if not whole.any():
        raise InputError("No row to compare with has a value for every input and target.")
    return X[whole], y[whole]


def learn_targets(y: Any, notes: list[str]) -> Columns:
    try:
        targets = Columns.learn(y, notes, "y")
        text = set(targets.given) - {c.label for c in targets.used if isinstance(c, Numbers)}
    except InputError as error:
        raise InputError(f"The target must be one or more columns of numbers. {error}") from error
    if text:
        raise InputError(f"The target {min(text)!r} holds text, but it must hold numbers.")
    return targets


def _learn_inputs(X: Any, wanted: NDArray, notes: list[str]) -> tuple[Columns, NDArray]:
    """The input columns, less those that are mostly empty in the `wanted` rows."""
    inputs = Columns.learn(X, notes)
    if len(inputs.features) > MOST_INPUTS:
        raise InputError(
            f"There are {len(inputs.features)} inputs, and the limit is {MOST_INPUTS}. "
            "Choose among them, or check that X has one row for each sample."
        )
    encoded = inputs.encode(X)
    require_same_rows(encoded, wanted)
    present = _present(encoded[wanted], inputs).sum(0)
    mostly_empty = present < wanted.sum() / 2
    if not mostly_empty.any() or mostly_empty.all():
        return inputs, encoded
    for index in np.flatnonzero(mostly_empty):
        notes.append(
            f"Column {inputs.labels[index]!r} is left out: it has a value in only "
            f"{present[index]} of {wanted.sum()} rows."
        )
    used = tuple(c for c, empty in zip(inputs.used, mostly_empty, strict=True) if not empty)
    inputs = inputs.replace(used=used)
    return inputs, inputs.encode(X)


def _present(encoded: NDArray, inputs: Columns) -> NDArray:
    """Whether each of the user's columns has a value in each row."""
    first = np.cumsum([0] + [len(column.features) for column in inputs.used])[:-1]
    return np.isfinite(encoded[:, first])


def _has_numbers(columns: Columns, table: Any) -> NDArray:
    return np.isfinite(columns.without_codes().encode(table)).all(1)


def require_same_rows(X: NDArray, y: NDArray) -> None:
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows, but y has {len(y)}; they must match.")


def _require_rows(kept: NDArray, wanted: NDArray, X: NDArray, inputs: Columns) -> None:
    gaps = (~_present(X[wanted], inputs)).sum(0)
    worst = ", ".join(
        f"{inputs.labels[index]!r} ({gaps[index]})"
        for index in np.argsort(-gaps)[:5]
        if gaps[index]
    )
    cause = f" The inputs with the most gaps are {worst}." if worst else ""
    if kept.sum() < FEWEST_ROWS:
        lacking = f" {(~wanted).sum()} lack a target or a weight." if not wanted.all() else ""
        raise InputError(
            f"A fit needs at least {FEWEST_ROWS} usable rows, but {kept.sum()} of the "
            f"{len(kept)} rows are usable.{lacking}{cause}"
        )
    if kept.sum() < wanted.sum() / 2 and np.count_nonzero(gaps) > 1:
        raise InputError(
            f"Only {kept.sum()} of {wanted.sum()} rows have every input.{cause} "
            "Leave out such inputs, or fill their gaps."
        )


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


def _as_counts(weights: NDArray) -> NDArray:
    """Whole numbers from 1 are counts already. Any others only say how rows compare."""
    are_counts = weights.min() == 1 and (weights == np.round(weights)).all()
    return weights if are_counts else weights / np.median(weights)


def _wild_rows(X: NDArray, inputs: Columns, notes: list[str]) -> NDArray:
    wild = np.zeros(len(X), bool)
    for name, column in zip(inputs.features, X.T, strict=True):
        if (marked := wild_values(column)).any():
            notes.append(
                f"{marked.sum()} row(s) where {name!r} is far from all its other values, such as "
                f"{column[marked][0]:g}, are not learnt from."
            )
            wild |= marked
    return wild
