"""The structure of a candidate plant, its model and its starting parameters."""

from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.identification.realisation import System
from jwnn.models.base import FIXED
from jwnn.models.feedback.base import Feedback
from jwnn.models.feedback.narx import Narx
from jwnn.models.feedback.state_space import StateSpace
from jwnn.models.polynomial import Polynomial
from jwnn.models.saturating import Saturating

NARX, STATE_SPACE = FORMS = ("narx", "state-space")
_STARTING_SLOPE = 0.7  # of a unit, whose channels have about unit spread


class Signals(NamedTuple):
    inputs: int
    outputs: int
    warmup: int
    lead: int = 0  # samples before the warm-up, whose inputs act in it after a long dead time


class Structure(NamedTuple):
    form: str
    order: int  # lags of the output, or states
    input_lags: int = 1
    channels: int = 0  # mixtures of state and input that the network sees; none if it is linear
    units: int = 0
    polynomial: bool = False
    saturating: bool = False  # whether the units level off
    driven: bool = True  # whether the network sees the inputs, or they act linearly
    delays: tuple[int, ...] = ()  # of each input

    @property
    def cubic(self) -> Polynomial:
        return Polynomial(3 if self.polynomial else 1)  # which has no terms

    def model(self, signals: Signals) -> Feedback:
        network = Saturating() + self.cubic if self.channels else None
        drives = self.input_lags * signals.inputs
        if self.form == NARX:
            return Narx(network, self.order * signals.outputs, drives, signals.outputs)
        return StateSpace(network, self.order, drives, signals.outputs, signals.warmup)

    def enclosing(self, *others: Structure) -> Structure:
        """The smallest structure that holds this one and the `others` of its form."""
        return Structure(*map(max, zip(self, *others, strict=True)))

    def size(self, signals: Signals) -> int:
        """About how many parameters it trains. The cubic's are free: it alone extrapolates."""
        model = self.model(signals)
        values = signals.outputs + model.order * (self.form == STATE_SPACE)
        regressors, exits = model.order + model.drives, min(self.channels, values)
        network = self.units * (self.channels + 1 + exits)
        seen = regressors if self.driven else model.order
        return values * (regressors + 1) + self.channels * (seen + 1) + network

    def holds(self, other: Structure) -> bool:
        """Whether `other` can train in this structure's program."""
        sizes = zip(self[1:6], other[1:6], strict=True)
        return self.form == other.form and all(own >= theirs for own, theirs in sizes)

    def extends(self, other: Structure) -> bool:
        """Whether this is `other` with more in its network."""
        same = self[:3] == other[:3] and self[-2:] == other[-2:]
        same &= self.saturating == other.saturating or not other.units
        return same and self != other and self.holds(other)

    def __str__(self) -> str:
        lags = f"NARX with {self.order} output lag(s)"
        lags += f" and {self.input_lags} input lag(s)" if self.input_lags else ""
        core = lags if self.form == NARX else f"state space of order {self.order}"
        units = f"{self.units} {'saturating' if self.saturating else 'wavelet'} units"
        terms = [units] * bool(self.units) + ["a cubic"] * self.polynomial
        nonlinear = f"{core}, {' and '.join(terms)} on {self.channels} channel(s)"
        return nonlinear if self.channels else f"linear {core.replace('NARX', 'ARX')}"


def starting(structure: Structure, system: System, rng: np.random.Generator) -> Params:
    """`system` itself: the network's weights start at zero."""
    values, regressors = system.linear.shape
    channels, units = structure.channels, structure.units
    exits = min(channels, values)

    def directions(length: int, count: int) -> NDArray:
        drawn = rng.standard_normal((length, count))
        return np.linalg.qr(drawn)[0] if count <= length else drawn / np.linalg.norm(drawn, axis=0)

    ridge = {
        "weights": np.zeros((exits, units)),
        "directions": _STARTING_SLOPE * directions(channels, units),
        "shifts": rng.standard_normal(units),
        FIXED: np.full(units, float(structure.saturating)),
    }
    terms = len(structure.cubic.terms(channels))
    polynomial = {
        "weights": np.zeros((exits, terms)),
        FIXED: np.full(terms, float(structure.polynomial)),
    }
    order = structure.order * (values if structure.form == NARX else 1)
    fixed = {
        "gain": system.gain,
        "switches": np.ones(regressors - order),
        "driven": np.array(float(structure.driven)),
    }
    entry = directions(regressors, channels).T
    if not structure.driven:  # states go from slow to fast, and the fast are likelier to matter
        entry = np.eye(regressors)[order - 1 - np.arange(channels) % order]
    return {
        "bias": system.bias,
        "linear": system.linear,
        "entry": entry,
        "exit": directions(values, exits),
        "network": ({"bias": np.zeros(exits), "units": ridge}, polynomial),
        FIXED: fixed if system.whitened is None else fixed | {"whitened": system.whitened},
    }


def extended(params: Params, new: Structure, rng: np.random.Generator) -> Params:
    """The same function as `params`, with a new start for whatever `new` adds."""
    system = System(params["linear"], params["bias"], *map(params[FIXED].get, ("gain", "whitened")))
    fresh = starting(new, system, rng)
    merged = jax.tree.map(_laid_over, params, fresh)
    for part, own in zip(merged["network"], fresh["network"], strict=True):
        part.get("units", part)[FIXED] = own.get("units", own)[FIXED]
    # An old unit must not start to read a new channel.
    channels, units = params["network"][0]["units"]["directions"].shape
    merged["network"][0]["units"]["directions"][channels:, :units] = 0
    return merged


def resized(params: Params, old: Structure, new: Structure, signals: Signals) -> Params:
    """`params` for a larger structure, or cut back to one.

    What is filled with zeros has no gradient and stays zero, so candidates of many sizes can
    train in one compiled program.
    """
    before, after = old.model(signals), new.model(signals)
    values = signals.outputs + after.order * (new.form == STATE_SPACE)
    whitened = np.zeros((after.order,) * 2) if new.form == NARX else None
    zeros = np.zeros(values)
    blank = System(np.zeros((values, after.order + after.drives)), zeros, zeros, whitened)
    like = starting(new, blank, np.random.default_rng(0))

    params = dict(params)
    for name in ("linear", "entry"):  # their columns are the state and then the drive
        state, drive = np.hsplit(params[name], [before.order])
        params[name] = np.hstack([_laid_over(state, np.zeros((len(state), after.order))), drive])
    return jax.tree.map(lambda array, target: _laid_over(array, 0 * target), params, like)


def _laid_over(array: NDArray, ground: NDArray) -> NDArray:
    common = tuple(slice(min(sizes)) for sizes in zip(array.shape, ground.shape, strict=True))
    result = np.array(ground)
    result[common] = array[common]
    return result
