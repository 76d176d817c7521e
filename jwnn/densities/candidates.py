"""A density's candidates: mixtures of each kernel, grown unit by unit, and what they score."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn.densities.bins import Bins
from jwnn.densities.mixtures import KernelMixture, background, fit_mixture
from jwnn.densities.skews import Skew
from jwnn.selection.search import Pool, Slot, search
from jwnn.selection.stacking import stack
from jwnn.wavelets.kernels import Gaussian, Kernel

MOST_UNITS = 30
_PATIENCE = 2  # sizes tried beyond the best one
_CUT_PENALTY = 5.5  # in nats: a distribution is taken to end abruptly only on good evidence
_BOUNDED_PENALTY = 3.0  # the same, for a kernel without tails
_NEAR_TIE = 5.5  # in nats: averaging such runners-up smooths out each one's accidents
_MOST_MEMBERS = 24


class _Entry(NamedTuple):
    mixture: KernelMixture
    score: float = np.inf


class _Trials(NamedTuple):
    """No samples are held out. A mixture scores Hannan and Quinn's criterion on all of them:
    −ln L, and ln ln n for each parameter."""

    bins: Bins
    fold_count: int = 1
    threads: int = 1

    def begin(self, candidate: KernelMixture, slot: Slot, earlier: Sequence[_Entry]) -> _Entry:
        return _Entry(candidate)

    def train(self, entry: _Entry, slot: Slot, rounds: int) -> _Entry:
        mixture, cost = fit_mixture(entry.mixture, self.bins)
        parameters = mixture.units.size + bool(mixture.skew.amount)
        cost += parameters * max(1, np.log(np.log(self.bins.counts.sum())))
        cost += _CUT_PENALTY * sum(mixture.cut)
        cost += _BOUNDED_PENALTY * (not isinstance(mixture.kernel, Gaussian))
        return _Entry(mixture, cost)


def choose_mixtures(
    bins: Bins, kernels: Sequence[Kernel], skew: Skew, most_units: int = MOST_UNITS
) -> list[KernelMixture]:
    """The mixtures that explain the counts best for their size, best first."""
    table = [
        KernelMixture(kernel, _unit(kernel, bins.counts.sum(), 0, 1), skew=bend)
        for kernel, bend in product(kernels, dict.fromkeys([Skew(0.0), skew]))
    ]
    (entries,) = search(_Trials(bins), table, [1], partial(_successors, bins, most_units))
    least = min(entry.score for entry in entries)

    def error(chosen: list[_Entry]) -> float:
        excess = np.mean([entry.score for entry in chosen]) - least
        return 2 ** min(excess / _NEAR_TIE, 100)

    # With no samples held out, there is nothing to pick members on but their own criterion.
    return [entry.mixture for entry in stack(entries, error, _MOST_MEMBERS, _MOST_MEMBERS)]


def _successors(
    bins: Bins, most_units: int, pool: Pool[_Entry], generation: int
) -> list[KernelMixture]:
    """The best of each kernel and skew in turn has each end cut or restored, and gains a unit."""
    ranked = [entry.mixture for entry in sorted(pool[0], key=lambda entry: entry.score)]
    size = max(len(mixture.units) for mixture in ranked)
    leaders = {
        (one.kernel, one.skew): one for one in ranked[::-1] if len(one.units) == size
    }.values()
    if turn := generation % 3:
        return [
            one._replace(cut=(one.cut[0] != (turn == 1), one.cut[1] != (turn == 2)))
            for one in leaders
        ]
    if size >= min(most_units, len(ranked[0].units) + _PATIENCE):
        return []
    return [grow(one, bins) for one in leaders for grow in (_with_new_unit, _with_split_unit)]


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
    excess = 4 * (np.sqrt(bins.counts) - np.sqrt(abs(expected))) ** 2 - 1
    worst = np.argmax(shares / expected @ excess)
    unit = mixture.units[worst]
    shift = 0.6 * np.exp(mixture.log_widths[worst]) * mixture.kernel.breadth
    halves = unit + np.array([[-0.7, -shift, -0.35], [-0.7, shift, -0.35]])
    return mixture._replace(units=np.concatenate([np.delete(mixture.units, worst, 0), halves]))


def _unit(kernel: Kernel, count: float, centre: float, deviation: float) -> NDArray:
    area = kernel.integral(np.array(kernel.reach))
    return np.array([[np.log(count / area), centre, np.log(deviation / kernel.breadth)]])
