"""The user's X and y, checked, screened, standardised and split, as every job needs them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn.errors import InputError
from jwnn.jobs.intake.columns import Columns, Numbers, as_numbers
from jwnn.jobs.intake.screening import wild_values
from jwnn.jobs.intake.standardising import find_scaling
from jwnn.jobs.intake.validation import NEVER, Split, split
from jwnn.notes import note
from jwnn.scaling import Scaling

FEWEST_ROWS = 5
MOST_INPUTS = 1000


@dataclass(frozen=True)
class Data:
    """The usable rows in standard units, shuffled once, so that any prefix is a fair sample."""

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
        return replace(
            self,
            X=self.X[kept],
            y=self.y[kept],
            weights=self.weights[kept],
            split=self.split._replace(folds=self.split.folds[kept]),
            trainable=self.trainable[kept],
        )

    def by_target(self) -> list["Data"]:
        """The same rows with one target at a time."""

        def only(own: slice) -> Data:
            fields = ("y_centre", "y_spread", "noise_floor")
            scaling = self.scaling.replace(**{f: getattr(self.scaling, f)[own] for f in fields})
            return replace(self, y=self.y[:, own], output_shape=(), scaling=scaling)

        return [only(slice(index, index + 1)) for index in range(self.y.shape[1])]


def prepare(X: Any, y: Any, weights: Any = None, validation: Any = None) -> Data:
    """Check everything, and log whatever is left out or reinterpreted."""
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
    X_kept, y_kept = scaling.standard_x(X_all[kept]), scaling.standard_y(y_all[kept])
    weights = _as_counts(weights[kept])
    trainable = np.ones(len(X_kept), bool)
    if isinstance(validation, tuple) and len(validation) == 2:
        X_held, y_held = whole_rows(inputs, targets, *validation)
        X_kept = np.concatenate([X_kept, scaling.standard_x(X_held)])
        y_kept = np.concatenate([y_kept, scaling.standard_y(y_held)])
        weights = np.append(weights, np.ones(len(X_held)))
        trainable = np.append(trainable, np.zeros(len(X_held), bool))
        found = Split(np.where(trainable, NEVER, 0), "the rows given for validation")
    else:
        found = split(validation, X_kept, y_kept, kept)
        left = len(X_kept) - np.bincount(found.folds[found.folds != NEVER], minlength=1).max()
        if left < FEWEST_ROWS - 1:
            raise InputError(f"This validation leaves only {left} row(s) to train on.")

    note(*notes)
    order = np.random.default_rng(1).permutation(len(X_kept))
    return Data(
        X=X_kept[order],
        y=np.clip(y_kept[order], -1e15, 1e15),
        weights=weights[order],
        split=found._replace(folds=found.folds[order]),
        trainable=trainable[order],
        inputs=inputs,
        targets=targets,
        output_shape=np.shape(y)[1:],
        scaling=scaling,
        rows_used=int(numbered.sum()),
        rows_skipped=int((~numbered).sum()),
        notes=tuple(notes),
    )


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
