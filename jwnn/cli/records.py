"""What the commands for records in time share: their options, and reading a time column."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output

if TYPE_CHECKING:
    from pandas import Series

    from jwnn.tables import Table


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
    files.add_table_output(parser)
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


def read_for(plant: Any, arguments: Namespace, outputs: bool = True) -> tuple[Any, ...]:
    """The inputs, the outputs and the time stamps of a table, as `plant` names them.

    The rows are in the order of time, and their index is their place in the file.
    """
    from jwnn.data import sampling, stamps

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
    found = u if plant.inputs.used else None, y[0] if y else None, time
    if time is None:
        return found
    read = stamps.read(time, plant.calendar, plant.dt)
    order = sampling.in_order(sampling.ticks(read, plant.calendar, plant.dt, []))
    return tuple(None if part is None else part.iloc[order] for part in found)


def write_run(plant: Any, band: Any, time: Series | None, path: str | None) -> None:
    """With each row's stamp in front, and in the order of their index."""
    from pandas import DataFrame

    frame = DataFrame(plant.tabulate(band), index=None if time is None else time.index)
    if time is not None:
        frame.insert(0, time.name, time, allow_duplicates=True)
    files.write_result(frame.sort_index(), path)


def time_of(table: Table, name: str | None, taken: list[str]) -> Series | None:
    """The named column, or else the first that evidently is the time."""
    from jwnn.data import sampling, stamps

    if name:
        return _with_its_other_half(table, files.select(table, [name]).squeeze(axis=1))
    for own in table.frame.columns:
        if own in taken or not stamps.is_time_name(own):
            continue
        column = _with_its_other_half(table, table.frame[own])
        try:
            found = stamps.read(column)
            if not (found.seconds[1:] > found.seconds[:-1]).all():  # rising ones must be even
                sampling.placed([found], sampling.calendar_of([found]), None, [])
        except InputError as error:
            output.note(f"Column {own!r} is not taken for the time. {error}")
        else:
            output.note(f"Column {own!r} is taken for the time.")
            return column
    return None


def _with_its_other_half(table: Table, column: Series) -> Series:
    """Loggers often write the date and the time of day in two columns, side by side."""
    from jwnn.data import stamps

    frame, at = table.frame, table.frame.columns.get_loc(column.name)
    for first in (at, at - 1):
        pair = frame.iloc[:, max(first, 0) : first + 2]
        if pair.shape[1] == 2 and all(map(stamps.is_time_name, pair.columns)):
            days, clocks = (pair[name].astype(str) for name in pair.columns)
            joined = (days + " " + clocks).where(pair.notna().all(axis=1))
            if stamps.kind_of(joined.dropna()[:100].tolist()) == stamps.DATES:
                return joined.rename(column.name)
    return column
