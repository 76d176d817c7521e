"""From how unusual each sensor is to a row's alarm, the sensor to blame, and the kind of fault."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn.monitoring.baseline import Baseline, Residuals
from jwnn.noise.changes import FALL, RISE, STUCK, ChangeDetector, limit_for

KINDS = "spike", "stuck", "shift", "drift", "more noise"
ROWS = 512  # in one call, at most
_CUSUM_SHARE = 0.7  # of the false alarms. Single rows have the rest.
_BRIDGED = 16  # rows without an alarm that do not end an event
_MEMORY = 32  # rows, over which blame fades
_LONGEST_SPIKE = 3


class Verdicts(NamedTuple):
    """One for each row. The last three describe the event so far, where there is an alarm."""

    score: NDArray
    blamed: NDArray
    kind: NDArray
    event: NDArray  # how many have begun
    onset: NDArray  # how many rows ago the fault seems to have begun


class Alarms(Component):
    """The sums have an entry for each sensor, and are over the alarms of the latest event."""

    baselines: Baseline
    detector: ChangeDetector
    limits: Any  # of the evidence, and of one row's normal scores
    blame: Any
    blamed: Any
    sums: Any  # of 1, t, t², r, rt and r², for the residual r of the t-th alarm
    stuck: Any
    suspects: Any  # those whose level was in alarm in the last row
    quiet: Any = 1.0 * _BRIDGED  # rows since the last alarm
    events: Any = 0.0
    score: Any = 0.0

    @classmethod
    def none(cls, baselines: Baseline, false_alarms: float) -> Self:
        sensors = len(baselines.centre)
        tail = (1 - _CUSUM_SHARE) * false_alarms / (4 * sensors)  # two scores, and two sides
        limits = limit_for(_CUSUM_SHARE * false_alarms, sensors), -scipy.special.ndtri(tail)
        zeros, detector = np.zeros(sensors), ChangeDetector.quiet(sensors)
        return cls(
            baselines,
            detector,
            np.array(limits),
            zeros,
            0.0,
            np.zeros((6, sensors)),
            zeros,
            zeros > 0,
        )

    def through(self, rows: Residuals) -> tuple[Self, Verdicts]:
        """Each part of `rows` is (rows, sensors)."""
        count, table = len(rows.values), np.empty((ROWS, len(rows), len(self.blame)))
        table[:count] = np.stack(rows, 1)
        with jax.enable_x64():
            after, found = jax.device_get(_through(self, table, count))
        return after, Verdicts(found[:count, 0], *found[:count, 1:].T.astype(int))

    def _after(self, residuals: Residuals) -> tuple[Self, Array]:
        baselines, row = jax.vmap(Baseline.after)(self.baselines, residuals, self.suspects)
        detector = self.detector.after(row.innovation, row.repeat_surprise, self.limits[0])
        lasting = detector.evidence / self.limits[0]
        single = (jnp.maximum(jnp.abs(row.innovation), jnp.abs(row.level)) / self.limits[1]) ** 2
        scores = jnp.fmax(lasting.max(1), single)
        alarm, stuck = scores.max() > 1, lasting[:, STUCK] > 1

        # A fault also upsets the sensors that are predicted from its own, but less.
        size = jnp.where(scores > 0.5, jnp.nan_to_num(jnp.minimum(row.size, 1e100)) ** 2, 0)
        blame = (1 - 1 / _MEMORY) * self.blame * (alarm | (self.quiet != _BRIDGED)) + size
        leader = jnp.where(stuck | ~stuck.any(), blame, -1).argmax()
        before, alarms = self.blamed.astype(int), self.sums[0, 0]
        settled = alarms >= _MEMORY
        holds = settled & (2 * blame[before] > blame[leader]) & (stuck[before] | ~stuck.any())
        begins = alarm & ((self.quiet >= _BRIDGED) | (settled & ~holds & (leader != before)))
        blamed = jnp.where(begins | (alarm & ~holds), leader, before)

        t = jnp.where(begins, 0, alarms) + 0 * size
        r = jnp.nan_to_num(jnp.clip(row.residual, -1e100, 1e100))
        # While the score falls, the fault may be over.
        counts = begins | (alarm & (scores.max() >= self.score))
        sums = self.sums * ~begins + counts * jnp.stack([t**0, t, t**2, r, r * t, r**2])
        was_stuck = jnp.maximum(self.stuck * ~begins, stuck)
        after = self.replace(
            baselines=baselines,
            detector=detector,
            blame=blame,
            blamed=1.0 * blamed,
            sums=sums,
            stuck=was_stuck,
            suspects=jnp.fmax(lasting[:, [RISE, FALL]].max(1), single) > 1,
            quiet=jnp.where(alarm, 0, self.quiet + 1),
            events=self.events + begins,
            score=scores.max(),
        )
        kind = _kind(sums[:, blamed], was_stuck[blamed] > 0)
        onset = ((lasting[blamed] > 1) * (detector.duration[blamed] - 1)).max()
        score = jnp.where(jnp.isnan(row.level).all(), jnp.nan, scores.max())
        return after, jnp.stack([score, blamed, kind, after.events, onset])


def _kind(sums: Array, stuck: Array) -> Array:
    """From a straight line through the residuals of an event."""
    count = jnp.maximum(sums[0], 1)
    _, t, t_squared, mean, moment, square = sums / count
    slope = (moment - mean * t) / jnp.maximum(t_squared - t**2, 1e-9)
    is_offset = mean**2 > square / 4
    grows = slope * count * jnp.sign(mean) > jnp.abs(mean) / 3
    conditions = [stuck, count <= _LONGEST_SPIKE, ~is_offset, grows & (count >= _BRIDGED)]
    kinds = [KINDS.index(name) for name in ("stuck", "spike", "more noise", "drift")]
    return jnp.select(conditions, kinds, KINDS.index("shift"))


@compiling.jit
def _through(alarms: Alarms, table: Array, count: int) -> tuple[Alarms, Array]:
    def next_row(index: int, carry: tuple[Alarms, Array]) -> tuple[Alarms, Array]:
        after, found = carry[0]._after(Residuals(*table[index]))
        return after, carry[1].at[index].set(found)

    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        verdicts = jnp.zeros((ROWS, len(Verdicts._fields)))
        return jax.lax.fori_loop(0, count, next_row, (alarms, verdicts))
