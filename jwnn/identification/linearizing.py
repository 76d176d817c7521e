"""The linear system that describes a plant's small moves around a point."""

from collections.abc import Iterator
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn.identification.ensemble import Ensemble

_DOUBLINGS = 20  # of the horizon, at most
_EARLY = 8  # doublings, within which a response is compared with its size at their end
_SHAPE, _GAIN = 0.02, 0.003  # by which a reduced step response may be off: on its way, and at last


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
    settles: bool  # whether a simulation with `u` held comes to rest at this point

    @property
    def poles(self) -> NDArray:
        """In the z-plane, slowest first. In continuous time they are `log(poles) / dt`."""
        poles = np.linalg.eigvals(self.A).astype(complex)
        return poles[np.argsort(-np.abs(poles), kind="stable")]

    @property
    def gains(self) -> NDArray:
        """How far each output's rest moves with each input, (outputs, inputs)."""
        return self.response(np.zeros(1))[0].real

    def response(self, frequencies: NDArray) -> NDArray:
        """Complex, (frequencies, outputs, inputs), for frequencies in cycles per unit of `dt`."""
        z = np.exp(2j * np.pi * self.dt * np.reshape(frequencies, (-1, 1, 1)))
        return self.C @ np.linalg.solve(z * np.eye(len(self.A)) - self.A, self.B[None]) + self.D

    def __iter__(self) -> Iterator[NDArray]:
        return iter((self.A, self.B, self.C, self.D))


@compiling.jit
def matrices(ensemble: Ensemble, state: Array, u: Array) -> tuple[Array, list[Array]]:
    """The output, and A, B, C and D. Call in float64."""
    return ensemble.step(state, u)[1], jax.tree.leaves(jax.jacfwd(ensemble.step, (0, 1))(state, u))


def reduced(A: NDArray, B: NDArray, C: NDArray, least: int) -> tuple[NDArray, NDArray, NDArray]:
    """Balanced truncation to the fewest states, from `least`, that keep every step response.

    Members of an ensemble hold nearly the same modes several times over.
    """
    seen = C.any(0)
    for _ in A:  # members that the interquartile mean leaves out may be unstable
        seen = seen | A[seen].any(0)
    A, B, C = A[seen][:, seen], B[seen], C[:, seen]
    powers = _powers(A, _DOUBLINGS)
    # The horizon is finite, for integrators and unstable plants.
    powers = powers[: np.argmin([*(np.abs(powers).max((1, 2), initial=0) < 1e6), False])]
    steer, observe = B.T, C
    for power in powers:
        steer, observe = _doubled(steer, power.T), _doubled(observe, power)
    left, sizes, right = np.linalg.svd(observe @ steer.T)
    most = np.count_nonzero(sizes > 1e-13 * sizes.max(initial=0))
    into = (left[:, :most] / np.sqrt(sizes[:most])).T @ observe
    back = steer.T @ right[:most].T / np.sqrt(sizes[:most])

    wanted = _steps(powers, B, C)
    reached = np.maximum.accumulate(np.abs(wanted))
    tolerance = _SHAPE * np.maximum(reached, reached[: _EARLY + 1][-1])
    tolerance[-1] = _GAIN * np.maximum(np.abs(wanted[-1]), reached[-1] / 100)
    A, B, C = into @ A @ back, into @ B, C @ back

    def suffices(n: int) -> bool:
        found = _steps(_powers(A[:n, :n], len(powers)), B[:n], C[:, :n])
        return bool(np.all(np.abs(found - wanted) <= tolerance + 1e-9))

    order = next(filter(suffices, range(least, most)), most)
    return A[:order, :order], B[:order], C[:, :order]


def _doubled(root: NDArray, power: NDArray) -> NDArray:
    """The square root of a Gramian over twice the horizon."""
    return np.asarray(np.linalg.qr(np.vstack([root, root @ power]), mode="r"))


@np.errstate(over="ignore", invalid="ignore")
def _powers(A: NDArray, count: int) -> NDArray:
    """A, A², A⁴ and so on."""
    powers = [A]
    while len(powers) < count:
        powers.append(powers[-1] @ powers[-1])
    return np.array(powers)


@np.errstate(over="ignore", invalid="ignore")
def _steps(powers: NDArray, B: NDArray, C: NDArray) -> NDArray:
    """The step responses after 1, 2, 4 and more samples."""
    states = [B]
    for power in powers:
        states.append(states[-1] + power @ states[-1])
    return C @ np.array(states)
