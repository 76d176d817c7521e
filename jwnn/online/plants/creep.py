"""Telling a model that goes wrong from a sensor that does. The first creeps, and the second leaps.

Where a plant does something new, such as overflowing, the errors soon look like outliers. A loss
that rejects outliers would never learn it.
"""

import jax.numpy as jnp
from jax import Array

from jwnn.losses import Welsch
from jwnn.trainers import Recursive

_STEP, _LEAP = 4.0, 20.0  # in σ
_USUAL = Welsch().c


def believed(memory: Array, error: Array, noise: Array, measured: Array) -> tuple[Array, Array]:
    """The next `memory`, and whether each output's error has crept to its size.

    `memory` is (2, outputs): the last error, and the last that was believed.
    """

    def near(other: Array, reach: float) -> Array:
        return jnp.abs(error - other) < reach * noise + jnp.minimum(abs(error), abs(other)) / 2

    last, anchor = memory
    # A steep start may lose a few samples, which show themselves by agreeing with each other.
    steep = near(last, 2 * _STEP) & near(anchor, _LEAP) & (last * jnp.sign(error) > 3 * noise)
    crept = measured & (near(anchor, _STEP) | steep)
    accepted = crept | (measured & near(0 * error, _STEP))
    return jnp.stack([jnp.where(measured, error, last), jnp.where(accepted, error, anchor)]), crept


def lenient(trainer: Recursive, size: Array) -> Recursive:
    """With a loss that gives an error of `size` σ the weight that Huber's would."""
    reach = size / jnp.sqrt(jnp.log(jnp.maximum(size, _USUAL) / 1.1))
    return trainer.replace(loss=Welsch(jnp.maximum(reach, _USUAL)))
