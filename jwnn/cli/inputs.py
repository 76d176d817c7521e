"""Which columns are inputs when the user names none."""

import re
from typing import TYPE_CHECKING

from jwnn.cli.output import note

if TYPE_CHECKING:
    from jwnn.tables import Table


def default_inputs(table: Table, taken: list[str], targets: list[str]) -> list[str]:
    """All other columns, but for dates and for what `jwnn clean` made from a target."""
    from jwnn.data.stamps import holds_serial_dates

    def origin(name: str) -> str:
        stem = re.sub(r"_(clean|outlier|outlier_probability)(_new)*$", "", name)
        return stem if stem in table.frame.columns else name

    others = [name for name in table.frame.columns if name not in taken]
    if leaks := [name for name in others if origin(name) in map(origin, targets)]:
        note(f"Left out {_listed(leaks)}: they are other forms of the target.")
    others = [name for name in others if name not in leaks]
    numbers = table.frame[others].select_dtypes(float)
    dates = [name for name in numbers if holds_serial_dates(name, numbers[name].to_numpy())]
    if not dates or dates == others:  # alone, a date can only be meant as the input
        return others
    note(f"Left out {_listed(dates)}: dates saved as numbers. To learn from them, use --inputs.")
    return [name for name in others if name not in dates]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
