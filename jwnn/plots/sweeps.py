"""Pictures of a sweep, alone and beside the demo's surfaces."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from jwnn.losses import Loss
from jwnn.plots.canvas import panels
from jwnn.plots.influence import draw_losses
from jwnn.sweeps.ranking import Ranking, shown


def sweep(table: Ranking) -> Figure:
    """A heat map of the held-out error over the first two settings, averaged over the others.

    Any losses that were swept are drawn beside it, each with the c of its best run.
    """
    swept: dict[str, Loss] = {}
    for row in table if "loss" in table.settings else ():
        loss = Loss.of(row["loss"])
        swept.setdefault(shown(row["loss"]), loss.replace(c=row.get("c", loss.c)))
    figure, axes = panels(3 if swept else 1)
    _heat_map(axes[0], table, "error", "held-out error")
    if swept:
        draw_losses(axes[1], axes[2], list(swept.values()))
    return figure


def demo(
    X: NDArray, y: NDArray, surfaces: Mapping[str, Callable[[NDArray], NDArray]], table: Ranking
) -> Figure:
    """Samples on [−1, 1]², some functions of them, and a sweep."""
    figure = Figure(figsize=(13.5, 7.2), layout="constrained")
    axes = figure.subplot_mosaic("abe;cde", width_ratios=(1, 1, 1.35))
    style: dict = {"cmap": "RdBu_r", "vmin": -1.2, "vmax": 1.2}
    points = axes["a"].scatter(X[:, 0], X[:, 1], c=y, s=4, **style)
    axes["a"].set_title(f"{len(y):,} measurements")
    line = np.linspace(-1, 1, 120)
    grid = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    for place, (title, function) in zip("bcd", surfaces.items(), strict=True):
        heights = function(grid).reshape(len(line), -1)
        axes[place].pcolormesh(line, line, heights, **style)
        axes[place].contour(
            line, line, heights, np.arange(-1, 1.1, 0.25), colors="k", linewidths=0.4
        )
        axes[place].set_title(title)
    for place in "abcd":
        axes[place].set(xlim=(-1, 1), ylim=(-1, 1), xlabel="x1", ylabel="x2")
    figure.colorbar(points, ax=[axes["b"], axes["d"]], label="y", shrink=0.5, extend="both")
    _heat_map(axes["e"], table, "rmse", "loss × c: RMSE against the true surface")
    return figure


def _heat_map(axes: Axes, table: Ranking, measure: str, title: str) -> None:
    settings = [name for name in table.settings if name != "seed"]
    down, across = [*settings, "seed", "seed"][:2]

    def levels(name: str) -> list[str]:
        return [shown(value) for value in table.settings.get(name, [""])]

    cells: dict[tuple[str, str], list[float]] = {}
    for row in table:
        cells.setdefault((shown(row.get(down, "")), shown(row.get(across, ""))), []).append(
            row[measure]
        )
    means = np.array(
        [[np.mean(cells.get((a, b), np.nan)) for b in levels(across)] for a in levels(down)]
    )
    best = np.nanmin(means)
    ceiling = min(np.nanmax(means), 2 * best)  # one bad run should not wash out the rest
    axes.imshow(means, cmap="viridis_r", vmin=best, vmax=ceiling, aspect="auto")
    for (row, column), mean in np.ndenumerate(means):
        colour = "white" if mean > (best + ceiling) / 2 else "black"
        text = "diverged" if np.isnan(mean) else f"{mean:.3g}"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(means.shape[1]), levels(across))
    axes.set_yticks(range(means.shape[0]), levels(down))
    axes.set(xlabel=across, ylabel=down, title=title)
