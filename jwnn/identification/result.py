"""A dynamic model that speaks the user's units."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array
from numpy.typing import NDArray

from jwnn._support.checks import require_count, require_level
from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.notes import note
from jwnn._support.trees import verify_shapes
from jwnn.data import sampling
from jwnn.data.columns import Columns
from jwnn.data.lags import age, interpolated
from jwnn.data.results import JobResult
from jwnn.data.sampling import on_grid
from jwnn.data.scaling import Scaling
from jwnn.data.stamps import Stamps
from jwnn.data.stamps import read as read_stamps
from jwnn.identification import linearizing
from jwnn.identification.batches import roll
from jwnn.identification.ensemble import Ensemble
from jwnn.identification.forecast_errors import MOST_STEPS, ForecastErrors
from jwnn.identification.linearizing import Linearization
from jwnn.identification.records import encode_inputs, find_live
from jwnn.identification.resting import Rest
from jwnn.identification.runner import Runner, beyond
from jwnn.identification.seasons.series import cleaned
from jwnn.identification.summary import PlantSummary
from jwnn.metrics import scores

_LASTING = 2  # samples after the first, for which no spike lasts
_UNSTABLE = "A simulation does not settle at this rest point: it is unstable, or very slow."
_NO_REST = (
    "The plant has no rest point at this input: it drifts or oscillates. The result describes the "
    "state that moves least, and its gains mean nothing."
)


class Band(NamedTuple):
    prediction: NDArray
    lower: NDArray
    upper: NDArray


class Dynamics(JobResult):
    """An ensemble of members with feedback, and the errors of its forecasts."""

    summary: PlantSummary
    targets: Columns
    scaling: Scaling
    ensemble: Ensemble
    forecast_errors: ForecastErrors
    gate: NDArray  # how far an output may jump before it counts as a spike, in standard units
    input_range: NDArray  # (2, inputs), of the training records, in standard units
    output_range: NDArray
    output_shape: tuple[int, ...] = static()
    time_label: str | None = static(default=None)
    sample: NDArray | None = None  # made-up rows like the training ones, to rehearse on
    never_negative: tuple[bool, ...] = static(default=())  # for each output of a series

    @property
    def dt(self) -> float | None:
        return self.summary.dt

    @property
    def calendar(self) -> str:
        return self.summary.calendar

    def time_after(self, time: Any, steps: int) -> Any:
        """The stamps of a forecast of `steps`, from the stamps of its past."""
        stamps = read_stamps(time, self.calendar, self.dt)
        if not np.isfinite(stamps.seconds).any():
            raise InputError("No row has a time stamp.")
        note(*filter(None, [stamps.doubt]))
        calendar = self._calendar_for(stamps)
        return sampling.following(stamps, calendar, self.dt, _checked_steps(steps)).values()

    def simulate(
        self, u: Any, y_start: Any = None, level: float | None = None, time: Any = None
    ) -> Any:
        """The free-run output for all of `u`, given the first few outputs, or from rest.

        The first rows are `y_start` itself. Rows that depend on a missing input are NaN.
        """
        if not self.inputs.used:
            raise InputError("This model is of a plain series, with no input; use forecast.")
        u, y_start = self._standard_u(u, None), self._standard_y(y_start)
        if len(y_start) > len(u) or not len(u):
            raise InputError(f"y_start has {len(y_start)} rows, but u has only {len(u)}.")
        rows = self._places(time, len(u))
        if 0 < len(y_start) < len(u) and rows[: len(y_start)].max() > rows[len(y_start) :].min():
            raise InputError("y_start must hold the earliest rows. Sort the rows by time.")
        u, y_start = on_grid(u, rows), _without_empty_end(on_grid(y_start, rows[: len(y_start)]))
        runner, later = self._runner, u[len(y_start) :]
        state = (
            runner.started(u, y_start).states if len(y_start) else runner.at_rest(u[0]).state[None]
        )
        free = runner.free_run(state, later)
        doubt = np.zeros((len(u), free.shape[1]))
        if level is not None:
            doubt[len(y_start) :] = runner.extrapolated(state, later, free)
        # Without the forecast's correction, the first steps are no surer than later ones.
        horizons = np.arange(1 - len(y_start), len(free) + 1).clip(
            len(self.forecast_errors.carry) + 1
        )
        whole = np.vstack([interpolated(y_start), free])
        return self._result(whole[rows], horizons[rows], level, doubt[rows])

    def forecast(
        self,
        y_past: Any,
        steps: int | None = None,
        u_past: Any = None,
        u_future: Any = None,
        level: float | None = None,
        time: Any = None,
    ) -> Any:
        """The `steps` outputs after `y_past`. A plant also needs its past and future inputs."""
        past, y, _ = self._record(u_past, y_past, time, "u_past")
        future = self._standard_u(u_future, None, "u_future")
        steps = _checked_steps(len(future) if steps is None and self.inputs.used else steps)
        if self.inputs.used and len(future) < steps:
            raise InputError(f"u_future has {len(future)} rows, but {steps} steps are asked for.")
        u = np.concatenate([past, future[:steps] if self.inputs.used else np.zeros((steps, 0))])
        y = _without_empty_end(y)
        started = self._runner.started(u, y)
        free = self._runner.free_run(started.states, u[len(y) :])
        predicted = self.forecast_errors.corrected(free[None], started.errors)[0]
        doubt = np.zeros_like(free)
        if level is not None:
            doubt = self._runner.extrapolated(started.states, u[len(y) :], free)
        horizons = np.arange(len(free)) + 1
        found = self._result(predicted[-steps:], horizons[-steps:], level, doubt[-steps:])
        return self._floored(found, self._floors(y)[-1:])

    def predict(
        self, u: Any, y: Any, steps: int = 1, level: float | None = None, time: Any = None
    ) -> Any:
        """Each row of `y` as forecast `steps` samples before; NaN with too little history."""
        u, y, rows = self._record(u, y, time)
        predicted = self._runner.ahead(u, y, _checked_steps(steps))[rows]
        floors = self._floors(y)[np.maximum(rows - steps, 0)]
        return self._floored(self._result(predicted, np.full(len(rows), steps), level), floors)

    def replay(
        self, u: Any, y: Any, warmup: int | None = None, level: float = 0.95, time: Any = None
    ) -> Band:
        """What the model makes of a record: a free run, or for a series the next sample.

        It is NaN in the `warmup`, which is by default as long as the model can use.
        """
        if not self.inputs.used:
            return self.predict(u, y, 1, level, time)
        measured = self.targets.encode(y, "y")
        encode_inputs(self.inputs, u, len(measured))
        time = sampling.time_or_index(time, y)
        order = np.argsort(self._places(time, len(measured)), stable=True)
        if warmup is None:
            warmup = int(np.isfinite(measured[order]).any(1).argmax()) + self.summary.warmup
        require_count("warmup", warmup, least=0)
        y_start = np.full(measured.shape, np.nan)
        y_start[order[:warmup]] = measured[order[:warmup]]
        band = self.simulate(u, y_start, level, time)
        for part in band:
            part[order[:warmup]] = np.nan
        return band

    def score(self, u: Any, y: Any, warmup: int | None = None, time: Any = None) -> dict[str, Any]:
        """The rows that `replay` predicts, each output's errors, and its 95 % band's coverage."""
        measured = self.targets.encode(y, "y")
        band = np.reshape(self.replay(u, y, warmup, time=time), (3, *measured.shape))
        compared = np.isfinite(measured - band[0]).all(1)
        if not compared.any():
            raise InputError(
                f"None of the {len(measured)} rows has its outputs and lies after the warm-up, "
                "so there is nothing to score."
            )
        (predicted, lower, upper), measured = band[:, compared], measured[compared]
        covered = (lower <= measured) & (measured <= upper)
        figures = scores(measured, predicted, self.scaling.noise_floor * self.scaling.y_spread)
        return figures | {"coverage": covered.mean(0).tolist()}

    def tabulate(self, band: Band) -> dict[str, NDArray]:
        """The columns that `jwnn simulate` and `jwnn forecast` write."""
        if not isinstance(band, Band):
            raise InputError("This model is of a dynamic system; use simulate or forecast.")
        predicted, lower, upper = (part.reshape(len(part), -1) for part in band)
        return self.targets.suffixed(pred=predicted, lower=lower, upper=upper)

    def clean(self, u: Any, y: Any, time: Any = None) -> dict[str, NDArray]:
        """The columns that `jwnn clean` adds. A spike or a gap is filled from both its sides."""
        given, (u, y, rows) = self.targets.encode(y, "y"), self._record(u, y, time)
        if self.ensemble.structural:
            filled, probability = cleaned(self.ensemble.groups[0], y, find_live(u, y), self.scaling)
        else:
            filled, probability = self._runner.cleaned(u, y, self.scaling.noise_floor)
        filled = np.maximum(self.scaling.user_y(filled), self._floors(y)[-1])[rows]
        probability = probability[rows]
        flagged = probability > 0.5
        return self.targets.suffixed(
            outlier_probability=np.where(np.isnan(given), np.nan, probability),
            outlier=flagged * 1,
            clean=np.where(flagged | np.isnan(given), filled, given),
        )

    def start(self, u_past: Any, y_past: Any) -> NDArray:
        """The state, for `step`, that follows these samples."""
        return self._runner.started(*self._record(u_past, y_past, None, "u_past")[:2]).states[0]

    def rest(self, u: Any = None, y: Any = None) -> NDArray:
        """The state, for `step`, that a constant `u` leads to: by default, its training mean.

        The way there starts at `y`, which matters where there are many such states.
        """
        return self._rest(u, y).state

    def static_curve(self, u: Any) -> NDArray:
        """The output that each row of `u` leads to if it is held; NaN where it does not settle."""

        def settled(point: NDArray) -> NDArray:
            state, settles, _ = self._runner.at_rest(point)
            output = roll(self.ensemble, state[None], point[None, None])[1][0, 0]
            return np.where(settles, output, np.nan)

        outputs = np.reshape(
            list(map(settled, self._standard_u(u, None))), (-1, self.ensemble.outputs)
        )
        return self._result(outputs, np.zeros(0), None)

    @property
    def step(self) -> Callable[[Array, Array], tuple[Array, Array]]:
        """`state, y = step(state, u)`: one sample of `simulate`, as a pure JAX function."""

        def step(state: Array, u: Array | None = None) -> tuple[Array, Array]:
            state = jnp.asarray(state)
            standard = self.scaling.standard_row(u, self.inputs) if self.inputs.used else state[:0]
            ensemble = jax.tree.map(lambda leaf: jnp.asarray(leaf, state.dtype), self.ensemble)
            state, y = ensemble.step(state, standard.astype(state.dtype))
            return state, self.scaling.user_y(y).astype(state.dtype).reshape(self.output_shape)

        return step

    def linearize(self, u: Any = None, y: Any = None) -> Linearization:
        """The linear system that describes small moves around `rest(u, y)`."""
        scaling, ensemble = self.scaling, self.ensemble
        point, (state, settles, exists) = self._one_input(u), self._rest(u, y)
        # With no input to weigh the members' modes, the best stands in.
        ensemble, state = (ensemble, state) if ensemble.inputs else ensemble.leader(state)
        with jax.enable_x64():
            output, (A, B, C, D) = jax.device_get(linearizing.matrices(ensemble, state, point))
        if not settles:
            note(_UNSTABLE if exists else _NO_REST)
        if ensemble.inputs:
            least = ensemble.groups[0].model.order + max(ensemble.groups[0].delays)
            A, B, C = linearizing.reduced(A, B, C, least if ensemble.members > 1 else len(A))
        to_y = scaling.y_spread[:, None]
        matrices = A, B / scaling.x_spread, to_y * C, to_y * D / scaling.x_spread
        at = scaling.user_x(point), scaling.user_y(output)
        return Linearization(*matrices, self.dt or 1.0, *at, settles)

    def cautions(self, u: Any) -> list[str]:
        far = beyond(self._standard_u(u, None), self.input_range) if self.inputs.used else 0
        return [f"{far} row(s) have an input far outside the training data."] if far else []

    def verify(self) -> None:
        ensemble, rows = self.ensemble, self.ensemble.reach + 1
        if not (0 <= ensemble.lead < rows <= MOST_STEPS and ensemble.span <= rows):
            raise ValueError("its warm-up and its lags disagree")
        ensemble.check_shapes()
        inputs, outputs = len(self.inputs.features), len(self.targets.features)
        self.scaling.verify(inputs, outputs)
        u, y = np.ones((2, ensemble.inputs)), np.ones((2, ensemble.outputs))
        found = self.input_range, self.output_range, self.gate, np.array(self.summary.outliers)
        verify_shapes("ranges", found, (np.ones((2, inputs)), np.ones((2, outputs)), y[0], y[0]))
        verify_shapes("scaling", self.scaling.x_centre, u[0])
        corrected = self.forecast_errors.corrected(y[None], np.ones((1, rows, outputs)))
        verify_shapes("forecast_errors", corrected, y[None])
        widths = self.forecast_errors.half_width(np.ones(1), np.zeros((1, ensemble.outputs)), 0.5)
        self.scaling.user_y(widths + self.gate + self.output_range).reshape(2, *self.output_shape)

    @property
    def _runner(self) -> Runner:
        return Runner(*(getattr(self, name) for name in Runner._fields))

    def _record(self, u: Any, y: Any, time: Any, what: str = "u") -> tuple[NDArray, ...]:
        """The inputs and outputs on an even grid of time, and where the given rows lie on it."""
        y, time = self._standard_y(y), sampling.time_or_index(time, y)
        u, rows = self._standard_u(u, len(y), what), self._places(time, len(y))
        return on_grid(u, rows), on_grid(y, rows), rows

    def _places(self, time: Any, rows: int) -> NDArray:
        if time is None or rows < 2:
            return np.arange(rows)
        notes: list[str] = []
        stamps = sampling.stamps_of(time, rows, self.calendar, self.dt)
        (found,), _ = sampling.placed([stamps], self._calendar_for(stamps), self.dt, notes)
        note(*notes)
        return found

    def _calendar_for(self, stamps: Stamps) -> str:
        """A model that has seen no time goes by that of these `stamps`."""
        return self.calendar if self.dt else sampling.calendar_of([stamps])

    def _standard_u(self, u: Any, rows: int | None, what: str = "u") -> NDArray:
        return self.scaling.standard_x(encode_inputs(self.inputs, u, rows, what))

    def _standard_y(self, y: Any) -> NDArray:
        if y is None or not np.shape(y)[:1] or not len(y):
            if y is not None and np.ndim(y) == 0:
                raise InputError(f"Past outputs must be a sequence, but they are just {y!r}.")
            return np.zeros((0, self.ensemble.outputs))
        return self.scaling.standard_y(self.targets.encode(y, "y"))

    def _rest(self, u: Any, y: Any) -> Rest:
        near = None if y is None else self._standard_y(np.reshape(y, (1, -1)))
        return self._runner.at_rest(self._one_input(u), near)

    def _one_input(self, u: Any) -> NDArray:
        if u is None:
            return np.zeros(self.ensemble.inputs)
        return self._standard_u(u if hasattr(u, "columns") else np.reshape(u, (1, -1)), 1)[0]

    def _floors(self, y: NDArray) -> NDArray:
        """After each sample: 0 for a series that has never been negative but for a spike."""
        is_negative = y < self.scaling.standard_y(0.0) - 1e-9
        lasting = np.column_stack([age(own) for own in is_negative.T]) >= _LASTING
        holds = ~np.maximum.accumulate(lasting) & np.array(self.never_negative or False)
        return np.where(holds, 0, -np.inf)

    def _floored(self, found: Any, floors: NDArray) -> Any:
        floors = floors.reshape(-1, *self.output_shape)
        if isinstance(found, Band):
            return Band(*(self._floored(part, floors) for part in found))
        return np.maximum(found, floors)

    def _result(
        self,
        standard: NDArray,
        horizons: NDArray,
        level: float | None,
        doubt: NDArray | float = 0.0,
    ) -> Any:
        """`doubt` is the part of each prediction that is extrapolated, and may be all wrong."""

        def like_y(values: NDArray) -> NDArray:
            return self.scaling.user_y(values).reshape(len(values), *self.output_shape)

        if level is None:
            return like_y(standard)
        require_level(level)
        half = np.hypot(
            self.forecast_errors.half_width(horizons, standard, level),
            scipy.special.ndtri((1 + level) / 2) * doubt / 2,
        )
        return Band(like_y(standard), like_y(standard - half), like_y(standard + half))


def _without_empty_end(y: NDArray) -> NDArray:
    return y[: np.flatnonzero(np.isfinite(y).any(1)).max(initial=-1) + 1]


def _checked_steps(steps: Any) -> int:
    require_count("steps", steps, most=MOST_STEPS)
    return int(steps)
