"""From the user's arrays, lists and data frames to columns of floats, the same way each time."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component, static
from jwnn._support.errors import InputError
from jwnn.data import stamps
from jwnn.data.frames import declared_categories, plain_numbers, split_columns
from jwnn.data.screening import missing_codes

MOST_CATEGORIES = 100
_FEW_LEVELS = 10

type Codes = Callable[[str, NDArray], tuple[float, ...]]  # from a column's label and numbers


def _seeming(_: str, numbers: NDArray) -> tuple[float, ...]:
    return missing_codes(numbers)


class Numbers(Component):
    label: str = static()
    codes: tuple[float, ...] = static(default=())  # values that stand for "missing"

    @property
    def features(self) -> list[str]:
        return [self.label]

    def read(self, values: NDArray) -> NDArray:
        numbers = _mostly_numbers(values)
        if numbers is None:
            raise InputError(f"Column {self.label!r} must hold numbers, but it holds text.")
        return numbers[:, None]


class Categories(Component):
    label: str = static()
    levels: tuple[str, ...] = static()

    @property
    def features(self) -> list[str]:
        return [f"{self.label}={level}" for level in self.levels]

    def read(self, values: NDArray) -> NDArray:
        levels = np.array(self.levels)
        matches = as_text(values)[:, None] == levels
        if (unmatched := ~matches.any(1)).any():  # the level 2 can come as 2.0
            equal = _parse(values[unmatched])[0][:, None] == _parse(levels)[0]
            matches[unmatched] = equal & (equal.sum(1, keepdims=True) == 1)
        return np.where(matches.any(1, keepdims=True), matches, np.nan)


class Columns(Component):
    """The columns that a model reads, out of the `given` ones that it was shown."""

    used: tuple[Numbers | Categories, ...]
    given: tuple[str, ...] = static()
    by_name: bool = static()  # False for arrays, whose columns are called x1, x2, ...
    marked: tuple[int, ...] = static(default=())  # the features whose gaps a model is told of

    def __post_init__(self) -> None:
        if not set(self.labels) <= set(self.given):
            raise ValueError("a column is used that was not given")

    @classmethod
    def learn(cls, table: Any, notes: list[str], what: str = "X", codes: Codes = _seeming) -> Self:
        """Decide how to read each column, and add to `notes` what is left out and why."""
        names, values = split_columns(table, what)
        given = tuple(names or numbered(len(values), what))
        declared = declared_categories(table) if what == "X" else {}  # only inputs can be such
        found = [
            _learn(name, column, name in declared, notes, codes)
            for name, column in zip(given, values, strict=True)
        ]
        if not any(found):
            raise InputError(" ".join([f"{what} has no usable column.", *notes]))
        return cls(tuple(filter(None, found)), given, names is not None)

    @classmethod
    def for_stream(cls, table: Any, what: str = "X") -> Self:
        """Every column of the first rows, which are too few to judge a column by.

        They cannot show all the categories either, so only a frame's declared ones will do.
        """
        names, values = split_columns(table, what)
        given = tuple(names or numbered(len(values), what))
        declared = declared_categories(table) if what == "X" else {}
        used: list[Numbers | Categories] = []
        for name, column in zip(given, values, strict=True):
            if what == "X" and not declared.get(name) and as_numbers(column) is None:
                raise InputError(
                    f"Column {name!r} holds text. To learn it from a stream, give it a type that "
                    "lists all its categories, or begin with a fit."
                )
            used.append(Categories(name, declared[name]) if declared.get(name) else Numbers(name))
        return cls(tuple(used), given, names is not None)

    @property
    def labels(self) -> list[str]:
        return [column.label for column in self.used]

    @property
    def text_labels(self) -> list[str]:
        return [column.label for column in self.used if isinstance(column, Categories)]

    @property
    def features(self) -> list[str]:
        """A name for each column that `encode` gives."""
        return [feature for column in self.used for feature in column.features]

    @property
    def owners(self) -> NDArray:
        """For each column that `with_markers` gives, the index of the used one that it is from."""
        own = np.repeat(np.arange(len(self.used)), [len(column.features) for column in self.used])
        return np.append(own, own[list(self.marked)])

    @property
    def first_features(self) -> NDArray:
        """The index of each used column's first."""
        return np.unique(self.owners, return_index=True)[1]

    def with_markers(self, features: Any) -> Any:
        """A NumPy or a JAX array of `features`, followed by a 1 for each marked one that is NaN."""
        if not self.marked:
            return features
        xp = features.__array_namespace__()
        return xp.concat([features, xp.isnan(features[..., np.array(self.marked)])], axis=-1)

    def suffixed(self, **tables: NDArray) -> dict[str, NDArray]:
        """The columns of `tables`, each (rows, columns), as "label_keyword"."""
        return {
            f"{label}_{suffix}": values[:, index]
            for index, label in enumerate(self.labels)
            for suffix, values in tables.items()
        }

    def without_codes(self) -> Self:
        """The same columns, with codes for "missing" read as the numbers that they are."""
        used = (c.replace(codes=()) if isinstance(c, Numbers) else c for c in self.used)
        return self.replace(used=tuple(used))

    def encode(self, table: Any, what: str = "X") -> NDArray:
        """Floats, (rows, features), with NaN for a missing value or an unseen category."""
        numbers = plain_numbers(table)
        if numbers is None or numbers.shape[1] != self._plain_width:
            numbers = self._read(table, what)
        numbers[self.is_missing(numbers)] = np.nan
        return numbers

    def is_missing(self, features: Any) -> Any:
        """Marks what is not finite, or is a code for "missing", in a NumPy or a JAX array."""
        missing = ~features.__array_namespace__().isfinite(features)
        for codes in self._codes:
            missing |= features == codes
        return missing

    def _read(self, table: Any, what: str) -> NDArray:
        names, values = split_columns(table, what)
        if names is not None and self.by_name:
            if absent := [label for label in self.labels if label not in names]:
                raise InputError(f"{what} lacks the column(s) {', '.join(map(repr, absent))}.")
        elif len(values) in (len(self.given), len(self.used)):
            names = self.given if len(values) == len(self.given) else self.labels
        else:
            raise InputError(
                f"{what} has {len(values)} column(s), but the model was fitted on "
                f"{len(self.given)}. Its shape must be (rows, {len(self.given)})."
            )
        found = dict(zip(names, values, strict=True))
        return np.concatenate([column.read(found[column.label]) for column in self.used], 1)

    @cached_property
    def _plain_width(self) -> int | None:
        """The width of an array that needs no reading column by column, if any has none."""
        return None if self.text_labels else len(self.used)

    @cached_property
    def _codes(self) -> list[NDArray]:
        """Rows as wide as the features: each one's first code or NaN, then its second, ..."""
        own = [getattr(column, "codes", ()) for column in self.used for _ in column.features]
        return [np.array(row) for row in zip_longest(*own, fillvalue=np.nan)]


def numbered(count: int, what: str) -> list[str]:
    """Names for columns that have none: x1, x2, ..., and y for a lone target."""
    names = [f"{what.lower()}{index + 1}" for index in range(count)]
    return ["y"] if names == ["y1"] else names


def as_numbers(values: NDArray) -> NDArray | None:
    """`values` as float64, or None if they are text or dates."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind == "c":
        raise InputError("Complex numbers cannot be fitted; give their real and imaginary parts.")
    if values.dtype.kind in "mM":
        return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else None
    numbers, words = _parse(values)
    return None if words.any() else numbers


def _parse(values: NDArray) -> tuple[NDArray, NDArray]:
    """The number in each cell or NaN, and which cells hold words."""

    def number(text: str) -> float | None:
        try:
            return float({"": "nan", "true": "1", "false": "0"}.get(text.lower(), text))
        except ValueError:
            return None

    distinct, index = np.unique(as_text(values), return_inverse=True)
    found = [number(text) for text in distinct.tolist()]
    return np.array(found, float)[index], np.array([one is None for one in found], bool)[index]


def _mostly_numbers(values: NDArray) -> NDArray | None:
    """As `as_numbers`, but among many numbers rare words, or one such as "?", count as missing."""
    if values.dtype.kind not in "OUS":
        return as_numbers(values)
    numbers, words = _parse(values)
    are_gaps = words.mean() < 0.1 or len(set(values[words].tolist())) == 1
    return (
        numbers if not words.any() or (are_gaps and len(np.unique(numbers)) > _FEW_LEVELS) else None
    )


def as_text(values: NDArray) -> NDArray:
    """`values` as strings, with "" for a missing one."""
    text = np.char.strip(values.astype(str))
    marks = np.flatnonzero(np.isin(text, ("nan", "None", "<NA>", "NaT")))
    text[[row for row in marks if not isinstance(values[row], str)]] = ""  # "None" can be a level
    return text


def _learn(
    label: str, values: NDArray, is_categorical: bool, notes: list[str], find_codes: Codes
) -> Numbers | Categories | None:
    numbers = _mostly_numbers(values)
    if numbers is None or is_categorical:
        text = as_text(values)
        present, levels = int((text != "").sum()), np.unique(text[text != ""])
        column: Numbers | Categories = Categories(label, tuple(levels.tolist()))
        fault = _fault_as_categories(levels.tolist(), present)
        if not fault and (twins := _near_twins(levels.tolist())):
            notes.append(f"{label!r} has both {twins}; they count as different categories.")
    else:
        if values.dtype.kind in "OUS" and (words := _parse(values)[1]).any():
            example = str(values[words][0])
            notes.append(
                f"{label!r} has {words.sum()} word(s), such as {example!r}, read as missing."
            )
        codes = find_codes(label, numbers)
        for code in codes:
            if count := int((numbers == code).sum()):
                notes.append(
                    f"{label!r} is {code:g} in {count} rows; that is taken to mean missing."
                )
        column, fault = Numbers(label, codes), None
    if fault:
        notes.append(f"Column {label!r} is left out: {fault}.")
    return None if fault else column


def _near_twins(levels: list[str]) -> str | None:
    """Two levels that may be one, typed twice. Or may not: mW is not MW."""
    seen: dict[str, str] = {}
    for level in levels:
        plain = unicodedata.normalize("NFKC", level).casefold().strip(" .")
        if (first := seen.setdefault(plain, level)) != level:
            return f"{first!r} and {level!r}"
    return None


def _fault_as_categories(levels: list[str], present: int) -> str | None:
    if stamps.kind_of(levels[:MOST_CATEGORIES]) == stamps.DATES:
        # As categories, they would leave every later day without a prediction.
        return "it holds dates; to learn from time, give it as a number, such as hours elapsed"
    if len(levels) <= 1:
        return "it is text, and the same in every row"
    if len(levels) > present / 2:
        return "it is text, with a different value in almost every row"
    if len(levels) > MOST_CATEGORIES:
        return f"it is text with {len(levels)} different values, and the limit is {MOST_CATEGORIES}"
    return None
