"""Write a table back with its outliers flagged, and a replacement for each.

Every original column is kept. For each target Y, three are added: Y_outlier_probability,
Y_outlier (0 or 1), and Y_clean, which is Y except where that is flagged or missing.

example:
  jwnn clean pump.csv --target flow -o pump_clean.csv
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn.cli import files, output, training
from jwnn.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    training.add_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="the table to write (default: standard output)"
    )


def run(arguments: Namespace) -> None:
    if arguments.json and not arguments.output:
        raise InputError("With --json, standard output holds the summary, so the table needs -o.")
    files.check_table_output(arguments.output, arguments.data, arguments.validation)
    table, X, y, options = training.read_problem(arguments)
    with output.progress("Fitting") as progress:
        fitted = jwnn.fit(X, y, progress=progress, **options)
    written = table.as_written()
    for name, values in fitted.clean(X, y).items():
        while name in written.columns:  # a table that has been cleaned before keeps its columns
            name += "_new"
        written[name] = values
    jwnn.tables.write(written, arguments.output, like=table)
    if arguments.plot:
        jwnn.plots.save(jwnn.plots.overview(fitted, X, y), arguments.plot)
    if arguments.output:
        output.report(str(fitted), fitted.summary.as_dict(), arguments.json)
    else:
        output.note(f"The fit:\n{fitted}")
