"""A predictor as a program that JAX alone can run and differentiate."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.export import Exported

from jwnn.export.documents import not_a_predictor
from jwnn.jobs.classes.classifier import Classifier
from jwnn.jobs.fitted import Fitted

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")


def program(fitted: Any, *, float32: bool = False) -> Exported:
    """`fitted.function` for any number of rows: (rows, features) in, the user's units out.

    It takes float64, and so is called under `jax.enable_x64()`, unless `float32` is set.
    """
    with jax.enable_x64(not float32):
        function, shapes = _signature(fitted)
        arguments = (jax.ShapeDtypeStruct(shape, jnp.result_type(float)) for shape in shapes)
        return jax.export.export(jax.jit(function), platforms=_PLATFORMS)(*arguments)


@singledispatch
def _signature(fitted: Any) -> tuple[Callable[..., Any], list[tuple]]:
    """The function to export, and the shapes of its arguments."""
    raise not_a_predictor(fitted)


@_signature.register
def _rows(fitted: Fitted | Classifier) -> tuple[Callable[..., Any], list[tuple]]:
    def predict(x: Array) -> Array:
        return jnp.where(fitted.inputs.is_missing(x).any(), jnp.nan, fitted.function(x))

    return jax.vmap(predict), [(*jax.export.symbolic_shape("rows"), len(fitted.inputs.features))]
