"""Telling a model that goes wrong from a sensor that does. The first creeps, and the second leaps.

Where a plant does something new, such as overflowing, the errors soon look like outliers. A loss
that rejects outliers would never learn it.
"""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import Component
from jwnn.losses import Welsch
from jwnn.trainers import Recursive

_STEP, _LEAP = 4.0, 20.0  # in σ
_USUAL = Welsch().c


class Memory(Component):
    """Two earlier errors of each output."""

    last: Any
    believed: Any

    @classmethod
    def blank(cls, *shape: int) -> Self:
        return cls(np.zeros(shape), np.zeros(shape))


def believed(memory: Memory, error: Array, noise: Array, measured: Array) -> tuple[Memory, Array]:
    """The next `memory`, and whether each output's error has crept to its size."""

    def near(other: Array, reach: float) -> Array:
        return jnp.abs(error - other) < reach * noise + jnp.minimum(abs(error), abs(other)) / 2

    last, anchor = memory.last, memory.believed
    # A steep start may lose a few samples, which show themselves by agreeing with each other.
    steep = near(last, 2 * _STEP) & near(anchor, _LEAP) & (last * jnp.sign(error) > 3 * noise)
    crept = measured & (near(anchor, _STEP) | steep)
    accepted = crept | (measured & near(0 * error, _STEP))
    return Memory(jnp.where(measured, error, last), jnp.where(accepted, error, anchor)), crept


def lenient(trainer: Recursive, size: Array) -> Recursive:
    """With a loss that gives an error of `size` σ the weight that Huber's would."""
    reach = size / jnp.sqrt(jnp.log(jnp.maximum(size, _USUAL) / 1.1))
    return trainer.replace(loss=Welsch(jnp.maximum(reach, _USUAL)))
