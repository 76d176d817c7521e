"""What a fit found, as figures and as text."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import static
from jwnn.data.columns import Columns
from jwnn.data.summary import PerTarget, Summary

_SHUFFLED_ROWS, _MOST_ROWS = 256, 20_000  # for one input, and for all


class FitSummary(Summary):
    """Errors are RMSEs over the held-out rows that are not outliers, in the user's units."""

    model: str = static()
    parameters: int = static()
    validation: str = static()
    held_out_error: PerTarget | None = static()
    linear_error: PerTarget | None = static()  # of a robust linear model, on held-out rows too
    noise: PerTarget = static()  # the median σ of held-out errors
    outliers: tuple[int, ...] = static()
    importance: tuple[tuple[float, ...], ...] = static()  # for each target, a share for each input
    changes: tuple[int, ...] = static(default=())  # lasting ones that a stream has found
    stuck_rows: tuple[int, ...] = static(default=())  # that a stream has not learnt from
    overall_error: PerTarget | None = static(default=None)  # on all held-out rows, outliers too
    outliers_total: PerTarget | None = static(default=None)  # their share of the sum of |y|

    def lines(self) -> Iterator[tuple[str, str]]:
        yield "model", f"{self.model}; {self.parameters} parameters"
        yield "held out", self.validation
        for index, target in enumerate(self.target):
            yield "target", target
            yield from self._about(index)

    def _about(self, target: int) -> Iterator[tuple[str, str]]:
        if self.held_out_error and self.linear_error:
            ours, linear = self.held_out_error[target], self.linear_error[target]
            yield "  held-out error", f"{ours:.4g} (a linear model has {linear:.4g})"
        elif self.held_out_error:
            yield "  held-out error", f"{self.held_out_error[target]:.4g}"
        if self.overall_error:
            yield "  with outliers", f"{self.overall_error[target]:.4g}"
        if self.changes:
            yield "  lasting changes", str(self.changes[target])
        if any(self.stuck_rows):
            yield "  stuck", f"{self.stuck_rows[target]} rows, which were not learnt"
        yield "  noise level", f"{self.noise[target]:.4g}"
        outliers = self.outliers[target]
        total = f", {self.outliers_total[target]:.1%} of the total" if self.outliers_total else ""
        yield (
            "  outliers",
            f"{outliers} ({outliers / max(self.rows_used, 1):.1%} of the rows{total})",
        )
        ranked = sorted(zip(self.importance[target], self.inputs, strict=True), reverse=True)
        shares = [f"{name} {share:.0%}" for share, name in ranked[:10] if share >= 0.01]
        yield "  what matters", ", ".join(shares) or "no input"


def shuffled_changes(X: NDArray, inputs: Columns, predict: Callable[[NDArray], NDArray]) -> NDArray:
    """The RMS change in each target's prediction when each input is shuffled, (targets, inputs).

    `X` is in a random order.
    """
    rows = min(_SHUFFLED_ROWS, _MOST_ROWS // len(inputs.used))
    X, owners = np.resize(X[:rows], (rows, X.shape[1])), inputs.owners
    variants = [
        np.where(owners == index, np.roll(X, 1, axis=0), X) for index in range(len(inputs.used))
    ]
    plain, *moved = np.split(predict(np.concatenate([X, *variants])), len(variants) + 1)
    return np.sqrt(np.mean((np.array(moved) - plain) ** 2, axis=1)).T


def importance(changes: NDArray) -> tuple[tuple[float, ...], ...]:
    """For each target, each input's share of those changes."""
    return tuple(map(tuple, (changes / np.maximum(changes.sum(1, keepdims=True), 1e-9)).tolist()))
