"""Pictures of a fitted regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from jwnn.jobs.fitted import Fitted
from jwnn.jobs.intake.data import encode_pair
from jwnn.plots.canvas import DATA, MODEL, OUTLIER, literal, panels

_MOST_POINTS = 10_000
_MOST_BARS = 12


def overview(fitted: Fitted, X: Any, y: Any) -> Figure:
    """For each target: the fit with its band and outliers, its residuals, and what matters."""
    inputs, measured = encode_pair(fitted.inputs, fitted.targets, X, y)
    rows = np.arange(0, len(inputs), len(inputs) // _MOST_POINTS + 1)
    predictions, verdicts = fitted.tabulate(X), fitted.clean(X, y)
    figure, axes = panels(3 * measured.shape[1])
    for index, name in enumerate(fitted.targets.labels):
        fit, residuals, bars = axes[3 * index : 3 * index + 3]
        values, flagged = measured[rows, index], verdicts[f"{name}_outlier"][rows] > 0
        predicted = predictions[f"{name}_pred"][rows]
        if inputs.shape[1] == 1:
            _curve(fit, fitted, name, inputs[rows, 0])
            _points(fit, inputs[rows, 0], values, flagged)
        else:
            fit.axline((np.nanmedian(predicted),) * 2, slope=1, color=MODEL)
            _points(fit, predicted, values, flagged)
            fit.set_xlabel(f"predicted {literal(name)}")
        fit.set_ylabel(f"measured {literal(name)}")
        fit.legend(loc="upper left", fontsize=8)
        residuals.axhline(0, color=MODEL)
        _points(residuals, rows + 1.0, values - predicted, flagged)
        residuals.set(xlabel="row", ylabel="measured − predicted")
        _importance(bars, fitted.summary.inputs, fitted.summary.importance[index])
    return figure


def _curve(axes: Axes, fitted: Fitted, name: str, x: NDArray) -> None:
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 400)
    band = fitted.tabulate(grid)
    lower, upper = band[f"{name}_lower"], band[f"{name}_upper"]
    axes.fill_between(grid, lower, upper, color=MODEL, alpha=0.15, lw=0, label="95 % interval")
    axes.plot(grid, band[f"{name}_pred"], color=MODEL, label="fit", zorder=3)
    axes.set_xlabel(literal(fitted.inputs.labels[0]))


def _points(axes: Axes, across: NDArray, up: NDArray, flagged: NDArray) -> None:
    """Outliers that would squash the picture sit at its edge."""
    axes.scatter(across[~flagged], up[~flagged], s=7, color=DATA, lw=0, label="measurements")
    low, high = axes.get_ylim()
    shown = np.clip(up[flagged], low - (high - low) / 2, high + (high - low) / 2)
    if flagged.any():
        label = "outliers" if np.allclose(shown, up[flagged]) else "outliers (far ones at the edge)"
        axes.scatter(across[flagged], shown, s=14, color=OUTLIER, marker="x", lw=0.8, label=label)


def _importance(axes: Axes, names: tuple[str, ...], shares: tuple[float, ...]) -> None:
    order = np.argsort(shares)[-_MOST_BARS:]
    axes.barh(range(len(order)), 100 * np.array(shares)[order], color=MODEL, height=0.6)
    axes.set_yticks(range(len(order)), [literal(names[index]) for index in order])
    axes.set(
        xlabel="share of the inputs' effect, %",
        ylim=(len(order) - max(len(order), 4) - 0.6, len(order) - 0.4),
    )
