"""`identify`: from measured records to their `Dynamics` in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jwnn._support.checks import checked_seed, require_count
from jwnn._support.errors import InputError, unknown
from jwnn._support.notes import note
from jwnn._support.parallel import Progress, stage
from jwnn.data.spikes import gate_for
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.folds import make_folds
from jwnn.identification.forecast_errors import ForecastErrors
from jwnn.identification.generations import try_structures
from jwnn.identification.members import select
from jwnn.identification.plans import MOST_HISTORY, Options, make_plan
from jwnn.identification.records import Records, prepare_records
from jwnn.identification.result import Dynamics
from jwnn.identification.structures import FORMS
from jwnn.identification.summary import PlantSummary

_MOST = {"max_history": MOST_HISTORY, "lags": 100, "input_lags": 100, "order": 20, "units": 200}


def identify(
    u: Any = None,
    y: Any = None,
    *,
    records: Sequence[Sequence[Any]] | None = None,
    dt: float | None = None,
    time: Any = None,
    max_history: int | None = None,
    form: str | None = None,
    lags: int | None = None,
    input_lags: int | None = None,
    order: int | None = None,
    delay: int | Sequence[int] | None = None,
    units: int | None = None,
    polynomial: bool | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Dynamics:
    """Find a model that simulates `y` from `u`, or that forecasts `y` if `u` is None.

    `records` is a list of `(u, y)` or `(u, y, time)`. NaN marks a gap. `max_history` is the most
    past samples that a simulation will be given: 50 and any long dead time, unless it is set.
    Whatever is None among `form` ("narx" or "state-space"), `lags` and `input_lags` (of a NARX
    model), `order` (of a state-space model), `delay`, `units` and `polynomial` is chosen on the
    free-run error of held-out blocks.
    """
    check_counts(
        max_history=max_history, lags=lags, input_lags=input_lags, order=order, units=units
    )
    if form is not None and form not in FORMS:
        raise unknown("form", form, FORMS)
    given = _as_records(u, y, time, records)
    data = prepare_records(given, dt)
    options = Options(form, lags, input_lags, order, _delays(delay, data), units, polynomial)
    plan, seed = make_plan(data, options, max_history), checked_seed(seed)
    note(*data.notes)

    data = data.after(plan.signals.lead)
    folds = make_folds(data, plan)
    found = try_structures(folds, plan, seed, stage(progress, 0, 0.7))
    chosen = select(found, stage(progress, 0.7, 0.95))
    ensemble, best = Ensemble.of_trials(chosen.members, plan.signals), chosen.members[0].structure

    gate = gate_for(np.where(data.live[:, None], data.y, np.nan))
    held = sum(
        int(np.sum(np.isfinite(data.measured).any(1) & data.live & ~fold.chosen)) for fold in folds
    )
    runs = "free runs" if plan.signals.inputs else f"forecasts 1 to {plan.horizon} steps ahead"
    summary = PlantSummary(
        inputs=tuple(data.inputs.labels),
        target=tuple(data.targets.labels),
        rows_used=data.rows_used,
        rows_skipped=data.rows_skipped,
        notes=data.notes,
        model=str(best),
        members=ensemble.members,
        form=best.form,
        order=best.order,
        input_lags=best.input_lags,
        delays=best.delays,
        units=best.units,
        dt=data.dt,
        history=ensemble.history,
        warmup=ensemble.reach,
        validation=f"{runs} on {held} samples, in {len(folds)} fold(s) of blocks",
        held_out_error=tuple((chosen.held_out_error * data.scaling.y_spread).tolist()),
        linear_error=tuple((chosen.linear_error * data.scaling.y_spread).tolist()),
        outliers=tuple(data.spikes.sum(0).tolist()),
    )
    time_label = getattr(given[0][2], "name", None)
    return Dynamics(
        inputs=data.inputs,
        summary=summary,
        targets=data.targets,
        scaling=data.scaling,
        ensemble=ensemble,
        forecast_errors=ForecastErrors.fit(ensemble, data, gate, chosen.optimism),
        gate=gate,
        input_range=np.quantile(data.u[data.live], [0, 1], axis=0),
        output_range=np.quantile(data.y[data.live], [0, 1], axis=0),
        output_shape=data.output_shape,
        time_label=time_label if isinstance(time_label, str) else None,
        sample=data.sample(),
    )


def check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if count is not None:
            require_count(name, count, least=int(name != "units"), most=_MOST[name])


def _as_records(u: Any, y: Any, time: Any, records: Any) -> list[tuple[Any, Any, Any]]:
    if records is None:
        if y is None:
            raise InputError("There is no y. For a plain series, call identify(None, y).")
        return [(u, y, time)]
    if not (u is None and y is None and time is None):
        raise InputError("Give either u, y and time, or records, but not both.")
    records = list(records)
    if not records or any(not isinstance(r, tuple | list) or len(r) not in (2, 3) for r in records):
        raise InputError("records must be a list of (u, y) or (u, y, time), at least one.")
    return [(record[0], record[1], record[2] if len(record) > 2 else None) for record in records]


def _delays(delay: Any, data: Records) -> tuple[int, ...] | None:
    inputs = data.inputs.used
    if delay is None:
        return None
    delays = list(delay) if np.ndim(delay) else [delay]
    if not inputs or len(delays) not in (1, len(inputs)):
        raise InputError(f"There are {len(delays)} delay(s) for {len(inputs)} input(s).")
    for one in delays:
        require_count("delay", one, least=0, most=_MOST["max_history"])
    widths = [len(column.features) for column in inputs]
    return tuple(np.repeat(np.broadcast_to(delays, len(inputs)), widths).tolist())
