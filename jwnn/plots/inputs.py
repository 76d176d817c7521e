"""Pictures of what each input does."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jwnn.data.columns import Categories
from jwnn.online.fitted import Fitted
from jwnn.plots.canvas import MODEL, Drawing, literal, sheet
from jwnn.plots.scenes import Scene, scene

_MOST_INPUTS = 12
_MOST_TICKS = 20
_AVERAGED_ROWS = 64


def effects(fitted: Fitted, X: Any, y: Any, target: str | None = None) -> Figure:
    """For the inputs that matter most, the mean prediction as that one input is varied.

    The points are the residuals, added to the curve.
    """
    return sheet(effect_drawings(scene(fitted, X, y, target), _MOST_INPUTS))


def effect_drawings(own: Scene, most: int) -> list[Drawing]:
    """All get one vertical scale, so that a slight effect looks slight."""
    drawn: list[Axes] = []

    def draw(axes: Axes, index: int) -> None:
        if drawn:
            axes.sharey(drawn[0])
        drawn.append(axes)
        _effect(axes, own, index)

    return [partial(draw, index=index) for index in own.ranked_inputs[:most]]


def _effect(axes: Axes, own: Scene, index: int) -> None:
    column, features = own.inputs.used[index], own.features_of(index)
    is_text = isinstance(column, Categories)
    settings = np.eye(len(column.features)) if is_text else own.span(index, 96)[:, None]
    some = own.X[np.random.default_rng(0).permutation(len(own.X))[:_AVERAGED_ROWS]]
    varied = np.repeat(some[None], len(settings), axis=0)
    varied[..., features] = settings[:, None]
    means = own.predict(np.concatenate(varied)).reshape(len(settings), -1).mean(1)
    residuals = own.y - own.predict(own.X)
    if isinstance(column, Categories):
        places, level = np.arange(len(means)), own.X[:, features].argmax(1)
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(level))
        jitter[np.isnan(own.X[:, features.start])] = np.nan  # a gap has no place on this axis
        own.scatter(axes, level + jitter, means[level] + residuals)
        axes.hlines(means, places - 0.35, places + 0.35, MODEL, lw=2)
        ticks = places[:: -(-len(places) // _MOST_TICKS)]
        names = [literal(column.levels[tick]) for tick in ticks]
        axes.set_xticks(ticks, names, rotation=90 * (len("".join(names)) > 36))
    else:
        grid, values = settings[:, 0], own.X[:, features.start]
        axes.plot(grid, means, color=MODEL, lw=2)
        limits = axes.get_xlim()
        own.scatter(axes, values, np.interp(values, grid, means) + residuals)
        axes.set_xlim(limits)
    axes.set(xlabel=literal(column.label), ylabel=own.name, title="Effect, averaged over the rest")


def draw_importance(axes: Axes, own: Scene) -> None:
    order = own.ranked_inputs[:_MOST_INPUTS][::-1]
    shares = 100 * np.array(own.fitted.summary.importance[own.target])
    axes.barh(range(len(order)), shares[order], color=MODEL, height=0.6)
    axes.set_yticks(range(len(order)), [literal(own.inputs.labels[index]) for index in order])
    axes.set(
        xlabel="share of the inputs' effect, %",
        ylim=(len(order) - max(len(order), 4) - 0.6, len(order) - 0.4),
        title="What matters",
    )
