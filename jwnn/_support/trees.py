"""Helpers that treat every array of a pytree alike."""

from typing import Any

import jax
import numpy as np
from jax import Array
from jax.typing import DTypeLike


def cast_floats(tree: Any, dtype: DTypeLike) -> Any:
    """Give every number one type, so that `c=2`, `c=2.0` and an array share one program."""

    def cast(leaf: Any) -> Any:
        if isinstance(leaf, Array):
            return leaf if leaf.dtype == dtype and not leaf.weak_type else leaf.astype(dtype)
        return np.asarray(leaf, dtype)

    return jax.tree.map(cast, tree)


def verify_shapes(name: str, found: Any, like: Any) -> None:
    """Two pytrees have the same structure and arrays of the same shapes."""

    def form(leaf: Any) -> tuple:
        return np.shape(leaf), np.result_type(leaf) == np.bool_

    if jax.tree.map(form, found) != jax.tree.map(form, like):
        raise ValueError(f"the arrays of its {name} have the wrong shapes")
