"""Where a plant comes to rest under a constant input, if it does."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn.identification.batches import roll
from jwnn.identification.ensemble import Ensemble

_STEPS, _ROUNDS = 4096, 12
_STILL = 1e-9  # in standard units
_HUGE = 1e30
_NEWTON_STEPS = 60


class Rest(NamedTuple):
    state: NDArray
    settles: bool  # whether a simulation goes there
    exists: bool  # or else the state is only the one that moves least


def find_rest(ensemble: Ensemble, start: NDArray, u: NDArray) -> Rest:
    """Where a simulation from `start` ends, or else the equilibrium that is nearest to `start`.

    Newton's method alone would often find one that no simulation ever reaches.
    """
    states, held = start[None], np.tile(u, (1, _STEPS, 1))
    for _ in range(_ROUNDS):
        states, (outputs,) = roll(ensemble, states, held)
        if not np.abs(outputs).max() < 1e6:
            break
        if np.ptp(outputs[_STEPS // 2 :], axis=0).max() < _STILL:
            # A member that the interquartile mean leaves out may have overflowed meanwhile.
            state = np.nan_to_num(states[0], nan=_HUGE, posinf=_HUGE, neginf=-_HUGE)
            return Rest(state, settles=True, exists=True)
    with jax.enable_x64():
        state, moved = _equilibrium(ensemble, start, u)
    return Rest(state, settles=False, exists=moved < _STILL)


def _equilibrium(ensemble: Ensemble, state: NDArray, u: NDArray) -> tuple[NDArray, float]:
    """With how far it still moves in a step."""
    (moved, slope), size = jax.device_get(_drift(ensemble, state, u)), 1.0
    for _ in range(_NEWTON_STEPS):
        # An integrator rests anywhere, so its direction is left alone.
        trial = state - size * np.linalg.lstsq(slope, moved, rcond=1e-4)[0]
        found = jax.device_get(_drift(ensemble, trial, u))
        if np.linalg.norm(found[0]) < np.linalg.norm(moved):
            state, (moved, slope), size = trial, found, min(2 * size, 1)
        else:
            size /= 4
    return state, float(np.linalg.norm(moved))


@compiling.jit
def _drift(ensemble: Ensemble, state: Array, u: Array) -> tuple[Array, Array]:
    def moved(state: Array) -> Array:
        return ensemble.step(state, u)[0] - state

    return moved(state), jax.jacfwd(moved)(state)
