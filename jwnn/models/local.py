"""Networks whose units each have a centre, so that growth can move one to a new place."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.shapes import Params, Sample
from jwnn.models.network import Network


class LocalNetwork(Network, listed=False):
    """Meets the `Growable` protocol, given `centres` among its arrays and `round_unit`."""

    def round_unit(self, units: Params, weight: Array, width: Array) -> Params:
        """The arrays, apart from its centre, of a round unit that adds `weight` at that centre."""
        raise NotImplementedError

    def centres(self, params: Params) -> Array:
        return params["units"]["centres"]

    def owners(self, params: Params) -> Params:
        units = jax.tree.map(lambda array: np.indices(array.shape)[-1], params["units"])
        return jax.tree.map(lambda array: np.full(array.shape, -1), params) | {"units": units}

    def silence(self, params: Params, units: Array) -> Params:
        return _overwrite(params, units, dict.fromkeys(self.weight_names, 0))

    def place(self, params: Params, units: Array, x: Sample, weight: Array, width: Array) -> Params:
        new = self.round_unit(params["units"], weight.reshape(*params["bias"].shape, 1), width)
        return _overwrite(self.silence(params, units), units, new | {"centres": x[:, None]})


def _overwrite(params: Params, units: Array, new: Params) -> Params:
    def choose(name: str, old: Array) -> Array:
        return jnp.where(jnp.broadcast_to(units, old.shape), new.get(name, old), old)

    return params | {"units": {name: choose(name, old) for name, old in params["units"].items()}}
