"""Predict for each row of a table.

example:
  jwnn predict pump.npz today.csv -o predicted.csv
"""

from argparse import ArgumentParser, Namespace

from jwnn.cli import files
from jwnn.cli.output import note


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file")
    add("data", metavar="DATA", help="a table with the model's inputs")
    files.add_table_output(parser)
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")


def run(arguments: Namespace) -> None:
    from pandas import DataFrame

    files.check_table_output(arguments.output, arguments.data, arguments.model)
    fitted = files.load_predictor(arguments.model)
    (X,) = files.read_for(arguments.data, fitted.inputs)
    predictions = DataFrame(fitted.tabulate(X, arguments.level))
    for line in fitted.cautions(X):
        note(line)
    files.write_result(predictions, arguments.output)
