"""Describe a saved model.

example:
  jwnn show pump.npz
  jwnn show tank.npz --plot responses.png --at 5
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import files, output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--plot", metavar="FILE", help="draw a plant's responses and static curve")
    parser.add_argument(
        "--at", type=float, nargs="+", metavar="U", help="the inputs there (default: their means)"
    )


def run(arguments: Namespace) -> None:
    files.check_picture(arguments.plot, arguments.model)
    model = jwnn.load(arguments.model)
    if arguments.plot and hasattr(model, "simulate"):
        jwnn.plots.save(jwnn.plots.responses(model, arguments.at), arguments.plot)
    elif arguments.plot or arguments.at:
        raise InputError("--plot, and --at with it, are for a model from 'jwnn identify'.")
    output.report(str(model.summary), model.summary.as_dict(), arguments.json)
