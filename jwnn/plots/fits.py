"""Pictures of a fitted regression."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jwnn.jobs.fitted import Fitted
from jwnn.plots.canvas import DATA, MODEL, literal, panels


def overview(fitted: Fitted, X: Any, y: Any) -> Figure:
    """Predicted against measured, for each target."""
    measured = fitted.targets.encode(y, "y")
    predicted = fitted.predict(X).reshape(measured.shape)
    figure, axes = panels(measured.shape[1])
    for index, name in enumerate(fitted.targets.labels):
        axes[index].scatter(measured[:, index], predicted[:, index], s=6, color=DATA)
        axes[index].axline((np.nanmedian(predicted[:, index]),) * 2, slope=1, color=MODEL)
        axes[index].set(xlabel=literal(f"measured {name}"), ylabel=literal(f"predicted {name}"))
    return figure
