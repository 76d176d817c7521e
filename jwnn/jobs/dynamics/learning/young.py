"""Starting from nothing. A stream keeps its first rows, and a plant is identified from them."""

import warnings
from collections.abc import Iterator
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from jwnn.component import static
from jwnn.errors import InputError
from jwnn.jobs.dynamics.learning.clock import Clock
from jwnn.jobs.dynamics.learning.observing import Observer, counted
from jwnn.jobs.dynamics.records import MOST_INPUTS, MOST_OUTPUTS, NO_INPUTS
from jwnn.jobs.dynamics.spikes import spike_probability
from jwnn.jobs.intake.columns import Columns
from jwnn.jobs.product import Product
from jwnn.jobs.streams.errors import FEWEST_FOR_INTERVALS
from jwnn.jobs.summary import Summary
from jwnn.jobs.training import checked_seed
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.trainers.base import State

FIRST_ROWS, LAST_ROWS = 100, 500  # from which a linear plant is identified, and the lasting one
_OUTGROWN = 20.0
_RECENT = 32


class Youth(State, name="plant-youth"):
    """The rows kept for the next identification, in the user's units."""

    rows: NDArray | None  # None once the last identification has been made
    inputs: int = static()
    units: int | None = static()
    seed: int = static()
    count: int = 0  # rows since the last multiple of FIRST_ROWS
    reach: float = 1.0  # the largest signal at the last identification, in its standard units

    def due_in(self) -> int:
        """How many rows may be learnt before `grown` must be called."""
        return FIRST_ROWS - self.count

    def grown(self, product: Any, learnt: NDArray) -> Any:
        """`product` after it has `learnt` these rows, or a new plant in its place."""
        rows = self.rows if self.rows is None else np.vstack([self.rows, learnt])
        youth = self.replace(rows=rows, count=(self.count + len(learnt)) % FIRST_ROWS)
        if youth.count:
            return product.replace(youth=youth)
        # A stream that began on a machine at rest has learnt nothing but its noise.
        is_useless = isinstance(product, YoungPlant) or _reach(product) > _OUTGROWN * self.reach
        if rows is None:
            return product.replace(youth=youth.replace(rows=learnt[:0]) if is_useless else youth)
        is_last = len(rows) >= LAST_ROWS
        if is_last or is_useless:
            try:
                plant = self._identified(product, rows, is_last)
            except InputError:  # too many gaps, or nothing has moved: later rows may do better
                youth = youth.replace(rows=rows[-2 * FIRST_ROWS :])
            else:
                product = plant
                youth = youth.replace(rows=None if is_last else rows, reach=_reach(plant))
        return product.replace(youth=youth)

    def _identified(self, product: Any, rows: NDArray, is_last: bool) -> Any:
        from jwnn.jobs.dynamics.identifying import identify

        u, y = np.hsplit(rows, [self.inputs])
        moving = u if self.inputs else y
        if not (np.fmax.reduce(moving) > np.fmin.reduce(moving)).any():
            raise InputError("Nothing has moved.")
        settings = {"units": self.units} if is_last else {"form": "narx", "units": 0}
        plant = identify(u if self.inputs else None, y, seed=self.seed, **cast(Any, settings))
        kept = ("inputs", "target", "rows_used", "rows_skipped")
        return plant._continuing(rows).replace(
            inputs=product.inputs,
            targets=product.targets,
            output_shape=product.output_shape,
            summary=plant.summary.replace(
                **{name: getattr(product.summary, name) for name in kept}
            ),
        )


def _reach(plant: Any) -> float:
    return float(np.abs(np.hstack([plant.input_range, plant.output_range])).max())


class YoungSummary(Summary):
    outliers: tuple[int, ...] = static()

    warmup = 0

    def lines(self) -> Iterator[tuple[str, str]]:
        yield "model", "none yet; the last output is held"
        for target in self.target:
            yield "target", target


class YoungPlant(Product, Observer):
    """A plant with too few rows to be identified. With enough, `update` gives a `Plant`."""

    summary: YoungSummary
    targets: Columns
    youth: Youth
    output_shape: tuple[int, ...] = static()
    clock: Clock = Clock()

    dt = time_label = None

    @classmethod
    def blank(
        cls, inputs: Columns | None, targets: Columns, units: int | None, seed: int, unused: dict
    ) -> Self:
        """`unused` holds those settings of `stream` that a plant does not have."""
        from jwnn.jobs.dynamics.identifying import check_counts

        if given := [name for name, value in unused.items() if value is not None]:
            raise InputError(f"A dynamic stream chooses its own form, so {given[0]} must be None.")
        check_counts(units=units)
        inputs, seed = inputs or NO_INPUTS, checked_seed(seed)
        widths = len(inputs.features), len(targets.features)
        if widths[0] > MOST_INPUTS or widths[1] > MOST_OUTPUTS:
            raise InputError(
                f"A plant has at most {MOST_INPUTS} inputs and {MOST_OUTPUTS} outputs."
            )
        summary = YoungSummary(
            tuple(inputs.labels), tuple(targets.labels), 0, 0, (), (0,) * widths[1]
        )
        youth = Youth(np.zeros((0, sum(widths))), widths[0], units, seed)
        return cls(inputs, summary, targets, youth, widths[1:] * (widths[1] > 1))

    def _refuse(self, *_arguments: Any, **_settings: Any) -> NoReturn:
        raise InputError(
            f"This plant has not been identified yet. That takes about {FIRST_ROWS} rows in which "
            f"the signals move, and it has had {self.summary.rows_used}; give it more with update."
        )

    simulate = forecast = predict = clean = tabulate = start = rest = linearize = _refuse
    step = property(_refuse)

    def verify(self) -> None:
        assert self.youth.rows is not None
        rows = np.ones((1, len(self.inputs.features))), np.ones((1, len(self.targets.features)))
        self._learn(np.hstack(rows), np.ones(1, bool))[1].reshape(3, *self.output_shape)

    def _learn(self, rows: NDArray, given: NDArray) -> tuple[Self, NDArray]:
        """The last output is held, unless it stands out from the two before it."""
        assert self.youth.rows is not None
        y = np.vstack([self.youth.rows, rows])[:, self.youth.inputs :]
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
        return self.replace(summary=summary), np.stack([held, scale, spike], axis=1)
