"""The picture of losses and their influence functions."""

from collections.abc import Sequence

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jwnn.losses import Loss
from jwnn.plots.canvas import panels

_USUAL = ("squared", "huber", "cauchy", "welsch", "tukey")


def losses(*chosen: Loss | str) -> Figure:
    """Each loss ρ, and its influence ρ′: how hard a residual of that size acts on the fit."""
    figure, (values, influences) = panels(2)
    draw_losses(values, influences, [Loss.of(loss) for loss in chosen or _USUAL])
    return figure


def draw_losses(values: Axes, influences: Axes, chosen: Sequence[Loss]) -> None:
    reach = max(6, 1.6 * max(float(loss.c) for loss in chosen))
    residuals = np.linspace(-reach, reach, 401)
    for loss in chosen:
        rho, influence = _curves(loss, residuals)
        has_c = loss.name != "squared"
        values.plot(residuals, rho, label=loss.name + f", c = {float(loss.c):.3g}" * has_c)
        influences.plot(residuals, influence)
    # The squared loss would flatten all the others.
    values.set(ylabel="loss ρ", ylim=(0, min(values.get_ylim()[1], reach**2 / 5)))
    top = min(influences.get_ylim()[1], reach / 2)
    influences.set(ylabel="influence ρ′", ylim=(-top, top))
    for axes in (values, influences):
        axes.set_xlabel("residual, in noise scales")
    values.legend(loc="upper center", fontsize=8)


@jax.jit
def _curves(loss: Loss, residuals: jax.Array) -> tuple[jax.Array, jax.Array]:
    return loss.rho(residuals), loss.influence(residuals)
