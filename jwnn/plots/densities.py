"""The picture of a fitted density."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jwnn.densities.bins import rounding_step
from jwnn.densities.histograms import Histogram
from jwnn.densities.result import Density
from jwnn.plots.canvas import DATA, MODEL, literal, panels

_MOST_STEPS = 2000


def density(fitted: Density, samples: Any) -> Figure:
    """The density over a histogram of `samples`, and its CDF over theirs. Far tails are cut off."""
    x = fitted.inputs.encode(samples)[:, 0]
    x = np.sort(x[np.isfinite(x)])
    first, low, high, last = fitted.quantile([0.001, 0.05, 0.95, 0.999])
    left, right = max(first, low - (high - low)), min(last, high + (high - low))
    left, right = left - (right - left) / 20, right + (right - left) / 20
    grid, shown = np.linspace(left, right, 1000), x[(x >= left) & (x <= right)]

    figure, (heights, shares) = panels(2)
    if len(shown):
        bins = int(np.clip(2 * len(shown) ** 0.5, 5, 80))
        histogram = Histogram.of(shown, bins, rounding_step(shown))
        scaled = histogram.heights * len(shown) / len(x)
        heights.stairs(scaled, histogram.edges, fill=True, color=DATA, alpha=0.5)
    heights.plot(grid, fitted.pdf(grid), color=MODEL)
    ranks = np.linspace(0, len(x) - 1, min(len(x), _MOST_STEPS)).astype(int)
    shares.step(x[ranks], (ranks + 1) / len(x), where="post", color=DATA, lw=3, label="samples")
    shares.plot(grid, fitted.cdf(grid), color=MODEL, label="fitted")
    shares.legend(loc="lower right")
    beyond = f" ({len(x) - len(shown)} beyond the picture)" if len(shown) < len(x) else ""
    label = literal(fitted.inputs.labels[0]) + beyond
    heights.set(xlabel=label, ylabel="density", xlim=(left, right))
    shares.set(xlabel=label, ylabel="share below", xlim=(left, right))
    return figure
