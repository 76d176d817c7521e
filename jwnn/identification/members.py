"""From the search's candidates to the members of a plant, trained on all the samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, in_parallel, stage
from jwnn.identification.ensemble import interquartile_mean
from jwnn.identification.entries import Entry
from jwnn.identification.folds import Fold, training_segments
from jwnn.identification.generations import Found
from jwnn.identification.plans import Plan
from jwnn.identification.scoring import error, squared_errors
from jwnn.identification.settling import FINE, Outcome
from jwnn.identification.thinning import fewest
from jwnn.identification.trials import SegmentSet, Trial
from jwnn.selection.stacking import stack

_MEMBERS = 16
_FINALISTS = 6
_MOST_CELLS = 2**16
_CLEARLY = 0.97  # of the simpler model's error


class Selection(NamedTuple):
    members: list[Trial]
    predictions: list[NDArray]  # for each fold's held-out segments
    held_out_error: NDArray  # each output's RMSE
    linear_error: NDArray
    optimism: NDArray  # how much larger held-out errors are than those on samples trained on
    drifts: bool  # whether it integrates, so that its errors add up


def select(found: Found, progress: Progress | None) -> Selection:
    folds, line, pool = found
    records, plan = folds[0].records, folds[0].plan
    shape = folds[0].training.cut.samples.shape
    steps, cells = shape[1], shape[0] * shape[1]
    if plan.is_long:  # slow errors show only in long runs, which were too costly for the search
        steps, cells = plan.steps(lasting=16), _MOST_CELLS
        fold = folds[0].lengthened(steps, cells)
        leaders = line + pool[0][:_FINALISTS]
        finalists = [one._replace(trial=one.trial._replace(state=None)) for one in leaders]
        entries = in_parallel(lambda one: one.trained(fold, 3), finalists, stage(progress, 0, 0.7))
        plan, pool = fold.plan, [entries[1:]]
        line = entries[:1] if np.isfinite(entries[0].error) else line

    pool = [[entry for entry in entries if np.isfinite(entry.error)] for entries in pool]
    teams, predictions = [[entry] for entry in line], [entry.predicted for entry in line]
    linear_error = _rmse(folds, predictions)
    if all(pool):
        blind = [_blind_prediction(*pair) for pair in zip(folds, pool, strict=True)]
        best = [_team(*pair) for pair in zip(folds, pool, strict=True)]
        # Errors on the samples that chose a team flatter it, and blind ones are from half the data.
        likely = np.sqrt(
            pooled_error(folds, blind) * pooled_error(folds, list(map(_jointly, best)))
        )
        wanted = plan.options.units or plan.options.polynomial
        ratio = likely * _unrest(best) / pooled_error(folds, predictions) / _unrest(teams)
        chance = (plan.horizon / (2 * plan.samples)) ** 0.5
        if not (wanted or plan.signals.inputs) and abs(np.log(ratio)) < chance:
            # Forecasts that tie are better combined. A plant that is linear is better left so.
            teams = [networks[:2] + 2 * own for networks, own in zip(best, teams, strict=True)]
            predictions = [(a + b) / 2 for a, b in zip(blind, predictions, strict=True)]
        elif wanted or ratio < _CLEARLY:
            teams, predictions = best, blind
    members = [entry.trial._replace(state=None) for team in teams for entry in team]
    if plan.is_long:  # and a drift only in the longest
        steps = plan.steps(lasting=64) if steps > 512 else steps
    everything = training_segments(records, plan, records.live, steps, cells)

    def finish(trial: Trial) -> tuple[float, Trial]:
        """A member stays as it was if more training would make it diverge, or stop it settling."""
        trained = trial.trained(everything, 6 if plan.is_long else 3, plan.horizon)
        versions = [trial] if trained.diverged else [trained, trial]
        entries = (_on(everything, own, plan) for own in versions)
        first = next(entries)
        best = first if first.unrest == 1 else min([first, *entries], key=lambda one: one.score)
        return best.score, best.trial

    finished = sorted(in_parallel(finish, members, stage(progress, 0.7, 1)), key=lambda one: one[0])
    # Restarts of a linear model agree. A network that cannot fit the rest was only lucky.
    usual = np.median([own for own, _ in finished])
    members = [trial for own, trial in finished if own <= (3 if plan.is_long else 1.5) * usual]
    members = members if any(one.structure.channels for one in members) else members[:1]
    members = fewest(members, everything, plan.horizon)

    def on_held_out(fold: Fold) -> NDArray:
        return interquartile_mean(np.array([trial.run(fold.judging)[1] for trial in members]))

    optimism = _large(folds, predictions) / _large(folds, in_parallel(on_held_out, folds))
    held = in_parallel(lambda one: one.held(everything), members if plan.signals.inputs else [])
    drifts = 2 * held.count(Outcome.RAMPS) > len(members)
    errors = _rmse(folds, predictions), linear_error
    return Selection(members, predictions, *errors, np.maximum(optimism, 1), drifts)


def _on(segments: SegmentSet, trial: Trial, plan: Plan) -> Entry:
    found = error(segments, trial.run(segments, plan.horizon)[1])
    entry = Entry(trial, trial, error=found).probed(segments, plan, FINE)
    return entry._replace(score=found * entry.unrest)


def _team(fold: Fold, entries: list[Entry], share: NDArray | float = 1.0) -> list[Entry]:
    """The best few. Where the samples tell them apart, more must clearly beat fewer."""

    def together(team: list[Entry]) -> float:
        penalty = np.mean([entry.score / entry.error for entry in team])
        return error(fold.judging, _jointly(team), share) * penalty

    if not fold.plan.is_long:
        return stack(entries, together, size=_MEMBERS // 4, ranked=_MEMBERS // 4)
    if fold.plan.standard_error > 0.1 or not fold.plan.signals.inputs:
        return stack(entries, together, size=5, ranked=5)
    return stack(entries, together, least_gain=1 - _CLEARLY)


def _blind_prediction(fold: Fold, entries: list[Entry]) -> NDArray:
    """Each half of the held-out samples, by the team that the other half would choose."""
    samples = fold.judging.cut.samples
    warmup = fold.plan.signals.warmup
    early = (samples <= np.median(samples[:, warmup:]))[..., None]
    by_early, by_late = (
        _jointly(_team(fold, entries, half[:, warmup:])) for half in (early, ~early)
    )
    return np.where(early, by_late, by_early)


def _unrest(teams: list[list[Entry]]) -> float:
    return float(np.mean([entry.unrest for team in teams for entry in team]))


def _jointly(team: list[Entry]) -> NDArray:
    return interquartile_mean(np.array([entry.predicted for entry in team]))


def pooled_error(folds: list[Fold], predictions: list[NDArray]) -> float:
    pairs = zip(folds, predictions, strict=True)
    return float(np.exp(np.mean([np.log(error(fold.judging, own)) for fold, own in pairs])))


def _rmse(folds: list[Fold], predictions: list[NDArray]) -> NDArray:
    squares, weights = _pooled(folds, predictions)
    return np.sqrt(np.average(squares, (0, 1), weights + 1e-300))


def _large(folds: list[Fold], predictions: list[NDArray]) -> NDArray:
    """The size of error that each output's band must reach to."""
    squares, weights = _pooled(folds, predictions)
    return np.nanquantile(np.where(weights > 0, squares, np.nan), 0.93, axis=(0, 1)) ** 0.5


def _pooled(folds: list[Fold], predictions: list[NDArray]) -> Iterator[NDArray]:
    pairs = (squared_errors(f.judging, own) for f, own in zip(folds, predictions, strict=True))
    return map(np.concatenate, zip(*pairs, strict=True))
