"""Measure a model's error on a table that has its targets.

A plant is scored on a free run, and a series one step ahead.

example:
  jwnn score pump.npz next_week.csv
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output, records


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("data", metavar="DATA", help="a table with its inputs and targets")
    records.add_time(parser)
    parser.add_argument(
        "--warmup",
        type=int,
        metavar="N",
        help="a plant reads its outputs in so many rows, then runs free (default: all it can use)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: Namespace) -> None:
    fitted = jwnn.load(arguments.model)
    if hasattr(fitted, "simulate"):
        X, y, time = records.read_for(fitted, arguments)
        figures = fitted.score(X, y, arguments.warmup, time)
    elif arguments.time is not None or arguments.warmup is not None:
        raise InputError("--time and --warmup are for a model from 'jwnn identify'.")
    else:
        X, y = files.read_for(arguments.data, fitted.inputs, fitted.targets)
        figures = fitted.score(X, y)
    rows = figures.pop("rows")
    lines = [f"{'rows':<14}{rows} used, {len(y) - rows} skipped"]
    for index, target in enumerate(y.columns):
        lines.append(f"{'target':<14}{target}")
        lines += [f"  {name:<14}{values[index]:.5g}" for name, values in figures.items()]
    counts = {"target": list(y.columns), "rows_used": rows, "rows_skipped": len(y) - rows}
    inputs = list(getattr(X, "columns", ()))  # a series has none
    output.report("\n".join(lines), {"inputs": inputs} | counts | figures, arguments.json)
