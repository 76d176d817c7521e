"""What a search may try, and how hard, given the records and what the user has set."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jwnn._support.errors import InputError
from jwnn.data.lags import runs
from jwnn.identification.delays import likely_delays
from jwnn.identification.excitation import is_weak
from jwnn.identification.realisation import likely_lags
from jwnn.identification.records import Records
from jwnn.identification.segments import ALL
from jwnn.identification.structures import FORMS, NARX, STATE_SPACE, Signals, Structure

SERIES_HORIZON = 10
SHORT = 1600  # measurements, below which a record has four folds
LONG = 5000  # samples, from which a record bears larger models and needs only one fold
_WIDE = 4  # channels, for a plant whose input changes all its dynamics
_FEWEST_IN_A_RUN = 12
MOST_HISTORY = 1000
_USUAL_HISTORY = 50
_MOST_DELAYS = 6000  # that are tried, for all inputs together


class Options(NamedTuple):
    """What the user has set; None leaves it to the search."""

    form: str | None = None
    lags: int | None = None
    input_lags: int | None = None
    order: int | None = None
    delays: tuple[int, ...] | None = None
    units: int | None = None
    polynomial: bool | None = None

    def applied(self, structure: Structure) -> Structure:
        narx = structure.form == NARX
        order = (self.lags if narx else self.order) or structure.order
        input_lags = self.input_lags if narx and structure.input_lags else None
        structure = structure._replace(order=order, input_lags=input_lags or structure.input_lags)
        if not structure.channels:
            return structure
        units = structure.units if self.units is None else self.units
        polynomial = structure.polynomial if self.polynomial is None else self.polynomial
        polynomial &= self.units != 0 or bool(self.polynomial)  # units=0 asks for a linear model
        channels = structure.channels * bool(units or polynomial)
        return structure._replace(units=units, polynomial=polynomial, channels=channels)


class Plan(NamedTuple):
    signals: Signals
    options: Options
    capacities: tuple[Structure, ...]  # from small to large
    delays: list[tuple[int, ...]]  # the first is the plainest
    horizon: int  # of the free runs that are trained and judged
    samples: int
    usual_run: int  # the length of the run that the median sample lies in
    is_weak: bool  # whether the inputs have moved too little for anything but a small linear model
    should_settle: bool = False  # if the best linear model does, which an integrator does not
    persistence: float = 1.0  # how many samples the best linear model's errors last

    @property
    def is_short(self) -> bool:
        return self.samples * self.signals.outputs < SHORT

    @property
    def is_long(self) -> bool:
        return self.samples >= LONG

    @property
    def standard_error(self) -> float:
        """The relative standard error of an RMSE over a fifth of the samples."""
        return (self.persistence / (2 * self.samples / 5)) ** 0.5

    def penalty(self, structure: Structure) -> float:
        """The factor on its held-out error, for its size.

        The best of a wide search is up to three standard errors luckier than it is good. A short
        record averages many candidates instead.
        """
        doublings = np.log2(structure.size(self.signals)) * (self.is_long or self.is_weak)
        return float(np.exp(3 * min(self.standard_error, 0.3) * doublings))

    def steps(self, lasting: int) -> int:
        """The length of a segment that holds this many independent errors."""
        return int(np.clip(2 ** np.ceil(np.log2(lasting * self.persistence)), 512, 512 * lasting))

    def linear(self, delays: tuple[int, ...]) -> list[Structure]:
        orders = [self.signals.outputs + more for more in (0, 1, 2, 3, 4, 5, 7)]
        orders = orders if self.signals.inputs else [1, 2, 3, 4, 6, 9]
        orders += [one.order for one in self.capacities]
        spaces = [Structure(STATE_SPACE, order) for order in orders]
        arx = [self._narx(lags) for lags in ([2, 4] if self._has(STATE_SPACE) else orders)]
        return self._allowed([*spaces, *arx], delays)

    def nonlinear(self, delays: tuple[int, ...], line: Structure) -> list[Structure]:
        """The first generation. `line` is the best linear structure."""
        least = self.signals.outputs
        orders = {2, 3, 4} if line.order > 1 else {1, 2, 3}
        orders = {max(order, least) for order in orders} | {line.order}
        orders |= {5, 6, 8} if self.is_long else set()
        lowest = sorted(orders)[:2]
        spaces = [Structure(STATE_SPACE, order, 1, 1, 6) for order in sorted(orders)]
        spaces += [Structure(STATE_SPACE, order, 1, 2, 8) for order in sorted(orders)[:3]]
        spaces += [Structure(STATE_SPACE, order, 1, 2, 0, polynomial=True) for order in lowest]
        spaces += [
            Structure(STATE_SPACE, lowest[0], 1, c, 2 + 2 * c, saturating=True) for c in (1, 2)
        ]
        spaces += [Structure(STATE_SPACE, order, 1, _WIDE, 12, saturating=True) for order in (4, 6)]
        narx = [self._narx(2, 1, 4)._replace(saturating=True, driven=False), self._narx(2, 2, 8)]
        narx += [self._narx(6, 4, 8), self._narx(2, 4, 0)._replace(polynomial=True)]
        if not self._has(STATE_SPACE):
            units = 12 if self.is_long else 6
            narx += [self._narx(lags, 4, units)._replace(saturating=True) for lags in (3, 6, 9)]
            narx += [self._narx(line.order, channels, 4) for channels in (1, 2)]
        return [one for one in self._allowed([*spaces, *narx], delays) if one.channels]

    def neighbours(self, structure: Structure) -> list[Structure]:
        """Structures one step away, the likeliest to help first."""
        order, input_lags, channels, units, polynomial = structure[1:6]
        narx = structure.form == NARX and input_lags > 0

        def changed() -> Iterator[Structure]:
            yield structure._replace(order=order + 1, input_lags=input_lags + narx)
            if units:
                yield structure._replace(saturating=not structure.saturating)
            yield structure._replace(units=units + 4)
            yield structure._replace(channels=channels + 1)
            yield structure._replace(polynomial=not polynomial, units=units or 4)
            yield structure._replace(channels=max(channels - 1, 1))
            yield structure._replace(order=max(order - 1, 1))
            yield structure._replace(driven=True)

        return [structure, *self._allowed(changed(), structure.delays)]

    def _narx(self, lags: int, *network: int) -> Structure:
        largest = max((one for one in self.capacities if one.form == NARX), default=None)
        lags = min(lags, largest.order) if largest else lags
        input_lags = min(lags + 1, largest.input_lags) if largest else 0
        return Structure(NARX, lags, input_lags, *network)  # type: ignore[arg-type]

    def _has(self, form: str) -> bool:
        return any(one.form == form for one in self.capacities)

    def _allowed(self, structures: Iterable[Structure], delays: tuple[int, ...]) -> list[Structure]:
        def settled(structure: Structure) -> Structure:
            structure = self.options.applied(structure._replace(delays=delays))
            model = structure.model(self.signals)
            return structure._replace(channels=min(structure.channels, model.order + model.drives))

        wanted = dict.fromkeys(map(settled, structures))
        return [one for one in wanted if any(size.holds(one) for size in self.capacities)]


def make_plan(records: Records, options: Options, max_history: int | None) -> Plan:
    inputs, outputs = records.u.shape[1], records.y.shape[1]
    samples, usual_run = _lengths(records)
    if (weak := is_weak(records)) and options.units is None and not options.polynomial:
        options = options._replace(units=0)
    lags = max(options.lags or 1, options.input_lags or 1, -(-(options.order or 1) // outputs))
    reach, most_history = max(options.delays or (0,)) + lags, max_history or MOST_HISTORY
    _require_room(reach, most_history, samples, usual_run)
    warmup = max(lags, min(max_history or _USUAL_HISTORY, usual_run // 3, samples // 12))

    delays, near = [options.delays or (0,) * inputs], min(warmup - lags, warmup * 2 // 3)
    if inputs and not options.delays:
        far = min(
            most_history * 9 // 10 - lags, usual_run // 4, samples // 8, _MOST_DELAYS // inputs
        )
        likely = np.array(likely_delays(records, near, far))
        nearby = (likely, np.maximum(likely - 1, 0), likely // 2)
        delays = list(dict.fromkeys([*delays, *(tuple(one.tolist()) for one in nearby)]))
    dead_time = int(np.max(delays, initial=0))
    lead = dead_time if dead_time > near else 0
    warmup, (samples, usual_run) = min(warmup, most_history - lead), _lengths(records.after(lead))

    most_lags = max(1, min(warmup // 2 if inputs else warmup, samples // (15 * outputs)))
    if inputs:
        sizes = _plant_sizes(inputs, outputs, samples, most_lags, warmup)
    else:
        usual = min(most_lags, max(12 // outputs, 2))
        sizes = [Structure(NARX, usual, 0, 4, 16 if samples >= LONG else 8, polynomial=True)]
        if (seasonal := likely_lags(records, most_lags)) > usual:
            sizes.append(Structure(NARX, seasonal, 0, 2, 4, polynomial=True))
    forms = _forms(options, inputs)
    capacities = tuple(options.applied(one) for one in sizes if one.form in forms)
    signals = Signals(inputs, outputs, warmup if inputs else capacities[-1].order, lead)
    horizon = ALL if inputs else SERIES_HORIZON
    return Plan(signals, options, capacities, delays, horizon, samples, usual_run, weak)


def _lengths(records: Records) -> tuple[int, int]:
    """Of all runs together, and of the one that the median sample lies in."""
    lengths = np.diff(runs(records.live)).ravel()
    usual = np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    return int(lengths.sum()), int(usual)


def _require_room(reach: int, most_history: int, samples: int, usual_run: int) -> None:
    if reach > most_history:
        raise InputError(
            f"The lags and the delay reach {reach} samples back, so max_history must be at least "
            f"that, but it is {most_history}."
        )
    if usual_run < max(_FEWEST_IN_A_RUN, 3 * reach) or samples < 8 * reach:
        raise InputError(
            f"The record is too short or too broken: it has {samples} usable samples, typically "
            f"{usual_run} in a row, and needs {max(_FEWEST_IN_A_RUN, 3 * reach)} in a row and "
            f"{8 * reach} in all. Fill the gaps in the inputs, or use fewer lags."
        )


def _plant_sizes(
    inputs: int, outputs: int, samples: int, most_lags: int, warmup: int
) -> list[Structure]:
    def narx(lags: int, channels: int, units: int) -> Structure:
        lags = min(max(2, lags // outputs), most_lags)
        input_lags = min(lags + 1, max(2, 12 // inputs), warmup)
        return Structure(NARX, lags, input_lags, channels, units, polynomial=True)

    def space(order: int, channels: int, units: int) -> Structure:
        order = min(max(order, outputs + order // 2), max(1, warmup * outputs * 4 // 5))
        return Structure(STATE_SPACE, order, 1, channels, units, polynomial=True)

    # A wide network needs many samples, and its cost grows with the cube of the outputs.
    is_affordable = samples * outputs >= SHORT and outputs <= 2
    wide = [space(6, _WIDE, 12)._replace(polynomial=False)] * is_affordable
    if samples < LONG:
        return [space(4, 2, 8), *wide, narx(6, 4, 8)]
    spaces = [space(4, 2, 12), space(6, 1, 14), space(8, 1, 14), space(8, 2, 12)]
    return [*spaces, *wide, narx(3, 2, 12), narx(6, 4, 12)]


def _forms(options: Options, inputs: int) -> list[str]:
    implied = {
        options.form,
        NARX if options.lags or options.input_lags or not inputs else None,
        STATE_SPACE if options.order else None,
    }
    forms = [form for form in FORMS if form in implied]
    if len(forms) > 1:
        raise InputError(
            "Lags and plain series belong to the form 'narx', and an order to 'state-space'; "
            "these settings ask for both."
        )
    return forms or list(FORMS)
