"""From the user's X and y to `Data`: which columns and rows are used, and what is missing."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError, unknown
from jwnn.data.columns import Codes, Columns, Numbers, as_numbers
from jwnn.data.dataset import FEWEST_ROWS, NEVER, Data, Split, checked_weights, require_same_rows
from jwnn.data.scaling import find_scaling
from jwnn.data.screening import counts_rows, is_explained, missing_codes, wild_values

MOST_INPUTS = 1000
_LEAST_FILLED = 0.1  # of the rows, in a column that is used


class Missing(NamedTuple):
    """What counts as a gap, and what becomes of a row with one."""

    codes: Any = None  # the user's: numbers, or a dict of them by column; None to find them
    in_targets: bool = True  # whether targets can hold codes
    skipped: bool = False  # for a user's own model, which expects the inputs and no markers


def usable_rows(X: Any, y: Any, weights: Any, missing: Missing) -> tuple[Data, NDArray]:
    """Those rows in their own order with none held out, and which of the user's they are."""
    inputs, targets, notes = _columns(X, y, missing)
    X_all, y_all = inputs.encode(X), targets.encode(y, "y")
    weights = checked_weights(weights, len(y_all))
    if len(weights) and not weights.any():
        raise InputError("Every weight is zero or missing, so there is no row to learn from.")
    kept = np.isfinite(y_all).all(1) & (weights > 0)
    # A code is a number, so its row counts as used: it is an outlier.
    counted = np.isfinite(targets.without_codes().encode(y, "y")).all(1) & (weights > 0)
    _require_rows(kept, f" {(~kept).sum()} lack a target or a weight." if not kept.all() else "")

    inputs, features = _informative(inputs, X_all[kept], y_all[kept], notes)
    X_all = X_all[:, features]
    X_all[kept] = _without_wild_values(X_all[kept], inputs, notes)
    gaps = np.isnan(X_all) & kept[:, None]
    if missing.skipped:
        kept, counted = kept & ~gaps.any(1), counted & ~gaps.any(1)
        _require_rows(kept, f" Inputs have gaps: {_gappiest(gaps, inputs)}." if gaps.any() else "")
    elif gaps.any():
        inputs = inputs.replace(marked=_worth_marking(gaps))
    if gaps.any():
        fate = "left out, since the model is your own" if missing.skipped else "learnt from too"
        notes.append(f"{gaps.any(1).sum()} row(s) with gaps are {fate}: {_gappiest(gaps, inputs)}.")

    X_kept = inputs.with_markers(X_all[kept])
    scaling = find_scaling(X_kept, y_all[kept])
    data = Data(
        X=np.nan_to_num(scaling.standard_x(X_kept)),
        gaps=np.isnan(X_kept),
        y=scaling.standard_y(y_all[kept]),
        weights=_as_counts(weights[kept]),
        split=Split(np.full(kept.sum(), NEVER), "no rows held out"),
        trainable=np.ones(kept.sum(), bool),
        inputs=inputs,
        targets=targets,
        output_shape=np.shape(y)[1:],
        scaling=scaling,
        rows_used=int(counted.sum()),
        rows_skipped=int((~counted).sum()),
        notes=tuple(notes),
    )
    return data, kept


def learn_targets(y: Any, notes: list[str], **how: Codes) -> Columns:
    try:
        targets = Columns.learn(y, notes, "y", **how)
        text = set(targets.given) - {c.label for c in targets.used if isinstance(c, Numbers)}
    except InputError as error:
        raise InputError(f"The target must be one or more columns of numbers. {error}") from error
    if text:
        raise InputError(f"The target {min(text)!r} holds text, but it must hold numbers.")
    return targets


def _columns(X: Any, y: Any, missing: Missing) -> tuple[Columns, Columns, list[str]]:
    """With the codes that the user names, and elsewhere those that the other side leaves open."""

    def learn(by_targets: NDArray | None, by_inputs: NDArray | None) -> Any:
        notes: list[str] = []
        named = missing.codes if missing.in_targets else ()
        targets = learn_targets(y, notes, codes=partial(_codes, named, by_inputs))
        return (
            Columns.learn(X, notes, codes=partial(_codes, missing.codes, by_targets)),
            targets,
            notes,
        )

    inputs, targets, notes = learn(None, None)
    if len(inputs.features) > MOST_INPUTS:
        raise InputError(
            f"There are {len(inputs.features)} inputs, and the limit is {MOST_INPUTS}. "
            "Choose among them, or check that X has one row for each sample."
        )
    names = [*inputs.given, *targets.given]
    for name in missing.codes if isinstance(missing.codes, Mapping) else ():
        if name not in names:
            raise unknown("column", name, names)
    witnesses = targets.encode(y, "y"), inputs.encode(X)
    require_same_rows(*witnesses[::-1])
    has_codes = any(getattr(column, "codes", ()) for column in (*inputs.used, *targets.used))
    return learn(*witnesses) if has_codes else (inputs, targets, notes)


def _codes(
    named: Any, witnesses: NDArray | None, label: str, numbers: NDArray
) -> tuple[float, ...]:
    named = named.get(label) if isinstance(named, Mapping) else named
    if named is None:
        seeming = missing_codes(numbers)
        return tuple(
            code
            for code in seeming
            if witnesses is None or not is_explained(numbers == code, witnesses)
        )
    codes = as_numbers(np.ravel(named))
    if codes is None or not np.isfinite(codes).all():
        raise InputError(f"missing must list numbers, or none as [], but it is {named!r}.")
    return tuple(codes.tolist())


def _informative(
    inputs: Columns, X: NDArray, y: NDArray, notes: list[str]
) -> tuple[Columns, NDArray]:
    """The inputs less the nearly empty ones and row numbers, and a mask of their features."""
    firsts = X[:, inputs.first_features]
    present = np.isfinite(firsts).sum(0)
    if present.max() < FEWEST_ROWS:
        raise InputError(
            f"A fit needs at least {FEWEST_ROWS} usable rows, but no input has a value in more "
            f"than {present.max()} of the {len(X)} rows."
        )
    used = present >= min(max(_LEAST_FILLED * len(X), 2), present.max())
    for index in np.flatnonzero(~used).tolist():
        notes.append(
            f"Column {inputs.labels[index]!r} is left out: it has a value in only "
            f"{present[index]} of {len(X)} rows."
        )
    for index, label in enumerate(inputs.labels):
        others = used[inputs.owners] & (inputs.owners != index)
        if used[index] and others.any() and counts_rows(label, firsts[:, index], X, others, y):
            used[index] = False
            notes.append(
                f"Column {label!r} is left out: it only counts the rows. If it is a measurement, "
                "give it in a unit in which it does not step by one."
            )
    left = tuple(column for column, own in zip(inputs.used, used, strict=True) if own)
    return inputs.replace(used=left), used[inputs.owners]


def _without_wild_values(X: NDArray, inputs: Columns, notes: list[str]) -> NDArray:
    for name, column in zip(inputs.features, X.T, strict=True):
        if (wild := wild_values(column)).any():
            notes.append(
                f"{name!r} is far from all its other values in {wild.sum()} row(s), such as "
                f"{column[wild][0]:g}; it is learnt from as a gap there."
            )
            column[wild] = np.nan
    return X


def _worth_marking(gaps: NDArray) -> tuple[int, ...]:
    """One feature for each pattern of gaps that is frequent enough to learn from."""
    frequent = np.flatnonzero(gaps.sum(0) >= FEWEST_ROWS)
    patterns = {gaps[:, feature].tobytes(): int(feature) for feature in frequent[::-1]}
    return tuple(sorted(patterns.values()))


def _gappiest(gaps: NDArray, inputs: Columns) -> str:
    counts = gaps[:, inputs.first_features].sum(0)
    worst = np.argsort(-counts, kind="stable")[:5]
    return ", ".join(
        f"{inputs.labels[index]!r} ({counts[index]})" for index in worst if counts[index]
    )


def _require_rows(kept: NDArray, cause: str) -> None:
    if kept.sum() < FEWEST_ROWS:
        raise InputError(
            f"A fit needs at least {FEWEST_ROWS} usable rows, but {kept.sum()} of the "
            f"{len(kept)} rows are usable.{cause}"
        )


def _as_counts(weights: NDArray) -> NDArray:
    """Whole numbers from 1 are counts already. Any others only say how rows compare."""
    are_counts = weights.min() == 1 and (weights == np.round(weights)).all()
    return weights if are_counts else weights / np.median(weights)
