"""Pictures of a plant: a run beside the measurements, a forecast, and the spikes of a series."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from jwnn.data import stamps
from jwnn.data.sampling import time_or_index
from jwnn.identification.records import encode_inputs
from jwnn.identification.result import Band
from jwnn.online.plants.plant import Plant
from jwnn.plots.canvas import DATA, MODEL, OUTLIER, literal

_MOST_LAGS, _MOST_INPUTS = 50, 6


def simulation(plant: Plant, u: Any, y: Any, time: Any = None, warmup: int | None = None) -> Figure:
    """Measured against simulated, and how the residual correlates with itself and the inputs.

    Correlation with an input is behaviour that the model misses. A series is shown one step ahead.
    """
    measured, time = plant.targets.encode(y, "y"), time_or_index(time, y)
    band = Band(*np.reshape(plant.replay(u, y, warmup, time=time), (3, *measured.shape)))
    title = "simulated" if plant.inputs.used else "one step ahead"
    order = np.argsort(at := _time_axis(plant, time, len(measured)), stable=True)
    at, measured, band = at[order], measured[order], Band(*(part[order] for part in band))
    warmup = int(np.isfinite(band.prediction).any(1).argmax())
    residuals = measured - band.prediction
    inputs = encode_inputs(plant.inputs, u, len(measured))[order].T[:_MOST_INPUTS]

    figure = Figure(figsize=(12, 5.8 * measured.shape[1]), layout="constrained")
    grid = figure.add_gridspec(2 * measured.shape[1], 2, height_ratios=[3, 2] * measured.shape[1])
    for k, name in enumerate(map(literal, plant.targets.labels)):
        axes = figure.add_subplot(grid[2 * k, :])
        axes.plot(at, measured[:, k], ".", color=DATA, markersize=3, label="measured")
        _draw_band(axes, at, band, k, title)
        if warmup:
            axes.axvspan(at[0], at[:warmup][-1], color=DATA, alpha=0.1, label="warm-up")
        _finish(axes, plant, time, name)
        # Spikes would swamp every correlation.
        limit = 5 * np.nanmedian(np.abs(residuals[:, k])) if np.isfinite(residuals).any() else 0
        residual = np.clip(residuals[:, k], -limit, limit)
        own = figure.add_subplot(grid[2 * k + 1, 0] if len(inputs) else grid[2 * k + 1, :])
        _draw_correlations(own, residual, {"": residual}, "Residual with its own past")
        if len(inputs):
            named = dict(zip(map(literal, plant.inputs.features), inputs, strict=False))
            other = figure.add_subplot(grid[2 * k + 1, 1])
            _draw_correlations(other, residual, named, "Residual with past inputs")
    return figure


def forecast(plant: Plant, y_past: Any, band: Band, time: Any = None) -> Figure:
    """The end of the past, and the `band` that `plant.forecast` gave for it with a level."""
    past, steps = plant.targets.encode(y_past, "y"), len(band.prediction)
    band = Band(*(part.reshape(steps, -1) for part in band))
    at = _time_axis(plant, time := time_or_index(time, y_past), len(past))
    shown = np.argsort(at)[-max(3 * steps, 50) :]
    ahead = _time_axis(plant, plant.time_after(at if time is None else time, steps), steps)
    figure, all_axes = _stacked(past.shape[1])
    for k, (axes, name) in enumerate(zip(all_axes, plant.targets.labels, strict=True)):
        axes.plot(at[shown], past[shown, k], ".-", color=DATA, markersize=4, label="measured")
        _draw_band(axes, ahead, band, k, "forecast")
        _finish(axes, plant, time, literal(name))
    return figure


def spikes(plant: Plant, u: Any, y: Any, time: Any = None) -> Figure:
    """A record as `plant.clean` repairs it, with the spikes that it takes out."""
    measured, columns = plant.targets.encode(y, "y"), plant.clean(u, y, time)
    at = _time_axis(plant, time, len(measured))
    figure, all_axes = _stacked(measured.shape[1])
    for axes, name, values in zip(all_axes, plant.targets.labels, measured.T, strict=True):
        flagged = columns[f"{name}_outlier"] > 0
        axes.plot(at, columns[f"{name}_clean"], color=MODEL, linewidth=1, label="cleaned")
        axes.plot(at[flagged], values[flagged], "x", color=OUTLIER, label="spikes")
        _finish(axes, plant, time, literal(name))
    return figure


def _stacked(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11, 3.7 * count), layout="constrained")
    return figure, [figure.add_subplot(count, 1, index + 1) for index in range(count)]


def _time_axis(plant: Plant, time: Any, rows: int) -> NDArray:
    if time is None:
        return np.arange(rows) * (plant.dt or 1)
    found = stamps.read(time, plant.calendar, plant.dt)._replace(offset=None)
    return np.asarray(found.values()) if found.kind == stamps.DATES else found.seconds


def _draw_band(axes: Axes, at: NDArray, band: Band, output: int, label: str) -> None:
    prediction, lower, upper = (part[:, output] for part in band)
    axes.fill_between(at, lower, upper, color=MODEL, alpha=0.2, linewidth=0, rasterized=True)
    axes.plot(at, prediction, color=MODEL, linewidth=1.2, label=f"{label}, with its band")


def _finish(axes: Axes, plant: Plant, time: Any, name: str) -> None:
    label = getattr(time, "name", None) or ("time" if plant.dt else "sample")
    axes.set(xlabel=literal(str(label)), ylabel=name)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)


def _draw_correlations(
    axes: Axes, residual: NDArray, signals: dict[str, NDArray], title: str
) -> None:
    count, lags = (
        max(np.isfinite(residual).sum(), 1),
        np.arange(min(_MOST_LAGS, len(residual) // 4)),
    )
    chance = 1.96 / np.sqrt(count)
    axes.axhspan(-chance, chance, color=DATA, alpha=0.25, linewidth=0, label="chance, if white")
    later = _unit_length(residual)
    for name, signal in signals.items():
        earlier = _unit_length(signal)
        heights = [later[lag:] @ earlier[: len(earlier) - lag] for lag in lags]
        axes.plot(lags, heights, ".-", markersize=4, linewidth=1, label=name)
    axes.set(title=title, xlabel="lag, in samples", ylabel="correlation")
    axes.legend(frameon=False, fontsize="small")


def _unit_length(values: NDArray) -> NDArray:
    known = np.isfinite(values)
    centred = np.where(known, values - values[known].sum() / max(known.sum(), 1), 0)
    return centred / (np.linalg.norm(centred) or 1)
