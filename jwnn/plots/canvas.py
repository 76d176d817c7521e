"""What all pictures share: colours, layout, labels and saving."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jwnn._support.atomic import replacing

Drawing = Callable[[Axes], None]

DATA, MODEL, OUTLIER = "0.55", "#1f6fb2", "#d1495b"


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.6 * columns + 1, 3.7 * rows), layout="constrained")
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in all_axes:
        axes.locator_params(axis="x", nbins=6)
    return figure, all_axes


def sheet(drawings: Sequence[Drawing]) -> Figure:
    figure, all_axes = panels(len(drawings), 2 if len(drawings) == 4 else 3)
    for draw, axes in zip(drawings, all_axes, strict=True):
        draw(axes)
    return figure


def single(draw: Callable[[Axes, Any], None], subject: Any) -> Figure:
    return sheet([lambda axes: draw(axes, subject)])


def literal(name: str) -> str:
    """A user's name as a label: `$` must not start a formula."""
    return (name if len(name) <= 28 else f"{name[:20]}…{name[-7:]}").replace("$", r"\$")


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=110)
