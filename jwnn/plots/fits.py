"""Pictures of a fitted regression beside its data."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jwnn.data.columns import Numbers
from jwnn.online.fitted import Fitted
from jwnn.plots.canvas import DATA, MODEL, Drawing, literal, sheet, single
from jwnn.plots.inputs import draw_importance, effect_drawings
from jwnn.plots.scenes import Scene, scene
from jwnn.plots.surfaces import draw_units, plane

_MOST_STEPS = 200


def overview(fitted: Fitted, X: Any, y: Any) -> Figure:
    """The other pictures of a regression on one sheet, which is what `--plot` draws."""
    drawings: list[Drawing] = []
    several = len(fitted.targets.labels) > 1
    for target in fitted.targets.labels:
        own = scene(fitted, X, y, target)
        drawings += [partial(draw, own=own) for draw in (_fit, _agreement, _residuals)]
        if not _is_curve(own):
            drawings += effect_drawings(own, 2 if several else 6)
            drawings += [partial(draw_importance, own=own)]
    if len(plane(own)) == 2:
        drawings += [partial(draw_units, own=own)]
    if len(fitted.curve):
        drawings += [partial(_learning, fitted=fitted)]
    return sheet(drawings)


def fit(fitted: Fitted, X: Any, y: Any, target: str | None = None) -> Figure:
    """The fit with its 95 % band and the outliers: over the input, or over the rows."""
    return single(_fit, scene(fitted, X, y, target))


def agreement(fitted: Fitted, X: Any, y: Any, target: str | None = None) -> Figure:
    """Measured against predicted values."""
    return single(_agreement, scene(fitted, X, y, target))


def learning(fitted: Fitted) -> Figure:
    """The residual that training met, step by step. A default fit shows its leading network's."""
    return single(_learning, fitted)


def _is_curve(own: Scene) -> bool:
    return [type(column) for column in own.inputs.used] == [Numbers]


def _fit(axes: Axes, own: Scene) -> None:
    if _is_curve(own):
        line = own.span(0, 400)
        X, across, label = line[:, None], own.X[:, 0], literal(own.inputs.labels[0])
    else:
        predicted = own.predict(own.X)
        # Rows in their own order only make a line if they follow each other, as in a log.
        if len(predicted) < 3 or np.std(np.diff(predicted)) < np.std(predicted) / 3:
            line, X, across, label = own.rows, own.X, own.rows, "row"
        else:
            order = np.argsort(predicted)
            line, X, across = np.arange(len(order)), own.X[order], np.argsort(order)
            label = "rows, in the order of their predictions"
    lower, upper = own.band(X)
    axes.fill_between(line, lower, upper, color=MODEL, alpha=0.2, lw=0, label="95 % interval")
    axes.plot(line, own.predict(X), color=MODEL, lw=1.2, label="fit", zorder=3)
    limits = axes.get_xlim()
    own.scatter(axes, across, own.y)
    axes.set(xlabel=label, ylabel=own.name, xlim=limits, title="Fit")
    axes.legend(loc="best" if len(across) < 2000 else "upper left", fontsize=8)


def _agreement(axes: Axes, own: Scene) -> None:
    predicted = own.predict(own.X)
    axes.axline((np.median(predicted),) * 2, slope=1, color=MODEL, lw=1)
    own.scatter(axes, predicted, own.y)
    axes.set(xlabel=f"predicted {own.name}", ylabel=f"measured {own.name}", title="Agreement")


def _residuals(axes: Axes, own: Scene) -> None:
    axes.axhline(0, color=MODEL, lw=1)
    own.scatter(axes, own.rows, own.y - own.predict(own.X), like_y=False)
    axes.set(xlabel="row", ylabel=f"residual of {own.name}", title="Residuals")


def _learning(axes: Axes, fitted: Fitted) -> None:
    curve, (name, *others) = np.asarray(fitted.curve), fitted.targets.labels
    curve = curve if others else curve * fitted.scaling.y_spread
    steps, average = np.arange(1, len(curve) + 1), "mean"
    if len(curve) > _MOST_STEPS:  # steps of single rows are noisy, and some are outliers
        edges = np.geomspace(40, len(curve), int(2 * np.log2(len(curve) / 40))).astype(int)[:-1]
        parts = np.split(np.stack([steps, curve]), edges, axis=1)
        steps, curve = np.transpose([np.median(part, axis=1) for part in parts])
        average = "median"
        axes.set_xscale("log")
    axes.plot(steps, curve, ".-", color=MODEL, markersize=3)
    if not len(curve):
        axes.text(0.5, 0.5, "no steps on record", color=DATA, ha="center", transform=axes.transAxes)
    unit = "standardised targets" if others else literal(name)
    axes.set(xlabel="step", ylabel=unit, ylim=0, title=f"Learning, {average} |residual|")
