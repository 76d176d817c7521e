"""What the commands for records in time share: their options, and reading a time column."""

import re
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output

if TYPE_CHECKING:
    from pandas import Series

    from jwnn.tables import Table

_TIME = re.compile(r"(t|time|date|date.?time|time.?stamp|zeit|year)\b(?!.\w+$)", re.IGNORECASE)


def add_time(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--time", metavar="T", help="the column of time stamps (default: one called time or date)"
    )


def identify(arguments: Namespace, tables: Sequence[Table], **settings: Any) -> tuple[Any, list]:
    """The plant, and the records (u, y, time) that it was found from."""
    records = []
    for table in tables:
        y = files.select(table, arguments.target)
        u = files.select(table, arguments.inputs) if arguments.inputs else None
        if shared := set(y.columns) & set(getattr(u, "columns", ())):
            raise InputError(f"{min(shared)!r} is both an input and a target.")
        taken = [*y.columns, *getattr(u, "columns", ())]
        records.append((u, y.squeeze(axis=1), time_of(table, arguments.time, taken)))
    with output.progress("Identifying") as progress:
        plant = jwnn.identify(records=records, seed=arguments.seed, progress=progress, **settings)
    return plant, records


def add_results(parser: ArgumentParser, picture: str) -> None:
    """The options of a command that runs a saved plant."""
    add_time(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help="the table to write (default: standard output)")
    add("--level", type=float, default=0.95, help="of the band (default: 0.95)")
    add("--plot", metavar="FILE", help=picture)


def load_plant(arguments: Namespace) -> Any:
    """The model, once it is sure that the results can be written."""
    files.check_table_output(arguments.output, arguments.data, arguments.model)
    files.check_picture(arguments.plot, arguments.data, arguments.model, arguments.output)
    plant = jwnn.load(path := arguments.model)
    if not hasattr(plant, "simulate"):  # one that is not yet identified says so itself
        raise InputError(f"{path} is not a model from 'jwnn identify'; use 'jwnn predict'.")
    return plant


def read_for(plant: Any, arguments: Namespace, outputs: bool = True) -> tuple[Any, Any, Any]:
    """The inputs, the outputs and the time stamps of a table, as `plant` names them."""
    table = files.read_table(arguments.data, text=plant.inputs.text_labels)
    u, *y = files.columns_for(table, plant.inputs)
    if outputs:
        try:
            _, *y = files.columns_for(table, plant.inputs, plant.targets)
        except InputError as error:
            rest = " Without it, simulate --warmup 0 starts at rest." * bool(plant.inputs.used)
            raise InputError(f"{error} The plant starts from its measured output.{rest}") from error
    known = plant.time_label if plant.time_label in table.frame.columns else None
    time = time_of(table, arguments.time or known, [*u.columns, *plant.targets.labels])
    return u if plant.inputs.used else None, y[0] if y else None, time


def time_of(table: Table, name: str | None, taken: list[str]) -> Series | None:
    """The named column as numbers or dates, or else the one column that evidently is the time."""
    if name:
        return _stamps(files.select(table, [name]).squeeze(axis=1))
    for own in table.frame.columns:
        if own not in taken and _TIME.match(own):
            try:
                stamps = _stamps(table.frame[own])
            except InputError:
                continue
            if stamps.is_unique and stamps.is_monotonic_increasing:
                output.note(f"Column {own!r} is taken for the time.")
                return stamps
    return None


def is_dates(column: Series) -> bool:
    try:
        return _stamps(column).dtype.kind == "M"
    except InputError:
        return False


def _stamps(column: Series) -> Series:
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column
    # Where the steps cannot decide, 01.02. has its day first and 01/02 its month.
    dotted = bool(column.head(10).astype(str).str.match(r"\s*\d\d?\.\d\d?\.").any())
    with warnings.catch_warnings(action="ignore"):
        readings = [
            pd.to_datetime(column, errors="coerce", dayfirst=dayfirst, utc=True, format=form)
            for form, dayfirst in (("ISO8601", False), (None, dotted), (None, not dotted))
        ]

    def unevenness(stamps: Series) -> tuple[int, int]:
        steps = stamps.diff().dropna()  # months differ by a tenth, and still count as even
        return stamps.isna().sum(), ((steps - steps.median()).abs() > steps.median() / 5).sum()

    # 01/02 can be either day, but only one reading gives even steps.
    is_iso = readings[0].count() == column.count()
    stamps = readings[0] if is_iso else min(readings, key=unevenness)
    if (unread := stamps.isna() & column.notna()).any():
        raise InputError(
            f"Column {column.name!r} has {column[unread].iloc[0]!r} in data row "
            f"{unread.argmax() + 1}, which is neither a number nor a date like the others."
        )
    return stamps.dt.tz_localize(None)
