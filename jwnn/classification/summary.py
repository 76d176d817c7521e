"""What a classifier found, as figures and as text."""

from collections.abc import Iterator
from typing import Any

from jwnn._support.component import static
from jwnn.data.summary import Summary


class ClassifierSummary(Summary):
    classes: tuple[Any, ...] = static()
    counts: tuple[int, ...] = static()  # the rows of each class that were learnt from
    model: str = static()
    parameters: int = static()
    validation: str = static()
    held_out: tuple[tuple[str, float], ...] = static()  # the figures of `Classifier.score`

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"held_out": dict(self.held_out)}

    def lines(self) -> Iterator[tuple[str, str]]:
        counted = zip(self.classes, self.counts, strict=True)
        yield "target", self.target[0]
        yield "classes", ", ".join(f"{label} ({count})" for label, count in counted)
        yield "model", f"{self.model}; {self.parameters} parameters"
        yield "held out", self.validation
        for name, value in self.held_out:
            yield f"  {name.replace('_', ' ')}", f"{value:.4g}"
