"""The recursive step for a world that changes: it forgets as much as the data ask for.

The parameters take a random walk, P ← P + a(P₀ − P). That never leads past the prior P₀, so
nothing winds up while the inputs stand still. The share a is zero until one of three tests
speaks, and each test is a cumulative sum of evidence:

- `lag`: the last steps of θ predict the next residual, so θ trails a moving truth. The more
  evidence there is, the faster the walk.
- `jolt`: the same, strongly, while the residuals are larger than usual. The level is moved, or
  else P is opened at once by as much as explains them.
- `strays`: most residuals have been outliers for longer than a burst lasts. The level moves to
  their median, and σ to their spread.

Nothing here knows a model, only residuals and gradients. P is kept plainly, so use float64.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jwnn.losses import Welsch
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.scales import Scale
from jwnn.shapes import Jacobian, Matrix, Number, PerOutput, Scalar, Vector
from jwnn.trainers.base import State
from jwnn.trainers.covariance import dot
from jwnn.trainers.recursive import Recursive

RECENT = 64  # residuals kept, from which a change is measured
_PATIENCE = 45.0  # a run of outliers is a change after twice this many in a row
_JOLT, _JOLT_SLACK = 16.0, 0.2
_LAG, _LAG_SLACK, _LAG_FOLD = 25.0, 0.06, 4.0
_MOMENTUM = 0.005
_OPENING = 4.0


class Watch(State):
    """What is known of each output's residuals. Outputs are on the first axis."""

    noise: PerOutput  # σ
    usual: PerOutput  # the same over a longer time
    seen: PerOutput  # the total weight since the last change
    level: Array  # (outputs, parameters): the step of θ that raises this output by one
    shifted: PerOutput  # the sum of the level's moves
    momentum: Array  # (outputs, parameters): a fading sum of the steps of θ
    power: PerOutput  # the mean square of what the momentum predicts
    scope: PerOutput  # the mean of gᵀP₀g
    lag: PerOutput
    jolt: PerOutput
    strays: PerOutput
    age: PerOutput  # samples since the jolt began
    recent: Array  # (outputs, 2, RECENT): residuals and their stretches, newest first
    shifts: PerOutput  # how many were found
    changes: PerOutput  # of shape


class Tracking(State):
    covariance: Matrix
    prior: Vector  # the diagonal of P₀
    watch: Watch


class Measurement(NamedTuple):
    """One sample, with an entry for each output. Where the weight is zero, nothing changes."""

    residual: PerOutput
    jacobian: Jacobian
    weights: PerOutput
    stretch: PerOutput  # this sample's noise, as a multiple of σ
    doubt: PerOutput  # a variance of the prediction that P does not know of


def start(
    covariance: Matrix, prior: Vector, level: Array, noise: PerOutput, seen: Number = 0.0
) -> Tracking:
    """Go on from a fit to `seen` samples, or start from nothing with `covariance` = P₀.

    A row of zeros in `level` means that the model has no bias for that output.
    """
    xp = noise.__array_namespace__()
    zero = xp.zeros_like(noise)
    watch = Watch(
        noise=noise,
        usual=noise,
        seen=zero + seen,
        level=level,
        momentum=0 * level,
        recent=xp.zeros((len(noise), 2, RECENT), dtype=noise.dtype),
        **dict.fromkeys(("shifted", "power", "scope", "shifts", "changes"), zero),
        **dict.fromkeys(("lag", "jolt", "strays", "age"), zero),
    )
    return Tracking(covariance, prior, watch)


def learn(
    trainer: Recursive, theta: Vector, tracking: Tracking, measurement: Measurement
) -> tuple[Vector, Tracking, PerOutput]:
    """θ and the state after one sample, and each output's gᵀPg before it."""
    variances = dot(measurement.jacobian[0], dot(tracking.covariance, measurement.jacobian[0]))[
        None
    ]
    if len(measurement.jacobian) > 1:
        variances = jax.lax.map(lambda g: dot(g, dot(tracking.covariance, g)), measurement.jacobian)

    # With independent noise, several outputs are as many scalar measurements.
    def one_output(carry: tuple[Vector, Matrix], own: tuple[Scale, Watch, Measurement]) -> tuple:
        (moved, covariance), (scale, watch, sample) = carry, own
        sample = sample._replace(residual=sample.residual - dot(sample.jacobian, moved - theta))
        rule = trainer.replace(scale=scale)
        moved, covariance, watch = _step(rule, moved, covariance, tracking.prior, watch, sample)
        return (moved, covariance), watch

    scales = jax.tree.map(lambda value: jnp.broadcast_to(value, variances.shape), trainer.scale)
    begin, each = (theta, tracking.covariance), (scales, tracking.watch, measurement)
    if len(variances) == 1:  # without a loop, XLA finds Pg once for both uses
        (theta, covariance), watch = one_output(begin, jax.tree.map(lambda a: a[0], each))
        watch = jax.tree.map(lambda a: a[None], watch)
    else:
        (theta, covariance), watch = jax.lax.scan(one_output, begin, each)
    return theta, Tracking(covariance, tracking.prior, watch), variances


def _step(
    trainer: Recursive,
    theta: Vector,
    covariance: Matrix,
    prior: Vector,
    watch: Watch,
    sample: Measurement,
) -> tuple[Vector, Matrix, Watch]:
    residual, gradient, weight, stretch, doubt = sample
    direction = dot(covariance, gradient)
    variance = jnp.maximum(dot(gradient, direction), 0)
    noise = jnp.sqrt((watch.noise * stretch) ** 2 + doubt)
    pace, gain = trainer.gains(residual, variance, noise, weight)

    after = _witness(trainer, watch, sample, residual / jnp.sqrt(noise**2 + variance), prior)
    after = after.replace(momentum=(1 - _MOMENTUM) * watch.momentum + pace * direction)
    alarm = (after.strays > _PATIENCE) | (after.jolt > _JOLT)
    rest = after, jnp.zeros_like(noise), jnp.zeros_like(noise)
    after, shift, opening = jax.lax.cond(alarm, partial(_respond, trainer, after), lambda: rest)

    used = weight > 0
    drift = 1e-6 * jnp.maximum(jnp.exp((after.lag - _LAG) / _LAG_FOLD) - 1, 0)
    share = jnp.minimum(used * (opening + drift * noise**2) / (after.scope + 1e-300), 1)
    added = share * prior + jnp.where(shift != 0, (after.level * after.noise) ** 2, 0)
    root = direction * jnp.sqrt((1 - share) * jnp.abs(gain))  # so that P stays exactly symmetric
    covariance = (1 - share) * covariance - jnp.outer(jnp.sign(gain) * root, root)
    index = jnp.arange(len(theta))
    covariance = covariance.at[index, index].add(added) if False else covariance + jnp.diag(added)
    theta = theta + pace * direction + shift * after.level
    return theta, covariance, jax.tree.map(partial(jnp.where, used), after, watch)


def _witness(
    trainer: Recursive, watch: Watch, sample: Measurement, judged: Scalar, prior: Vector
) -> Watch:
    """Add one residual, which is `judged` standard deviations large, to the evidence."""
    residual, gradient, weight, stretch, doubt = sample
    count = jnp.minimum(weight, 1) * (doubt == 0)  # surprise in a new region is no change
    fresh = jnp.maximum(1 / (watch.seen + 1), 0.02)
    expected = dot(gradient, watch.momentum)
    power = watch.power + fresh * (expected**2 - watch.power)
    agreement = (
        Welsch().influence(judged) / 0.7 * jnp.clip(expected / jnp.sqrt(power + 1e-300), -2, 2)
    )
    plain = residual / stretch
    louder = jnp.where(jnp.abs(plain) > MEDIAN_OF_NORMAL * watch.usual, 1.0, -1.0)
    jolt = jnp.maximum(watch.jolt + count * (agreement - _JOLT_SLACK), 0)
    lag = watch.lag + count * (agreement - _LAG_SLACK)
    return watch.replace(
        noise=trainer.scale.follow(watch.noise, plain, weight * (doubt == 0), watch.seen),
        usual=watch.usual * (1 + count * louder * jnp.maximum(2 / (watch.seen + 10), 0.001)),
        seen=watch.seen + weight,
        power=power,
        scope=jnp.where(
            watch.scope > 0,
            watch.scope + 0.02 * count * (dot(gradient**2, prior) - watch.scope),
            dot(gradient**2, prior),
        ),
        lag=jnp.clip(lag, 0, _LAG + 11 * _LAG_FOLD),
        jolt=jolt,
        strays=jnp.maximum(watch.strays + count * ((jnp.abs(judged) > 2.5) - 0.5), 0),
        age=jnp.where(jolt > 0, watch.age + 1, 0),
        recent=jnp.hstack([jnp.stack([residual, stretch])[:, None], watch.recent[:, :-1]]),
    )


def _respond(trainer: Recursive, watch: Watch) -> tuple[Watch, Scalar, Scalar]:
    """After an alarm: how far to move the level, and what variance to add to predictions."""
    strayed = watch.strays > _PATIENCE
    residuals, stretches = watch.recent
    since = (jnp.arange(RECENT) < jnp.where(strayed, RECENT, jnp.maximum(watch.age, 16))) & (
        stretches > 0
    )

    def spread(values: Array) -> Scalar:
        return _median(jnp.abs(values) / (stretches + 1e-300), since) / MEDIAN_OF_NORMAL

    centre = _median(residuals, since) * watch.level.any()
    before, after = spread(residuals), spread(residuals - centre)
    louder = before > 1.25 * watch.usual
    shifted = strayed | (louder & (after < 0.75 * before))
    changed = louder & ~shifted
    noisier = (strayed & (after > 1.5 * watch.usual)) | changed
    quiet = jnp.zeros_like(centre)
    watch = watch.replace(
        noise=jnp.where(
            noisier,
            trainer.scale.revise(watch.noise, after),
            jnp.where(strayed, watch.usual, watch.noise),
        ),
        seen=jnp.where(noisier, jnp.minimum(watch.seen, 30), watch.seen),
        usual=jnp.where(strayed & ~noisier, watch.usual, watch.usual),
        shifted=watch.shifted + shifted * centre,
        momentum=jnp.where(shifted | changed, 0, watch.momentum),
        lag=jnp.where(shifted | changed, 0, watch.lag),
        jolt=quiet,
        strays=quiet,
        age=quiet,
        shifts=watch.shifts + shifted,
        changes=watch.changes + changed,
    )
    return watch, shifted * centre, changed * _OPENING * before**2


def _median(values: Array, included: Array) -> Scalar:
    """By counting, since a sort cannot be part of one kernel."""
    below = ((values[None] <= values[:, None]) & included[None]).sum(1)
    return jnp.where(included & (2 * below >= included.sum()), values, jnp.inf).min()
