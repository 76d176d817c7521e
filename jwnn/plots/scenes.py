"""The rows and predictions that the pictures of one target are drawn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from jwnn._support.errors import InputError, unknown
from jwnn.data.columns import Columns, Numbers
from jwnn.data.dataset import encode_pair
from jwnn.data.screening import wild_values
from jwnn.online.fitted import Fitted
from jwnn.plots.canvas import DATA, OUTLIER, literal

_MOST_POINTS = 10_000


@dataclass(frozen=True)
class Scene:
    inputs: Columns
    fitted: Fitted  # which reads `X` as it is here, with a column for each category
    target: int
    rows: NDArray  # counted from 1
    X: NDArray
    y: NDArray
    flagged: NDArray

    @property
    def name(self) -> str:
        return literal(self.fitted.targets.labels[self.target])

    @property
    def ranked_inputs(self) -> list[int]:
        """Indices into `inputs.used`, the most important first."""
        shares = np.array(self.fitted.summary.importance[self.target])
        return np.argsort(-shares, kind="stable").tolist()

    def features_of(self, column: int) -> slice:
        widths = [len(one.features) for one in self.inputs.used]
        return slice(sum(widths[:column]), sum(widths[: column + 1]))

    def span(self, column: int, points: int) -> NDArray:
        """Even steps over a numeric input, less any wild values."""
        values = self.X[:, self.features_of(column).start]
        values = values[np.isfinite(values) & ~wild_values(values)]
        if not len(values):  # nothing but gaps, in whose place the model reads this
            values = self.fitted.scaling.x_centre[self.features_of(column)]
        margin = 0 if np.ptp(values) else 1
        return np.linspace(values.min() - margin, values.max() + margin, points)

    def predict(self, X: NDArray) -> NDArray:
        return self._own(self.fitted.predict(X))

    def band(self, X: NDArray) -> list[NDArray]:
        return [self._own(bound) for bound in self.fitted.interval(X)]

    def scatter(self, axes: Axes, across: NDArray, up: NDArray, like_y: bool = True) -> None:
        """One point for each row. Outliers that would squash the picture sit at its edge."""
        flagged, size = self.flagged, 7 if len(up) < 2000 else 3
        axes.scatter(across[~flagged], up[~flagged], size, DATA, lw=0, label="measurements")
        usual = np.append(up[~flagged], self.y[~flagged] if like_y else [])
        low, high = (usual.min(), usual.max()) if len(usual) else (up.min(), up.max())
        shown = np.clip(up, low - (high - low) / 4, high + (high - low) / 4)
        for marker, label, rows in (
            ("x", "outliers", shown == up),
            ("^", "outliers above the picture", shown < up),
            ("v", "outliers below the picture", shown > up),
        ):
            if (rows := rows & flagged).any():
                axes.scatter(
                    across[rows], shown[rows], 12, OUTLIER, marker=marker, lw=0.8, label=label
                )

    def _own(self, values: NDArray) -> NDArray:
        return values.reshape(len(values), -1)[:, self.target]


def scene(fitted: Fitted, X: Any, y: Any, target: str | None = None) -> Scene:
    """For the target of that name, or else the first."""
    labels, features = fitted.targets.labels, tuple(fitted.inputs.features)
    if target is not None and target not in labels:
        raise unknown("target", target, labels)
    index = labels.index(target or labels[0])
    X, y = encode_pair(fitted.inputs, fitted.targets, X, y)
    rows = np.flatnonzero(np.isfinite(y[:, index]))
    if not len(rows):
        raise InputError(f"No row has a value for {labels[index]!r}.")
    rows = rows[:: len(rows) // _MOST_POINTS + 1]
    plain = fitted.replace(
        inputs=Columns(tuple(map(Numbers, features)), features, False, fitted.inputs.marked)
    )
    flagged = plain.clean(X[rows], y[rows])[f"{labels[index]}_outlier"] > 0
    return Scene(fitted.inputs, plain, index, rows + 1, X[rows], y[rows, index], flagged)
