"""Write a model in a form that runs without jwnn.

A name in .json gets the coefficients of a documented formula, for a controller or any language.
A name in .jax gets a program for jax.export.deserialize.

examples:
  jwnn export pump.npz -o pump.json
  jwnn export pump.npz -o pump.jax
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn.cli import files
from jwnn.cli.output import note


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file")
    add("-o", "--output", required=True, metavar="OUT", help="the .json or .jax file to write")
    add("--float32", action="store_true", help="a .jax program in single precision")


def run(arguments: Namespace) -> None:
    files.check_output(arguments.output, arguments.model)
    fitted = jwnn.load(arguments.model)
    jwnn.export.save(fitted, arguments.output, float32=arguments.float32)
    features = ", ".join(map(repr, fitted.inputs.features)) or "none"
    note(f"The export is {arguments.output}. Its inputs, in order, are {features}.")
