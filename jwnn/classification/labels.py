"""The user's class labels, as indices and back."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import Component, static
from jwnn._support.errors import InputError
from jwnn.data.columns import (
    MOST_CATEGORIES,
    Categories,
    Columns,
    Numbers,
    as_numbers,
    as_text,
    split_columns,
)

MISSING, UNSEEN = -1, -2


class Labels(Component):
    """The distinct `values` of the column called `label`, in order."""

    label: str = static()
    values: tuple[Any, ...] = static()

    @classmethod
    def learn(cls, labels: Any) -> Self:
        name, column = _one_column(labels)
        text = as_text(column)
        first = np.unique(text, return_index=True)[1]
        found = [_plain(column[row]) for row in first if text[row]]
        if all(map(_is_number, found)):
            found = sorted({value for value in found if np.isfinite(value)})
        if len(found) < 2:
            raise InputError(f"The labels must hold at least two classes, but they hold {found}.")
        if len(found) > min(MOST_CATEGORIES, np.count_nonzero(text) / 2):
            raise InputError(
                f"The {np.count_nonzero(text)} labels take {len(found)} different values, which "
                "is too many for classes. To predict a quantity, use fit, or leave out --classify."
            )
        return cls(name, tuple(found))

    @classmethod
    def given(cls, classes: Any, label: str) -> Self:
        """From a list of the classes themselves."""
        return cls.learn(np.repeat(_one_column(classes)[1], 2)).replace(label=label)

    @property
    def array(self) -> NDArray:
        return np.array(self.values, object if len(set(map(type, self.values))) > 1 else None)

    @property
    def outputs(self) -> int:
        """A model has one for each class, or one for the second of two."""
        return 1 if len(self.values) == 2 else len(self.values)

    @property
    def columns(self) -> Columns:
        """How to read the labels from a file."""
        text = Categories(self.label, tuple(as_text(self.array).tolist()))
        return Columns((Numbers(self.label) if self._numeric else text,), (self.label,), True)

    def indices(self, labels: Any) -> NDArray:
        """The index of each label among the values, or MISSING or UNSEEN."""
        column = _one_column(labels)[1]
        if self._numeric and (numbers := as_numbers(column)) is not None:
            matches, missing = numbers[:, None] == np.array(self.values), ~np.isfinite(numbers)
        else:
            text = as_text(column)
            matches, missing = text[:, None] == as_text(self.array), text == ""
        return np.where(matches.any(1), matches.argmax(1), np.where(missing, MISSING, UNSEEN))

    def one_hot(self, labels: Any) -> NDArray:
        """(rows, classes), with NaN in the rows whose label is not one of the values."""
        indices = self.indices(labels)[:, None]
        return np.where(indices < 0, np.nan, indices == np.arange(len(self.values)))

    def as_targets(self, labels: Any) -> NDArray:
        """The columns of `one_hot` that a model has outputs for."""
        return self.one_hot(labels)[:, -self.outputs :]

    def tabulate(self, predicted: NDArray, probabilities: NDArray) -> dict[str, NDArray]:
        """The columns that the commands write."""
        each = zip(self.values, probabilities.T, strict=True)
        return {f"{self.label}_pred": predicted} | {f"{self.label}_p_{v}": p for v, p in each}

    @property
    def _numeric(self) -> bool:
        return all(map(_is_number, self.values))


def _one_column(labels: Any) -> tuple[str, NDArray]:
    # As objects, or NumPy would turn a NaN among strings into the text "nan".
    listed = isinstance(labels, list | tuple)
    names, columns = split_columns(np.array(labels, object) if listed else labels, "labels")
    if len(columns) != 1:
        raise InputError(f"The labels must be one column, but there are {len(columns)}.")
    return names[0] if names else "y", columns[0]


def _plain(value: Any) -> Any:
    """What a model file can hold."""
    plain = value.item() if isinstance(value, np.number | np.bool) else value
    return plain if isinstance(plain, bool | int | float) else str(plain)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
