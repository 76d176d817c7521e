"""The Jacobian of many rows at once, in the layout that a batch trainer multiplies fastest."""

from typing import Protocol, runtime_checkable

import jax

from jwnn._support.shapes import Params, Sample, Samples
from jwnn.models.base import Model


@runtime_checkable
class ByRows(Protocol):
    """A model with a faster way to `jacobian` than `linearize` on each row."""

    def jacobian(self, params: Params, X: Samples) -> Params: ...


def jacobian(model: Model, params: Params, X: Samples) -> Params:
    """∂f̂/∂θ as a pytree like `params`, with each array shaped (its size, outputs, rows)."""
    if isinstance(model, ByRows):
        return model.jacobian(params, X)

    def for_row(x: Sample) -> Params:
        output, derivatives = model.linearize(params, x)
        return jax.tree.map(lambda array: array.reshape(output.size, -1).T, derivatives)

    return jax.vmap(for_row, 0, -1)(X)
