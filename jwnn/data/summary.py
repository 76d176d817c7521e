"""What every job reports, as figures and as text."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from jwnn._support.component import Component, static
from jwnn.models import Model, Sum
from jwnn.models.frozen import Frozen
from jwnn.models.warped import Warped

PerTarget = tuple[float, ...]


class Summary(Component):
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


def described(model: Model) -> str:
    if isinstance(model, Warped):
        return f"{described(model.inner)}, seeing {len(model.columns)} skewed input(s) warped too"
    if isinstance(model, Frozen):
        return f"({described(model.inner)}), held fixed"
    if isinstance(model, Sum):
        return " + ".join(map(described, model.parts))
    units = getattr(model, "units", None)
    return f"{units} {model.name} units" if units else model.name
