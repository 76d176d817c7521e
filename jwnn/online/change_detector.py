"""Telling a lasting change from noise and from a run of outliers, by three cumulative sums.

- `lag`: the last steps of θ foretell the next residual, so θ trails a moving truth.
- `jolt`: the same, strongly. If the residuals are also larger than usual, the level has moved or
  the function has changed.
- `strays`: most residuals have been outliers for longer than a burst lasts.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Jacobian, PerOutput, Scalar, Vector
from jwnn.losses import Welsch
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.scales import Scale
from jwnn.trainers.base import State
from jwnn.trainers.products import dot

RECENT = 64  # residuals kept, from which a change is measured
TINY = 1e-300
_PATIENCE = 90.0  # samples, for which a change must last to be more than a burst
_INLIER, _STRAY = 3.0, 2.5  # in standard deviations: σ is learnt below one, strays lie above
_LOUDER = 1.25  # than usual, which residuals must be for a jolt to count
_JOLT, _JOLT_SLACK = 18.0, 0.27
_LAG, _LAG_SLACK, _LAG_FOLD = 55.0, 0.06, 4.0
_SLOWEST_WALK, _FASTEST_WALK = 1e-6, 0.06
_OPENING = 4.0  # the variance added after a change, over that of the residuals
_RECENT_PACE, _MOMENTUM_PACE, _ECHO_PACE, _USUAL_PACE = 0.02, 0.005, 0.002, 0.001
_PULL, _BOTH_STEPS = 0.76, 1.85  # standard deviations, while nothing changes


class Measurement(NamedTuple):
    """One sample, with an entry for each output. Where the weight is zero, nothing changes."""

    residual: PerOutput
    jacobian: Jacobian
    weights: PerOutput
    stretch: PerOutput  # this sample's noise, as a multiple of σ
    doubt: PerOutput  # a variance of the prediction that P does not know of
    repeated: Array | None = None  # whether it only copies the last sample

    @property
    def informs(self) -> Array:
        """Whether it says anything of the noise. Nor is surprise in a new region a change."""
        return (self.doubt == 0) & (True if self.repeated is None else ~self.repeated)

    @property
    def evidence(self) -> Array:
        return jnp.minimum(self.weights, 1) * self.informs


class Response(NamedTuple):
    shift: Scalar  # of the level
    level_variance: Scalar
    opening: Scalar  # the variance to add to predictions, through all the parameters


class Watch(State):
    """What is known of the residuals. Outputs are on the first axis, but methods take one."""

    noise: PerOutput  # σ
    usual: PerOutput  # the same over a longer time
    seen: PerOutput  # the total weight of the samples
    since: PerOutput  # the same, since σ last jumped
    level: Array  # (outputs, parameters): the step of θ that raises this output by one
    shifted: PerOutput  # the sum of the level's moves
    momentum: Array  # (outputs, 2, parameters): fading sums of two kinds of step of θ
    power: Array  # (outputs, 2): the mean square of what each foretells
    scope: PerOutput  # the mean of gᵀP₀g
    pull: PerOutput  # the last residual's influence
    echo: PerOutput  # its correlation with the next
    lag: PerOutput
    jolt: PerOutput
    strays: PerOutput
    age: PerOutput  # samples since the jolt began
    unrest: PerOutput  # samples since the residuals were last as usual
    recent: Array  # (outputs, 2, RECENT): residuals and their stretches, newest first
    alarms: PerOutput  # how many shifts, changes and rises of the noise were found
    opened: PerOutput  # which of the alarms last opened P; 0 if none has

    @classmethod
    def begin(cls, level: Any, noise: Any, seen: Any) -> Self:
        xp = noise.__array_namespace__()
        zero = xp.zeros_like(noise)
        return cls(
            noise=noise,
            usual=noise,
            seen=zero + seen,
            since=zero + seen,
            level=level,
            momentum=xp.stack([0 * level] * 2, axis=1),
            power=xp.stack([zero] * 2, axis=1),
            recent=xp.zeros((len(noise), 2, RECENT), dtype=noise.dtype),
            **dict.fromkeys(("shifted", "scope", "alarms", "opened", "pull", "echo"), zero),
            **dict.fromkeys(("lag", "jolt", "strays", "age", "unrest"), zero),
        )

    @property
    def walk(self) -> Scalar:
        """The variance that the truth seems to gain with each sample, in units of σ²."""
        return _SLOWEST_WALK * jnp.maximum(jnp.exp((self.lag - _LAG) / _LAG_FOLD) - 1, 0)

    @property
    def is_alarmed(self) -> Array:
        lasting = jnp.maximum(self.age, self.unrest) > _PATIENCE
        return self._has_strayed | ((self.jolt > _JOLT) & lasting)

    @property
    def _has_strayed(self) -> Array:
        return self.strays > _PATIENCE / 2

    def after_size(self, scale: Scale, sample: Measurement, judged: Scalar, prior: Vector) -> Self:
        """Note the size of one residual, which is `judged` standard deviations."""
        weight, count = sample.weights * sample.informs, sample.evidence
        plain, is_inlier = sample.residual / sample.stretch, jnp.abs(judged) < _INLIER
        rising = self.noise > _LOUDER * self.usual
        # What has gone on for long is the new normal.
        slowest = _USUAL_PACE * jnp.where(self.unrest > 2 * _PATIENCE, 20, 1)
        pace = count * is_inlier * jnp.maximum(2 / (self.seen + 10), slowest)
        above = jnp.abs(plain) > MEDIAN_OF_NORMAL * self.usual
        scope_pace = jnp.where(self.scope > 0, _RECENT_PACE * count, 1)
        newest = jnp.stack([sample.residual, sample.stretch])[:, None]
        return self.replace(
            noise=scale.follow(self.noise, plain, weight * is_inlier, self.since),
            usual=self.usual * jnp.where(above, 1 + pace, 1 - pace),
            seen=self.seen + weight,
            since=jnp.where(rising, jnp.minimum(self.since, RECENT), self.since) + weight,
            scope=self.scope + scope_pace * (dot(sample.jacobian**2, prior) - self.scope),
            strays=jnp.maximum(self.strays + count * ((jnp.abs(judged) > _STRAY) - 0.5), 0),
            unrest=jnp.where(rising | (self.strays > 0), self.unrest + 1, 0),
            recent=jnp.hstack([newest, self.recent[:, :-1]]),
        )

    def after_sign(self, sample: Measurement, judged: Scalar, steps: Array) -> Self:
        """Did the last steps foretell this residual? `steps` holds Pg, which sees fine detail, and
        P₀g, which sees a broad change sooner. All is scaled so that, if they did not, `agreement`
        has mean zero and a variance near one, whatever the sizes of P and σ."""
        count, gradient = sample.evidence, sample.jacobian
        sizes = jnp.sqrt(jnp.maximum(dot(steps, gradient), TINY))
        pull = Welsch().influence(judged) / _PULL
        foretold = dot(self.momentum, gradient) / sizes
        power = self.power + _RECENT_PACE * (foretold**2 - self.power)
        # Noise that is smooth in time foretells itself, so only what is new in it counts.
        news = pull - self.echo * self.pull
        agreement = news * jnp.clip((foretold / jnp.sqrt(power + TINY)).sum() / _BOTH_STEPS, -2, 2)
        # These bounds keep a burst from building up the lag, or leaving a jolt behind it.
        lag = self.lag + count * (jnp.clip(agreement, -1.2, 1.2) - _LAG_SLACK)
        jolt = jnp.clip(self.jolt + count * (agreement - _JOLT_SLACK), 0, 1.1 * _JOLT)
        return self.replace(
            momentum=(1 - _MOMENTUM_PACE) * self.momentum + (count * pull / sizes)[:, None] * steps,
            power=power,
            pull=pull,
            echo=jnp.clip(self.echo + count * _ECHO_PACE * self.pull * news, 0, 0.95),
            lag=jnp.clip(lag, 0, _LAG + _LAG_FOLD * jnp.log(_FASTEST_WALK / _SLOWEST_WALK)),
            jolt=jolt,
            age=jnp.where(jolt > 0, self.age + 1, 0),
        )

    def respond(self, scale: Scale) -> tuple[Self, Response]:
        """Decide from the latest residuals what an alarm means."""
        strayed, (residuals, stretches) = self._has_strayed, self.recent
        count = jnp.where(strayed, RECENT, jnp.clip(self.age, RECENT // 4, RECENT))
        included = 1.0 * ((jnp.arange(RECENT) < count) & (stretches > 0))

        def spread(values: Array) -> Scalar:
            return _median(jnp.abs(values) / (stretches + TINY), included) / MEDIAN_OF_NORMAL

        centre = _median(residuals, included) * (dot(self.level, self.level) > 0)
        before, after = spread(residuals), spread(residuals - centre)
        louder = strayed | (before > _LOUDER * self.usual)
        shifted = louder & (after < 0.75 * before)
        noisier = louder & (~shifted | (after > jnp.where(strayed, 1.5, _LOUDER) * self.usual))
        # Outliers for long may also be more noise. With σ raised, a jolt will tell which.
        changed = noisier & ~strayed
        noise = jnp.where(noisier, after, jnp.where(shifted, self.usual, self.noise))
        evidence = ("momentum", "power", "lag", "age", "strays")
        watch = self.replace(
            noise=scale.revise(self.noise, noise),
            since=jnp.where(noisier, jnp.minimum(self.since, 10), self.since),
            shifted=self.shifted + shifted * centre,
            jolt=jnp.where(louder, 0, 0.7 * _JOLT),  # to look again soon
            opened=jnp.where(changed, self.alarms + 1, self.opened),
            alarms=self.alarms + louder,
            **{name: jnp.where(louder, 0, getattr(self, name)) for name in evidence},
        )
        level_variance = (shifted & ~noisier) * 8 * after**2 / count  # 5 times that of a median
        return watch, Response(shifted * centre, level_variance, changed * _OPENING * before**2)


def _median(values: Array, included: Array) -> Scalar:
    """By counting, since a sort cannot be part of one kernel. `included` holds zeros and ones."""
    below = dot(1.0 * (values[None] <= values[:, None]), included)
    above = dot(1.0 * (values[None] >= values[:, None]), included)
    middle = included * (jnp.minimum(below, above) >= included.sum() / 2)
    return dot(middle, values) / jnp.maximum(middle.sum(), 1)
