"""What every job reports, as figures and as text."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

from jwnn._support.component import Component, static
from jwnn.models import Model, Sum
from jwnn.models.frozen import Frozen
from jwnn.models.links import Gated, Sinh
from jwnn.models.views import Viewing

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
        return aligned(lines)


def aligned(lines: list[tuple[str, str]]) -> str:
    """Names in one column, and their texts in the next."""
    return "\n".join(f"{name:<19} {text}" for name, text in lines)


def described(model: Model) -> str:
    """Its terms, with the units of one kind counted together."""
    units: Counter[str] = Counter()
    for name, count in _terms(model):
        units[name] += count
    return " + ".join(f"{count} {name} units" if count else name for name, count in units.items())


def _terms(model: Model) -> list[tuple[str, int]]:
    if isinstance(model, Sum):
        return [term for part in model.parts for term in _terms(part)]
    if isinstance(model, Viewing):
        return _terms(model.inner)
    if isinstance(model, Sinh):
        return [(f"({described(model.inner)}) on a warped scale", 0)]
    if isinstance(model, Gated):
        return [(f"({described(model.inner)}) gated by ({described(model.gate)})", 0)]
    if isinstance(model, Frozen):
        return [(f"({described(model.inner)}), held fixed", 0)]
    return [(model.name, getattr(model, "units", None) or 0)]
