"""What all networks with one hidden layer share: a bias, a linear term and a sum of units."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import Model, output_shape

FEW_INPUTS = 3  # up to here, a unit has so few parameters that forward mode is the faster


class Network(Model, listed=False):
    """f̂ = bias + linear·x + Σ unit(x). A new network defines `init_units` and `unit`.

    `params["units"]` is a dict of arrays with the units on the last axis, the fast layout.
    """

    units: int = static(default=15)
    linear: bool = static(default=False)

    fusable: ClassVar[bool] = True
    weight_names: ClassVar[tuple[str, ...]] = ("weights",)  # a unit is linear in these
    per_input_names: ClassVar[tuple[str, ...]] = ()  # and ignores an input where these are zero

    def __post_init__(self) -> None:
        self._require_count("units")

    def init_units(self, key: Array, X: Samples, outputs: tuple[int, ...]) -> Params:
        """Every unit's starting arrays but its `weights`, which start at zero."""
        raise NotImplementedError

    def unit(self, unit: Params, x: Sample) -> Output:
        """What one unit adds to the output, given its own slice of each array."""
        raise NotImplementedError

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        X, outputs = as_samples(X), output_shape(y)
        weights = jnp.zeros((*outputs, self.units), X.dtype)
        params = {
            "bias": jnp.zeros(outputs, X.dtype),
            "units": {"weights": weights, **self.init_units(key, X, outputs)},
        }
        if self.linear:
            params["linear"] = jnp.zeros((*outputs, X.shape[1]), X.dtype)
        return params

    def apply(self, params: Params, x: Sample) -> Output:
        if "centres" in params["units"]:
            _require_inputs(len(params["units"]["centres"]), x)
        terms = jax.vmap(self.unit, (-1, None), -1)(params["units"], x)
        return affine(params, x) + terms.sum(-1)

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        # A unit depends on its own parameters only, so forward mode needs one pass for each
        # parameter of one unit, not for each parameter of the network.
        shared = {name: value for name, value in params.items() if name != "units"}
        per_unit = jax.vmap(jax.jacfwd(self.unit), (-1, None), -1)(params["units"], x)
        return self.apply(params, x), {**jax.jacfwd(affine)(shared, x), "units": per_unit}

    def jacobian(self, params: Params, X: Samples) -> Params:
        # Reverse mode needs one pass for each output, however many parameters a unit has.
        derivative = jax.jacfwd if X.shape[1] <= FEW_INPUTS else jax.jacrev
        outputs = params["bias"].size

        def by_rows(function: Callable[[Params, Sample], Output], own: Params) -> Params:
            found = jax.vmap(derivative(function), (None, -1), -1)(own, X.T)
            return jax.tree.map(lambda d: d.reshape(outputs, -1, len(X)).swapaxes(0, 1), found)

        shared = {name: value for name, value in params.items() if name != "units"}
        per_unit = jax.vmap(partial(by_rows, self.unit), -1, 1)(params["units"])
        per_unit = jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2), per_unit)
        return {**by_rows(affine, shared), "units": per_unit}

    def linear_part(self, params: Params) -> Params:
        units = {name: name in self.weight_names for name in params["units"]}
        return dict.fromkeys(params, True) | {"units": units}

    def inputs_served(self, params: Params) -> Params:
        served = jax.tree.map(lambda array: np.full(array.shape, -1), params)
        if self.linear:
            served["linear"] = np.indices(params["linear"].shape)[-1]
        for name in set(self.per_input_names) & set(params["units"]):
            served["units"][name] = np.indices(params["units"][name].shape)[-2]
        return served


def affine(params: Params, x: Sample) -> Output:
    """The bias, plus the linear term if there is one."""
    return params["bias"] + (dot(params["linear"], x) if "linear" in params else 0)


def dot(array: Array, x: Sample) -> Array:
    """`array @ x`, written so that XLA fuses it and a GPU keeps its full precision."""
    _require_inputs(array.shape[-1], x)
    return (array * jnp.broadcast_to(x, array.shape)).sum(-1)


def _require_inputs(count: int, x: Sample) -> None:
    if jnp.shape(x) != (count,) and (count, jnp.shape(x)) != (1, ()):  # or it would broadcast
        raise InputError(
            f"The parameters are for {count} input(s), but x has shape {jnp.shape(x)}."
        )


def as_samples(X: Samples) -> Samples:
    """`X` as floats with one column for each input."""
    return (jnp.asarray(X) * 1.0).reshape(len(X), -1)
