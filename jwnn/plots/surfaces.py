"""The picture of a model's units over its surface."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn._support.shapes import Params
from jwnn.data.columns import Categories
from jwnn.models import Model, Network, Ridge, Sum
from jwnn.models.base import FIXED
from jwnn.models.frozen import Frozen
from jwnn.models.links import Sinh
from jwnn.models.views import Viewing
from jwnn.online.fitted import Fitted
from jwnn.plots.canvas import literal, single
from jwnn.plots.scenes import Scene, scene

_STEPS = 80
_MOST_UNITS = 15


def units(fitted: Fitted, X: Any, y: Any, target: str | None = None) -> Figure:
    """The prediction over the two inputs that matter most, with the others at typical values.

    The strongest units are outlined at half their height, which for a local unit is an ellipse.
    An outline is dashed if its unit lowers the prediction.
    """
    own = scene(fitted, X, y, target)
    if len(plane(own)) < 2:
        raise InputError("A surface needs two inputs that are numbers.")
    return single(draw_units, own)


def plane(own: Scene) -> list[int]:
    """The two numeric inputs that matter most, if there are two."""
    numeric = [k for k in own.ranked_inputs if not isinstance(own.inputs.used[k], Categories)]
    return sorted(numeric[:2])


def draw_units(axes: Axes, own: Scene) -> None:
    columns = plane(own)
    across, up = np.meshgrid(*(own.span(column, _STEPS) for column in columns))
    grid = np.tile(_typical_row(own), (across.size, 1))
    grid[:, [own.features_of(k).start for k in columns]] = np.c_[across.ravel(), up.ravel()]
    surface = axes.contourf(across, up, own.predict(grid).reshape(across.shape), 24, cmap="viridis")
    axes.figure.colorbar(surface, ax=axes, label=own.name)

    heights = _unit_heights(own, grid)
    peaks = np.take_along_axis(heights, abs(heights).argmax(1, keepdims=True), 1)[:, 0]
    crosses = (heights * np.sign(peaks)[:, None]).min(1) < abs(peaks) / 2
    shown = [unit for unit in np.argsort(-abs(peaks)) if crosses[unit]][:_MOST_UNITS]
    for unit in shown:
        share = heights[unit].reshape(across.shape) / peaks[unit]
        style = "solid" if peaks[unit] > 0 else "dashed"
        axes.contour(across, up, share, [0.5], colors="white", linewidths=0.9, linestyles=style)
    first, second = (literal(own.inputs.labels[column]) for column in columns)
    title = "Surface" + ", the rest typical" * (len(own.inputs.used) > 2)
    axes.set(xlabel=first, ylabel=second, title=title + f"; {len(shown)} units" * bool(shown))


def _typical_row(own: Scene) -> NDArray:
    """Each number at its median, and each category at the most common."""
    X = np.where(np.isnan(own.X), own.fitted.scaling.x_centre[: own.X.shape[1]], own.X)
    row = np.median(X, axis=0)
    for index, column in enumerate(own.inputs.used):
        if isinstance(column, Categories):
            features = own.features_of(index)
            row[features] = np.arange(len(column.levels)) == X[:, features].sum(0).argmax()
    return row


def _unit_heights(own: Scene, grid: NDArray) -> NDArray:
    """What each unit adds, (units, points). Ridges would hide local units, so those come first."""
    fitted = own.fitted
    X = fitted.scaling.standard_x(fitted.inputs.with_markers(grid))
    networks = list(_networks(fitted.model, fitted.params, X, own.target))
    networks = [one for one in networks if not isinstance(one[0], Ridge)] or networks
    heights = [np.asarray(_heights(*network))[..., output] for *network, output in networks]
    return np.concatenate([np.zeros((0, len(grid))), *heights])


def _networks(model: Model, params: Params, X: NDArray, output: int) -> Iterator[tuple]:
    """Each network inside `model`: its units, the inputs that it sees, and its own `output`."""
    if isinstance(model, Viewing):
        yield from _networks(model.inner, params["inner"], model.view(params[FIXED], X), output)
    elif isinstance(model, Sinh) and np.ravel(params["weights"])[output]:
        yield from _networks(model.inner, params["inner"], X, 0)
    elif isinstance(model, Frozen):
        yield from _networks(model.inner, params[FIXED], X, output)
    elif isinstance(model, Sum):
        for part, own in zip(model.parts, params, strict=True):
            yield from _networks(part, own, X, output)
    elif isinstance(model, Network):
        yield model, params["units"], X, output


@jax.jit
def _heights(model: Network, units: Params, X: jax.Array) -> jax.Array:
    heights = jax.vmap(jax.vmap(model.unit, (None, 0)), (-1, None))(units, X)
    return heights.reshape(*heights.shape[:2], -1)
