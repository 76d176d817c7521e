"""The base of every model, trainer, loss and state: a frozen dataclass that is a pytree."""

import dataclasses
import re
from numbers import Real
from typing import Any, ClassVar, Self, dataclass_transform

import jax

from jwnn._support.checks import require_count, require_positive
from jwnn._support.errors import InputError, unknown

KINDS: dict[str, type[Component]] = {}


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field that sets a shape or a code path. All other fields are traced."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
class Component:
    """Subclassing is all it takes to be traced by JAX, swept and found by name.

    `class Loss(Component, kind="loss")` opens a registry, and `class LogCosh(Loss)` enters it
    as "log-cosh", or under `name=`. A class marked `listed=False` is not offered to users by
    name, and one of no kind is only a pytree.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    listed: ClassVar[bool]
    registry: ClassVar[dict[str, Any]]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, kind: str = "", name: str = "", listed: bool = True) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        _register_pytree(cls)
        cls.name = name or re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()
        cls.listed = listed and not kind
        if kind:
            cls.kind, cls.registry = kind, {}
            KINDS[kind] = cls
        if hasattr(cls, "kind"):
            cls.registry[cls.name] = cls

    @classmethod
    def names(cls) -> list[str]:
        """The names that users can choose from."""
        return [name for name, member in cls.registry.items() if member.listed]

    @classmethod
    def named(cls, name: str, **settings: Any) -> Self:
        """Build the member of this kind called `name`, ignoring case and punctuation."""
        for known in cls.names():
            if _letters(known) == _letters(str(name)):
                return cls.registry[known](**settings)
        raise unknown(cls.kind, name, cls.names())

    @classmethod
    def of(cls, choice: Self | str) -> Self:
        """Accept either a member of this kind or its name."""
        if isinstance(choice, str):
            return cls.named(choice)
        if not isinstance(choice, cls):
            raise InputError(f"Expected a {cls.kind} or the name of one, but got {choice!r}.")
        return choice

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("jwnn.")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def _resolve(self, **kinds: type[Component]) -> None:
        """Let these fields be given by name, as in `Recursive(loss="huber")`."""
        for field, kind in kinds.items():
            object.__setattr__(self, field, kind.of(getattr(self, field)))

    def _require_positive(self, *fields: str) -> None:
        for field in fields:
            if isinstance(value := getattr(self, field), str | Real):  # an array may be traced
                require_positive(field, value)

    def _require_count(self, *fields: str) -> None:
        for field in fields:
            require_count(field, getattr(self, field))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _register_pytree(cls: type[Component]) -> None:
    # Not `register_dataclass`: it gives classes with the same fields equal tree definitions,
    # and `jit` then runs one loss in place of another.
    fields = dataclasses.fields(cls)
    statics = [field.name for field in fields if field.metadata.get("static")]
    traced = [field.name for field in fields if field.name not in statics]

    def flatten(component: Component) -> tuple[list[Any], tuple[Any, ...]]:
        children = [getattr(component, name) for name in traced]
        return children, tuple([getattr(component, name) for name in statics])

    def flatten_with_keys(component: Component) -> tuple[list[Any], tuple[Any, ...]]:
        children, structure = flatten(component)
        return list(zip(map(jax.tree_util.GetAttrKey, traced), children, strict=True)), structure

    def unflatten(structure: tuple[Any, ...], children: Any) -> Component:
        component = object.__new__(cls)  # JAX passes placeholders, which checks would refuse
        vars(component).update(zip(statics + traced, (*structure, *children), strict=True))
        return component

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)


def fields_of(component: Component) -> dict[str, Any]:
    return {field.name: getattr(component, field.name) for field in dataclasses.fields(component)}
