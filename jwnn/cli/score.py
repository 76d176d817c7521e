"""Measure a model's error on a table that has its targets.

example:
  jwnn score pump.npz next_week.csv
"""

from argparse import ArgumentParser, Namespace

from jwnn.cli import files, output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("data", metavar="DATA", help="a table with its inputs and targets")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: Namespace) -> None:
    fitted = files.load_predictor(arguments.model)
    X, y = files.read_for(arguments.data, fitted.inputs, fitted.targets)
    figures = fitted.score(X, y)
    rows = figures.pop("rows")
    lines = [f"{'rows':<14}{rows} used, {len(y) - rows} skipped"]
    for index, target in enumerate(y.columns):
        lines.append(f"{'target':<14}{target}")
        lines += [f"  {name:<14}{values[index]:.5g}" for name, values in figures.items()]
    counts = {"target": list(y.columns), "rows_used": rows, "rows_skipped": len(y) - rows}
    output.report("\n".join(lines), {"inputs": list(X.columns)} | counts | figures, arguments.json)
