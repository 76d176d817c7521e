"""Finding and changing a setting by name, anywhere inside a model or a trainer."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from jwnn._support.component import Component
from jwnn._support.errors import InputError, unknown
from jwnn.losses import Loss
from jwnn.models.base import Model
from jwnn.trainers.base import Trainer

Path = tuple[str, ...]


def configure(model: Model, trainer: Trainer, settings: Mapping[str, Any]) -> tuple[Model, Trainer]:
    """Apply `settings`, each named by a field such as "c" or a dotted one such as "model.width"."""
    parts: dict[str, Any] = {"model": model, "trainer": trainer}
    # Whole parts go first, so that c is set on the loss that the run will use.
    for name in sorted(settings, key=lambda name: not isinstance(settings[name], Component | str)):
        root, *path = _find(name, parts)
        value = Loss.of(settings[name]) if name == "loss" else settings[name]
        parts[root] = _replaced(parts[root], path, value)
    return parts["model"], parts["trainer"]


def _find(name: str, parts: dict[str, Any]) -> Path:
    paths = [path for root, part in parts.items() for path in _paths(part, (root,))]
    wanted = tuple(name.split("."))
    found = [path for path in paths if path[-len(wanted) :] == wanted]
    if not found:
        raise unknown("setting", name, dict.fromkeys(["seed", *(path[-1] for path in paths)]))
    nearest = [path for path in found if len(path) == min(map(len, found))]
    if len(nearest) > 1:
        choices = " or ".join(repr(".".join(path)) for path in nearest)
        raise InputError(f"The setting {name!r} could be {choices}.")
    return nearest[0]


def _paths(part: Any, path: Path) -> Iterator[Path]:
    yield path
    if isinstance(part, Component):
        for field in dataclasses.fields(part):
            yield from _paths(getattr(part, field.name), (*path, field.name))
    elif isinstance(part, tuple):  # the parts of a sum, as in "parts.1.units"
        for index, member in enumerate(part):
            yield from _paths(member, (*path, str(index)))


def _replaced(part: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if isinstance(part, tuple):
        index = int(path[0])
        return (*part[:index], _replaced(part[index], path[1:], value), *part[index + 1 :])
    return part.replace(**{path[0]: _replaced(getattr(part, path[0]), path[1:], value)})
