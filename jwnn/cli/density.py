"""Estimate the probability density of one column.

examples:
  jwnn density geyser.csv --target waiting -o waiting.npz --plot waiting.png
  jwnn density geyser.csv --target waiting --method k-means --kernel quartic --units 10
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn.cli import files, output, training

_OPTIONS = ("method", "kernel", "units", "bins", "learning_rate", "target_error", "seed")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV, text or xlsx table")
    add("--target", required=True, metavar="X", help="the column of samples")
    add("-o", "--output", metavar="MODEL", help="the model file to write")
    add(
        "--method",
        default="likelihood",
        metavar="M",
        help="likelihood (default), or a fit to the histogram by k-means or backpropagation",
    )
    add("--kernel", metavar="K", help="gaussian, quartic, epanechnikov or triangular")
    add("--units", type=int, metavar="N", help="the most units to use")
    training.add_common(parser)
    add = parser.add_argument_group("fits to the histogram").add_argument
    add("--bins", type=int, metavar="N", help="default: 50")
    add("--learning-rate", type=float, metavar="R", help="of backpropagation (default: 0.2)")
    add("--target-error", type=float, metavar="E", help="stop once the RMSE is within this")


def run(arguments: Namespace) -> None:
    files.check_model_output(arguments.output, arguments.data)
    files.check_picture(arguments.plot, arguments.data)
    samples = files.select(files.read_table(arguments.data), [arguments.target])
    fitted = jwnn.density(samples, **{name: getattr(arguments, name) for name in _OPTIONS})
    training.save(fitted, arguments.output)
    if arguments.plot:
        jwnn.plots.save(jwnn.plots.density(fitted, samples), arguments.plot)
    output.report(str(fitted), fitted.summary.as_dict(), arguments.json)
