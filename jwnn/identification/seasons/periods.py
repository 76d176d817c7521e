"""Which periods a series may have, from what a model without a season leaves."""

import numpy as np
import scipy
from numpy.typing import NDArray

LONGEST, _LONGEST_UNUSUAL = 700, 200
_CALENDAR = (4, 5, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 365)
_HOPELESS = -6.0  # the log odds of a period that is not worth a fit
_KEPT = 0.8  # the share of a schedule's peaks that are seen
_SIGNAL_TO_NOISE = np.geomspace(1, 1000, 7)[:, None]  # that a harmonic may have


def is_usual(period: int) -> bool:
    return period in _CALENDAR


def log_prior(period: int) -> float:
    """Against no season. The calendar's periods are far likelier than others."""
    if period == 1 or is_usual(period):
        return -2.0 * (period > 1)
    return -3 - 1.5 * np.log(period) if period <= _LONGEST_UNUSUAL else -np.inf


def likeliest(evidence: NDArray) -> list[int]:
    """The best of the calendar's periods, and the best of all, unless they are hopeless."""
    odds = evidence + np.array([log_prior(max(period, 1)) for period in range(len(evidence))])
    usual = np.where(np.isin(np.arange(len(odds)), _CALENDAR), odds, -np.inf)
    best = dict.fromkeys([int(usual.argmax()), int(odds.argmax()), int(evidence.argmax())])
    return [period for period in best if odds[period] > max(_HOPELESS, odds.max() / 3 - 5)]


def harmonics(errors: NDArray, pieces: NDArray, longest: int) -> NDArray:
    """The evidence in nats for each period up to `longest`, from nearly white `errors` with gaps.

    Each of the `pieces` has its own phase. A season is rough, and has about half of its harmonics,
    or it is smooth, and has only the first few.
    """
    errors = np.clip(errors - np.nanmean(errors), -4, 4)
    errors = np.nan_to_num(errors / (np.nanstd(errors) + 1e-300))
    parts = [_whitened(errors[slice(*piece)]) for piece in pieces]
    shrunk, found = _SIGNAL_TO_NOISE / (1 + _SIGNAL_TO_NOISE), np.full(max(longest, 1) + 1, -np.inf)
    for period in range(2, longest + 1):
        sums = [np.bincount(np.arange(len(part)) % period, part, period) for part in parts]
        powers = np.abs(np.fft.rfft(sums)[:, 1:]) ** 2 / np.diff(pieces)
        odds = shrunk * powers.sum(0) + len(parts) * np.log(1 - shrunk)
        mean_odds = scipy.special.logsumexp(odds, axis=0) - np.log(len(odds))
        present = np.array(np.broadcast_arrays(0.5, 0.8 / np.arange(1, len(mean_odds) + 1) ** 2))
        by_shape = np.logaddexp(np.log(1 - present), np.log(present) + mean_odds).sum(1)
        found[period] = np.logaddexp(*by_shape) - np.log(2)
    return found


def schedules(is_spike: NDArray, pieces: NDArray, longest: int) -> NDArray:
    """The same, that one phase nearly always has a spike, in the longest of the `pieces`."""
    is_spike, found = (
        is_spike[slice(*pieces[np.diff(pieces).argmax()])],
        np.full(max(longest, 1) + 1, -np.inf),
    )
    rate = (is_spike.sum() + 1) / (len(is_spike) + 2)
    odds = np.log(np.where(is_spike, _KEPT / rate, (1 - _KEPT) / (1 - rate)))
    for period in range(2, longest + 1):
        by_phase = np.bincount(np.arange(len(odds)) % period, odds)
        found[period] = by_phase.max() - np.log(period)
    return found


def _whitened(errors: NDArray) -> NDArray:
    """Less the broad peaks of their spectrum, which a resonance has. A season has lines."""
    spectrum, width = np.fft.rfft(errors), max(len(errors) // 40, 15)
    powers = np.abs(spectrum) ** 2 / len(errors)
    usual = scipy.ndimage.median_filter(powers, 2 * width + 1, mode="mirror") / np.log(2)
    return np.fft.irfft(spectrum / np.sqrt(np.maximum(usual, 1)), len(errors))
