"""Fit a model to a table.

example:
  jwnn fit pump.csv --target flow --inputs speed pressure -o pump.npz --plot pump.png
"""

from argparse import ArgumentParser, Namespace
from typing import Any

import jwnn
from jwnn.cli import files, output, training


def add_arguments(parser: ArgumentParser) -> None:
    training.add_arguments(parser)
    parser.add_argument("--loss", metavar="L", help="welsch, huber, cauchy, tukey, squared, ...")
    parser.add_argument("--c", type=float, help="where the loss turns robust, in noise scales")
    parser.add_argument("--classify", action="store_true", help="the target holds class labels")
    parser.add_argument("-o", "--output", metavar="MODEL", help="the model file to write")


def run(arguments: Namespace) -> None:
    from jwnn.selection.defaults import choose_loss

    files.check_model_output(arguments.output, arguments.data)
    loss = choose_loss(arguments.loss, arguments.c, arguments.trainer)
    _, X, y, options = training.read_problem(arguments, text_target=arguments.classify)
    job = jwnn.classify if arguments.classify else jwnn.fit
    with output.progress("Fitting") as progress:
        fitted: Any = job(X, y, loss=loss, progress=progress, **options)
    training.save(fitted, arguments.output)
    if arguments.plot:
        draw = jwnn.plots.classes if arguments.classify else jwnn.plots.overview
        jwnn.plots.save(draw(fitted, X, y), arguments.plot)
    output.report(str(fitted), fitted.summary.as_dict(), arguments.json)
