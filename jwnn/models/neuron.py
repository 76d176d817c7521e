"""The wavelet neuron, and the double one of Bodyanskiy, Vynokurova and Lamonova (2006)."""

from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.shapes import Number, Output, Params, Sample, Samples, Targets
from jwnn.models.base import Model, output_shape
from jwnn.models.network import as_samples
from jwnn.models.synapses import (
    activate,
    derivatives,
    empty_bank,
    labelled,
    level_sizes,
    randomised,
    respond,
    trained,
    wavelets_at,
)
from jwnn.wavelets import MexicanHat, Wavelet

_START = 0.1  # without a linear term, weights start uniform within this of zero, as in the paper


class Neuron(Model):
    """The additive model f̂ = Σᵢ Σⱼ wⱼᵢ φⱼᵢ(xᵢ), with one synapse i for each input and output.

    A synapse has `units` functions φ: the constant 1, then xᵢ itself if `linear`, then wavelets.
    These lie in `levels`, each with about twice as many as the last. A level covers `reach` times
    the range of xᵢ in even steps, and its wavelets are dilated to `width` steps. Only the w are
    trained: `constants`, `linear`, and `weights`, which has an array for each level.

    >>> params = Neuron(units=8).init(jax.random.key(0), jnp.eye(3))
    >>> [level.shape for level in params["weights"]]
    [(3, 1), (3, 2), (3, 4)]
    """

    units: int = static(default=20)
    levels: int = static(default=3)
    linear: bool = static(default=False)
    wavelet: Wavelet = MexicanHat()
    reach: Number = 1.1
    width: Number = 1.0

    fusable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _require_room(self, "units")
        self._require_count("levels")
        self._require_positive("reach", "width")
        self._resolve(wavelet=Wavelet)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        low, high = _extent(as_samples(X))
        middle, reach = (low + high) / 2, self.reach * (high - low) / 2
        sizes = level_sizes(self.units - 1 - self.linear, self.levels)
        bank = empty_bank(self.wavelet, middle, reach, output_shape(y), sizes, self.width)
        if self.linear:
            return bank | {"linear": bank["constants"]}
        return randomised(key, bank, _START)

    def apply(self, params: Params, x: Sample) -> Output:
        return respond(params, self.activations(params, x))

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        activations = self.activations(params, x)
        output = respond(params, activations)
        return output, derivatives(activations, jnp.ones_like(output))

    def activations(self, params: Params, x: Sample) -> Params:
        inputs = params["constants"].shape[-1]
        return activate(self.wavelet, params, jnp.reshape(x, inputs))

    def synapses(self, params: Params) -> Params:
        shape = params["constants"].shape
        return labelled(params, np.arange(np.prod(shape)).reshape(shape))

    def linear_part(self, params: Params) -> Params:
        return jax.tree.map(lambda _: False, params) | jax.tree.map(lambda _: True, trained(params))

    def inputs_served(self, params: Params) -> Params:
        served = labelled(params, np.indices(params["constants"].shape)[-1])
        del served["constants"]
        return _serving_none(params) | served


class DoubleNeuron(Model):
    """f̂ = Σₗ wₗ φₗ(u), where u is a `Neuron`: one more synapse bends the additive model, (7).

    That synapse has `output_units` functions, with its wavelets at even steps over
    ±`output_reach` and dilated to `output_width` steps. The other settings are those of the
    neuron. Training starts from f̂ ≈ u; with `linear`, u itself is one of the functions, with its
    weight fixed at 1. The parameters are `inner`, those of the neuron, and `outer`. Several
    outputs share no weight.
    """

    units: int = static(default=20)
    output_units: int = static(default=5)
    levels: int = static(default=3)
    linear: bool = static(default=False)
    wavelet: Wavelet = MexicanHat()
    reach: Number = 1.1
    width: Number = 1.0
    output_reach: Number = 4.0
    output_width: Number = 2.0

    fusable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _require_room(self, "units")
        _require_room(self, "output_units")
        self._require_count("levels")
        self._require_positive("reach", "width", "output_reach", "output_width")
        self._resolve(wavelet=Wavelet)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        inner = self._inner.init(key, X, y)
        reach = jnp.full(1, self.output_reach, inner["constants"].dtype)
        sizes = [self.output_units - 1 - self.linear]
        outer = empty_bank(
            self.wavelet, 0 * reach, reach, output_shape(y), sizes, self.output_width
        )
        return {"inner": inner, "outer": outer if self.linear else self._straightened(outer)}

    def apply(self, params: Params, x: Sample) -> Output:
        return self._bend(params["outer"], self._inner.apply(params["inner"], x))[0]

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        inner = self._inner.activations(params["inner"], x)
        total = respond(params["inner"], inner)
        ones = jnp.ones_like(total)
        bend = partial(self._bend, params["outer"])
        output, slope, outer = jax.jvp(bend, (total,), (ones,), has_aux=True)
        return output, {"inner": derivatives(inner, slope), "outer": derivatives(outer, ones)}

    def activations(self, params: Params, x: Sample) -> Params:
        inner = self._inner.activations(params["inner"], x)
        _, outer = self._bend(params["outer"], respond(params["inner"], inner))
        return {"inner": inner, "outer": outer}

    def synapses(self, params: Params) -> Params:
        inner, outer = (self._inner.synapses(params[name]) for name in ("inner", "outer"))
        return {"inner": inner, "outer": jax.tree.map(lambda label: -1 - label, outer)}

    def inputs_served(self, params: Params) -> Params:
        return _serving_none(params) | {"inner": self._inner.inputs_served(params["inner"])}

    @property
    def _inner(self) -> Neuron:
        return Neuron(self.units, self.levels, self.linear, self.wavelet, self.reach, self.width)

    def _straightened(self, outer: Params) -> Params:
        """The output synapse that is nearest to u itself. Weights near zero are a saddle."""
        dtype = outer["constants"].dtype
        totals = self.output_reach * jnp.linspace(-0.75, 0.75, 64, dtype=dtype)
        design = jnp.insert(wavelets_at(self.wavelet, outer, totals), 0, 1, axis=1)
        best = jnp.linalg.lstsq(design, totals, rcond=1e-3)[0]
        return outer | {
            "constants": jnp.full_like(outer["constants"], best[0]),
            "weights": (jnp.broadcast_to(best[1:], outer["weights"][0].shape),),
        }

    def _bend(self, outer: Params, total: Output) -> tuple[Output, Params]:
        """The output synapse at u, and its activations."""
        activations = activate(self.wavelet, outer, total[..., None])
        return respond(outer, activations) + (total if self.linear else 0), activations


def _require_room(model: Neuron | DoubleNeuron, field: str) -> None:
    model._require_count(field)
    if (count := getattr(model, field)) < 2 + model.linear:
        others = "the constant and the linear term" if model.linear else "the constant"
        raise InputError(
            f"{field} counts {others} of a synapse, so it must be at least "
            f"{2 + model.linear} to leave room for a wavelet, but it is {count}."
        )


def _extent(X: Samples) -> tuple[Sample, Sample]:
    """The least and the greatest finite value of each input, set apart where they are equal."""
    X = jnp.where(jnp.isfinite(X), X, jnp.nan)
    low, high = jnp.nanmin(X, axis=0), jnp.nanmax(X, axis=0)
    margin = jnp.where(high > low, 0, jnp.maximum(abs(high), 1))
    return low - margin, high + margin


def _serving_none(params: Params) -> Params:
    return jax.tree.map(lambda array: np.full(array.shape, -1), params)
