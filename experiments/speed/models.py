"""Every model through `fit`, which also trains without a fifth of the rows, for its error."""

from functools import partial

import jwnn
from experiments import report
from experiments.speed import measuring, problems

SMALL = (450, 1)
LARGER = [(9000, 3), (3500, 17), (1300, 100)]  # the models take these in turn


def fit(name: str, rows: int, inputs: int) -> measuring.Timing:
    job = partial(jwnn.fit, model=name, validation=0.2)
    return measuring.timed(problems.table(rows, inputs).case(job))


def run(write: bool) -> None:
    shapes = {"multiresolution": LARGER[0], "elliptical": LARGER[2]}  # its limit; the worst case
    lines = []
    for index, name in enumerate(jwnn.models.Model.names()):
        for shape in SMALL, shapes.get(name, LARGER[index % len(LARGER)]):
            ours, peers = measuring.timed_apart(fit, name, *shape), problems.regressors(*shape)
            lines.append([name, "{:,} × {}".format(*shape), *measuring.cells(ours, peers)])
    text = report.table(["model", "rows × inputs", *measuring.COLUMNS], lines)
    report.publish("speed.md", "models", text, write)
