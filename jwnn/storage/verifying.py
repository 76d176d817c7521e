"""Whether the parts of a loaded model fit together. Nothing here compiles, so loading stays quick.

Each check raises some exception, which `load` turns into its one message.
"""

import dataclasses
import itertools
import types
import typing
from typing import Any

import jax
import numpy as np

from jwnn._support.component import Component
from jwnn.data.columns import Columns


def verify_fields(component: Component) -> None:
    """Each field holds the kind of thing that its annotation names.

    The user's own classes, and options such as `linear=0`, may be as lax as Python lets them.
    """
    if not type(component).__module__.startswith("jwnn."):
        return
    for field in dataclasses.fields(component):
        is_option = field.metadata.get("static") and field.default is not dataclasses.MISSING
        if not (is_option or _suits(getattr(component, field.name), field.type)):
            raise ValueError(f"{component.name}.{field.name} is of the wrong kind")
    if isinstance(component, Columns) and not set(component.labels) <= set(component.given):
        raise ValueError("it uses a column that it was not given")


def _suits(value: Any, annotation: Any) -> bool:
    origin, members = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(_suits(value, member) for member in members)
    if origin is tuple:
        each = itertools.repeat(members[0]) if members[-1] is ... else members
        return isinstance(value, tuple | list) and all(map(_suits, value, each))
    if origin is np.ndarray:
        return isinstance(value, np.ndarray)
    if origin is jax.Array:
        return (
            bool(value) if isinstance(value, tuple | list) else not isinstance(value, dict | None)
        )
    if origin in (int, bool, float):
        kinds = "biuf" if origin is float else "biu"
        return np.ndim(value) == 0 and np.asarray(value).dtype.kind in kinds
    is_ours = isinstance(origin, type) and issubclass(origin, Component)
    return isinstance(value, origin) if is_ours or origin in (str, types.NoneType) else True


def verify_numbers(tree: Any) -> None:
    """JAX can take every leaf."""
    for path, leaf in jax.tree.leaves_with_path(tree):
        dtype = np.asarray(leaf).dtype
        if not (dtype.isnative and dtype.kind in "biuf"):
            raise ValueError(f"{jax.tree_util.keystr(path)[1:]} does not hold real numbers")
