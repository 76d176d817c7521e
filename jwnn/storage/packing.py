"""From nodes that hold arrays and Python's containers to a checked header and its arrays."""

from functools import cache
from numbers import Integral
from types import UnionType
from typing import Any, NamedTuple, get_args, get_type_hints

import jax
import msgspec
import numpy as np
from numpy.typing import NDArray

from jwnn.storage import schema
from jwnn.storage.schema import core

_ARRAYS = np.ndarray | np.generic | jax.Array


class Packed(NamedTuple):
    header: dict[str, Any]  # ready for JSON
    arrays: dict[str, NDArray]


def pack(predictor: core.Node, state: core.Node | None) -> Packed:
    """Raises `msgspec.ValidationError` unless the header follows the schema."""
    packer = _Packer()
    header = {"jwnn": schema.FORMAT, "predictor": packer.pack(predictor), "learning": None}
    if state:
        header["learning"] = {"version": schema.LEARNING_VERSION, "state": packer.pack(state)}
    header = msgspec.to_builtins(header)
    msgspec.convert(header, schema.Header)
    return Packed(header, packer.arrays)


class _Packer:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray] = {}
        self._met: list[Any] = []

    def pack(self, value: Any, allowed: tuple[Any, ...] = ()) -> Any:
        """`value` in the form of a field that has the `allowed` types."""
        if isinstance(value, core.Node):
            fields = _allowed(type(value)).items()
            return type(value)(
                **{name: self.pack(getattr(value, name), own) for name, own in fields}
            )
        if core.Tuple in allowed and isinstance(value, tuple | list | dict):
            return self._container(value, allowed)
        if core.Array in allowed and isinstance(value, _ARRAYS | tuple | list):
            return self._array(value)
        if isinstance(value, tuple | list):
            return tuple(map(self.pack, value))
        value = value.tolist() if isinstance(value, _ARRAYS) else value
        # Python lets a setting be lax, as in `linear=0`.
        if allowed == (bool,):
            return bool(value)
        return int(value) if allowed == (int,) and isinstance(value, Integral) else value

    def _container(self, value: tuple | list | dict, allowed: tuple[Any, ...]) -> core.Node:
        if not isinstance(value, dict):
            items = [self.pack(item, allowed) for item in value]
            return core.Tuple(items) if isinstance(value, tuple) else core.List(items)
        entries: Any = {name: self.pack(item, allowed) for name, item in value.items()}
        is_ours = set(entries) <= set(get_args(core.ParameterName))
        return core.Parameters(entries) if is_ours else core.Mapping(entries)

    def _array(self, value: Any) -> core.Array:
        """One that stands in several places is stored once."""
        index = next((k for k, met in enumerate(self._met) if met is value), len(self._met))
        if index == len(self._met):
            self._met.append(value)
            self.arrays[str(index)] = np.asarray(value)
        return core.Array(str(index))


@cache
def _allowed(node: type[core.Node]) -> dict[str, tuple[Any, ...]]:
    hints = get_type_hints(node)
    return {
        name: get_args(hints[name]) if isinstance(hints[name], UnionType) else (hints[name],)
        for name in node.__struct_fields__
    }
