"""An extended Kalman filter for each member of a group, over its parameters and its state.

The measurement update is `tracking.learn`. A plant's state hears of the outputs only through the
filter, so what is minimised is the free-run error. A series feeds back the values that it trusts.
"""

from functools import partial
from typing import Any, NamedTuple, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn._support.products import dot
from jwnn._support.shapes import Params
from jwnn.data.spikes import spike_probability
from jwnn.identification.ensemble import Group
from jwnn.models.base import FIXED
from jwnn.models.feedback.base import Feedback
from jwnn.models.feedback.narx import Narx
from jwnn.models.vector import Flat
from jwnn.online import tracking
from jwnn.online.adaptation import TINY, Adaptation, Measurement
from jwnn.online.plants import creep, ends
from jwnn.online.tracking import Tracking
from jwnn.trainers import Recursive

_PROCESS_NOISE = (
    0.02  # of the state in one step, in σ, so that an integrator's errors do not pile up
)
_STARTING_VARIANCE = 0.01
_SURE = 1000  # rows that σ is worth, so that a change in the very first rows counts as one
_LOST = 1e6  # in standard units
_DAMPING = 0.02  # so a parameter is first known to move the output by no more than about 7σ
# By kind of parameter: the variance that a total change gives the output, and the parameter.
_CHANGE = {"ends": (1.0, 1.0), "linear": (1.0, 1.0), "network": (0.03, 0.3)}


class Chunk(NamedTuple):
    """Rows in standard units, of which the first `length` are real."""

    recent: NDArray  # the inputs at every lag, newest first
    y: NDArray
    length: int
    rehearsal: Any  # if not 0, the rows only narrow the covariance, and with this weight


class Filters(Component):
    """Members are on the first axis. Call the methods in float64."""

    estimates: Params  # "ends", "member" and "state", which is also their order in θ
    tracking: Tracking
    memory: creep.Memory

    @classmethod
    def blank(cls, group: Group, noise: NDArray) -> Self:
        """With the identity for a covariance, from which a rehearsal's information can be read."""
        state = np.zeros((group.members, group.model.order))
        estimates = {"ends": ends.neutral(group), "member": group.params, "state": state}
        kinds = _kinds(estimates)
        level = np.eye(len(kinds))[kinds == "y_offset"]
        one = Tracking(
            np.eye(len(kinds)), np.ones(len(kinds)), Adaptation.begin(level, noise / noise.max())
        )
        own = one, creep.Memory.blank(len(noise))
        return cls(estimates, *jax.tree.map(lambda a: np.repeat([a], group.members, axis=0), own))

    def informed(self, noise: NDArray, rows: float) -> Self:
        """`blank` filters that have rehearsed as much as `rows` rows, made ready to learn."""
        kinds, adaptation = _kinds(self.estimates), self.tracking.adaptation
        count = int(np.sum(kinds != "state"))
        kinds, identity = kinds[:count], np.eye(count)
        information = np.linalg.inv(self.tracking.covariance[:, :count, :count]) - identity
        effect = np.maximum(np.diagonal(information, 0, 1, 2), 1e-9) / rows  # on y, squared
        classes = np.where(np.isin(kinds, ["bias", "linear"]), "linear", "network")
        classes = np.where(np.isin(kinds, list(self.estimates["ends"])), "ends", classes)
        share, most = np.transpose([_CHANGE[name] for name in classes])
        # Directions that are flat only to first order must not invite long steps.
        precision = (information + identity * _DAMPING * effect[:, None]) / noise.max() ** 2
        covariance = np.linalg.inv(precision + identity * 30 / most)
        order = self.estimates["state"].shape[1]
        covariance = np.pad(covariance + covariance.mT, ((0, 0), (0, order), (0, order))) / 2
        prior = np.pad(np.minimum(share / effect, most), ((0, 0), (0, order)))
        fresh = [
            Tracking(own, variances, Adaptation.begin(level, noise, _SURE))
            for own, variances, level in zip(covariance, prior, adaptation.level, strict=True)
        ]
        return self.replace(tracking=jax.tree.map(lambda *arrays: np.stack(arrays), *fresh))

    def placed(self, group: Group, states: NDArray) -> Self:
        """At these states of the members that `as_group` gives, with the old states forgotten."""
        order, covariance = group.model.order, np.array(self.tracking.covariance)
        covariance[:, -order:], covariance[:, :, -order:] = 0, 0
        covariance[:, -order:, -order:] = _STARTING_VARIANCE * np.eye(order)
        inner = _inner_states(group.model, self.estimates["ends"], states.reshape(-1, order))
        tracked = self.tracking.replace(covariance=covariance)
        return type(self)(
            self.estimates | {"state": np.asarray(inner)},
            tracked,
            creep.Memory.blank(*self.memory.last.shape),
        )

    def states(self, group: Group) -> NDArray:
        """Those of the members that `as_group` gives."""
        own, state = self.estimates["ends"], self.estimates["state"]
        if not isinstance(group.model, Narx):
            return state
        return state * np.tile(own["y_gain"], group.lags) + np.tile(own["y_offset"], group.lags)

    @property
    def lost(self) -> NDArray:
        """Which members have run away."""
        arrays = self.estimates["state"], np.diagonal(self.tracking.covariance, 0, 1, 2) ** 2
        gains = self.estimates["ends"]["y_gain"]
        return ~(
            np.abs(np.hstack([*arrays, gains, self.tracking.adaptation.noise**2])) < _LOST
        ).all(1)

    def recovered(self, group: Group, noise: NDArray) -> Self:
        """With the `lost` members as they are in `group`, and fairly sure of that."""
        lost, fresh, prior = self.lost, self.blank(group, noise), self.tracking.prior
        noise = np.clip(np.tile(noise, (len(lost), 1)), 1e-6, 1)
        earlier = self.tracking.adaptation
        kept = {"changes": earlier.changes, "stuck_rows": earlier.stuck_rows}
        adaptation = fresh.tracking.adaptation.replace(noise=noise, **kept)
        covariance = fresh.tracking.covariance * prior[:, None] * 1e-2 * noise.min() ** 2
        fresh = fresh.replace(tracking=Tracking(covariance, prior, adaptation))
        return jax.tree.map(lambda new, old: np.where(lost, new.T, old.T).T, fresh, self)

    def as_group(self, like: Group) -> Group:
        params = _folded(like.model, self.estimates["ends"], self.estimates["member"])
        return like.replace(params=jax.tree.map(np.asarray, params))

    def advance(self, group: Group, trainer: Recursive, chunk: Chunk) -> tuple[Self, NDArray]:
        """Also gives (members, 2, rows, outputs): each prediction and its variance in σ²."""
        chunk = chunk._replace(recent=chunk.recent[:, group.taps])
        after = _advance(group.model, trainer, self, chunk)
        return jax.tree.map(np.asarray, after)


def _kinds(estimates: Params) -> NDArray:
    """For each entry of θ, the name of its array in the ends or in the member, or "state"."""
    names = [
        np.full(np.size(leaf[0]), path[:2][-1].key)
        for path, leaf in jax.tree.leaves_with_path(estimates)
        if jax.tree_util.DictKey(FIXED) not in path
    ]
    return np.concatenate(names)


@compiling.jit
def _folded(model: Feedback, own: Params, params: Params) -> Params:
    return jax.vmap(partial(ends.folded, model))(own, params)


@compiling.jit
def _inner_states(model: Feedback, own: Params, states: Array) -> Array:
    return jax.vmap(partial(ends.inner_state, model))(own, states)


@compiling.jit
def _advance(
    model: Feedback, trainer: Recursive, filters: Filters, chunk: Chunk
) -> tuple[Filters, Array]:
    def member(own: Filters) -> tuple[Filters, Array]:
        flat = Flat(model, own.estimates)

        def next_row(index: int, carry: tuple) -> tuple:
            *before, found = carry
            row = chunk.recent[index], chunk.y[index], chunk.rehearsal
            *after, latest = _row(model, flat, trainer, *[*before, *row])
            return *after, jax.lax.dynamic_update_index_in_dim(found, latest, index, 1)

        start = (
            flat.flatten(own.estimates),
            own.tracking,
            own.memory,
            jnp.zeros((2, *chunk.y.shape)),
        )
        theta, tracked, memory, found = jax.lax.fori_loop(0, chunk.length, next_row, start)
        return Filters(flat.unflatten(theta), tracked, memory), found

    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        return jax.lax.map(member, filters)  # under vmap, each rare branch would run every time


def _row(
    model: Feedback,
    flat: Flat,
    trainer: Recursive,
    theta: Array,
    tracked: Tracking,
    memory: creep.Memory,
    drive: Array,
    y: Array,
    rehearsal: Array,
) -> tuple[Array, Tracking, creep.Memory, Array]:
    outputs, order, noise = model.outputs, model.order, tracked.adaptation.noise

    def respond(theta: Array) -> tuple[Array, Array]:
        """The output, and then v."""
        at = flat.unflatten(theta)
        v = model.respond(at["member"], at["state"], ends.inner_drive(at["ends"], drive))
        return (jnp.concatenate([ends.outer_y(at["ends"], v[:outputs]), v]),) * 2

    jacobian, values = jax.jacrev(respond, has_aux=True)(theta)
    gradient, by_all, predicted = jacobian[:outputs], jacobian[outputs:], values[:outputs]
    measured, real = ~jnp.isnan(y), rehearsal == 0
    error = jnp.where(measured, jnp.clip(y - predicted, -1e15, 1e15), 0)
    weights, ones = measured * jnp.where(real, 1, rehearsal), jnp.ones(outputs)
    # In a rehearsal, a variance too small to matter keeps rows from counting as signs of a change.
    reading = jnp.where(real, jnp.nan_to_num(y), jnp.nan)
    sample = Measurement(reading, error * real, gradient, weights, ones, ~real * TINY * ones)
    memory, crept = creep.believed(memory, error, noise, measured)
    rule = (
        creep.lenient(trainer, jnp.max(crept * jnp.abs(error) / noise)) if model.drives else trainer
    )
    moved, tracked, variance, weights, _ = tracking.learn(rule, theta, tracked, sample)

    gain, (output, v) = (
        flat.unflatten(moved)["ends"]["y_gain"],
        jnp.split(respond(moved)[0], [outputs]),
    )
    process_noise = jnp.full(order, (_PROCESS_NOISE * noise.min()) ** 2)
    if not model.drives:
        # A series is driven by its own errors. One that is not trusted leaves the state uncertain.
        spike = spike_probability(cast(Any, error / jnp.sqrt(noise**2 + variance)))
        trust = (weights > 0) * jnp.where(real, 1 - spike, 1)
        v += trust * jnp.where(measured, jnp.clip(y - output, -1e15, 1e15), 0) / gain
        by_all -= (trust / gain)[:, None] * gradient
        process_noise += jnp.pad((1 - trust) * (noise / gain) ** 2, (0, order - outputs))

    alone = jnp.zeros(())
    transition = model.advance(jnp.eye(order, len(theta), len(theta) - order), by_all, 0, alone)
    covariance, adaptation = tracked.covariance, tracked.adaptation
    across = jnp.stack([dot(covariance, row) for row in transition])
    own = (across[:, None] * transition[None]).sum(-1)
    across = jnp.hstack([across[:, :-order], (own + own.T) / 2 + jnp.diag(process_noise)])
    covariance = jax.lax.dynamic_update_slice(covariance, across, (len(theta) - order, 0))
    covariance = jax.lax.dynamic_update_slice(covariance, across.T, (0, len(theta) - order))
    steps = (adaptation.momentum[..., None, :] * transition).sum(-1)
    adaptation = adaptation.replace(
        momentum=jnp.concatenate([adaptation.momentum[..., :-order], steps], -1)
    )
    theta = jnp.concatenate([moved[:-order], model.advance(moved[-order:], v, 0, alone)])
    found = jnp.stack([predicted, variance / noise**2])
    return theta, tracked.replace(covariance=covariance, adaptation=adaptation), memory, found
