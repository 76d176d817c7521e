"""A table of runs, best first."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jwnn._support.component import Component
from jwnn.data.dataset import Data
from jwnn.models import Model
from jwnn.trainers import Trainer

if TYPE_CHECKING:
    import pandas


class Recipe(NamedTuple):
    """All that it takes to train a row's settings on all the data."""

    data: Data
    model: Model
    trainer: Trainer
    seed: int


class Ranking[Refit](list[dict[str, Any]]):
    """A list with one dict for each run, best first. Diverged runs come last."""

    def __init__(
        self,
        rows: Iterable[dict[str, Any]],
        settings: dict[str, list[Any]],
        refit: Callable[[dict[str, Any]], Refit],
    ) -> None:
        super().__init__(rows)
        self.settings = settings  # the values that each setting took
        self.refit = refit  # from a row to its settings, trained on all rows

    @cached_property
    def best(self) -> Refit:
        """The first row's settings, trained on all rows."""
        return self.refit(self[0])

    def to_frame(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(self)

    def __str__(self) -> str:
        cells = [["rank", *self[0]]]
        cells += [[str(rank), *map(shown, row.values())] for rank, row in enumerate(self, 1)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths, strict=True)) for row in cells)


def best_first(rows: Iterable[dict[str, Any]], by: str) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: np.nan_to_num(row[by], nan=np.inf))


def shown(value: Any) -> str:
    """A setting or a figure as text for a table."""
    if isinstance(value, Component):
        return value.name if value == type(value)() else repr(value)
    return f"{value:.5g}" if isinstance(value, float) else str(value)
