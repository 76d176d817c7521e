"""The options and the steps that the commands which train on a table share."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files
from jwnn.cli.inputs import default_inputs
from jwnn.cli.output import note

if TYPE_CHECKING:
    from pandas import DataFrame

    from jwnn.tables import Table

MODELS = [
    "elliptical",
    "ridge",
    "tensor",
    "radial",
    "neuron",
    "double-neuron",
    "multiresolution",
    "linear",
]


class Problem(NamedTuple):
    table: Table
    X: DataFrame
    y: Any  # a frame, or a series for one target
    options: dict[str, Any]  # for `fit` and `sweep`


def add_arguments(parser: ArgumentParser, trainer: str | None = None) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV, text or xlsx table")
    add("--target", nargs="+", required=True, metavar="Y", help="the columns to predict")
    add("--inputs", nargs="+", metavar="X", help="the columns to predict from (default: the rest)")
    add("--model", metavar="NAME", help="one plain model: " + ", ".join(MODELS))
    add("--units", type=int, metavar="N", help="one plain network of this size")
    add("--trainer", default=trainer, metavar="NAME", help="batch, or recursive for one pass")
    add("--weights", metavar="W", help="a column of sample weights")
    add(
        "--validation",
        metavar="V",
        help="the rows to hold out: a share, a number of folds, last, blocks, random, "
        "a column of groups, or a second table",
    )
    add(
        "--missing",
        nargs="+",
        metavar="CODE",
        help="the numbers that stand for a gap, or none (default: found from the data)",
    )
    add_common(parser)


def add_common(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="for the random start (default: 0)")
    parser.add_argument("--plot", metavar="FILE", help="draw the result as .png, .svg or .pdf")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def read_problem(
    arguments: Namespace, text_target: bool = False, table: Table | None = None
) -> Problem:
    files.check_picture(arguments.plot, arguments.data, arguments.output)
    table = table or files.read_table(arguments.data, text=arguments.target if text_target else ())
    y = files.select(table, arguments.target)
    weights = files.select(table, [arguments.weights]) if arguments.weights else None
    validation = _validation(arguments.validation, table)
    taken = [name for part in (y, weights, validation) for name in getattr(part, "columns", ())]
    X = files.select(table, arguments.inputs or default_inputs(table, taken, list(y.columns)))
    if shared := set(X.columns) & set(y.columns):
        raise InputError(f"{min(shared)!r} is both an input and a target.")
    if X.columns.empty:
        raise InputError(f"{arguments.data} has no column to use as an input.")
    if isinstance(validation, Path):
        text = [name for part in (X, y) for name in part.select_dtypes(exclude="number")]
        second = files.read_table(str(validation), text)
        validation = files.select(second, X.columns), files.select(second, y.columns)
    options = {name: getattr(arguments, name) for name in ("model", "units", "trainer", "seed")}
    options |= {"weights": weights, "validation": validation, "missing": _codes(arguments.missing)}
    return Problem(table, X, y.squeeze(axis=1), options)


def save(fitted: Any, path: str | None) -> None:
    if path:
        jwnn.save(fitted, path)
        note(f"The model is saved as {path}.")


def _codes(words: list[str] | None) -> list[float] | None:
    try:
        return words if words is None else [float(word) for word in words if word != "none"]
    except ValueError:
        raise InputError(f"--missing takes numbers or none, not {' '.join(words or ())}.") from None


def _validation(choice: str | None, table: Table) -> Any:
    if choice is None or choice in ("auto", "last", "blocks", "random"):
        return choice
    try:
        return int(choice) if choice.isdecimal() else float(choice)
    except ValueError:
        is_file = choice not in table.frame.columns and os.path.isfile(choice)
        return Path(choice) if is_file else files.select(table, [choice])
