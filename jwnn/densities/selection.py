"""Growing mixtures of each kernel unit by unit, and weighing them by an information criterion."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.densities.bins import Bins
from jwnn.densities.mixtures import KernelMixture, background, fit_mixture
from jwnn.densities.skews import Skew
from jwnn.wavelets.kernels import Gaussian, Kernel

MOST_UNITS = 30
_PATIENCE = 2  # sizes tried beyond the best one
_CUT_PENALTY = 5.5  # in nats: a distribution is taken to end abruptly only on good evidence
_BOUNDED_PENALTY = 3.0  # the same, for a kernel without tails
_TEMPERATURE = 3.0  # above 1, runners-up count for more, which smooths out each one's accidents
_LEAST_SHARE = 0.03  # of the best one's weight


class _Candidate(NamedTuple):
    criterion: float
    mixture: KernelMixture


def choose_mixtures(
    bins: Bins, kernels: Sequence[Kernel], skew: Skew, most_units: int = MOST_UNITS
) -> tuple[list[KernelMixture], NDArray]:
    """The mixtures that explain the counts best for their size, best first, and a share for each.

    The criterion is Hannan and Quinn's: −ln L + ln ln n for each parameter.
    """
    found: list[_Candidate] = []
    for kernel, bend in product(kernels, dict.fromkeys([Skew(0.0), skew])):
        first = KernelMixture(kernel, _unit(kernel, bins.counts.sum(), 0, 1), skew=bend)
        for candidates in islice(_grow(first, bins), most_units):
            found += candidates
            best = min(found, key=_criterion).mixture
            if len(candidates[0].mixture.units) >= len(best.units) + _PATIENCE:
                break
    found.sort(key=_criterion)
    weights = np.exp([(found[0].criterion - other.criterion) / _TEMPERATURE for other in found])
    weights = weights[weights >= _LEAST_SHARE]
    return [candidate.mixture for candidate in found[: len(weights)]], weights / weights.sum()


def _grow(first: KernelMixture, bins: Bins) -> Iterator[list[_Candidate]]:
    """For each size in turn, the best mixture, and its variants with an end cut or restored."""
    starts = [first]
    while True:
        candidates = [min((_fit(start, bins) for start in starts), key=_criterion)]
        for end in (0, 1):
            best = min(candidates, key=_criterion).mixture
            cut = best.cut[0] != (end == 0), best.cut[1] != (end == 1)
            candidates.append(_fit(best._replace(cut=cut), bins))
        yield candidates
        best = min(candidates, key=_criterion).mixture
        starts = [_with_new_unit(best, bins), _with_split_unit(best, bins)]


def _fit(start: KernelMixture, bins: Bins) -> _Candidate:
    mixture, cost = fit_mixture(start, bins)
    cost += (mixture.units.size + bool(mixture.skew.amount)) * max(
        1, np.log(np.log(bins.counts.sum()))
    )
    cost += _CUT_PENALTY * sum(mixture.cut)
    return _Candidate(cost + _BOUNDED_PENALTY * (not isinstance(mixture.kernel, Gaussian)), mixture)


def _with_new_unit(mixture: KernelMixture, bins: Bins) -> KernelMixture:
    """One more unit, on the run of bins whose count is the most surprising excess."""
    expected = mixture.unit_counts(bins.edges).sum(0) + background(bins)
    first, last = np.triu_indices(len(bins.edges), 1)
    totals = np.cumsum(np.pad([bins.counts, expected], ((0, 0), (1, 0))), axis=1)
    seen, due = np.maximum(totals[:, last] - totals[:, first], 1e-9)
    run = np.argmax(np.where(seen > due, seen * np.log(seen / due) - seen + due, 0))
    low, high = mixture.skew(bins.edges[[first[run], last[run]]])
    new = _unit(mixture.kernel, max(seen[run] - due[run], 1), (low + high) / 2, (high - low) / 3)
    return mixture._replace(units=np.concatenate([mixture.units, new]))


def _with_split_unit(mixture: KernelMixture, bins: Bins) -> KernelMixture:
    """The unit that covers the most misfit, as two side by side."""
    shares = mixture.unit_counts(bins.edges)
    expected = shares.sum(0) + background(bins)
    misfit = 4 * (np.sqrt(bins.counts) - np.sqrt(abs(expected))) ** 2 - 1
    worst = np.argmax(shares / expected @ misfit)
    unit = mixture.units[worst]
    shift = 0.6 * np.exp(mixture.log_widths[worst]) * mixture.kernel.breadth
    halves = unit + np.array([[-0.7, -shift, -0.35], [-0.7, shift, -0.35]])
    return mixture._replace(units=np.concatenate([np.delete(mixture.units, worst, 0), halves]))


def _unit(kernel: Kernel, count: float, centre: float, deviation: float) -> NDArray:
    area = kernel.integral(np.array(kernel.reach))
    return np.array([[np.log(count / area), centre, np.log(deviation / kernel.breadth)]])


def _criterion(candidate: _Candidate) -> float:
    return candidate.criterion
