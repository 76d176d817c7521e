"""Train with many losses, values of c and seeds, and rank the runs on held-out rows.

example:
  jwnn sweep pump.csv --target flow --loss welsch huber --c 1 2 4 --seeds 4 -o pump.npz
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn.cli import files, output, training


def add_arguments(parser: ArgumentParser) -> None:
    training.add_arguments(parser, trainer="recursive")
    add = parser.add_argument
    add("--loss", nargs="+", default=["welsch", "huber", "cauchy"], metavar="L", help="the losses")
    add("--c", nargs="+", type=float, help="values of c, in noise scales (default: each loss's)")
    add("--prior-variance", nargs="+", type=float, metavar="P", help="values of the prior variance")
    add("--seeds", type=int, default=1, metavar="N", help="runs for each setting (default: 1)")
    add("--exact", action="store_true", help="never take blocks of steps, or float32, for speed")
    add("--checkpoint", metavar="FILE", help="keep the results so far here, and go on from them")
    add("--memory", type=float, metavar="BYTES", help="for the runs in progress, such as 2e9")
    add("-o", "--output", metavar="MODEL", help="save the best setting, trained on all rows")


def run(arguments: Namespace) -> None:
    files.check_model_output(arguments.output, arguments.data)
    files.check_output(arguments.checkpoint, arguments.data, arguments.output, arguments.plot)
    _, X, y, options = training.read_problem(arguments)
    options |= {name: getattr(arguments, name) for name in ("exact", "checkpoint", "memory")}
    over = {name: getattr(arguments, name) for name in ("loss", "c", "prior_variance")}
    over = {name: values for name, values in over.items() if values}
    over["seed"] = range(arguments.seed, arguments.seed + arguments.seeds)
    with output.progress("Sweeping") as progress:
        table = jwnn.sweep(X, y, over=over, progress=progress, **options)
        summary = table.best.summary
    training.save(table.best, arguments.output)
    if arguments.plot:
        jwnn.plots.save(jwnn.plots.sweep(table), arguments.plot)
    text = f"{table}\n\nThe best run, trained on all rows:\n{summary}"
    output.report(text, summary.as_dict() | {"runs": table}, arguments.json)
