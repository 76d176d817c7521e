"""Which columns are inputs when the user names none."""

import re
from typing import TYPE_CHECKING

from jwnn.cli.output import note

if TYPE_CHECKING:
    from pandas import Series

    from jwnn.tables import Table

_DATE_NAME = re.compile(
    r"(?<![a-z])(date|datum|datetime|day|fecha|timestamp|stamp|zeitstempel)(?![a-z])|^(time|zeit)$"
)
_DATE_RANGES = ((29_221, 58_441), (6.3e8, 2.9e9), (6.3e11, 2.9e12))  # spreadsheet days, Unix s, ms


def default_inputs(table: Table, taken: list[str], targets: list[str]) -> list[str]:
    """All other columns, but for dates and for what `jwnn clean` made from a target."""

    def origin(name: str) -> str:
        stem = re.sub(r"_(clean|outlier|outlier_probability)(_new)*$", "", name)
        return stem if stem in table.frame.columns else name

    others = [name for name in table.frame.columns if name not in taken]
    if leaks := [name for name in others if origin(name) in map(origin, targets)]:
        note(f"Left out {_listed(leaks)}: they are other forms of the target.")
    others = [name for name in others if name not in leaks]
    dates = [name for name in others if _holds_serial_dates(name, table.frame[name])]
    if not dates or dates == others:  # alone, a date can only be meant as the input
        return others
    note(f"Left out {_listed(dates)}: dates saved as numbers. To learn from them, use --inputs.")
    return [name for name in others if name not in dates]


def _holds_serial_dates(name: str, column: Series) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    if column.dtype != float or not _DATE_NAME.search(words):
        return False
    return any(low <= column.min() and column.max() <= high for low, high in _DATE_RANGES)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
