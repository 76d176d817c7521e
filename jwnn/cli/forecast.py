"""Forecast the samples that follow a table.

For a plant with inputs, the table goes on with a row for each step, in which the inputs are
given and the outputs are empty.

example:
  jwnn forecast level.npz tank.csv --steps 20 --plot forecast.png
"""

from argparse import ArgumentParser, Namespace

import jwnn
from jwnn._support.errors import InputError
from jwnn.cli import records


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file from 'jwnn identify'")
    add("data", metavar="DATA", help="a table with the past")
    add("--steps", type=int, required=True, metavar="N", help="how many samples to forecast")
    records.add_results(parser, "draw the forecast as .png, .svg or .pdf")


def run(arguments: Namespace) -> None:
    from pandas import Series

    plant = records.load_plant(arguments)
    u, y, time = records.read_for(plant, arguments)
    inputs = {}
    if u is not None:
        past = len(y.loc[: y.last_valid_index()])
        if len(y) - past < arguments.steps:
            raise InputError(
                f"This plant needs its future inputs: {arguments.steps} rows with an empty target "
                f"at the end of {arguments.data}, which has {len(y) - past}."
            )
        inputs, y = {"u_past": u[:past], "u_future": u[past:]}, y[:past]
        time = None if time is None else time[:past]
    band = plant.forecast(y, arguments.steps, **inputs, level=arguments.level, time=time)
    ahead = (
        None if time is None else Series(plant.time_after(time, arguments.steps), name=time.name)
    )
    records.write_run(plant, band, ahead, arguments.output)
    if arguments.plot:
        jwnn.plots.save(jwnn.plots.forecast(plant, y, band, time), arguments.plot)
