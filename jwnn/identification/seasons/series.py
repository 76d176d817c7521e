"""The structural model of a plain series, as an ensemble with its spikes and its bands."""

from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn._support.parallel import in_parallel
from jwnn.data.lags import interpolated, runs
from jwnn.data.scaling import Scaling
from jwnn.identification.ensemble import Ensemble, Group
from jwnn.identification.forecast_errors import LEVELS, ForecastErrors
from jwnn.identification.kalman import Belief
from jwnn.identification.records import Records
from jwnn.identification.seasons import rivals
from jwnn.identification.seasons.evidence import Process
from jwnn.identification.seasons.fitting import Fit, Output, fit_outputs, vet
from jwnn.models.feedback.structural import Structural, Variances
from jwnn.noise.distribution import Noise
from jwnn.noise.mixture import Mixture

_LEARNT, _CYCLES = 1500, 4  # the latest samples, from which the season and the variances are found
_KNOTS, _FARTHEST = 24, 4096  # of a band, and the horizon up to which it widens


class Seasonal(NamedTuple):
    records: Records  # without the spikes that it finds
    ensemble: Ensemble
    forecast_errors: ForecastErrors
    is_challenged: bool  # whether the last few values tell clearly more than it makes of them


def fit_seasonal(records: Records, season: int | None, most_history: int) -> Seasonal:
    """`records` have their spikes still. Only a season that fits into `most_history` is found."""
    count = max(_LEARNT, _CYCLES * (season or 0))
    latest = slice(np.flatnonzero(records.live)[-count:][0], None)
    outputs, live = _outputs(records.measured[latest], records.scaling), records.live[latest]
    longest = most_history - Structural.with_season(0).order
    (found,) = in_parallel(lambda _: fit_outputs(outputs, live, season, longest), [None])

    size = max(map(len, found.members))
    members = [[own[k % len(own)].params for own in found.members] for k in range(size)]
    params = {
        name: np.array([[one[name] for one in own] for own in members]) for name in members[0][0]
    }
    group = Group(Structural.with_season(found.season, len(outputs)), params, ())
    filled, probability = cleaned(group, records.measured, records.live, records.scaling)
    after = records.without(probability > 0.5, filled)

    old, new = records.scaling, after.scaling
    moved = {"bias": new.standard_y(old.user_y(params["bias"]))}
    group = group.replace(
        params=params | moved | {"knee": params["knee"] * old.y_spread / new.y_spread}
    )
    leaders = [own[0] for own in found.members]
    densities = np.column_stack([one.densities for one in leaders])
    densities[found.ages < group.lags] = np.nan  # the state is still unknown
    is_challenged = rivals.can_beat(np.where(live[:, None], filled[latest], np.nan), densities)
    ensemble = Ensemble((group,), max(_LEARNT, 3 * _CYCLES * found.season))
    return Seasonal(after, ensemble, _bands(group, after, leaders), is_challenged)


def cleaned(group: Group, y: NDArray, live: NDArray, scaling: Scaling) -> tuple[NDArray, NDArray]:
    """`y` with its spikes and gaps filled from both sides, and each value's outlier probability."""
    assert isinstance(group.model, Structural)
    process, outputs = Process(group.model.season, live), _outputs(y, scaling)

    def one(index: int) -> tuple[NDArray, NDArray]:
        own, output = jax.tree.map(itemgetter((0, index)), group.params), outputs[index]
        if np.isfinite(output.y).sum() < group.lags:
            return output.y, 0 * output.y
        kept, expected, probability, _ = vet(process, output, own, np.log(own["variances"]))
        return np.where(np.isnan(kept) & live, expected, kept), probability

    filled, probability = map(
        np.column_stack, zip(*in_parallel(one, range(len(outputs)), threads=1), strict=True)
    )
    return interpolated(filled), probability


def described(group: Group) -> str:
    assert isinstance(group.model, Structural)
    season, params = group.model.season, group.params
    grows = Structural.slope(params, params["bias"] + 1e3) > 2 * Structural.slope(
        params, params["bias"]
    )
    scales = (
        "multiplicative"
        if grows.all()
        else "additive or multiplicative"
        if grows.any()
        else "additive"
    )
    cycle = f"a season of {season}" if season > 1 else "no season"
    return f"structural, {scales}, with a trend and {cycle}"


def _outputs(y: NDArray, scaling: Scaling) -> list[Output]:
    return list(map(Output, y.T, scaling.noise_floor, scaling.standard_y(0.0), strict=True))


def _bands(group: Group, records: Records, leaders: list[Fit]) -> ForecastErrors:
    """From the filter's own variances, which grow with the horizon and, under a warp, the level."""
    model, params = group.model, group.params
    assert isinstance(model, Structural)
    last = records.measured[slice(*runs(records.live)[-1])][-_LEARNT:]
    covariances = Belief.first(model, params).through(model, params, last)[0].covariance
    horizons = np.geomspace(1, _FARTHEST, _KNOTS).round().astype(int)
    low, high = np.quantile(records.y[records.live], [0, 1], axis=0)

    def one(index: int) -> tuple[Noise, NDArray]:
        own = jax.tree.map(itemgetter((slice(None), index)), params)
        pairs = zip(own["variances"], covariances[:, index], strict=True)
        variances = np.array([_ahead(model, *pair)[horizons - 1] for pair in pairs])
        levels = low[index] + (high[index] - low[index] + 1) * np.sinh(np.linspace(-0.3, 5, _KNOTS))
        slopes = Structural.slope(own, levels[:, None]).T
        heights = np.log([variances**0.5, slopes]).mean(1)
        # The variances are themselves estimates, from errors whose tails may be long.
        errors = np.abs(leaders[index].innovations[np.isfinite(leaders[index].innovations)])
        least = scipy.special.stdtrit(
            max(len(errors) / len(Variances._fields), 3), (1 + LEVELS) / 2
        )
        noise = Noise(0.0, np.array([np.log(horizons), levels]), heights, Mixture())
        return noise, np.maximum(np.quantile(errors, LEVELS), least)

    noises, quantiles = zip(*map(one, range(model.outputs)), strict=True)
    return ForecastErrors.without_carry(noises, np.transpose(quantiles))


def _ahead(model: Structural, variances: NDArray, covariance: NDArray) -> NDArray:
    """The variance of the error at each horizon, from a state with this `covariance`."""
    readings, step = model.readings(_FARTHEST), model.covariances(variances)[1]
    first, added = (((readings @ own) * readings).sum(1) for own in (covariance, step))
    return first + np.cumsum(added) - added + Variances(*variances).noise + 1e-20
