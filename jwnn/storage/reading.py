"""From a header and its arrays to a job's result."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from jwnn._support.component import KINDS
from jwnn._support.errors import InputError
from jwnn.storage import learning_1
from jwnn.storage.bindings import PARTS, RESULTS, Binding
from jwnn.storage.schema import Header, core

_BY_NODE = {binding.node: binding for binding in (*PARTS, *learning_1.PARTS)}


def read(header: Any, arrays: Mapping[str, NDArray], code: dict[str, Any]) -> Any:
    """`code` holds the model and the trainer that the user has handed back, or None for each."""
    checked, reader = msgspec.convert(header, Header), _Reader(arrays)
    predictor, state = next(own for own in RESULTS if own[0].node is type(checked.predictor))
    fields = reader.fields(predictor, checked.predictor, _Given(code))
    if state:
        if not (checked.learning and type(checked.learning.state) is state.node):
            raise ValueError("it lacks the state for further learning that its predictor has")
        fields |= reader.fields(state, checked.learning.state, _Given(code))
    return learning_1.completed(predictor.classes[0](**fields))


class _Given(NamedTuple):
    """The part of what the user has handed back that matches a node, or None."""

    part: Any
    place: tuple[str | int, ...] = ()

    def inside(self, key: str | int) -> _Given:
        if isinstance(key, int):
            found = (
                self.part[key]
                if isinstance(self.part, tuple | list) and key < len(self.part)
                else None
            )
        else:
            found = (
                self.part.get(key) if isinstance(self.part, dict) else getattr(self.part, key, None)
            )
        return _Given(found, (*self.place, key))


class _Reader:
    def __init__(self, arrays: Mapping[str, NDArray]) -> None:
        self._array = cache(lambda entry: _real(arrays[entry]))
        self._code: dict[int, Any] = {}

    def fields(self, binding: Binding, node: core.Node, given: _Given) -> dict[str, Any]:
        fields = binding.attributes.items()
        return {own: self._value(getattr(node, field), given.inside(own)) for field, own in fields}

    def _value(self, node: Any, given: _Given) -> Any:
        match node:
            case core.Array(entry):
                return self._array(entry)
            case tuple(items) | core.Tuple(items):
                return tuple(self._value(own, given.inside(k)) for k, own in enumerate(items))
            case core.List(items):
                return list(self._value(tuple(items), given))
            case core.Parameters(entries) | core.Mapping(entries):
                return {name: self._value(own, given.inside(name)) for name, own in entries.items()}
            case core.Code(number) if given.part is None and number not in self._code:
                raise InputError(
                    f"The file was made with your own code, at {'.'.join(map(str, given.place))}, "
                    "and files hold no code. Hand it back: jwnn.load(path, model=..., trainer=...)."
                )
            case core.Code(number):
                return self._code.setdefault(number, given.part)
            case core.Custom(kind, name, settings):
                return _custom(kind, name, self._value(settings, given))
            case core.Node():
                return self._part(_BY_NODE[type(node)], node, given)
        return node

    def _part(self, binding: Binding, node: core.Node, given: _Given) -> Any:
        fields = self.fields(binding, node, given)
        if len(binding.classes) == 1:
            return binding.classes[0](**fields)
        return {bound.name: bound for bound in binding.classes}[fields.pop("name")](**fields)


def _real(array: NDArray) -> NDArray:
    if not (array.dtype.isnative and array.dtype.kind in "biuf"):
        raise ValueError("one of its arrays does not hold real numbers")
    return array


def _custom(kind: str, name: str, settings: dict[str, Any]) -> Any:
    if name not in KINDS[kind].registry:
        raise InputError(
            f"The file needs the {kind} {name!r}. Import the code that defines it first."
        )
    own = KINDS[kind].registry[name]
    statics = {field.name for field in dataclasses.fields(own) if field.metadata.get("static")}
    return own(**{key: _hashable(one) if key in statics else one for key, one in settings.items()})


def _hashable(value: Any) -> Any:
    """A NumPy scalar, as in `units=np.int64(8)`, is stored as an array, which has no hash."""
    if type(value) is tuple:
        return tuple(map(_hashable, value))
    return value.item() if isinstance(value, np.ndarray) else value
