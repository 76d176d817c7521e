"""Giving a new region of the inputs the unit that is least missed where it is."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn.models import Probabilities, Sum
from jwnn.models.base import Growable, Model
from jwnn.models.vector import Flat
from jwnn.online.tables.state import Learner
from jwnn.online.tracking import pinned

MOST_TRACKED = 1000  # parameters of a model that learns from a stream
_STAYING = 0.07  # the share of the prior that a new unit has for its place and shape
_SHELTER = 1e-3  # and that the older parameters keep
_STILLNESS = 1e-4  # the variance left to the place and shape of a unit that serves elsewhere


def grow(learner: Learner, x: NDArray) -> Learner:
    """Move one unit and its anchor to `x`, in standard units: a spare one while there are any.

    Removing the weights w costs wᵀP⁻¹w, over their part of P, once the other parameters make up
    for them as well as they can: Hassibi and Stork's "optimal brain surgeon". Call in float64.
    """
    if learner.state.places.room and 2 * len(learner.state.covariance) <= MOST_TRACKED:
        learner = _with_spare_units(learner)
    model, params, trainer, _, state = learner
    places, tracking = state.places, state.tracking
    theta, owners, is_weight = jax.device_get(_layout(model, params))
    # A unit that was just placed has had no time to become useful.
    settled = places.ages >= min(len(places.ages) // 2, places.ages.max())
    # The large errors of a new region would drag the others out of shape.
    elsewhere = np.isin(owners, np.flatnonzero(settled)) & ~is_weight
    covariance = pinned(np.asarray(tracking.covariance), elsewhere / _STILLNESS)

    weights = [np.flatnonzero(is_weight & (owners == unit)) for unit in range(len(settled))]
    inverses = [np.linalg.pinv(covariance[np.ix_(own, own)]) for own in weights]
    costs = [
        theta[own] @ inverse @ theta[own] for own, inverse in zip(weights, inverses, strict=True)
    ]
    unit = int(np.lexsort((-places.ages, np.where(settled, costs, np.inf)))[0])

    own, moved = weights[unit], owners == unit
    making_up = covariance[:, own] @ inverses[unit]
    theta = theta - making_up @ theta[own]
    covariance = covariance - making_up @ covariance[own]
    # What is forgotten from now on should be the new region's units, and not the rest.
    new = moved | np.isin(owners, np.flatnonzero(~settled))
    kept = np.minimum(tracking.prior, _SHELTER * trainer.prior_variance)
    prior = np.where(
        new,
        trainer.prior_variance * np.where(is_weight, 1, _STAYING),
        kept if owners.max() >= 0 else tracking.prior,
    )
    covariance = np.where(moved | moved[:, None], np.diag(prior), (covariance + covariance.T) / 2)
    chosen = np.arange(len(settled)) == unit
    params = jax.device_get(_placed(model, params, theta, chosen, x, places.width))
    tracking = tracking.replace(covariance=covariance, prior=prior)
    state = state.replace(places=places.moved(unit, x), tracking=tracking)
    return learner._replace(params=params, state=state)


def _with_spare_units(learner: Learner) -> Learner:
    """All at once, since each new size is compiled. A spare unit has no weight and no variance."""
    model, params, _, _, state = learner
    more, tracking = int(state.places.room), state.tracking

    def widened(network: Any, own: Params) -> Params:
        def longer(name: str, array: NDArray) -> NDArray:
            mode: Any = "constant" if name in network.weight_names else "edge"
            return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, more)], mode)

        return own | {"units": {name: longer(name, array) for name, array in own["units"].items()}}

    wide_model, wide = _larger(model, more), _on_network(model, params, widened, params)
    old = np.asarray(_layout(wide_model, wide)[1]) < len(state.places.ages)
    spread = np.eye(len(old))[old]
    detector = tracking.detector
    tracking = tracking.replace(
        covariance=spread.T @ tracking.covariance @ spread,
        prior=tracking.prior @ spread,
        detector=detector.replace(
            level=detector.level @ spread, momentum=detector.momentum @ spread
        ),
    )
    state = state.replace(tracking=tracking, places=state.places.widened(more))
    return learner._replace(model=wide_model, params=wide, state=state)


def _larger(model: Any, more: int) -> Model:
    if isinstance(model, Probabilities):
        return Probabilities(_larger(model.scores, more))
    if isinstance(model, Sum):
        return Sum((*model.parts[:-1], _larger(model.parts[-1], more)))
    return model.replace(units=model.units + more)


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
