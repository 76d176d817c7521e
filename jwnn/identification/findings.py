"""The two ways to a model: the search among plants, and a series' structural model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import Progress, stage
from jwnn.data.lags import runs
from jwnn.identification.batches import roll, start
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.excitation import is_weak, with_rest
from jwnn.identification.folds import Fold, make_folds
from jwnn.identification.forecast_errors import ForecastErrors
from jwnn.identification.generations import try_structures
from jwnn.identification.members import Selection, pooled_error, select
from jwnn.identification.plans import SERIES_HORIZON, Options, make_plan
from jwnn.identification.records import Records
from jwnn.identification.seasons.series import Seasonal, described


class Findings(NamedTuple):
    records: Records  # without their spikes
    ensemble: Ensemble
    forecast_errors: ForecastErrors
    figures: dict[str, Any]  # for the summary


def from_search(
    data: Records,
    options: Options,
    max_history: int | None,
    seed: int,
    progress: Progress | None,
    seasonal: Seasonal | None,
) -> Findings:
    """Or from the `seasonal` model, if that forecasts the held-out samples as well."""
    data = with_rest(data) if is_weak(data) else data
    plan = make_plan(data, options, max_history)
    data = data.after(plan.signals.lead)
    folds = make_folds(data, plan)
    found = try_structures(folds, plan, seed, stage(progress, 0, 0.7))
    chosen = select(found, stage(progress, 0.7, 0.95))
    if seasonal and not _beats(chosen, seasonal, folds):
        return from_seasonal(seasonal)

    ensemble, best = Ensemble.of_trials(chosen.members, plan.signals), chosen.members[0].structure
    measured = np.isfinite(data.measured).any(1) & data.live
    held = min(sum(int(np.sum(measured & ~fold.chosen)) for fold in folds), data.rows_used)
    kind = "free runs" if plan.signals.inputs else f"forecasts 1 to {plan.horizon} steps ahead"
    figures = {
        "model": str(best),
        **{
            name: getattr(best, name) for name in ("form", "order", "input_lags", "delays", "units")
        },
        "validation": f"{kind} on {held} samples, in {len(folds)} fold(s) of blocks",
        "held_out_error": tuple((chosen.held_out_error * data.scaling.y_spread).tolist()),
        "linear_error": tuple((chosen.linear_error * data.scaling.y_spread).tolist()),
    }
    errors = ForecastErrors.fit(ensemble, data, chosen.optimism)
    return Findings(data, ensemble, errors.drifting() if chosen.drifts else errors, figures)


def from_seasonal(seasonal: Seasonal) -> Findings:
    data, ensemble, forecast_errors, _ = seasonal
    pieces, model = runs(data.live), ensemble.structural
    assert model is not None
    first, stop = pieces[np.diff(pieces).argmax()]
    origins = np.arange(min(first + ensemble.history, stop - 1), stop)[-ensemble.warmup :]
    later = np.pad(data.measured[:stop], ((0, SERIES_HORIZON), (0, 0)), constant_values=np.nan)
    errors = later[origins[:, None] + np.arange(SERIES_HORIZON)] - _forecasts(seasonal, origins)
    figures = {
        "model": described(ensemble.groups[0]),
        "form": "structural",
        "order": model.order,
        "input_lags": 0,
        "delays": (),
        "units": 0,
        "season": model.season,
        "validation": f"forecasts 1 to {SERIES_HORIZON} steps ahead, from {len(origins)} samples",
        "held_out_error": tuple(
            (np.nanmean(errors**2, (0, 1)) ** 0.5 * data.scaling.y_spread).tolist()
        ),
        "linear_error": None,
    }
    return Findings(data, ensemble, forecast_errors, figures)


def _beats(chosen: Selection, seasonal: Seasonal, folds: list[Fold]) -> bool:
    """On the samples that the structural model keeps, so that erasing peaks gains nothing."""
    old, new = folds[0].records.scaling, seasonal.records.scaling

    def with_kept(fold: Fold) -> Fold:
        cut = fold.judging.cut._replace(records=seasonal.records)
        return fold._replace(judging=fold.judging._replace(cut=cut))

    def forecasts(fold: Fold) -> NDArray:
        cut = fold.judging.cut
        found = _forecasts(seasonal, cut.samples[:, 0] + cut.warmup)
        return np.pad(found, ((0, 0), (cut.warmup, 0), (0, 0)))

    searched = [new.standard_y(old.user_y(own)) for own in chosen.predictions]
    folds = list(map(with_kept, folds))
    return pooled_error(folds, searched) < pooled_error(folds, list(map(forecasts, folds)))


def _forecasts(seasonal: Seasonal, origins: NDArray) -> NDArray:
    """(origins, steps, outputs), each from the samples before it in its own run."""
    data, ensemble = seasonal[:2]
    states = np.zeros((len(origins), sum(ensemble.sizes)))
    for first, stop in runs(data.live):
        if (own := (first < origins) & (origins <= stop)).any():
            past = data.u[first:stop], data.measured[first:stop]
            states[own] = start(ensemble, *past, origins[own] - first, data.gate).states
    return roll(ensemble, states, np.zeros((len(origins), SERIES_HORIZON, 0)))[1]
