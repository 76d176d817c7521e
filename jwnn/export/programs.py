"""A predictor as a program that JAX alone can run and differentiate."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import jax
import jax.numpy as jnp
from jax.export import Exported

from jwnn.export.documents import not_a_predictor
from jwnn.online.classifier import Classifier
from jwnn.online.fitted import Fitted
from jwnn.online.plants.plant import Plant

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")


def program(fitted: Any, *, float32: bool = False) -> Exported:
    """`fitted.function` for any number of rows: (rows, features) in, the user's units out.

    For a plant it is `step`, with a row of the state and a row of inputs for each trajectory.
    It takes float64, and so is called under `jax.enable_x64()`, unless `float32` is set.
    """
    with jax.enable_x64(not float32):
        function, widths = _signature(fitted)
        (rows,), dtype = jax.export.symbolic_shape("rows"), jnp.result_type(float)
        arguments = (jax.ShapeDtypeStruct((rows, width), dtype) for width in widths)
        return jax.export.export(jax.jit(jax.vmap(function)), platforms=_PLATFORMS)(*arguments)


@singledispatch
def _signature(fitted: Any) -> tuple[Callable[..., Any], list[int]]:
    """The function of one row, and the lengths of its arguments."""
    raise not_a_predictor(fitted)


@_signature.register
def _predictor(fitted: Fitted | Classifier) -> tuple[Callable[..., Any], list[int]]:
    return fitted.function, [len(fitted.inputs.features)]


@_signature.register
def _plant(plant: Plant) -> tuple[Callable[..., Any], list[int]]:
    return plant.step, [sum(plant.ensemble.sizes), plant.ensemble.inputs]
