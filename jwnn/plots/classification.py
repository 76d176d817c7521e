"""Pictures of a classifier."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from numpy.typing import NDArray

from jwnn.classification.calibration import reliability
from jwnn.data.columns import Numbers
from jwnn.online.classifier import Classifier
from jwnn.plots.canvas import DATA, MODEL, literal, panels

_MOST_WRITTEN = 12  # classes, for counts in the cells to stay legible
_MOST_POINTS = 3000


def classes(classifier: Classifier, X: Any, labels: Any) -> Figure:
    """Which classes are confused, and whether the probabilities come true on these rows.

    With two numeric inputs, also the map of the classes.
    """
    probabilities, true = classifier.compare(X, labels)
    names = [literal(str(value)) for value in classifier.labels.values]
    flat = [type(column) for column in classifier.inputs.used] == [Numbers, Numbers]
    figure, axes = panels(2 + flat)
    _confusion(axes[0], true[true >= 0], probabilities.argmax(1)[true >= 0], names)
    _reliability(axes[1], probabilities, true)
    if flat:
        _map(axes[2], classifier, X, labels, names)
    return figure


def _confusion(axes: Axes, true: NDArray, predicted: NDArray, names: list[str]) -> None:
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (true, predicted), 1)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(names) <= _MOST_WRITTEN:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    ticks = range(0, len(names), -(-len(names) // (2 * _MOST_WRITTEN)))
    axes.set_xticks(ticks, [names[k] for k in ticks], rotation=30, ha="right")
    axes.set_yticks(ticks, [names[k] for k in ticks])
    axes.set(xlabel="predicted", ylabel="given")


def _reliability(axes: Axes, probabilities: NDArray, true: NDArray) -> None:
    rows, said, found = reliability(probabilities, true)
    axes.plot([1 / probabilities.shape[1], 1], [1 / probabilities.shape[1], 1], color=DATA)
    axes.errorbar(said, found, np.sqrt(said * (1 - said) / rows), fmt="o", color=MODEL)
    axes.set_ylim(-0.03, 1.03)
    axes.set(
        xlabel="probability of the predicted class", ylabel="share right, ± one standard error"
    )


def _map(axes: Axes, classifier: Classifier, X: Any, labels: Any, names: list[str]) -> None:
    points, true = classifier.inputs.encode(X), classifier.labels.indices(labels)
    low, high = np.nanquantile(points, [0.002, 0.998], axis=0)
    margin = np.where(high > low, (high - low) / 20, 1)
    first, second = np.meshgrid(*np.linspace(low - margin, high + margin, 200).T)
    likeliest = classifier.probabilities(np.c_[first.ravel(), second.ravel()]).argmax(1)
    colours = [f"C{index}" for index in range(len(names))]
    shading = ListedColormap([to_rgba(colour, 0.2) for colour in colours])
    extent = (first.min(), first.max(), second.min(), second.max())
    image = likeliest.reshape(first.shape)
    axes.imshow(image, shading, vmin=0, vmax=len(names) - 1, extent=extent, origin="lower")
    drawn = np.arange(len(points)) % -(-len(points) // _MOST_POINTS) == 0
    marks = [
        axes.plot(*points[drawn & (true == index)].T, ".", markersize=4, color=colour)[0]
        for index, colour in enumerate(colours)
    ]
    across, up = map(literal, classifier.inputs.labels)
    axes.set(xlabel=across, ylabel=up, xlim=extent[:2], ylim=extent[2:], aspect="auto")
    if len(names) <= _MOST_WRITTEN:
        axes.legend(marks, names, markerscale=2)
