"""Blocks of time to hold out, and the segments that candidates train and are judged on."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jwnn.data.lags import age
from jwnn.identification.plans import Plan
from jwnn.identification.records import Records
from jwnn.identification.segments import ALL, cut, needed
from jwnn.identification.trials import SegmentSet

_JUDGED_CELLS = 20_000
_SEARCH_CELLS = 8192


class Fold(NamedTuple):
    plan: Plan
    chosen: NDArray  # the samples to train on
    training: SegmentSet
    judging: SegmentSet

    def lengthened(self, steps: int, cells: int) -> Self:
        """With more to train on. There, a program of each candidate's own size pays for itself."""
        plan = self.plan._replace(capacities=())
        segments = training_segments(self.records, plan, self.chosen, steps, cells)
        return self._replace(plan=plan, training=segments)

    def replanned(self, plan: Plan) -> Self:
        segments = _search_segments(self.records, plan, self.chosen)
        return self._replace(plan=plan, training=segments)

    @property
    def records(self) -> Records:
        return self.training.cut.records


def make_folds(records: Records, plan: Plan) -> list[Fold]:
    """Four folds for a short record, and fewer as it grows or has more outputs."""
    blocks, held = (4, [[0], [1], [2], [3]]) if plan.is_short else (5, [[1], [4]])
    blocks, held = (10, [[4, 9]]) if plan.is_long else (blocks, held)
    block = (np.cumsum(records.live) - 1) * blocks // plan.samples
    masks = [np.isin(block, own) & records.live for own in held]
    warmup, ready = plan.signals.warmup, age(records.live) > plan.signals.warmup
    ready &= np.isfinite(records.measured).any(1)
    masks = [mask for mask in masks if (mask & ready).sum() > 1]

    # A held-out block is run from a warm-up in the samples just before it.
    judged = [
        (np.convolve(mask, np.ones(warmup + 1))[warmup:] > 0) & records.live for mask in masks
    ]
    steps = warmup + min(plan.samples // blocks + 1, plan.usual_run, _JUDGED_CELLS // 2)
    count = max(needed(mask, steps, warmup) for mask in judged)
    if plan.horizon != ALL:
        steps, count = warmup + plan.horizon, max(int(mask.sum()) for mask in masks)
    count = min(count, max(2, 2 * _JUDGED_CELLS // steps))
    return [
        Fold(
            plan,
            ~mask,
            _search_segments(records, plan, ~mask),
            SegmentSet(cut(records, run, count, steps, warmup), plan.signals, plan.capacities),
        )
        for mask, run in zip(masks, judged, strict=True)
    ]


def training_segments(
    records: Records, plan: Plan, chosen: NDArray, steps: int, cells: int
) -> SegmentSet:
    """Segments of up to `steps`, with up to `cells` samples. Its shape ignores `chosen`."""
    warmup = plan.signals.warmup
    steps = max(min(steps, plan.usual_run), 3 * warmup)
    count = needed(records.live, steps, warmup)
    count *= 1 if plan.horizon == ALL else 3  # so that forecasts start from more samples
    segments = cut(records, chosen, max(1, min(count, cells // steps)), steps, warmup)
    return SegmentSet(segments, plan.signals, plan.capacities, plan.persistence)


def _search_segments(records: Records, plan: Plan, chosen: NDArray) -> SegmentSet:
    steps = plan.steps(lasting=4) if plan.is_long else min(256, plan.samples // 3)
    return training_segments(records, plan, chosen, steps, max(_SEARCH_CELLS, 6 * steps))
