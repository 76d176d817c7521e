"""Telling a lasting change from noise and from a run of outliers, by three CUSUMs.

- drift: the last steps of θ foretell the next residual, so θ trails a moving truth.
- change: the same, strongly. If the residuals are also larger than usual, the level has moved or
  the function has changed.
- outlier: most residuals have been outliers for longer than a burst lasts.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jwnn._support.component import Component
from jwnn._support.products import dot
from jwnn._support.shapes import Jacobian, PerOutput, Scalar, Vector
from jwnn.losses import Welsch
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.scales import Scale

RECENT = 64  # residuals kept, from which a change is measured
TINY = 1e-300
_PATIENCE = 90.0  # samples, for which a change must last to be more than a burst
_INLIER, _STRAY = 3.0, 2.5  # in standard deviations: σ is learnt below one, outliers lie above
_LOUDER = 1.25  # than usual, which residuals must be for the change CUSUM to count
_CHANGE, _CHANGE_SLACK = 18.0, 0.27
_DRIFT, _DRIFT_SLACK, _DRIFT_FOLD = 55.0, 0.06, 4.0
_LEAST_PROCESS_NOISE, _MOST_PROCESS_NOISE = 1e-6, 0.06
_OPENING = 4.0  # the variance added after a change, over that of the residuals
_RECENT_RATE, _MOMENTUM_RATE, _AUTOCORRELATION_RATE, _USUAL_RATE = 0.02, 0.005, 0.002, 0.001
_INFLUENCE, _BOTH_STEPS = 0.76, 1.85  # standard deviations, while nothing changes


class Measurement(NamedTuple):
    """One sample, with an entry for each output. Where the weight is zero, nothing changes."""

    residual: PerOutput
    jacobian: Jacobian
    weights: PerOutput
    noise_ratio: PerOutput  # this sample's noise, as a multiple of σ
    extra_variance: PerOutput  # a variance of the prediction that P does not know of
    repeated: Array | None = None  # whether it only copies the last sample

    @property
    def informs(self) -> Array:
        """Whether it says anything of the noise. One in a new region is no sign of a change."""
        return (self.extra_variance == 0) & (True if self.repeated is None else ~self.repeated)

    @property
    def evidence(self) -> Array:
        return jnp.minimum(self.weights, 1) * self.informs


class Response(NamedTuple):
    shift: Scalar  # of the level
    level_variance: Scalar
    opening: Scalar  # the variance to add to predictions, through all the parameters


class ChangeDetector(Component):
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
    influence: PerOutput  # the last residual's influence
    autocorrelation: PerOutput  # its correlation with the next
    drift_cusum: PerOutput
    change_cusum: PerOutput
    outlier_cusum: PerOutput
    age: PerOutput  # samples since the change CUSUM left zero
    unusual_for: PerOutput  # samples since the residuals were last as usual
    recent_residuals: Array  # (outputs, RECENT), newest first
    recent_ratios: Array  # their noise, as multiples of σ
    alarms: PerOutput  # how many shifts, changes and rises of the noise were found
    opened: PerOutput  # which of the alarms last opened P; 0 if none has

    @classmethod
    def begin(cls, level: Any, noise: Any, seen: Any) -> Self:
        xp = noise.__array_namespace__()
        zero, recent = xp.zeros_like(noise), xp.zeros((len(noise), RECENT), dtype=noise.dtype)
        return cls(
            noise=noise,
            usual=noise,
            seen=zero + seen,
            since=zero + seen,
            level=level,
            momentum=xp.stack([0 * level] * 2, axis=1),
            power=xp.stack([zero] * 2, axis=1),
            recent_residuals=recent,
            recent_ratios=recent,
            **dict.fromkeys(("shifted", "scope", "influence", "autocorrelation"), zero),
            **dict.fromkeys(("drift_cusum", "change_cusum", "outlier_cusum"), zero),
            **dict.fromkeys(("age", "unusual_for", "alarms", "opened"), zero),
        )

    @property
    def process_noise(self) -> Scalar:
        """The variance that the truth seems to gain with each sample, in units of σ²."""
        return _LEAST_PROCESS_NOISE * jnp.maximum(
            jnp.exp((self.drift_cusum - _DRIFT) / _DRIFT_FOLD) - 1, 0
        )

    @property
    def is_alarmed(self) -> Array:
        lasting = jnp.maximum(self.age, self.unusual_for) > _PATIENCE
        return self._has_strayed | ((self.change_cusum > _CHANGE) & lasting)

    @property
    def _has_strayed(self) -> Array:
        return self.outlier_cusum > _PATIENCE / 2

    def after_size(self, scale: Scale, sample: Measurement, judged: Scalar, prior: Vector) -> Self:
        """Note the size of one residual, which is `judged` standard deviations."""
        weight, count = sample.weights * sample.informs, sample.evidence
        plain, is_inlier = sample.residual / sample.noise_ratio, jnp.abs(judged) < _INLIER
        rising = self.noise > _LOUDER * self.usual
        # What has gone on for long is the new normal.
        slowest = _USUAL_RATE * jnp.where(self.unusual_for > 2 * _PATIENCE, 20, 1)
        step_size = count * is_inlier * jnp.maximum(2 / (self.seen + 10), slowest)
        above = jnp.abs(plain) > MEDIAN_OF_NORMAL * self.usual
        scope_step = jnp.where(self.scope > 0, _RECENT_RATE * count, 1)
        return self.replace(
            noise=scale.follow(self.noise, plain, weight * is_inlier, self.since),
            usual=self.usual * jnp.where(above, 1 + step_size, 1 - step_size),
            seen=self.seen + weight,
            since=jnp.where(rising, jnp.minimum(self.since, RECENT), self.since) + weight,
            scope=self.scope + scope_step * (dot(sample.jacobian**2, prior) - self.scope),
            outlier_cusum=jnp.maximum(
                self.outlier_cusum + count * ((jnp.abs(judged) > _STRAY) - 0.5), 0
            ),
            unusual_for=jnp.where(rising | (self.outlier_cusum > 0), self.unusual_for + 1, 0),
            recent_residuals=jnp.append(sample.residual, self.recent_residuals[:-1]),
            recent_ratios=jnp.append(sample.noise_ratio, self.recent_ratios[:-1]),
        )

    def after_sign(self, sample: Measurement, judged: Scalar, steps: Array) -> Self:
        """Did the last steps foretell this residual? `steps` holds Pg, which sees fine detail, and
        P₀g, which sees a broad change sooner. All is scaled so that, if they did not, `agreement`
        has mean zero and a variance near one, whatever the sizes of P and σ."""
        count, gradient = sample.evidence, sample.jacobian
        sizes = jnp.sqrt(jnp.maximum(dot(steps, gradient), TINY))
        influence = Welsch().influence(judged) / _INFLUENCE
        foretold = dot(self.momentum, gradient) / sizes
        power = self.power + _RECENT_RATE * (foretold**2 - self.power)
        # Noise that is smooth in time foretells itself, so only what is new in it counts.
        news = influence - self.autocorrelation * self.influence
        agreement = news * jnp.clip((foretold / jnp.sqrt(power + TINY)).sum() / _BOTH_STEPS, -2, 2)
        # These bounds keep a burst from looking like a drift, or like a change once it is over.
        drift_cusum = self.drift_cusum + count * (jnp.clip(agreement, -1.2, 1.2) - _DRIFT_SLACK)
        change_cusum = jnp.clip(
            self.change_cusum + count * (agreement - _CHANGE_SLACK), 0, 1.1 * _CHANGE
        )
        return self.replace(
            momentum=(1 - _MOMENTUM_RATE) * self.momentum
            + (count * influence / sizes)[:, None] * steps,
            power=power,
            influence=influence,
            autocorrelation=jnp.clip(
                self.autocorrelation + count * _AUTOCORRELATION_RATE * self.influence * news,
                0,
                0.95,
            ),
            drift_cusum=jnp.clip(
                drift_cusum,
                0,
                _DRIFT + _DRIFT_FOLD * jnp.log(_MOST_PROCESS_NOISE / _LEAST_PROCESS_NOISE),
            ),
            change_cusum=change_cusum,
            age=jnp.where(change_cusum > 0, self.age + 1, 0),
        )

    def respond(self, scale: Scale) -> tuple[Self, Response]:
        """Decide from the latest residuals what an alarm means."""
        strayed, residuals, ratios = self._has_strayed, self.recent_residuals, self.recent_ratios
        count = jnp.where(strayed, RECENT, jnp.clip(self.age, RECENT // 4, RECENT))
        included = 1.0 * ((jnp.arange(RECENT) < count) & (ratios > 0))

        def spread(values: Array) -> Scalar:
            return _median(jnp.abs(values) / (ratios + TINY), included) / MEDIAN_OF_NORMAL

        centre = _median(residuals, included) * (dot(self.level, self.level) > 0)
        before, after = spread(residuals), spread(residuals - centre)
        louder = strayed | (before > _LOUDER * self.usual)
        shifted = louder & (after < 0.75 * before)
        noisier = louder & (~shifted | (after > jnp.where(strayed, 1.5, _LOUDER) * self.usual))
        # Outliers for long may also be more noise. With σ raised, the change CUSUM will tell which.
        changed = noisier & ~strayed
        noise = jnp.where(noisier, after, jnp.where(shifted, self.usual, self.noise))
        evidence = ("momentum", "power", "drift_cusum", "age", "outlier_cusum")
        detector = self.replace(
            noise=scale.revise(self.noise, noise),
            since=jnp.where(noisier, jnp.minimum(self.since, 10), self.since),
            shifted=self.shifted + shifted * centre,
            change_cusum=jnp.where(louder, 0, 0.7 * _CHANGE),  # to look again soon
            opened=jnp.where(changed, self.alarms + 1, self.opened),
            alarms=self.alarms + louder,
            **{name: jnp.where(louder, 0, getattr(self, name)) for name in evidence},
        )
        level_variance = (shifted & ~noisier) * 8 * after**2 / count  # 5 times that of a median
        return detector, Response(shifted * centre, level_variance, changed * _OPENING * before**2)


def _median(values: Array, included: Array) -> Scalar:
    """By counting, since a sort cannot be part of one kernel. `included` holds zeros and ones."""
    below = dot(1.0 * (values[None] <= values[:, None]), included)
    above = dot(1.0 * (values[None] >= values[:, None]), included)
    middle = included * (jnp.minimum(below, above) >= included.sum() / 2)
    return dot(middle, values) / jnp.maximum(middle.sum(), 1)
