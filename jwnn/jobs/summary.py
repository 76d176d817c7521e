"""What a fit found, as figures and as text."""

import dataclasses
from typing import Any

from jwnn.component import Component, static

PerTarget = tuple[float, ...]


class Summary(Component, kind="summary"):
    """Errors are robust RMSEs in the user's units, one for each target."""


class FitSummary(Summary):
    inputs: tuple[str, ...] = static()
    target: tuple[str, ...] = static()
    rows_used: int = static()
    rows_skipped: int = static()
    model: str = static()
    parameters: int = static()
    validation: str = static()
    held_out_error: PerTarget | None = static()
    notes: tuple[str, ...] = static()

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        lines = [
            ("inputs", ", ".join(self.inputs)),
            ("rows", f"{self.rows_used} used, {self.rows_skipped} skipped"),
            ("model", f"{self.model}; {self.parameters} parameters"),
            ("held out", self.validation),
        ]
        for index, target in enumerate(self.target):
            lines.append(("target", target))
            if self.held_out_error:
                lines.append(("  held-out error", f"{self.held_out_error[index]:.4g}"))
        lines += [("note", note) for note in self.notes]
        return "\n".join(f"{name:<18}{text}" for name, text in lines)
