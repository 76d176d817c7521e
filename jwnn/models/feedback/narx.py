"""The NARX form, whose state is its own last outputs."""

import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Params
from jwnn.models.base import FIXED
from jwnn.models.feedback.base import Feedback, Segment
from jwnn.models.network import dot


class Narx(Feedback, listed=False):
    """v = y. The state holds the last outputs, newest first: measured where they are trusted,
    and predicted elsewhere. So the trust alone turns one-step prediction into simulation.

    Neighbouring outputs are nearly equal, so z holds them `whitened`: a level and its differences.
    """

    def regressors(self, params: Params, state: Array, drive: Array) -> Array:
        return super().regressors(params, dot(params[FIXED]["whitened"], state), drive)

    def advance(self, state: Array, v: Array, measured: Array | int, trust: Array) -> Array:
        newest = jnp.where(trust > 0, measured, v)
        return jnp.concatenate([newest, state[: -self.outputs]])

    def start(self, params: Params, segment: Segment) -> Array:
        return jnp.tile(segment.measured[0], self.order // self.outputs)

    def sensitivities(self, params: Params, segment: Segment) -> tuple[Array, Array]:
        state = self.start(params, segment)
        return self.propagate(params, state, segment, jnp.zeros((self.order, 0), state.dtype))
