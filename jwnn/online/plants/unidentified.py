"""A plant that has too few rows to be identified, and holds its last output meanwhile."""

import warnings
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn._support.checks import checked_seed
from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn.data.columns import Columns
from jwnn.data.results import JobResult
from jwnn.data.spikes import spike_probability
from jwnn.data.summary import Summary
from jwnn.identification.clock import Clock
from jwnn.identification.identifying import check_counts
from jwnn.identification.records import MOST_INPUTS, MOST_OUTPUTS, NO_INPUTS
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.online.errors import FEWEST_FOR_INTERVALS
from jwnn.online.plants.plant import Observer, counted
from jwnn.online.plants.warm_up import FIRST_ROWS, WarmUp
from jwnn.online.rows import Predictions

_RECENT = 32


class UnidentifiedSummary(Summary):
    outliers: tuple[int, ...] = static()

    warmup = 0

    def lines(self) -> Iterator[tuple[str, str]]:
        yield "model", "none yet; the last output is held"
        for target in self.target:
            yield "target", target


class UnidentifiedPlant(JobResult, Observer):
    """A plant with too few rows to be identified. With enough, `update` gives a `Plant`."""

    summary: UnidentifiedSummary
    targets: Columns
    warm_up: WarmUp
    output_shape: tuple[int, ...] = static()
    clock: Clock = Clock()

    dt = time_label = None
    calendar = ""

    @classmethod
    def blank(
        cls, inputs: Columns | None, targets: Columns, units: int | None, seed: int, unused: dict
    ) -> Self:
        """`unused` holds those settings of `stream` that a plant does not have."""
        if given := [name for name, value in unused.items() if value is not None]:
            raise InputError(f"A dynamic stream chooses its own form, so {given[0]} must be None.")
        check_counts(units=units)
        inputs, seed = inputs or NO_INPUTS, checked_seed(seed)
        widths = len(inputs.features), len(targets.features)
        if widths[0] > MOST_INPUTS or widths[1] > MOST_OUTPUTS:
            raise InputError(
                f"A plant has at most {MOST_INPUTS} inputs and {MOST_OUTPUTS} outputs."
            )
        summary = UnidentifiedSummary(
            tuple(inputs.labels), tuple(targets.labels), 0, 0, (), (0,) * widths[1]
        )
        warm_up = WarmUp(np.zeros((0, sum(widths))), widths[0], units, seed)
        return cls(inputs, summary, targets, warm_up, widths[1:] * (widths[1] > 1))

    def _refuse(self, *_arguments: Any, **_settings: Any) -> NoReturn:
        raise InputError(
            f"This plant has not been identified yet. That takes about {FIRST_ROWS} rows in which "
            f"the signals move, and it has had {self.summary.rows_used}; give it more with update."
        )

    simulate = forecast = predict = clean = tabulate = replay = score = _refuse
    start = rest = static_curve = linearize = _refuse
    step = property(_refuse)

    def verify(self) -> None:
        assert self.warm_up.rows is not None
        rows = np.ones((1, len(self.inputs.features))), np.ones((1, len(self.targets.features)))
        self._learn(np.hstack(rows), np.ones(1, bool))[1].as_seen(np.ones(1), self.output_shape)

    def _reach(self) -> float:
        return np.inf

    def _learn(self, rows: NDArray, given: NDArray) -> tuple[Self, Predictions]:
        """The last output is held, unless it stands out from the two before it."""
        assert self.warm_up.rows is not None
        y = np.vstack([self.warm_up.rows, rows])[:, self.warm_up.inputs :]
        padded = np.vstack([np.full((_RECENT, y.shape[1]), np.nan), y[:-1]])
        past = sliding_window_view(padded, _RECENT, axis=0)[-len(rows) :]
        jumps = np.abs(np.diff(past))
        with warnings.catch_warnings(action="ignore"):  # of windows that are still empty
            scale = np.nanmedian(jumps, axis=2) / MEDIAN_OF_NORMAL + 1e-300
            scale[np.isfinite(jumps).sum(2) < FEWEST_FOR_INTERVALS] = np.inf
            middle = np.nanmedian(past[..., -3:], axis=2)
            held = np.where(np.abs(past[..., -1] - middle) < 3 * scale, past[..., -1], middle)
            spike = spike_probability(np.clip((y[-len(rows) :] - held) / scale, -1e12, 1e12))
        summary = counted(self.summary, rows, given, spike)
        return self.replace(summary=summary), Predictions(held, scale, spike)
