"""Pictures for tuning a controller: step responses, a Bode diagram and the static curve."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn.identification.linearizing import Linearization
from jwnn.online.plants.plant import Plant
from jwnn.plots.canvas import DATA, MODEL, OUTLIER, literal

_MOST_SIGNALS = 4  # of the inputs, and of the outputs
_STEP = 0.1  # of an input's range
_LEVELS = 41
_MOST_STEPS = 5000


def responses(plant: Plant, u: Any = None, y: Any = None) -> Figure:
    """Step responses and the Bode diagram at the rest that `u` leads to, and the static curve."""
    if not plant.inputs.used or plant.inputs.text_labels:
        raise InputError("Responses are drawn for a plant with inputs that are all numbers.")
    linear, (rows, columns) = plant.linearize(u, y), _shape(plant)
    size = np.array([4.6 * columns + 0.6, 3.1 * rows + 0.7])
    layout = (1, 3) if columns == 1 else (3, 1)
    figure = Figure(figsize=tuple(size * layout[::-1]), layout="constrained")
    grid = figure.add_gridspec(*layout)
    parts = [figure.add_subfigure(grid[index]) for index in range(3)]
    for draw, part in zip((_draw_steps, _draw_bode, _draw_static_curve), parts, strict=True):
        draw(part, plant, linear)
    return figure


def _draw_steps(figure: SubFigure, plant: Plant, linear: Linearization) -> None:
    """After each input steps up and down by a tenth of its range."""
    low, high = _ranges(plant)
    warmup, dead_time = plant.summary.warmup, max(plant.summary.delays)
    slowest = np.clip(np.abs(linear.poles).max(initial=0), 0.5, 1 - 1e-9)
    steps = dead_time + int(
        np.clip(-6 / np.log(slowest), 20, _MOST_STEPS if linear.settles else 200)
    )
    # Members rest at outputs of their own, which a start from the joint one would disturb.
    is_usual = np.allclose(plant.static_curve([linear.u]), linear.y)
    at, start = np.arange(-1, steps) * linear.dt, None if is_usual else [linear.y] * warmup
    for axes, k, j in _cells(figure, plant):
        for size, colour in (_STEP, MODEL), (-_STEP, OUTLIER):
            inputs = np.tile(linear.u, (warmup + steps, 1))
            inputs[warmup:, j] += size * (high - low)[j]
            found = plant.simulate(inputs, start)
            label = f"{linear.u[j]:.3g} to {inputs[-1, j]:.3g}"
            axes.plot(at, found.reshape(len(found), -1)[warmup - 1 :, k], color=colour, label=label)
        axes.set(xlabel="time" if plant.dt else "samples", ylabel=literal(plant.targets.labels[k]))
        axes.legend(title=literal(plant.inputs.features[j]), frameon=False, fontsize="small")
    figure.suptitle("Step responses")


def _draw_bode(figure: SubFigure, plant: Plant, linear: Linearization) -> None:
    slowest = np.clip(np.abs(1 - linear.poles).min(initial=1), 1e-4, 0.1) / (2 * np.pi)
    frequencies = np.geomspace(slowest / 20, 0.5, 600, endpoint=False) / linear.dt
    response = linear.response(frequencies)
    unit = "unit of time" if plant.dt else "sample"
    for axes, k, j in _cells(figure, plant):
        own, names = response[:, k, j], (plant.inputs.features[j], plant.targets.labels[k])
        axes.loglog(frequencies, np.abs(own) + 1e-300, color=MODEL)
        axes.set(title=" to ".join(map(literal, names)), xlabel=f"cycles per {unit}")
        axes.set_ylabel("gain", color=MODEL)
        phases = axes.twinx()
        phases.plot(frequencies, np.degrees(np.unwrap(np.angle(own))), "--", color=OUTLIER)
        phases.set_ylabel("phase, in degrees", color=OUTLIER)
    figure.suptitle(
        f"Bode diagram at {', '.join(f'{one:.3g}' for one in linear.u[:_MOST_SIGNALS])}"
    )


def _draw_static_curve(figure: SubFigure, plant: Plant, linear: Linearization) -> None:
    """Where the outputs settle as each input is set across its range, with the others held."""
    (low, high), curves = _ranges(plant), {}
    for axes, k, j in _cells(figure, plant):
        inputs = np.tile(linear.u, (_LEVELS, 1))
        inputs[:, j] = np.linspace(low[j], high[j], _LEVELS)
        if j not in curves:
            curves[j] = plant.static_curve(inputs).reshape(_LEVELS, -1)
        axes.plot(inputs[:, j], curves[j][:, k], ".-", color=MODEL, markersize=3)
        if (restless := np.isnan(curves[j][:, k])).any():
            places, along = inputs[restless, j], axes.get_xaxis_transform()
            axes.plot(places, 0 * places + 0.05, "x", color=DATA, transform=along, label="no rest")
            axes.legend(frameon=False, fontsize="small")
        axes.set(xlabel=literal(plant.inputs.features[j]), ylabel=literal(plant.targets.labels[k]))
    figure.suptitle("At rest")


def _ranges(plant: Plant) -> NDArray:
    return plant.scaling.user_x(plant.input_range)


def _shape(plant: Plant) -> tuple[int, int]:
    return min(plant.ensemble.outputs, _MOST_SIGNALS), min(plant.ensemble.inputs, _MOST_SIGNALS)


def _cells(figure: SubFigure, plant: Plant) -> Iterator[tuple[Axes, int, int]]:
    """With a row for each output and a column for each input."""
    for index, (row, column) in enumerate(np.ndindex(_shape(plant))):
        yield figure.add_subplot(*_shape(plant), index + 1), row, column
