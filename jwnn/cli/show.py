"""Describe a saved model.

example:
  jwnn show pump.npz
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn.cli import output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: Namespace) -> None:
    summary = jwnn.load(arguments.model).summary
    output.report(str(summary), summary.as_dict(), arguments.json)
