"""A structural model of each output of a series: its season, its spikes and its variances."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.data.lags import runs
from jwnn.data.spikes import THRESHOLD, off_the_median
from jwnn.identification.seasons import periods
from jwnn.identification.seasons.evidence import Process
from jwnn.models.feedback.structural import Structural
from jwnn.noise.bounds import Bounds
from jwnn.noise.fitting import Errors, Form, fit_noise

_PASSES, _STEPS = 6, 12
_SETTLED = 0.003  # of the samples, that may still change sides
_SPIKES = 0.002  # their density, of either sign, by the logarithm of their size
_CYCLES = 2.5  # the fewest from which a season is found
_NUDGES = 2
_PLAUSIBLE = 3.0  # nats, within which both scales are kept
_ADDITIVE = {"bias": 0.0, "knee": 1e6, "gain": 1e6, "shift": 0.0}


class Output(NamedTuple):
    """In standard units, with NaN in its gaps."""

    y: NDArray
    floor: float  # the least noise that it can resolve
    zero: float  # where the user's 0 lies


class Vetted(NamedTuple):
    kept: NDArray  # y without its spikes
    expected: NDArray  # each sample, from the others
    outlier_probability: NDArray
    logs: NDArray  # of the variances


class Fit(NamedTuple):
    """Of one output."""

    warp: Params
    logs: NDArray  # of the variances
    kept: NDArray  # y without its spikes
    innovations: NDArray  # standardised
    densities: NDArray  # their logarithms
    evidence: float

    @property
    def params(self) -> Params:
        # A series that has shown long tails, as rain does, will show them again.
        gate = max(THRESHOLD, 1.5 * np.nanmax(np.abs(self.innovations)))
        return self.warp | {"variances": np.exp(self.logs), "gate": gate}


class Fits(NamedTuple):
    season: int
    members: list[list[Fit]]  # for each output, the likelier first
    densities: NDArray  # of each sample, spikes included, as logarithms
    ages: NDArray  # of each sample in its block

    def gain(self, plain: Fits) -> float:
        """The log odds of its season, by the samples after the first cycle.

        That cycle could be anything, and would count a tall peak as if every phase might have one.
        """
        gains = (self.densities - plain.densities)[self.ages >= self.season]
        return float(gains.sum() + periods.log_prior(self.season))


def fit_outputs(outputs: list[Output], live: NDArray, season: int | None, longest: int) -> Fits:
    """With this `season`, or else the likeliest up to `longest`, or none."""
    fits = cache(partial(_fits, outputs, live))
    if season:
        return fits(season)
    pieces = runs(live)
    longest = min(longest, periods.LONGEST, int(np.diff(pieces).max() / _CYCLES))
    pieces = pieces[np.diff(pieces).ravel() >= np.diff(pieces).max() / 2]
    pairs = zip(outputs, fits(1).members, strict=True)
    evidence = np.sum([_evidence(output, own[0], pieces, longest) for output, own in pairs], 0)

    def gain(period: int) -> float:
        return fits(period).gain(fits(1))

    best = max([1, *periods.likeliest(evidence)], key=gain)
    # The harmonics of a long, smooth season leave its exact length open.
    for _ in range(_NUDGES * (best > 20 and not periods.is_usual(best))):
        best = max(best, best - 1, min(best + 1, longest), key=gain)
    return fits(best)


def vet(process: Process, output: Output, warp: Params, logs: NDArray | None = None) -> Vetted:
    """Tell the spikes from the rest, and learn the variances meanwhile unless `logs` are given."""
    kept, steps = output.y.copy(), _STEPS * (logs is None)
    for block in process.blocks:
        kept[block[off_the_median(kept[block], process.model.season)]] = np.nan
    logs = process.start(kept) if logs is None else logs
    for _ in range(_PASSES):
        logs = process.improved(Structural.warped(warp, kept), logs, steps)
        expected, probability = _judged(process, output, warp, logs, kept)
        before, kept = kept, np.where(probability > 0.5, np.nan, output.y)
        if np.mean(np.isnan(before) != np.isnan(kept)) < _SETTLED:
            break
    return Vetted(kept, expected, probability, logs)


def _judged(
    process: Process, output: Output, warp: Params, logs: NDArray, kept: NDArray
) -> tuple[NDArray, NDArray]:
    """Each sample from the others that are `kept`, and its outlier probability."""
    y, known = output.y, np.isfinite(output.y)
    z = Structural.warped(warp, y)
    mean, variance = process.left_out(Structural.warped(warp, kept), logs)
    # With its error as large as it would be if the sample had its usual neighbours.
    evened = (z - (z - mean) * np.sqrt(np.median(variance[known]) / variance))[known]
    errors = Errors(evened[:, None], z[known], evened, np.ones(len(evened)))
    bounds = Bounds.fit(z[known], evened, float(Structural.warped(warp, np.array(output.zero))))
    is_bounded = bounds is not None
    form = Form(varies_with=[0], skewed=is_bounded, bounds=bounds)
    noise, probability = fit_noise(errors, output.floor, form), np.full(len(y), np.nan)
    probability[known] = noise.outlier_probability(errors.y, evened, noise.scale(errors.features))
    return Structural.unwarped(warp, mean), probability


def _fits(outputs: list[Output], live: NDArray, season: int) -> Fits:
    process, members, densities = Process(season, live), [], np.zeros(len(live))
    for output in outputs:
        kept, expected, _, logs = vet(process, output, _ADDITIVE)
        first = _finished(process, _ADDITIVE, logs, kept)
        fits = sorted([first, *_multiplied(process, output, first)], key=lambda one: -one.evidence)
        members.append([one for one in fits if one.evidence > fits[0].evidence - _PLAUSIBLE])
        as_spikes = np.log(_SPIKES / (np.abs(output.y - expected) + 1e-9))
        densities += np.nan_to_num(np.where(np.isnan(kept), as_spikes, fits[0].densities))
    ages = np.full(len(live), -1)
    for block in process.blocks:
        ages[block] = block - block[0]
    return Fits(season, members, densities, ages)


def _multiplied(process: Process, output: Output, additive: Fit) -> list[Fit]:
    """On nearly a logarithmic scale, if the series is positive."""
    amounts = additive.kept[np.isfinite(additive.kept)] - output.zero
    if amounts.min() <= 0 or np.ptp(amounts) < amounts.min() / 10:
        return []
    knee, usual = amounts.min() / 4, np.median(amounts)
    shift = usual * np.asinh(usual / knee)
    warp = {"bias": output.zero, "knee": knee, "gain": usual, "shift": shift}
    return [_finished(process, warp, additive.logs, additive.kept)]


def _finished(process: Process, warp: Params, logs: NDArray, kept: NDArray) -> Fit:
    z = Structural.warped(warp, kept)
    logs = process.improved(z, logs, _STEPS)
    errors, spreads = process.innovations(z, logs)
    densities = -(errors**2 + np.log(2 * np.pi)) / 2 - np.log(
        spreads * Structural.slope(warp, kept)
    )
    return Fit(warp, logs, kept, errors, densities, np.nansum(densities) + process.log_prior(logs))


def _evidence(output: Output, plain: Fit, pieces: NDArray, longest: int) -> NDArray:
    """For each period, in the errors of a `plain` fit and in its spikes, which may be peaks."""
    is_spike = np.isfinite(output.y) & np.isnan(plain.kept)
    harmonics = periods.harmonics(plain.innovations, pieces, longest)
    return np.logaddexp(harmonics, periods.schedules(is_spike, pieces, longest))
