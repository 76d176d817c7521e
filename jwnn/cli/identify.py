"""Find a dynamic model from records of inputs and outputs, or from a plain series.

Rows are samples in time order. Each file is one record. Without --inputs, the target is a series
that is forecast from its own past.

example:
  jwnn identify tank.csv --target level --inputs voltage -o tank.npz --plot tank.png
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import jwnn
from jwnn.cli import files, output, records, training

_SETTINGS = "dt max_history form lags input_lags order delay units polynomial season"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="a CSV, text or xlsx table for each record")
    add("--target", nargs="+", required=True, metavar="Y", help="the outputs")
    add("--inputs", nargs="+", metavar="U", help="the inputs (default: none)")
    records.add_time(parser)
    add("--dt", type=float, help="the sample time")
    add(
        "--max-history",
        type=int,
        metavar="N",
        help="the most past samples that a run will start from (default: 50, plus a dead time)",
    )
    add("-o", "--output", metavar="MODEL", help="the model file to write")
    training.add_common(parser)
    add = parser.add_argument_group("structure (default: chosen on held-out error)").add_argument
    add("--form", help="narx or state-space")
    add("--lags", type=int, metavar="N", help="past outputs that a NARX model reads")
    add("--input-lags", type=int, metavar="N", help="values of each input that it reads")
    add("--order", type=int, metavar="N", help="states of a state-space model")
    add("--delay", type=int, nargs="+", metavar="N", help="in samples, for all inputs or for each")
    add("--units", type=int, metavar="N", help="wavelet units; 0 gives a linear model")
    add("--polynomial", action=BooleanOptionalAction, help="a cubic term, which extrapolates")
    add("--season", type=int, metavar="N", help="of a series, in samples; 1 for none")


def run(arguments: Namespace) -> None:
    files.check_model_output(arguments.output, *arguments.data)
    files.check_picture(arguments.plot, *arguments.data, arguments.output)
    settings = {name: getattr(arguments, name) for name in _SETTINGS.split()}
    tables = [files.read_table(path) for path in arguments.data]
    plant, found = records.identify(arguments, tables, **settings)
    training.save(plant, arguments.output)
    if arguments.plot:
        longest = max(found, key=lambda record: len(record[1]))
        jwnn.plots.save(jwnn.plots.simulation(plant, *longest), arguments.plot)
    output.report(str(plant), plant.summary.as_dict(), arguments.json)
