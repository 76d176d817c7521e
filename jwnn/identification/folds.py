"""Blocks of time to hold out, candidates trained without them, and their free-run errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from jwnn.data.lags import age
from jwnn.identification import realisation
from jwnn.identification.plans import Plan
from jwnn.identification.records import Records
from jwnn.identification.segments import ALL, cut, needed
from jwnn.identification.structures import NARX, Structure, extended, starting
from jwnn.identification.trials import Course, Trial

_WORST = 5.0  # an error beyond this many spreads is no worse
_JUDGED_CELLS = 20_000
_SEARCH_CELLS = 8192


class Entry(NamedTuple):
    """A trial with its predictions for the held-out segments, and their error."""

    trial: Trial
    predicted: NDArray
    error: float
    score: float  # the error, raised for size as far as chance could have lowered it


@dataclass(frozen=True)
class Fold:
    plan: Plan
    chosen: NDArray  # the samples to train on
    training: Course
    judging: Course
    _lines: dict[Structure, Trial] = field(default_factory=dict)

    def lengthened(self, steps: int, cells: int) -> Self:
        """With more to train on. There, a program of each candidate's own size pays for itself."""
        plan = self.plan._replace(capacities=())
        course = training_course(self.records, plan, self.chosen, steps, cells)
        return type(self)(plan, self.chosen, course, self.judging)

    def replanned(self, plan: Plan) -> Self:
        course = _search_course(self.records, plan, self.chosen)
        return replace(self, plan=plan, training=course)

    @property
    def records(self) -> Records:
        return self.training.segments.records

    def begin(self, structure: Structure, seed: list[int], earlier: Sequence[Entry] = ()) -> Trial:
        """A new candidate, ready to be trained on free runs.

        A structure not yet tried builds on the best of the `earlier` ones that it extends.
        """
        rng = np.random.default_rng(seed)
        parents = [one for one in earlier if structure.extends(one.trial.structure)]
        parent = min(parents, key=lambda one: one.error, default=None)
        untried = all(one.trial.structure != structure for one in earlier)
        if untried and parent and not parent.trial.diverged:
            return Trial(structure, extended(parent.trial.params, structure, rng))
        if structure.form == NARX:
            lags = structure.order, structure.input_lags, structure.delays
            system = realisation.autoregression(self.records, self.chosen, *lags)
            trial = Trial(structure, starting(structure, system, rng))
            # One step ahead first. Each longer run then starts where it does not diverge.
            for horizon in (0, 8, 40) if self.plan.horizon == ALL else (0, 0, 3):
                trial = trial.trained(self.training, 1, horizon)
            return trial
        line = self._line(structure._replace(channels=0, units=0, polynomial=False))
        if line.diverged or not structure.channels:
            return line._replace(structure=structure)
        return Trial(structure, starting(structure, line.as_system(self.training), rng))

    def entered(self, trial: Trial, rounds: int) -> Entry:
        trial = trial.trained(self.training, rounds, self.plan.horizon)
        if trial.diverged:
            return Entry(trial, np.zeros(0), np.inf, np.inf)
        predicted = trial.run(self.judging)[1]
        found = error(self.judging, predicted)
        return Entry(trial, predicted, found, found * self.plan.toll(trial.structure))

    def _line(self, structure: Structure) -> Trial:
        """A linear state-space model, trained from the best of a few subspace estimates."""

        def estimate(horizon: int, ridge: float) -> Trial:
            settings = structure.order, structure.delays, min(horizon, longest), ridge
            system = realisation.subspace(self.records, self.chosen, *settings)
            return Trial(structure, starting(structure, system, np.random.default_rng(0)))

        if structure not in self._lines:
            order, longest = structure.order, max(structure.order, self.plan.usual_run // 8)
            starts = estimate(order + 1, 1e-12), estimate(order + 8, 1e-12), estimate(10, 1e-3)
            best = min(starts, key=lambda one: error(self.training, one.run(self.training)[1]))
            self._lines[structure] = best.trained(self.training, 2)
        return self._lines[structure]


def make_folds(records: Records, plan: Plan) -> list[Fold]:
    """Four folds for a short record, and fewer as it grows."""
    blocks, held = (4, [[0], [1], [2], [3]]) if plan.samples < 1600 else (5, [[1], [4]])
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
            _search_course(records, plan, ~mask),
            Course(cut(records, run, count, steps, warmup), plan.signals, plan.capacities),
        )
        for mask, run in zip(masks, judged, strict=True)
    ]


def training_course(
    records: Records, plan: Plan, chosen: NDArray, steps: int, cells: int
) -> Course:
    """Segments of up to `steps`, with up to `cells` samples. Its shape ignores `chosen`."""
    warmup = plan.signals.warmup
    steps = max(min(steps, plan.usual_run), 3 * warmup)
    count = needed(records.live, steps, warmup)
    count *= 1 if plan.horizon == ALL else 3  # so that forecasts start from more samples
    segments = cut(records, chosen, max(1, min(count, cells // steps)), steps, warmup)
    return Course(segments, plan.signals, plan.capacities, plan.persistence)


def _search_course(records: Records, plan: Plan, chosen: NDArray) -> Course:
    steps = plan.steps(lasting=4) if plan.is_long else min(256, plan.samples // 3)
    return training_course(records, plan, chosen, steps, max(_SEARCH_CELLS, 6 * steps))


def squared_errors(course: Course, predicted: NDArray) -> tuple[NDArray, NDArray]:
    """With their weights, each (segments, steps after the warm-up, outputs)."""
    segments = course.segments
    errors = np.nan_to_num(predicted - segments.targets().reshape(predicted.shape), nan=_WORST)
    weights = segments.weights(segments.warmup).reshape(predicted.shape)
    free = slice(segments.warmup, None)
    sizes, weights = np.clip(np.abs(errors), 1e-9, _WORST)[:, free], weights[:, free]
    if course.signals.inputs and weights.any():
        # One spike that the screen let through would outweigh all that a good plant gets wrong.
        nearby = scipy.ndimage.median_filter(
            np.where(weights > 0, sizes, 0), (1, 7, 1), mode="mirror"
        )
        usual = np.quantile(sizes[weights > 0], 0.9)
        weights = weights * (sizes < 30 * np.maximum(nearby, usual))
    return sizes**2, weights


def persistence(course: Course, predicted: NDArray) -> float:
    """For how many samples an error lasts: the sum of its squared autocorrelations."""
    segments = course.segments
    counted = segments.weights(segments.warmup).reshape(predicted.shape) > 0
    errors = np.nan_to_num(predicted - segments.targets().reshape(predicted.shape))
    errors = np.clip(errors, -_WORST, _WORST) * counted
    power = (np.abs(np.fft.fft(errors, 2 * errors.shape[1], axis=1)) ** 2).mean((0, 2)) + 1e-100
    return max(1.0, np.mean(power**2) / np.mean(power) ** 2 / (1 + 1 / len(errors)))


def error(course: Course, predicted: NDArray, share: NDArray | float = 1.0) -> float:
    """The geometric mean of the RMSEs of each output and, for a series, of each horizon."""
    squares, weights = squared_errors(course, predicted)
    weights = weights * share + 1e-300
    logs = np.log(np.average(squares, (0, 1) if course.signals.inputs else 0, weights))
    if not course.signals.inputs:  # far horizons are much alike, and would outvote the near ones
        logs = np.average(logs, axis=0, weights=1 / np.arange(1, len(logs) + 1))
    return float(np.exp(logs.mean() / 2))
