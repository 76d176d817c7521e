"""What a model must have, and the extras that trainers may ask it for."""

from typing import ClassVar, Protocol, runtime_checkable

import jax
from jax import Array

from jwnn._support.component import Component
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets

FIXED = "fixed"  # whatever the parameters hold under this key, at any depth, is never trained


class Model(Component, kind="model"):
    """The structure of a function. Its numbers live apart, in a pytree of parameters."""

    # Whether `linearize` is plain arithmetic, with no sort, scatter or factorisation.
    fusable: ClassVar[bool] = False

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        """Starting parameters that suit the inputs `X`; `y` sets the shape of the output."""
        raise NotImplementedError

    def apply(self, params: Params, x: Sample) -> Output:
        """The prediction for one sample, shaped like one row of y."""
        raise NotImplementedError

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        """The prediction and ∂f̂/∂θ, a pytree like `params`. Override it to be faster.

        Entries under `FIXED` may be left out.
        """
        return self.apply(params, x), jax.jacfwd(self.apply)(params, x)

    def physical_part(self, params: Params) -> Params:
        """A pytree like `params` with a bool for each array: has it units of its own?"""
        return jax.tree.map(lambda _: False, params)

    def noise_channels(self, outputs: int) -> int:
        """How many noise levels its `outputs` have. Where fewer, the outputs cycle through them."""
        return outputs

    def __add__(self, other: Model) -> Model:
        return self.registry["sum"]((self, other))


@runtime_checkable
class LinearInWeights(Protocol):
    """A model whose output is linear in some of its parameters, jointly."""

    def linear_part(self, params: Params) -> Params:
        """A pytree like `params` with a Python bool for each array: is it one of those?"""


@runtime_checkable
class PerInput(Protocol):
    """A model with parameters that each serve one input, which drops out where they are zero."""

    def inputs_served(self, params: Params) -> Params:
        """A pytree like `params` of NumPy arrays: the input that each number serves, or −1."""


@runtime_checkable
class Growable(Protocol):
    """A sum of local units, any of which can be moved to a new place."""

    def centres(self, params: Params) -> Array:
        """Shaped (inputs, units)."""

    def owners(self, params: Params) -> Params:
        """A pytree like `params` with the unit that each number belongs to, or −1."""

    def silence(self, params: Params, units: Array) -> Params:
        """Make the units that the mask `units` marks add nothing."""

    def place(self, params: Params, units: Array, x: Sample, weight: Array, width: Array) -> Params:
        """Make the units that the mask `units` marks round, and centre them on `x`."""


def output_shape(y: Targets | None) -> tuple[int, ...]:
    return () if y is None else jax.numpy.shape(y)[1:]
