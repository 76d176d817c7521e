"""Trained plants that run side by side, as one pure function of a state and an input."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.component import Component, static
from jwnn._support.shapes import Params
from jwnn.data.lags import taps
from jwnn.identification.structures import Signals, resized
from jwnn.identification.trials import Trial
from jwnn.models.feedback.base import Feedback, Segment
from jwnn.models.feedback.narx import Narx
from jwnn.models.feedback.structural import Structural


def interquartile_mean(outputs: Any) -> Any:
    """Along the first axis. Unlike the mean, it is unharmed by a stray member."""
    xp, count = outputs.__array_namespace__(), len(outputs)
    trimmed = (count + 1) // 4
    return (xp.sort(outputs, axis=0)[trimmed:-trimmed] if trimmed else outputs).mean(0)


class Group(Component):
    """Members of one form, whose parameters are stacked on a first axis."""

    model: Feedback
    params: Params
    delays: tuple[int, ...] = static()

    @property
    def members(self) -> int:
        return len(self.params["bias"])

    @property
    def taps(self) -> NDArray:
        return taps(self.delays, self.model.drives)

    @property
    def span(self) -> int:
        """How many inputs, the present one included, a step reads."""
        return int(self.taps.max(initial=0)) // max(len(self.delays), 1) + 1

    @property
    def lags(self) -> int:
        return -(-self.model.order // self.model.outputs)

    @property
    def history(self) -> int:
        """The fewest samples from which the state can be found."""
        is_narx = isinstance(self.model, Narx)
        return max(self.lags, self.span - 1) if is_narx else self.lags + self.span - 1


class Ensemble(Component):
    """In standard units. The state is the recent inputs, and then every member's own."""

    groups: tuple[Group, ...]
    warmup: int = static()
    lead: int = static(default=0)  # as in `Signals`

    @classmethod
    def of_trials(cls, trials: Sequence[Trial], signals: Signals) -> Self:
        def group(kind: tuple[str, tuple[int, ...]]) -> Group:
            own = [t for t in trials if (t.structure.form, t.structure.delays) == kind]
            size = own[0].structure.enclosing(*(trial.structure for trial in own))
            params = [resized(trial.params, trial.structure, size, signals) for trial in own]
            stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *params)
            if not size.channels:
                stacked = {
                    k: v for k, v in stacked.items() if k not in ("entry", "exit", "network")
                }
            return Group(size.model(signals), stacked, size.delays)

        kinds = dict.fromkeys((trial.structure.form, trial.structure.delays) for trial in trials)
        lead = min(signals.lead, max(max(delays, default=0) for _, delays in kinds))
        return cls(tuple(map(group, kinds)), signals.warmup, lead)

    @property
    def span(self) -> int:
        return max(group.span for group in self.groups)

    @property
    def history(self) -> int:
        needs = (max(group.lags, group.history - self.lead) for group in self.groups)
        return min(max(needs), self.warmup)

    @property
    def reach(self) -> int:
        """The most past samples that a start reads."""
        return self.lead + self.warmup

    @property
    def structural(self) -> Structural | None:
        """The model of its one group, if a Kalman filter finds the state and not `start`."""
        model = self.groups[0].model
        return model if isinstance(model, Structural) else None

    @property
    def members(self) -> int:
        return sum(group.members for group in self.groups)

    @property
    def inputs(self) -> int:
        return len(self.groups[0].delays)

    @property
    def outputs(self) -> int:
        return self.groups[0].model.outputs

    def start(self, window: Segment, known: Array, count: Array) -> tuple[Array, Array]:
        """The state after the first `count` samples of `window`, and the outputs along it.

        The window's drive has the inputs at every lag, of which `known` are real at each sample.
        """
        states, outputs = [window.drive[count - 1, : (self.span - 1) * self.inputs]], []
        steps = jnp.arange(len(known), dtype=count.dtype)
        for group in self.groups:
            # With less of the past than a long dead time, the first input stands for earlier ones.
            is_read = (known >= group.span) | (known[-1] < group.history)
            trust = jnp.where(is_read[:, None], window.trust, 0)
            if isinstance(group.model, Narx):
                opening = steps < group.model.order // self.outputs
                trust = jnp.where(opening[:, None], 1, window.trust)
            segment = Segment(window.drive[:, group.taps], window.measured, trust)
            own, along = jax.vmap(partial(_through, group.model, segment))(group.params)
            states.append(own[:, count].ravel())
            outputs.append(along)
        return jnp.concatenate(states), interquartile_mean(jnp.concatenate(outputs))

    def advance(self, state: Array, u: Array) -> tuple[Array, Array]:
        """The next state, and each member's output."""
        buffer, *own_states = self.split(state)
        recent = jnp.concatenate([u, buffer])
        states, outputs = [recent[: len(buffer)]], []
        for group, own in zip(self.groups, own_states, strict=True):
            nothing = jnp.zeros(self.outputs, state.dtype)
            sample = Segment(recent[group.taps], nothing, nothing)
            own = own.reshape(group.members, -1)
            following, output = jax.vmap(group.model.step, (0, 0, None))(group.params, own, sample)
            states.append(following.ravel())
            outputs.append(output)
        return jnp.concatenate(states), jnp.concatenate(outputs)

    def step(self, state: Array, u: Array) -> tuple[Array, Array]:
        state, outputs = self.advance(state, u)
        return state, interquartile_mean(outputs)

    def leader(self, state: NDArray) -> tuple[Self, NDArray]:
        """The best member of an ensemble with no inputs, and its part of `state`."""
        first = self.groups[0]
        alone = first.replace(params=jax.tree.map(lambda array: array[:1], first.params))
        return self.replace(groups=(alone,)), state[: first.model.order]

    def check_shapes(self) -> None:
        """Raise unless the parameters suit the models, without running them."""
        state = jax.ShapeDtypeStruct((sum(self.sizes),), np.float32)
        jax.eval_shape(self.step, state, jax.ShapeDtypeStruct((self.inputs,), np.float32))

    def split(self, state: Array) -> list[Array]:
        return jnp.split(state, np.cumsum(self.sizes)[:-1])

    @property
    def sizes(self) -> list[int]:
        own = [group.members * group.model.order for group in self.groups]
        return [(self.span - 1) * self.inputs, *own]


def _through(model: Feedback, segment: Segment, params: Params) -> tuple[Array, Array]:
    return model.simulate(params, model.start(params, segment), segment)
