"""An ensemble run from warm-ups through inputs, in NumPy and in a few compiled shapes."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn.data.lags import age
from jwnn.identification.ensemble import Ensemble, interquartile_mean
from jwnn.identification.kalman import Belief
from jwnn.models.feedback.base import Segment

_BATCH, _BATCH_STEPS, _SINGLE_STEPS = 128, 16, 4096
_NEIGHBOURS = np.arange(-2, 3)


class Started(NamedTuple):
    states: NDArray  # (origins, state)
    errors: NDArray  # (origins, warm-up, outputs), newest first; zero where there is none


def start(ensemble: Ensemble, u: NDArray, y: NDArray, origins: NDArray, gate: NDArray) -> Started:
    """The state at each origin, from the unbroken run of samples just before it, and no others.

    An output further than `gate` from the median of its neighbours is a spike, and is not read.
    """
    if model := ensemble.structural:  # one pass serves all the origins
        first, params = max(origins.min() - ensemble.warmup, 0), ensemble.groups[0].params
        _, found = Belief.first(model, params).through(model, params, y[first : origins.max()])
        states = found.states[origins - 1 - first].reshape(len(origins), -1)
        return Started(states, np.zeros((len(origins), ensemble.history, ensemble.outputs)))
    run = age(np.isfinite(u).all(1))[origins - 1] + 1
    count = np.minimum(run, ensemble.warmup)
    steps = np.arange(ensemble.warmup + 1)
    inside = steps < count[:, None]
    rows = (origins - count)[:, None] + np.minimum(steps, count[:, None] - 1)
    known = rows - (origins - run)[:, None] + 1
    lags = np.minimum(np.arange(ensemble.span), known[..., None] - 1)
    drive = u[rows[..., None] - lags].reshape(*rows.shape, -1)

    measured = _held(y[rows])
    around = np.abs(steps[:, None] + _NEIGHBOURS)[None]
    last = (count - 1)[:, None, None]
    around = np.maximum(last - np.abs(last - around), 0)  # mirrored at both ends
    median = np.median(measured[np.arange(len(rows))[:, None, None], around], axis=2)
    trust = (np.abs(y[rows] - median) <= gate) & inside[..., None]
    window = Segment._make([drive, np.where(trust, measured, median), trust * 1.0])

    with jax.enable_x64():
        states, outputs = _in_batches(partial(_start, ensemble), window, known, count)
    errors = np.where(trust, measured - outputs, 0)
    newest_first = (count[:, None] - 1 - steps) % len(steps)
    return Started(states, np.take_along_axis(errors, newest_first[..., None], axis=1))


def roll(ensemble: Ensemble, states: NDArray, u: NDArray) -> tuple[NDArray, NDArray]:
    """The last states and the outputs, for `u` shaped (origins, steps, inputs)."""
    size = _SINGLE_STEPS if len(states) == 1 else _BATCH_STEPS
    outputs = []
    with jax.enable_x64():
        for first in range(0, u.shape[1], size):
            count = min(size, u.shape[1] - first)
            chunk = np.zeros((len(u), size, u.shape[2]))
            chunk[:, :count] = u[:, first : first + size]
            work = partial(_roll, ensemble, count, fuse=compiling.can_fuse())
            states, members = _in_batches(work, states, chunk)
            outputs.append(members[:, :count])
    with np.errstate(invalid="ignore", over="ignore"):
        return states, interquartile_mean(np.moveaxis(np.concatenate(outputs, axis=1), 2, 0))


def _held(values: NDArray) -> NDArray:
    """(windows, steps, outputs), with each gap filled by the value before it, or else the first."""
    present, steps = np.isfinite(values), np.arange(values.shape[1])[:, None]
    latest = np.maximum.accumulate(np.where(present, steps, 0), axis=1)
    chosen = np.maximum(latest, present.argmax(1)[:, None])
    return np.nan_to_num(np.take_along_axis(values, chosen, axis=1))


def _in_batches(function: partial, *arrays: object) -> tuple[NDArray, ...]:
    total = len(jax.tree.leaves(arrays)[0])
    if total == 1:
        return tuple(map(np.asarray, function(*arrays)))
    parts = [
        function(*jax.tree.map(lambda array, rows=rows: array[rows], arrays))
        for rows in np.arange(-(-total // _BATCH) * _BATCH).reshape(-1, _BATCH) % total
    ]
    return tuple(np.concatenate(own)[:total] for own in zip(*parts, strict=True))


@compiling.jit
def _start(ensemble: Ensemble, window: Segment, known: Array, count: Array) -> tuple[Array, Array]:
    return jax.vmap(ensemble.start)(window, known, count)


@partial(compiling.jit, static_argnames="fuse")
def _roll(
    ensemble: Ensemble, count: Array, states: Array, u: Array, fuse: bool
) -> tuple[Array, Array]:
    # One vector goes in, since XLA aborts on a kernel with an argument that it finds no use for.
    vector, unravel = ravel_pytree((ensemble, count.astype(float), states, u))

    def kernel(vector: Array) -> tuple[Array, Array]:
        return _each_run(*unravel(vector))

    return (compiling.as_one_kernel(kernel) if fuse else kernel)(vector)


def _each_run(ensemble: Ensemble, count: Array, states: Array, u: Array) -> tuple[Array, Array]:
    def along(run: tuple[Array, Array]) -> tuple[Array, Array]:
        def step(index: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            state, output = ensemble.advance(carry[0], run[1][index])
            return state, jax.lax.dynamic_update_index_in_dim(carry[1], output, index, 0)

        outputs = jnp.zeros((u.shape[1], ensemble.members, ensemble.outputs))
        return jax.lax.fori_loop(0, count.astype(int), step, (run[0], outputs))

    return jax.lax.map(along, (states, u))
