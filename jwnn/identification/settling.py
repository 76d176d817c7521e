"""Whether a candidate comes to rest when its input is held, which a record seldom shows."""

from enum import Enum, auto

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn.models.feedback.base import Feedback, Segment

COARSE, FINE = 16, 128  # levels of the input, for a candidate and for a finished member
_STILL = 1e-3  # spreads of y, travelled in the last quarter of a run


def held_inputs(u: NDArray, count: int) -> NDArray:
    """A Latin hypercube over nearly all the range of the inputs."""
    low, high = np.nanquantile(u, [0.005, 0.995], axis=0)
    levels = np.linspace(low, high, count)
    return np.random.default_rng(0).permuted(levels, axis=0)


class Outcome(Enum):
    """Of the worst of the runs."""

    RESTS, RAMPS, RESTLESS = auto(), auto(), auto()


def outcome(model: Feedback, params: Params, inputs: NDArray, steps: int) -> Outcome:
    """Of holding each of the `inputs` for four quarters of `steps`. Call in float64."""
    (_, _, before, last), (*_, net) = jax.device_get(_travels(model, params, inputs, steps))
    with np.errstate(invalid="ignore", over="ignore"):
        rests = (last < _STILL) | (last < 0.7 * before)
        ramps = (last < 1.01 * np.abs(net)) & (last < 1.2 * before)
    return (
        Outcome.RESTS
        if rests.all()
        else Outcome.RAMPS
        if (rests | ramps).all()
        else Outcome.RESTLESS
    )


@compiling.jit
def _travels(model: Feedback, params: Params, inputs: Array, steps: int) -> tuple[Array, Array]:
    """In each quarter, the length of each output's path and its net change."""
    nothing = jnp.zeros(model.outputs)

    def under(u: Array) -> tuple[Array, Array]:
        sample = Segment(jnp.tile(u, model.drives // len(u)), nothing, nothing)

        def step(_: int, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            state, y = model.step(params, carry[0], sample)
            return state, y, carry[2] + jnp.abs(y - carry[1])

        def quarter(carry: tuple[Array, Array], _: None) -> tuple[tuple, tuple]:
            state, y, path = jax.lax.fori_loop(0, steps, step, (*carry, nothing))
            return (state, y), (path, y - carry[1])

        return jax.lax.scan(quarter, (jnp.zeros(model.order), nothing), length=4)[1]

    return jax.vmap(under, out_axes=1)(inputs)
