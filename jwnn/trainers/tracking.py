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
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn.losses import Welsch
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.scales import Scale
from jwnn.shapes import Jacobian, Matrix, Number, PerOutput, Scalar, Vector
from jwnn.trainers.base import State
from jwnn.trainers.covariance import dot
from jwnn.trainers.recursive import Recursive

RECENT = 64  # residuals kept, from which a change is measured
_PATIENCE = 45.0  # a run of outliers is a change after twice this many in a row
_JOLT, _JOLT_SLACK = 18.0, 0.2
_LAG, _LAG_SLACK, _LAG_FOLD = 55.0, 0.06, 4.0
_MOMENTUM = 0.005
_OPENING = 8.0
_SINCE = 10
_INLIER = 3.0
_RETRY = 0.7
_RESOLUTION = 1e-12
_ECHO = 0.002
_TINY = 1e-300
_LOUDER = 1.25


class Watch(State):
    """What is known of each output's residuals. Outputs are on the first axis."""

    noise: PerOutput  # σ
    usual: PerOutput  # the same over a longer time
    seen: PerOutput  # the total weight of the samples
    since: PerOutput  # the same, since σ last jumped
    level: Array  # (outputs, parameters): the step of θ that raises this output by one
    shifted: PerOutput  # the sum of the level's moves
    momentum: Array  # (outputs, parameters): a fading sum of the steps of θ
    power: PerOutput  # the mean square of what the momentum predicts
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


class Tracking(State):
    covariance: Matrix  # may be padded with zeros, which makes it faster
    prior: Vector  # the diagonal of P₀
    watch: Watch

    def counting_on(self, earlier: "Tracking") -> "Tracking":
        """With the count of alarms that `earlier` had."""
        return self.replace(
            watch=self.watch.replace(alarms=earlier.watch.alarms, opened=earlier.watch.opened)
        )


class Measurement(NamedTuple):
    """One sample, with an entry for each output. Where the weight is zero, nothing changes."""

    residual: PerOutput
    jacobian: Jacobian
    weights: PerOutput
    stretch: PerOutput  # this sample's noise, as a multiple of σ
    doubt: PerOutput  # a variance of the prediction that P does not know of
    repeated: Array | None = None  # whether it is a copy of the last sample

    @property
    def informs(self) -> Array:
        """Whether it says anything of the noise. Nor is surprise in a new region a change."""
        return (self.doubt == 0) & (True if self.repeated is None else ~self.repeated)

    @property
    def evidence(self) -> Array:
        return jnp.minimum(self.weights, 1) * self.informs


class _Response(NamedTuple):
    shift: Scalar  # of the level
    level_variance: Scalar
    opening: Scalar  # the variance to add to predictions, through all the parameters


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
        since=zero + seen,
        level=level,
        momentum=0 * level,
        recent=xp.zeros((len(noise), 2, RECENT), dtype=noise.dtype),
        **dict.fromkeys(("shifted", "power", "scope", "alarms", "opened"), zero),
        **dict.fromkeys(("pull", "echo", "lag", "jolt", "strays", "age", "unrest"), zero),
    )
    return Tracking(covariance, prior, watch)


def pinned(covariance: NDArray, precision: NDArray) -> NDArray:
    """(P⁻¹ + diag(`precision`))⁻¹, in NumPy. P may be singular."""
    result = np.linalg.solve(np.eye(len(precision)) + covariance * precision, covariance)
    return (result + result.T) / 2


def learn(
    trainer: Recursive, theta: Vector, tracking: Tracking, measurement: Measurement
) -> tuple[Vector, Tracking, PerOutput]:
    """θ and the state after one sample, and each output's gᵀPg before it."""
    variances = jnp.stack([dot(g, _times(tracking.covariance, g)) for g in measurement.jacobian])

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
    residual, gradient, weight, stretch, doubt, _ = sample
    direction = _times(covariance, gradient)
    variance = jnp.maximum(dot(gradient, direction), 0)
    # Rows that repeat exactly would take gᵀPg below what rounding leaves of it.
    resolved = variance > _RESOLUTION * dot(gradient**2, jnp.diagonal(covariance)[: len(theta)])
    noise = jnp.sqrt((watch.noise * stretch) ** 2 + doubt)
    pace, gain = trainer.gains(residual, variance, noise, weight * resolved)

    judged = residual / jnp.sqrt(noise**2 + variance)
    after = _witness(trainer, watch, sample, judged, prior)
    after = _weigh_lag(after, sample, judged, direction, variance)
    lasting = jnp.maximum(after.age, after.unrest) > 2 * _PATIENCE
    alarm = (after.strays > _PATIENCE) | ((after.jolt > _JOLT) & lasting)
    calm = after, _Response(*jnp.zeros(3, noise.dtype))
    after, response = jax.lax.cond(alarm, partial(_respond, trainer, after), lambda: calm)

    used = weight > 0
    drift = 1e-6 * jnp.maximum(jnp.exp((after.lag - _LAG) / _LAG_FOLD) - 1, 0)
    share = jnp.minimum(used * (response.opening + drift * noise**2) / (after.scope + _TINY), 1)
    root = _padded(direction, covariance) * jnp.sqrt((1 - share) * jnp.abs(gain))
    covariance = (1 - share) * covariance - jnp.outer(jnp.sign(gain) * root, root)  # symmetric
    added = share * prior + response.level_variance * after.level**2
    covariance = _add_to_diagonal(covariance, added, share + response.level_variance > 0)
    theta = theta + pace * direction + response.shift * after.level
    return theta, covariance, jax.tree.map(partial(jnp.where, used), after, watch)


def _witness(
    trainer: Recursive, watch: Watch, sample: Measurement, judged: Scalar, prior: Vector
) -> Watch:
    """Note the size of one residual, which is `judged` standard deviations."""
    residual, gradient, weight, stretch = sample[:4]
    weight, count = weight * sample.informs, sample.evidence
    plain, scope = residual / stretch, dot(gradient**2, prior)
    calm = (watch.strays == 0) & (watch.noise < _LOUDER * watch.usual)
    louder = jnp.where(jnp.abs(plain) > MEDIAN_OF_NORMAL * watch.usual, 1.0, -1.0)
    return watch.replace(
        noise=trainer.scale.follow(
            watch.noise, plain, weight * (jnp.abs(judged) < _INLIER), watch.since
        ),
        usual=watch.usual
        * (
            1
            + count
            * (jnp.abs(judged) < _INLIER)
            * louder
            * jnp.maximum(2 / (watch.seen + 10), 0.001)
        ),
        seen=watch.seen + weight,
        since=watch.since + weight,
        scope=watch.scope + jnp.where(watch.scope > 0, 0.02 * count, 1) * (scope - watch.scope),
        strays=jnp.maximum(watch.strays + count * ((jnp.abs(judged) > 2.5) - 0.5), 0),
        unrest=jnp.where(calm, 0, watch.unrest + 1),
        recent=jnp.hstack([jnp.stack([residual, stretch])[:, None], watch.recent[:, :-1]]),
    )


def _weigh_lag(
    watch: Watch, sample: Measurement, judged: Scalar, direction: Vector, variance: Scalar
) -> Watch:
    """Did the last steps foretell this residual? Scaled so that, if not, `agreement` has mean
    zero and a variance near one, whatever the sizes of P and σ."""
    count, size = sample.evidence, jnp.sqrt(variance + _TINY)
    pull = Welsch().influence(judged) / 0.7
    foretold = dot(sample.jacobian, watch.momentum) / size
    power = watch.power + 0.02 * (foretold**2 - watch.power)
    # Noise that is smooth in time foretells itself, so only what is new in it counts.
    echo = jnp.clip(
        watch.echo + count * _ECHO * watch.pull * (pull - watch.echo * watch.pull), 0, 0.95
    )
    news = pull - watch.echo * watch.pull
    agreement = news * jnp.clip(foretold / jnp.sqrt(power + _TINY), -2, 2)
    jolt = jnp.clip(watch.jolt + count * (agreement - _JOLT_SLACK), 0, 1.1 * _JOLT)
    return watch.replace(
        momentum=(1 - _MOMENTUM) * watch.momentum + count * pull / size * direction,
        power=power,
        pull=pull,
        echo=echo,
        lag=jnp.clip(
            watch.lag + count * (jnp.clip(agreement, -1.2, 1.2) - _LAG_SLACK),
            0,
            _LAG + 11 * _LAG_FOLD,
        ),
        jolt=jolt,
        age=jnp.where(jolt > 0, watch.age + 1, 0),
    )


def _respond(trainer: Recursive, watch: Watch) -> tuple[Watch, _Response]:
    """Decide from the latest residuals what an alarm means."""
    strayed = watch.strays > _PATIENCE
    residuals, stretches = watch.recent
    count = jnp.where(strayed, RECENT, jnp.clip(watch.age, 16, RECENT))
    included = 1.0 * ((jnp.arange(RECENT) < count) & (stretches > 0))

    def spread(values: Array) -> Scalar:
        return _median(jnp.abs(values) / (stretches + _TINY), included) / MEDIAN_OF_NORMAL

    centre = _median(residuals, included) * (dot(watch.level, watch.level) > 0)
    before, after = spread(residuals), spread(residuals - centre)
    louder = strayed | (before > _LOUDER * watch.usual)
    shifted = louder & (after < 0.75 * before)
    # Outliers for long may also be more noise. With σ raised, a jolt will tell which.
    changed = louder & ~shifted & ~strayed
    noisier = louder & (~shifted | (after > 1.5 * watch.usual))
    noise = jnp.where(noisier, after, jnp.where(shifted, watch.usual, watch.noise))
    quiet = jnp.zeros_like(centre)
    watch = watch.replace(
        noise=trainer.scale.revise(watch.noise, noise),
        since=jnp.where(noisier, jnp.minimum(watch.since, _SINCE), watch.since),
        shifted=watch.shifted + shifted * centre,
        momentum=jnp.where(louder, 0, watch.momentum),
        power=jnp.where(louder, 0, watch.power),
        lag=jnp.where(louder, 0, watch.lag),
        jolt=jnp.where(louder, 0, _RETRY * _JOLT),
        strays=quiet,
        age=jnp.where(louder, 0, watch.age),
        opened=jnp.where(changed, watch.alarms + 1, watch.opened),
        alarms=watch.alarms + louder,
    )
    level_variance = (shifted & ~noisier) * 8 * after**2 / count
    return watch, _Response(shifted * centre, level_variance, changed * _OPENING * before**2)


def _times(covariance: Matrix, gradient: Vector) -> Vector:
    return dot(covariance, _padded(gradient, covariance))[: len(gradient)]


def _padded(vector: Vector, covariance: Matrix) -> Vector:
    return jnp.pad(vector, (0, len(covariance) - len(vector)))


def _add_to_diagonal(matrix: Matrix, added: Vector, needed: Array) -> Matrix:
    """In place, and at no cost unless `needed`."""

    def add(index: Array, matrix: Matrix) -> Matrix:
        entry = jax.lax.dynamic_slice(matrix, (index, index), (1, 1))
        return jax.lax.dynamic_update_slice(matrix, entry + added[index], (index, index))

    return jax.lax.fori_loop(0, jnp.where(needed, len(added), 0), add, matrix)


def _median(values: Array, included: Array) -> Scalar:
    """By counting, since a sort cannot be part of one kernel. `included` holds zeros and ones."""
    below, above = (
        dot(1.0 * side(values[None], values[:, None]), included)
        for side in (jnp.less_equal, jnp.greater_equal)
    )
    half = dot(included, included) / 2
    middle = included * (below >= half) * (above >= half)
    return dot(middle, values) / jnp.maximum(dot(middle, middle), 1)
