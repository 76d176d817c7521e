"""Giving a new region of the inputs the unit that is least missed where it is."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn import compiling
from jwnn.jobs.streams.state import Learner
from jwnn.models import Probabilities, Sum
from jwnn.models.base import Growable, Model
from jwnn.models.vector import Flat
from jwnn.shapes import Params


def grow(learner: Learner, x: NDArray) -> Learner:
    """Move one unit and its anchor to `x`, in standard units. Call in float64.

    Removing the weights w costs wᵀP⁻¹w, over their part of P, once the other parameters make up
    for them as well as they can: Hassibi and Stork's "optimal brain surgeon".
    """
    model, params, _, _, state = learner
    places, tracking = state.places, state.tracking
    theta, owners, is_weight = map(np.asarray, _layout(model, params))
    covariance = np.asarray(tracking.covariance)
    weights = [np.flatnonzero(is_weight & (owners == unit)) for unit in range(len(places.ages))]
    pulls = [np.linalg.solve(covariance[np.ix_(own, own)], theta[own]) for own in weights]
    costs = np.array([pull @ theta[own] for pull, own in zip(pulls, weights, strict=True)])
    # A unit that was just placed has had no time to become useful.
    settled = places.ages >= min(len(costs) // 2, places.ages.max())
    unit = int(np.lexsort((-places.ages, np.where(settled, costs, np.inf)))[0])

    own, moved = weights[unit], owners == unit
    shared = covariance[:, own]
    theta = theta - shared @ pulls[unit]
    covariance = covariance - shared @ np.linalg.solve(shared[own], shared.T)
    covariance = np.where(moved | moved[:, None], np.diag(tracking.prior), covariance)
    chosen = np.arange(len(costs)) == unit
    params = jax.device_get(_placed(model, params, theta, chosen, x, places.width))
    tracking = tracking.replace(covariance=(covariance + covariance.T) / 2)
    state = state.replace(places=places.moved(unit, x), tracking=tracking)
    return learner._replace(params=params, state=state)


def movable_units(model: Model) -> int | None:
    """How many units growth may move, if any."""
    if isinstance(model, Probabilities | Sum):
        return movable_units(model.parts[-1] if isinstance(model, Sum) else model.scores)
    return getattr(model, "units", None) if isinstance(model, Growable) else None


def _on_network(model: Model, params: Params, change: Callable, rest: Params) -> Params:
    """`rest`, with `change(network, its parameters)` in the place of the network that grows."""
    if isinstance(model, Probabilities):
        return rest | {
            "scores": _on_network(model.scores, params["scores"], change, rest["scores"])
        }
    if isinstance(model, Sum):
        return (*rest[:-1], _on_network(model.parts[-1], params[-1], change, rest[-1]))
    return change(model, params) if isinstance(model, Growable) else rest


@compiling.jit
def _layout(model: Model, params: Params) -> tuple[jax.Array, jax.Array, jax.Array]:
    """θ, the unit that each entry belongs to, and whether silencing that unit zeroes it."""
    flat, ones = Flat(model, params), jax.tree.map(jnp.ones_like, params)

    def silent(network: Any, own: Params) -> Params:
        return network.silence(own, jnp.ones(network.units, bool))

    def owners(network: Any, own: Params) -> Params:
        return jax.tree.map(lambda owner: owner.astype(float), network.owners(own))

    owned = _on_network(model, params, owners, jax.tree.map(jnp.negative, ones))
    silenced = flat.flatten(_on_network(model, ones, silent, ones))
    return flat.flatten(params), flat.flatten(owned), silenced == 0


@compiling.jit
def _placed(model: Model, params: Params, theta: Any, chosen: Any, x: Any, width: Any) -> Params:
    def place(network: Any, own: Params) -> Params:
        return network.place(own, chosen, x, jnp.zeros_like(own["bias"]), width)

    params = Flat(model, params).unflatten(theta)
    return _on_network(model, params, place, params)
