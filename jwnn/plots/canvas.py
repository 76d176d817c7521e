"""What all pictures share: colours, layout, labels and saving."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jwnn.atomic import replacing

DATA, MODEL, OUTLIER = "0.55", "#1f6fb2", "#d1495b"


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.6 * columns + 1, 3.7 * rows), layout="constrained")
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in all_axes:
        axes.locator_params(axis="x", nbins=6)
    return figure, all_axes


def single(draw: Callable[[Axes, Any], None], subject: Any) -> Figure:
    figure, (axes,) = panels(1)
    draw(axes, subject)
    return figure


def literal(name: str) -> str:
    """A user's name as a label: `$` must not start a formula."""
    return (name if len(name) <= 45 else name[:44] + "…").replace("$", r"\$")


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=110)
