"""A user's own formula as a model, such as a physical law with unknown constants."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets, UserUnits
from jwnn.models.base import Model, output_shape
from jwnn.models.network import as_samples


class Function(Model, listed=False):
    """f̂ = function(params, x), trained from `start`, which is any pytree of numbers.

    `function` is written with `jax.numpy`, and x is one row of X, a vector even for one input.
    x, f̂ and the parameters are always in the user's units: a job sets `scaling` to see to that.
    Whatever `start` holds under the key "fixed" is not trained. In `Function(...) + network`
    the network learns what the function leaves, and the parameters are a pair.

    >>> import jwnn
    >>> decay = Function(lambda p, t: p["level"] * jnp.exp(-t / p["tau"]), {"level": 1, "tau": 9})
    >>> t = np.linspace(0, 60, 50)
    >>> round(float(jwnn.fit(t, 5 * np.exp(-t / 20), model=decay).params["tau"]), 3)
    20.0
    """

    function: Callable[[Params, Sample], Output] = static()
    start: Params
    scaling: UserUnits | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"Expected a function(params, x), but got {self.function!r}.")
        leaves = jax.tree.leaves(self.start)
        if not leaves or not all(map(_is_real, leaves)):
            raise InputError(
                "start must hold the parameters' starting values, as real numbers or arrays of "
                f"them, but it is {self.start!r}."
            )

    def rescaled(self, scaling: UserUnits) -> Self:
        return self.replace(scaling=scaling)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        X = as_samples(X)
        params = jax.tree.map(lambda leaf: jnp.asarray(leaf, X.dtype), self.start)
        try:
            given = jax.eval_shape(self._evaluate, params, X[0]).size
        except (TypeError, ValueError, LookupError) as error:
            raise InputError(
                f"The function must take its parameters and a row of {X.shape[1]} input(s), and "
                f"compute with jax.numpy, but it raised {type(error).__name__}: {error}"
            ) from error
        if y is not None and given != (wanted := np.prod(output_shape(y), dtype=int)):
            raise InputError(f"The function gives {given} number(s) a row, but y has {wanted}.")
        return params

    def apply(self, params: Params, x: Sample) -> Output:
        if self.scaling is None:
            return self._evaluate(params, x)
        output = self._evaluate(params, _user_x(self.scaling, x))
        return self.scaling.standard_y(output.ravel()).reshape(output.shape)

    def physical_part(self, params: Params) -> Params:
        return jax.tree.map(lambda _: True, params)

    def _evaluate(self, params: Params, x: Sample) -> Output:
        return jnp.asarray(self.function(params, x))


def _user_x(scaling: UserUnits, x: Sample) -> Sample:
    """Whole numbers come back exactly: a zero must not turn into −1e-16 under a square root."""
    raw = scaling.user_x(x)
    rounding = 4 * jnp.finfo(raw.dtype).eps * (abs(raw) + abs(scaling.x_centre))
    whole = jnp.round(raw) + (x - jax.lax.stop_gradient(x)) * scaling.x_spread  # keeps ∂/∂x
    return jnp.where(abs(raw - whole) <= rounding, whole, raw)


def _is_real(leaf: object) -> bool:
    return (leaf if isinstance(leaf, Array) else np.asarray(leaf)).dtype.kind in "iuf"
