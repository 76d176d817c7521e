"""What a filter makes of its residuals: their size, and how it must adapt when they change.

The change detector finds a stuck sensor, which teaches nothing, and errors that outlast a burst,
which move the level or σ. Process noise rises while θ's last steps foretell the next error.
"""

from dataclasses import fields
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import Component
from jwnn._support.products import dot
from jwnn._support.shapes import Jacobian, PerOutput, Scalar, Vector
from jwnn.losses import Welsch
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.noise.changes import MORE_NOISE, RISE, STUCK, ChangeDetector, limit_for
from jwnn.scales import Scale

TINY = 1e-300
PATIENCE = 90.0  # rows, for which a change must last to be more than a burst
QUIET = 256.0  # rows between two changes that count apart
_LIMIT = limit_for(1e-5)
_INLIER = 3.0  # in σ
_QUICK, _SLOW = 0.02, 0.003  # the shares of one row in a short and in a long memory
_STRICTNESS, _YOUTH = 1.0, 100.0  # added to the loss's at first, and the rows over which that fades
_ASIDE = 0.7  # of the residuals' spread: a centre this far from zero calls for a shift
# Process noise, in σ², begins at this much evidence of a lag, and grows by e with each fold of it.
_LAG, _FOLD, _SLACK = 35.0, 2.5, 0.06
_LEAST_PROCESS_NOISE, _NOTICED, _MOST_PROCESS_NOISE = 1e-6, 1e-4, 0.1
_OPENING = 8.0  # the variance added after a change, over that of errors which wholly persist


class Measurement(NamedTuple):
    """One sample, with an entry for each output. Where the weight is zero, nothing changes."""

    reading: PerOutput
    residual: PerOutput
    jacobian: Jacobian
    weights: PerOutput
    noise_ratio: PerOutput  # this sample's noise, as a multiple of σ
    extra_variance: PerOutput  # a variance of the prediction that P does not know of


class Recent(Component):
    """The centre and the spread of the latest residuals, robust, and quick to follow any jump."""

    centre: Any
    spread: Any
    votes: Any  # for the centre. When they run out, the next residual takes its place.
    sign: Any  # of the last residual, about the centre
    echo: Any  # the correlation of each sign with the next
    aside: Any  # rows, for which the centre has stayed clear of zero
    square: Any  # the mean of theirs, each at most 1
    streak: Any  # of residuals on one side of the spread, which speeds its steps

    def after(self, residual: Scalar, noise: Scalar, outliers: Scalar) -> Recent:
        away = residual - self.centre
        side = jnp.sign(jnp.abs(away) - MEDIAN_OF_NORMAL * self.spread)
        streak = jnp.where(side * self.streak > 0, self.streak + side, side)
        step_size = 2 * _QUICK * 1.4 ** jnp.clip(jnp.abs(streak) - 3, 0, 12)
        votes = jnp.minimum(self.votes + jnp.sign(_INLIER * noise - jnp.abs(away)), 10)
        moved = self.centre + 2 * _QUICK * self.spread * jnp.sign(away)
        lost = (votes < 0) & (jnp.abs(away) > self.spread)
        spread = jnp.maximum(self.spread * jnp.exp((side - outliers) * step_size), noise / 10)
        square = self.square + _QUICK * (jnp.minimum(residual**2, 1) - self.square)
        aside = jnp.maximum(self.aside + jnp.sign(jnp.abs(self.centre) - _ASIDE * self.spread), 0)
        sign = jnp.sign(away)
        echo = self.echo + 2 * _QUICK * (sign * self.sign - self.echo)
        centre = jnp.where(lost, residual, moved)
        return Recent(centre, spread, jnp.maximum(votes, 0), sign, echo, aside, square, streak)


class Adaptation(Component):
    """Outputs are on the first axis, but methods take one."""

    noise: PerOutput  # σ
    seen: PerOutput  # the total weight of the samples
    since: PerOutput  # the same, of those that σ rests on
    level: Array  # (outputs, parameters): the step of θ that raises this output by one
    detector: ChangeDetector
    recent: Recent
    momentum: Array  # (outputs, 2, parameters): fading sums of two kinds of step of θ
    power: Array  # (outputs, 2): the mean square of what each foretells
    scope: PerOutput  # the mean of gᵀP₀g
    influence: PerOutput  # the last residual's
    autocorrelation: PerOutput  # of the influences
    lag: PerOutput  # the evidence that θ trails the truth
    outliers: PerOutput  # their share
    reading: PerOutput  # the last one
    tie: PerOutput  # the last that was repeated
    ties: PerOutput  # the share of readings that equal it
    stuck_at: PerOutput  # where the sensor was last stuck, before the present run
    stuck_rows: PerOutput
    shifted: PerOutput  # the sum of the level's moves
    reshaped: PerOutput  # 1 once σ has had to jump
    changes: PerOutput
    calm: PerOutput  # rows since the last sign of one

    @classmethod
    def begin(cls, level: Any, noise: Any, seen: Any = 0.0) -> Self:
        """A row of zeros in `level` means that the model has no bias for that output."""
        zero = np.zeros(len(noise))
        unseen: dict[str, Any] = dict.fromkeys(
            ("reading", "tie", "stuck_at"), zero + np.finfo(float).max
        )
        begun = {
            "noise": noise,
            "seen": zero + seen,
            "since": zero + seen,
            "level": level,
            "detector": ChangeDetector.quiet(len(noise)),
            "recent": Recent(zero, noise, *[zero] * 6),
            "momentum": np.stack([0 * level] * 2, axis=1),
            "power": np.stack([zero] * 2, axis=1),
            "outliers": zero + 0.1,
            "calm": zero + QUIET * (np.asarray(seen) > 0),
        }
        zeros: dict[str, Any] = dict.fromkeys((field.name for field in fields(cls)), zero)
        return cls(**zeros | unseen | begun)

    @property
    def process_noise(self) -> Scalar:
        """The variance that the truth seems to gain with each sample, in σ²."""
        return _LEAST_PROCESS_NOISE * jnp.maximum(jnp.exp((self.lag - _LAG) / _FOLD) - 1, 0)

    @property
    def leniency(self) -> Scalar:
        """The factor on the loss's c. A young fit is strict, so that one-sided outliers cannot hold
        it. Where most readings are one value, the others are signal and no outliers."""
        return (
            1 / (1 + _STRICTNESS * jnp.exp(-self.seen / _YOUTH)) / (1 - jnp.minimum(self.ties, 0.9))
        )

    @property
    def is_waiting(self) -> Array:
        """Whether a settled fit is in alarm. Until that ends or lasts, θ had better wait."""
        in_alarm = self.detector.evidence[:STUCK].max() > _LIMIT * self.long_run
        return in_alarm & (self.calm >= QUIET) & ~self.is_tied

    @property
    def long_run(self) -> Scalar:
        """How many times as far the mean of these residuals strays as that of white ones."""
        return jnp.sqrt((1 + self.autocorrelation) / (1 - self.autocorrelation))

    @property
    def is_tied(self) -> Array:
        """Whether many readings share one value, as the zeros of rain do."""
        return self.ties > 0.3

    @property
    def is_stuck(self) -> Array:
        return self.detector.evidence[..., STUCK] > _LIMIT

    def after_reading(self, sample: Measurement, judged: Scalar) -> tuple[Self, Array]:
        """Also says whether the sample may show a change, as one in a new region does not."""
        repeats = sample.reading == self.reading
        tie = jnp.where(repeats, sample.reading, self.tie)
        informs = sample.extra_variance == 0
        # A value that holds for long a second time, in the usual range, is a real state.
        recurs = (sample.reading == self.stuck_at) & (jnp.abs(sample.reading) < 2 * _INLIER)
        surprise = -jnp.log(jnp.clip(self.ties, 0.02, 0.9))
        largest = jnp.sqrt(0.5 - 2 * jnp.log(self.outliers))  # the normal score of an outlier
        detector = self.detector.after(
            jnp.where(informs, jnp.clip(judged, -largest, largest), jnp.nan),
            jnp.where(repeats & ~recurs, surprise, -jnp.inf),
            _LIMIT,
        )
        # Large errors that follow on each other are no dirt.
        is_scattered = informs & ~self.is_waiting & (self.recent.echo < 0.3)
        outliers = self.outliers + is_scattered * ~repeats * _SLOW * (
            (jnp.abs(judged) > _INLIER) - self.outliers
        )
        after = self.replace(
            detector=detector,
            outliers=jnp.clip(outliers, 0.01, 0.35),
            reading=sample.reading,
            tie=tie,
            ties=self.ties + ~self.is_stuck * _QUICK * ((sample.reading == tie) - self.ties),
            stuck_at=jnp.where(self.is_stuck & ~repeats, self.reading, self.stuck_at),
        )
        return after.replace(stuck_rows=self.stuck_rows + after.is_stuck), informs

    def after_residual(
        self, scale: Scale, sample: Measurement, variance: Scalar, steps: Array, prior: Vector
    ) -> Self:
        """`variance` is gᵀPg. `steps` holds Pg, which sees fine detail, and P₀g, which sees a broad
        change sooner. If they foretell nothing, `agreement` has mean 0 and a variance near 1."""
        count, gradient = jnp.minimum(sample.weights, 1), sample.jacobian
        noise = self.noise * sample.noise_ratio
        judged = sample.residual / jnp.sqrt(noise**2 + variance)
        sizes = jnp.sqrt(jnp.maximum(dot(steps, gradient), TINY))
        influence = Welsch(Welsch().c * jnp.maximum(self.leniency, 1)).influence(judged) / 0.76
        foretold = dot(self.momentum, gradient) / sizes
        power = self.power + _QUICK * (foretold**2 - self.power)
        # Noise that is smooth in time foretells itself, so only what is new in it counts.
        news = influence - self.autocorrelation * self.influence
        agreement = news * jnp.clip((foretold / jnp.sqrt(power + TINY)).sum() / 1.85, -2, 2)
        lag = self.lag + count * ~self.is_waiting * (jnp.clip(agreement, -1.2, 1.2) - _SLACK)
        echo = self.autocorrelation + count * _SLOW * self.influence * news
        scope_step = jnp.where(self.scope > 0, _QUICK * count, 1)
        # Readings that share one value, such as the zeros of rain, would make σ vanish.
        inlier = (
            sample.weights
            * (jnp.abs(judged) < _INLIER * jnp.maximum(self.leniency, 1))
            * (sample.reading != self.tie)
        )
        return self.replace(
            noise=scale.follow(self.noise, judged * self.noise, inlier, self.since),
            seen=self.seen + sample.weights,
            # While the fit changes quickly, so may σ.
            since=jnp.minimum(
                self.since + sample.weights * (sample.reading != self.tie),
                0.3 / (self.process_noise + TINY) + 10,
            ),
            recent=self.recent.after(sample.residual, self.noise, self.outliers),
            momentum=(1 - 2 * _SLOW) * self.momentum + (count * influence / sizes)[:, None] * steps,
            power=power,
            scope=self.scope + scope_step * (dot(gradient**2, prior) - self.scope),
            influence=influence,
            autocorrelation=jnp.clip(echo, 0, 0.95),
            lag=jnp.clip(lag, 0, _lag_for(_MOST_PROCESS_NOISE)),
        )

    def responding(self, scale: Scale) -> tuple[Self, Scalar, Scalar]:
        """To an alarm that has lasted, if there is one.

        Also gives the shift of the level, and the variance that predictions must gain at once:
        errors that follow on each other are no mere noise.
        """
        evidence, duration = self.detector.evidence[:STUCK], self.detector.duration[:STUCK]
        patience = jnp.minimum(PATIENCE, 10 + 0.15 * self.seen)  # a young fit has little to lose
        waits = patience * jnp.where(np.arange(STUCK) == MORE_NOISE, 1, self.long_run)
        # Outliers on one side can hold a fit between themselves and the rest, and raise no alarm.
        is_aside = (self.recent.aside > waits[RISE]) & ~self.is_tied
        due = ((evidence > _LIMIT) & (duration > waits)).any() | is_aside
        centre, spread = self.recent.centre * (dot(self.level, self.level) > 0), self.recent.spread
        shifts = due & (jnp.abs(centre) > _ASIDE * spread)
        size = jnp.hypot(spread, self.recent.centre * ~shifts)
        jumps = due & (size > jnp.where(shifts, 2, 1.5) * self.noise)
        changing = shifts | jumps | (self.process_noise > _NOTICED)
        kept = ~(shifts | jumps)
        after = self.replace(
            noise=scale.revise(
                self.noise, jnp.where(jumps | (shifts & is_aside), size, self.noise)
            ),
            since=jnp.where(kept, self.since, 10),
            detector=self.detector.replace(duration=self.detector.duration * ~due),
            recent=self.recent.replace(
                centre=self.recent.centre - shifts * centre, aside=self.recent.aside * ~due
            ),
            momentum=self.momentum * ~shifts,
            lag=jnp.where(jumps, jnp.maximum(self.lag, _lag_for(_NOTICED / 5)), self.lag * kept),
            shifted=self.shifted + shifts * centre,
            reshaped=jnp.maximum(self.reshaped, jumps),
            changes=self.changes + (changing & (self.calm >= QUIET)),
            calm=jnp.where(changing, 0, self.calm + 1),
        )
        return after, shifts * centre, jumps * _OPENING * (size * self.recent.echo**2) ** 2


def _lag_for(process_noise: float) -> float:
    return _LAG + _FOLD * np.log(process_noise / _LEAST_PROCESS_NOISE)
