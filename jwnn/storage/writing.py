"""From a job's result to the nodes of the schema."""

from typing import Any

import jax
import numpy as np

from jwnn._support.component import Component, fields_of
from jwnn._support.errors import InputError
from jwnn.storage.bindings import PARTS, RESULTS, Binding
from jwnn.storage.packing import Packed, pack
from jwnn.storage.schema import core

_BY_CLASS = {bound: binding for binding in PARTS for bound in binding.classes}
_PLAIN = bool | int | float | str | np.ndarray | np.generic | jax.Array | None


def write(result: Any) -> Packed:
    writer = _Writer()
    for predictor, state in RESULTS:
        if isinstance(result, predictor.classes):
            return pack(writer.node(predictor, result), state and writer.node(state, result))
    raise InputError(f"Only what a job such as fit returns can be saved, not {type(result)}.")


class _Writer:
    def __init__(self) -> None:
        self._code: dict[int, int] = {}  # the number of each function, by its identity

    def node(self, binding: Binding, part: Any) -> core.Node:
        fields = binding.attributes.items()
        return binding.node(**{field: self._value(getattr(part, own)) for field, own in fields})

    def _value(self, value: Any) -> Any:
        # By exact type: a user's subclass may compute something else from the same settings.
        if type(value) in _BY_CLASS:
            return self.node(_BY_CLASS[type(value)], value)
        if isinstance(value, Component) and not value.is_built_in():
            kind: Any = value.kind
            return core.Custom(kind, value.name, self._value(fields_of(value)))
        if type(value) is dict and all(isinstance(name, str) for name in value):
            return {name: self._value(member) for name, member in value.items()}
        if type(value) in (tuple, list):
            return type(value)(map(self._value, value))
        if isinstance(value, _PLAIN):
            return value
        # A function, or Optax's pair of them.
        if not isinstance(value, Component) and all(map(callable, jax.tree.leaves(value))):
            return core.Code(self._code.setdefault(id(value), len(self._code)))
        raise InputError(
            f"A model file cannot hold a {type(value).__name__}. "
            "Use arrays inside tuples, lists and dicts with text keys."
        )
