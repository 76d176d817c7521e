"""Run an identified plant through the inputs in a table.

The outputs are read in the first rows only, to find the state that the plant starts in.

example:
  jwnn simulate tank.npz tank_test.csv -o simulated.csv
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import output, records


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file from 'jwnn identify'")
    add("data", metavar="DATA", help="a table with the plant's inputs, and its first outputs")
    add(
        "--warmup",
        type=int,
        metavar="N",
        help="rows whose outputs are read; 0 starts at rest (default: 50, plus a dead time)",
    )
    records.add_results(parser, "draw the run beside the table's outputs")


def run(arguments: Namespace) -> None:
    plant, warmup = records.load_plant(arguments), arguments.warmup
    if warmup is None:
        warmup = max(50, getattr(plant.summary, "warmup", 0))
    if warmup < 0:
        raise InputError(f"--warmup must be 0 or more, but it is {warmup}.")
    u, y, time = records.read_for(plant, arguments, outputs=bool(warmup or arguments.plot))
    band = plant.simulate(u, y[:warmup] if warmup else None, level=arguments.level, time=time)
    if warmup and warmup >= len(u):
        output.note(f"All {len(u)} rows are warm-up, so nothing runs free; lower --warmup.")
    for line in plant.cautions(u):
        output.note(line)
    records.write_run(plant, band, time, arguments.output)
    if arguments.plot:
        jwnn.plots.save(jwnn.plots.simulation(plant, u, y, time, warmup), arguments.plot)
