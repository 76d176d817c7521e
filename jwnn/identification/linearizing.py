"""A plant at rest, and the linear system that describes small moves around that point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

Step = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]

_NEWTON_STEPS = 60
_RESPONSE_STEPS = 300
_NEGLIGIBLE = 0.01  # of the largest Hankel singular value


@dataclass(frozen=True)
class Linearization:
    """x(t + dt) = A x(t) + B δu(t) and δy(t) = C x(t) + D δu(t), around the point (`u`, `y`).

    It unpacks to A, B, C and D: `scipy.signal.dlti(*linear, dt=linear.dt)`.
    """

    A: NDArray
    B: NDArray
    C: NDArray
    D: NDArray
    dt: float
    u: NDArray
    y: NDArray

    @property
    def poles(self) -> NDArray:
        """In the z-plane, slowest first. In continuous time they are `log(poles) / dt`."""
        poles = np.linalg.eigvals(self.A).astype(complex)
        return poles[np.argsort(-np.abs(poles), kind="stable")]

    def __iter__(self) -> Iterator[NDArray]:
        return iter((self.A, self.B, self.C, self.D))


def rest(step: Step, state: NDArray, u: NDArray) -> NDArray:
    """The state near `state` that `u` leaves unchanged, or most nearly so. Call in float64."""

    @jax.jit
    def drift(state: jax.Array) -> tuple[jax.Array, jax.Array]:
        moved = step(state, jnp.asarray(u))[0] - state
        return moved, jax.jacfwd(lambda state: step(state, jnp.asarray(u))[0] - state)(state)

    (moved, slope), size = jax.device_get(drift(state)), 1.0
    for _ in range(_NEWTON_STEPS):
        # An integrator rests anywhere, so its direction is left alone.
        trial = state - size * np.linalg.lstsq(slope, moved, rcond=1e-4)[0]
        found = jax.device_get(drift(trial))
        if np.linalg.norm(found[0]) < np.linalg.norm(moved):
            state, (moved, slope), size = trial, found, min(2 * size, 1)
        else:
            size /= 4
    return state


def matrices(step: Step, state: NDArray, u: NDArray) -> list[NDArray]:
    """A, B, C and D. Call in float64."""
    return jax.tree.leaves(jax.device_get(jax.jit(jax.jacfwd(step, (0, 1)))(state, u)))


def reduced(A: NDArray, B: NDArray, C: NDArray, least: int) -> tuple[NDArray, NDArray, NDArray]:
    """Balanced truncation to `least` states or more. Its horizon is finite, for integrators.

    Members of an ensemble hold nearly the same modes several times over.
    """
    reached, seen = [B], [C]
    for _ in range(_RESPONSE_STEPS):
        if np.abs(reached[-1]).max() > 1e4 * np.abs(B).max() and len(reached) > len(A):
            break
        reached.append(A @ reached[-1])
        seen.append(seen[-1] @ A)
    steer = np.transpose(np.linalg.qr(np.hstack(reached).T, mode="r"))
    observe = np.linalg.qr(np.vstack(seen), mode="r")
    left, sizes, right = np.linalg.svd(observe @ steer)
    order = max(least, np.sum(sizes > _NEGLIGIBLE * sizes[0]))
    order = min(order, np.sum(sizes > 1e-10 * sizes[0]))
    into = (left[:, :order] / np.sqrt(sizes[:order])).T @ observe
    back = steer @ right[:order].T / np.sqrt(sizes[:order])
    return into @ A @ back, into @ B, C @ back
