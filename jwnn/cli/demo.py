"""Fit a known surface through noise and outliers, and draw the result.

example:
  jwnn demo --plot demo.png
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn.cli import files, output, training

LOSSES = ("huber", "log-cosh", "cauchy", "geman-mcclure", "welsch", "tukey")
VALUES_OF_C = (0.5, 1, 1.5, 2, 3, 5, 10)


def add_arguments(parser: ArgumentParser) -> None:
    training.add_common(parser)
    parser.set_defaults(plot="jwnn-demo.png")


def run(arguments: Namespace) -> None:
    files.check_picture(arguments.plot)
    X, y = jwnn.datasets.noisy_ripple(seed=abs(arguments.seed))
    truth = jwnn.datasets.ripple
    with output.progress("Fitting and sweeping") as progress:
        robust, plain = (
            jwnn.fit(X, y, trainer="recursive", loss=loss, seed=arguments.seed)
            for loss in ("welsch", "squared")
        )
        # The true surface is known here, so the sweep is judged against it.
        unseen = jwnn.datasets.noisy_ripple(2000, seed=abs(arguments.seed) + 1)[0]
        known = unseen, truth(unseen)
        over = {"loss": LOSSES, "c": VALUES_OF_C, "seed": (arguments.seed, arguments.seed + 1)}
        table = jwnn.sweep(X, y, over=over, validation=known, progress=progress)
    fits = {"robust fit": robust, "least-squares fit": plain}
    errors = {name: fitted.score(*known)["rmse"][0] for name, fitted in fits.items()}
    surfaces = {f"{name}: RMSE {errors[name]:.3f}": fitted.predict for name, fitted in fits.items()}
    figure = jwnn.plots.demo(X, y, {"true surface": truth, **surfaces}, table)
    jwnn.plots.save(figure, arguments.plot)
    lines = [
        f"{len(X)} samples with noise of 0.6, a tenth of them with noise of 3; 15 units, one pass.",
        "RMSE against the true surface:",
        *(f"  {name:<20}{error:.3f}" for name, error in errors.items()),
        f"  {f'best of {len(table)} runs':<20}{table[0]['rmse']:.3f}"
        f"  ({table[0]['loss']}, c = {table[0]['c']:g})",
        f"The picture is {arguments.plot}.",
    ]
    output.report("\n".join(lines), robust.summary.as_dict() | {"rmse": errors}, arguments.json)
