"""The picture of a watcher: the sensors with their events, above the score."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jwnn._support.errors import InputError
from jwnn.monitoring.watcher import Watcher
from jwnn.plots.canvas import DATA, MODEL, OUTLIER, literal

_MOST_SENSORS, _MOST_LABELS = 6, 8


def alarms(watcher: Watcher, rows: Any, seen: Any) -> Figure:
    """The latest `rows` that `watcher` has observed, and what was `seen` of them.

    For a model, `rows` need hold only its targets. Of many sensors, the most blamed are drawn.
    """
    values, score = watcher.targets.encode(rows, "rows"), np.asarray(seen.score)
    if not 0 < len(values) == len(score) <= watcher.rows:
        raise InputError("Give the watcher that observe returned, with the rows that it was given.")
    at, names = np.arange(watcher.rows - len(values), watcher.rows), watcher.targets.labels
    blames = Counter(np.asarray(seen.column).tolist())
    shown = sorted(sorted(range(len(names)), key=lambda k: -blames[names[k]])[:_MOST_SENSORS])
    figure = Figure(figsize=(11, 1.5 * len(shown) + 2), layout="constrained")
    *panels, last = figure.subplots(len(shown) + 1, sharex=True)
    for sensor, axes in zip(shown, panels, strict=True):
        axes.plot(at, values[:, sensor], color=DATA, linewidth=0.8)
        axes.set_ylabel(literal(names[sensor]))
        own = [one for one in watcher.events if one.column == names[sensor] and one.end >= at[0]]
        for rank, event in enumerate(sorted(own, key=lambda one: one.start - one.end)):
            start = max(event.start, at[0])
            axes.axvspan(start - 0.5, event.end + 0.5, color=OUTLIER, alpha=0.25)
            if rank < _MOST_LABELS:
                top = axes.get_xaxis_transform()
                axes.text(start, 1.02, event.kind, color=OUTLIER, fontsize=9, transform=top)
    last.plot(at, score, color=MODEL, linewidth=0.8)
    last.axhline(1, color=OUTLIER, linestyle="--", linewidth=1, label="alarm above")
    last.set(xlabel="row", ylabel="score", ylim=(0, None))
    last.legend(loc="upper left", frameon=False)
    figure.align_ylabels()
    return figure
