"""Users' tables: reading them as they were saved, and writing results."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from jwnn.atomic import replacing
from jwnn.errors import unknown


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    decimal: str = "."


@dataclass
class Table:
    path: str | os.PathLike[str]
    frame: pd.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    notes: list[str] = field(default_factory=list)
    column_notes: dict[str, str] = field(default_factory=dict)

    def select(self, names: Iterable[str]) -> pd.DataFrame:
        names = list(names)
        for name in names:
            if name not in self.frame:
                raise unknown("column", name, self.frame.columns)
        return self.frame[names]

    def as_written(self) -> pd.DataFrame:
        return pd.read_csv(self.path, dtype=str, na_filter=False)


def read(path: str | os.PathLike[str], *, text: Iterable[str] = ()) -> Table:
    frame = pd.read_csv(path, dtype=dict.fromkeys(text, str))
    return Table(path, frame.astype(dict.fromkeys(frame.select_dtypes("number"), float)))


def write(
    frame: pd.DataFrame, path: str | os.PathLike[str] | None, *, like: Table | None = None
) -> None:
    if path is None:
        frame.to_csv(sys.stdout, index=False)
    else:
        with replacing(path) as file:
            frame.to_csv(file, index=False)
