"""Write a table back with its outliers flagged, and a replacement for each.

Every original column is kept. For each target Y, three are added: Y_outlier_probability,
Y_outlier (0 or 1), and Y_clean, which is Y except where that is flagged or missing.

With --series or --time, or if the table has no other column, the rows are samples in time
order, and a spike is a value that its neighbours do not explain.

example:
  jwnn clean pump.csv --target flow -o pump_clean.csv
  jwnn clean tank.csv --target level --series -o tank_clean.csv
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output, records, training

if TYPE_CHECKING:
    from jwnn.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    training.add_arguments(parser)
    parser.add_argument("--series", action="store_true", help="the rows are samples in time order")
    records.add_time(parser)
    files.add_table_output(parser)


def run(arguments: Namespace) -> None:
    if arguments.json and not arguments.output:
        raise InputError("With --json, standard output holds the summary, so the table needs -o.")
    files.check_table_output(arguments.output, arguments.data, arguments.validation)
    files.check_picture(arguments.plot, arguments.data, arguments.output)
    table = files.read_table(arguments.data)
    if arguments.series or arguments.time or _has_targets_only(table, arguments):
        for name in ("model", "trainer", "weights", "validation", "missing"):
            if getattr(arguments, name):
                raise InputError(f"--{name} is for tables, and cannot be used on a series.")
        fitted, (record,) = records.identify(arguments, [table], units=arguments.units)
        added, drawn = fitted.clean(*record), ("spikes", *record)
    else:
        _, X, y, options = training.read_problem(arguments, table=table)
        with output.progress("Fitting") as progress:
            fitted = jwnn.fit(X, y, progress=progress, **options)
        added, drawn = fitted.clean(X, y), ("overview", X, y)
    written = table.as_written()
    for name, values in added.items():
        while name in written.columns:  # a table that has been cleaned before keeps its columns
            name += "_new"
        written[name] = values
    files.write_result(written, arguments.output, like=table)
    if arguments.plot:
        jwnn.plots.save(getattr(jwnn.plots, drawn[0])(fitted, *drawn[1:]), arguments.plot)
    if arguments.output:
        output.report(str(fitted), fitted.summary.as_dict(), arguments.json)
    else:
        output.note(f"The fit:\n{fitted}")


def _has_targets_only(table: Table, arguments: Namespace) -> bool:
    """Whether no column could be an input, but for time stamps."""
    from jwnn.data.stamps import kind_of

    others = table.frame.drop(columns=table.select(arguments.target).columns)
    dated = all(kind_of(own.dropna()[:100].astype(str).tolist()) for _, own in others.items())
    return dated and not arguments.inputs
