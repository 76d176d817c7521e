"""`identify`: from measured records to their `Dynamics` in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jwnn._support.checks import checked_seed, require_count
from jwnn._support.errors import InputError, unknown
from jwnn._support.notes import note
from jwnn._support.parallel import Progress
from jwnn.data.lags import runs
from jwnn.identification.excitation import shortcomings
from jwnn.identification.findings import from_search, from_seasonal
from jwnn.identification.plans import MOST_HISTORY, Options
from jwnn.identification.records import Records, prepare_records
from jwnn.identification.result import Dynamics
from jwnn.identification.seasons.periods import LONGEST
from jwnn.identification.seasons.series import fit_seasonal
from jwnn.identification.structures import FORMS
from jwnn.identification.summary import PlantSummary
from jwnn.models.feedback.structural import Structural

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
    season: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Dynamics:
    """Find a model that simulates `y` from `u`, or that forecasts `y` if `u` is None.

    `records` is a list of `(u, y)` or `(u, y, time)`. NaN marks a gap. `max_history` is the most
    past samples that a simulation will be given: 50 and any long dead time, unless it is set.
    Whatever is None among `form` ("narx" or "state-space"), `lags` and `input_lags` (of a NARX
    model), `order` (of a state-space model), `delay`, `units` and `polynomial` is chosen on the
    free-run error of held-out blocks. A series may also get a structural model, with a trend and
    a season. That is found, or `season` gives it in samples: 1 for none.
    """
    check_counts(
        max_history=max_history, lags=lags, input_lags=input_lags, order=order, units=units
    )
    if form is not None and form not in FORMS:
        raise unknown("form", form, FORMS)
    given = _as_records(u, y, time, records)
    data = prepare_records(given, dt)
    data = replace(data, notes=(*data.notes, *shortcomings(data)))
    options = Options(form, lags, input_lags, order, _delays(delay, data), units, polynomial)
    seed, is_open = checked_seed(seed), options == Options() and not data.inputs.used
    if season is not None:
        _check_season(season, data, is_open, max_history)
    note(*data.notes)
    seasonal = fit_seasonal(data, season, max_history or MOST_HISTORY) if is_open else None
    if seasonal and (season or not seasonal.is_challenged):
        found = from_seasonal(seasonal)
    else:
        found = from_search(data.screened(), options, max_history, seed, progress, seasonal)

    data, ensemble, time_label = found.records, found.ensemble, getattr(given[0][2], "name", None)
    summary = PlantSummary(
        inputs=tuple(data.inputs.labels),
        target=tuple(data.targets.labels),
        rows_used=data.rows_used,
        rows_skipped=data.rows_skipped,
        notes=data.notes,
        members=ensemble.members,
        dt=data.dt,
        calendar=data.calendar,
        history=ensemble.history,
        warmup=ensemble.reach,
        outliers=tuple(data.spikes.sum(0).tolist()),
        **found.figures,
    )
    lowest = np.nanmin(data.measured, axis=0) - data.scaling.standard_y(0.0)
    return Dynamics(
        inputs=data.inputs,
        summary=summary,
        targets=data.targets,
        scaling=data.scaling,
        ensemble=ensemble,
        forecast_errors=found.forecast_errors,
        gate=data.gate,
        input_range=np.quantile(data.u[data.live], [0, 1], axis=0),
        output_range=np.quantile(data.y[data.live], [0, 1], axis=0),
        output_shape=data.output_shape,
        time_label=time_label if isinstance(time_label, str) else None,
        sample=None if ensemble.structural else data.sample(),
        never_negative=() if data.inputs.used else tuple((lowest > -1e-9).tolist()),
    )


def check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if count is not None:
            require_count(name, count, least=int(name != "units"), most=_MOST[name])


def _check_season(season: int, data: Records, is_open: bool, max_history: int | None) -> None:
    require_count("season", season, most=LONGEST)
    if not is_open:
        raise InputError(
            "A season belongs to the structural model of a plain series, which takes no inputs, "
            "form, lags, order, units or polynomial."
        )
    longest = int(np.diff(runs(data.live)).max())
    if longest < 2 * season or (max_history or MOST_HISTORY) < Structural.with_season(season).order:
        raise InputError(
            f"A season of {season} needs {2 * season} samples in a row, of which there are "
            f"{longest}, and a max_history of at least {Structural.with_season(season).order}."
        )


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
