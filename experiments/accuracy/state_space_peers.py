"""Peers with a hidden state: a subspace method, and jax-sysid's linear and neural models."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.accuracy.plant_peers import MOST_SAMPLES, Record, Simulator, filled

_HIDDEN = 16
_SUBSPACE_SAMPLES = 6000  # its memory grows with their square


class _Standard:
    """Records in units of their spread, with gaps filled, which neither peer can take."""

    def __init__(self, records: list[Record]) -> None:
        records = [(u[:MOST_SAMPLES], filled(y[:MOST_SAMPLES])) for u, y in records]
        u, y = (np.concatenate(parts) for parts in zip(*records, strict=True))
        self.u_mean, self.u_std, self.y_mean, self.y_std = u.mean(0), u.std(0), y.mean(0), y.std(0)
        self.u, self.y = map(list, zip(*itertools.starmap(self.of, records), strict=True))

    def of(self, u: NDArray, y: NDArray) -> Record:
        return (u - self.u_mean) / self.u_std, (y - self.y_mean) / self.y_std

    def simulator(self, simulate: Simulator) -> Simulator:
        return lambda u, start: simulate(*self.of(u, start)) * self.y_std + self.y_mean


def subspace(records: list[Record], warmup: int) -> Iterator[Simulator]:
    """nfoursid's N4SID. The first state is the least-squares fit to the warm-up."""
    from nfoursid.nfoursid import NFourSID

    def simulate(system: object, u: NDArray, start: NDArray) -> NDArray:
        def run(state: NDArray, u: NDArray) -> NDArray:
            states = itertools.accumulate(
                u @ system.b.T, lambda x, d: system.a @ x + d, initial=state
            )
            return np.array(list(states))[:-1] @ system.c.T + u @ system.d.T

        early, units = u[: len(start)], np.eye(len(system.a))
        by_state = np.transpose([run(unit, 0 * early).ravel() for unit in units])
        return run(np.linalg.lstsq(by_state, (start - run(0 * units[0], early)).ravel())[0], u)

    data = _Standard([(u[:_SUBSPACE_SAMPLES], y[:_SUBSPACE_SAMPLES]) for u, y in records])
    u, y = pd.DataFrame(np.vstack(data.u)).add_prefix("u"), pd.DataFrame(np.vstack(data.y))
    frame = u.join(y := y.add_prefix("y"))
    for horizon in (one for one in (5, 10, 20) if 4 * one * frame.shape[1] < len(frame)):
        method = NFourSID(frame, list(y), list(u), horizon)
        method.subspace_identification()
        for order in (one for one in (1, 2, 3, 4, 6, 8, 12) if one < horizon * y.shape[1]):
            yield data.simulator(partial(simulate, method.system_identification(order)[0]))


def jax_sysid(records: list[Record], warmup: int) -> Iterator[Simulator]:
    """Bemporad's (2024) recipe: a linear model, and then a network beside each of its equations."""
    from jax_sysid.models import LinearModel, Model

    def equation(part: slice, x: NDArray, u: NDArray, params: list[NDArray]) -> NDArray:
        z, (linear, first, bias, last, offset) = jax.numpy.concatenate([x, u]), params[part]
        return linear @ z + last @ jax.nn.swish(first @ z + bias) + offset

    def trained(model: Model, adam_epochs: int) -> Simulator:
        def simulate(u: NDArray, start: NDArray) -> NDArray:
            with contextlib.redirect_stdout(io.StringIO()):
                state = model.learn_x0(u[: len(start)], start, LBFGS_refinement=True)
            return np.asarray(model.predict(state, u)[0])

        model.loss(rho_x0=1e-6, rho_th=1e-6)
        model.optimization(adam_epochs=adam_epochs, lbfgs_epochs=1000, iprint=-1)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model.fit(list(data.y), list(data.u))
        return data.simulator(simulate)

    data = _Standard(records)
    outputs, inputs = data.y[0].shape[1], data.u[0].shape[1]
    is_short = sum(map(len, data.y)) < 5000
    for extra in (1, 2, 5) if is_short else (2, 5):
        order, rng = outputs + extra, np.random.default_rng(0)
        line = LinearModel(order, outputs, inputs, feedthrough=True)
        yield trained(line, 0)
        A, B, C, D = map(np.asarray, line.params)
        params = []
        for linear in np.hstack([A, B]), np.hstack([C, D]):
            first = rng.normal(0, 0.3, (_HIDDEN, order + inputs)), rng.normal(0, 0.3, _HIDDEN)
            params += [
                linear,
                *first,
                rng.normal(0, 1e-3, (len(linear), _HIDDEN)),
                0 * linear[:, 0],
            ]
        equations = (partial(equation, part) for part in (slice(5), slice(5, 10)))
        network = Model(order, outputs, inputs, *equations)
        network.init(params)
        network.x0 = line.x0
        yield trained(network, 50)
