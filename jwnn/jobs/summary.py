"""What a fit found, as figures and as text."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from jwnn.component import Component, static

PerTarget = tuple[float, ...]


class Summary(Component, kind="summary"):
    """What a job reports. Each kind adds its figures, and the `lines` that show them."""

    inputs: tuple[str, ...] = static()
    target: tuple[str, ...] = static()
    rows_used: int = static()
    rows_skipped: int = static()
    notes: tuple[str, ...] = static()

    def lines(self) -> Iterator[tuple[str, str]]:
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        lines = [("inputs", ", ".join(self.inputs))] if self.inputs else []
        lines.append(("rows", f"{self.rows_used} used, {self.rows_skipped} skipped"))
        lines += [*self.lines(), *(("note", note) for note in self.notes)]
        return "\n".join(f"{name:<19} {text}" for name, text in lines)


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
        yield "  noise level", f"{self.noise[target]:.4g}"
        outliers = self.outliers[target]
        yield "  outliers", f"{outliers} ({outliers / self.rows_used:.1%} of the rows)"
        ranked = sorted(zip(self.importance[target], self.inputs, strict=True), reverse=True)
        shares = [f"{name} {share:.0%}" for share, name in ranked[:10] if share >= 0.01]
        yield "  what matters", ", ".join(shares) or "no input"
