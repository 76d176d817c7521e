"""Spikes in a series: samples far from what their neighbours on both sides imply.

A spike must be found before training, because it returns as a lagged input, where no robust
loss can see it. The judge is a linear model with inputs, solved for the doubtful samples.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import age, interpolated, lagged, regress, runs, with_constant
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.noise.mixture import Mixture

THRESHOLD = 5.0  # in standard deviations of the interpolation error
_MOST_LAGS = 12
_PASSES = 8
_ANALOGUES = 5
_BURST = 3.0  # spreads of y


class Screened(NamedTuple):
    filled: NDArray  # y, with its spikes and gaps interpolated
    spikes: NDArray
    standardised: NDArray  # each interpolation error, in its standard deviations


def screen(u: NDArray, y: NDArray, live: NDArray, floor: NDArray) -> Screened:
    """For standardised `u` and `y`. No lag reaches over a sample that is not `live`."""
    lags = int(np.clip(np.percentile(age(live)[live], 90) // 10, 1, _MOST_LAGS))
    input_lags = max(1, min(lags + 1, live.sum() // (20 * max(u.shape[1], 1))))
    others = with_constant(lagged(u, range(input_lags)))
    rows = np.flatnonzero(age(live) >= lags)
    bursts = np.column_stack([_bursts(own, u) for own in y.T])
    columns = zip(np.where(bursts, np.nan, y).T, floor, strict=True)
    found = [_screen(own, others, rows, lags, least) for own, least in columns]
    filled, spikes, standardised = map(np.column_stack, zip(*found, strict=True))
    return Screened(filled, spikes | bursts, np.where(bursts, 100 * THRESHOLD, standardised))


def spike_probability(standardised: NDArray) -> NDArray:
    """It passes one half near `THRESHOLD`."""
    return Mixture(share=0.01).outlier_probability(standardised)


def _screen(y: NDArray, others: NDArray, rows: NDArray, lags: int, floor: float) -> Screened:
    missing = np.isnan(y)
    spikes = off_the_median(y) & ~missing
    filled = guess = interpolated(np.where(spikes, np.nan, y)[:, None]).ravel()
    real = np.zeros(len(y), bool)
    for _ in range(_PASSES):
        unknown = spikes | missing
        X = np.hstack([lagged(filled[:, None], range(1, lags + 1)), others])[rows]
        coefficients = regress(X, np.where(unknown, np.nan, filled)[rows], 1e-10)
        taps = np.append(1, -coefficients[:lags])
        whiten = scipy.sparse.diags_array(taps, offsets=-np.arange(lags + 1), shape=(len(y),) * 2)
        whiten = whiten.tocsr()[rows].tocsc()
        driven = others[rows] @ coefficients[lags:]

        filled = np.where(unknown, guess, y)
        if unknown.any():
            free = whiten[:, unknown]
            system = free.T @ free + 1e-6 * scipy.sparse.eye_array(free.shape[1])
            filled[unknown] -= scipy.sparse.linalg.spsolve(
                system.tocsc(), free.T @ (whiten @ filled - driven)
            )
        sharpness = np.sqrt(whiten.power(2).sum(0)) + 1e-12
        gradient = whiten.T @ (whiten @ filled - driven) / sharpness
        standardised = np.abs(np.where(spikes, (y - filled) * sharpness, gradient))
        standardised /= np.maximum(_usual_size(gradient, ~unknown), floor * sharpness.max())
        # A spike also surprises its neighbours, so only the greatest nearby is taken at once.
        fresh = np.where(unknown, 0, standardised)
        peaks = fresh == scipy.ndimage.maximum_filter1d(fresh, 2 * lags + 1)
        suspects = (standardised > THRESHOLD) & (spikes | peaks) & ~missing & ~real
        real |= _recurring(y, filled, np.where(unknown, filled, y - gradient / sharpness), suspects)
        spikes, before = suspects & ~real, spikes
        if (spikes == before).all():
            break
    return Screened(np.where(spikes | missing, filled, y), spikes & before, standardised)


def _bursts(y: NDArray, u: NDArray) -> NDArray:
    """Runs far from the rest, entered and left at one jump, while the inputs stay as usual.

    Their neighbours are wild too, so interpolation would bear them out.
    """
    present, found = np.flatnonzero(np.isfinite(y)), np.zeros(len(y), bool)
    level = scipy.ndimage.median_filter(y[present], 7, mode="mirror")
    jumps = np.concatenate([[np.inf], np.abs(np.diff(level)), [np.inf]]) > _BURST - 1
    for start, stop in runs(np.abs(level) > _BURST):
        rows = present[start:stop]
        driven = (np.abs(np.nan_to_num(u[rows]).mean(0)) > 1.8).any()
        found[rows] = jumps[start] and jumps[stop] and stop - start > 4 and not driven
    return found


def _recurring(y: NDArray, filled: NDArray, expected: NDArray, suspects: NDArray) -> NDArray:
    """Suspects that the series shows again wherever their neighbours look alike: a sharp peak."""
    around = lagged(filled[:, None], [-3, -2, -1, 1, 2, 3])
    usable = np.isfinite(around).all(1) & np.isfinite(y)
    asked, known = np.flatnonzero(suspects & usable), np.flatnonzero(usable)
    real = np.zeros(len(y), bool)
    if len(asked) and len(known) > _ANALOGUES:
        nearest = known[
            scipy.spatial.KDTree(around[known]).query(around[asked], _ANALOGUES + 1)[1][:, 1:]
        ]
        usual = np.median(y[nearest], axis=1)
        real[asked] = np.abs(y[asked] - usual) < np.abs(y - expected)[asked] / 2
    return real


def off_the_median(y: NDArray, season: int = 1) -> NDArray:
    """Generous first suspects, so that no spike bends the first model. They skip a `season`."""
    if np.isnan(y).all():
        return np.zeros(len(y), bool)
    present = np.flatnonzero(np.isfinite(y))
    errors = y[present] - scipy.ndimage.median_filter(y[present], 7, mode="mirror")
    phases, sizes = present % season, np.zeros(len(y))
    usual = scipy.ndimage.median(errors, phases, np.arange(season))
    sizes[present] = np.abs(errors - usual[phases])
    return sizes > 2 * np.quantile(sizes[present], 0.8)


def _usual_size(errors: NDArray, known: NDArray) -> NDArray:
    """σ near each sample, and never below σ overall: a lively segment is not a run of spikes."""
    sizes = np.abs(errors[known])
    if not len(sizes):
        return np.ones(len(errors))
    nearby = np.maximum(scipy.ndimage.median_filter(sizes, 21, mode="mirror"), np.median(sizes))
    return np.interp(np.arange(len(errors)), np.flatnonzero(known), nearby) / MEDIAN_OF_NORMAL


def gate_for(y: NDArray) -> NDArray:
    """How far each output may jump, given samples that hold no spike."""
    jumps = np.vstack([np.abs(y - lagged(y, [lag])) for lag in (1, 2)])
    return 1.5 * np.fmax.reduce(jumps)
