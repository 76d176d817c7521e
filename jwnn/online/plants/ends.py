"""A gain and an offset at each end of a member: y = a·member(b·u + d) + c.

Most changes of a real plant are of a sensor or an actuator. With these four a filter follows them
and keeps the shape that it has learnt. They fold exactly into the member's own parameters.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.shapes import Params
from jwnn.identification.ensemble import Group
from jwnn.models import Sum
from jwnn.models.base import FIXED
from jwnn.models.feedback.base import Feedback
from jwnn.models.feedback.narx import Narx
from jwnn.models.polynomial import Polynomial


def neutral(group: Group) -> Params:
    """Ends that change nothing, for each member."""
    u, y = (np.zeros((group.members, size)) for size in (len(group.delays), group.model.outputs))
    return {"u_gain": u + 1, "u_offset": u, "y_gain": y + 1, "y_offset": y}


def inner_drive(ends: Params, drive: Array) -> Array:
    return drive * _along(ends["u_gain"], drive) + _along(ends["u_offset"], drive)


def outer_y(ends: Params, y: Array) -> Array:
    return y * ends["y_gain"] + ends["y_offset"]


def inner_state(model: Feedback, ends: Params, state: Array) -> Array:
    """From the state of the `folded` member. Only a NARX model's is in the units of y."""
    if not isinstance(model, Narx):
        return state
    return (state - _along(ends["y_offset"], state)) / _along(ends["y_gain"], state)


def folded(model: Feedback, ends: Params, params: Params) -> Params:
    """The parameters of a member that behaves as this one does between its `ends`."""
    state, drive, fixed = jnp.zeros(model.order), jnp.zeros(model.drives), dict(params[FIXED])
    moved = model.regressors(params, inner_state(model, ends, state), inner_drive(ends, drive))
    params = params | {"bias": params["bias"] + params["linear"] @ moved}
    if model.network is not None:
        params = _with_channels_moved(model, params, moved)

    rest = (0, len(params["bias"]) - model.outputs)
    gain = jnp.pad(ends["y_gain"], rest, constant_values=1)
    fixed["gain"] = fixed["gain"] * gain
    fixed["switches"] = fixed["switches"] * _along(ends["u_gain"], drive)
    if isinstance(model, Narx):
        fixed["whitened"] = fixed["whitened"] / _along(ends["y_gain"], state)[None]
    bias = params["bias"] * gain + jnp.pad(ends["y_offset"], rest)
    return params | {"bias": bias, "linear": params["linear"] * gain[:, None], FIXED: fixed}


def _with_channels_moved(model: Feedback, params: Params, moved: Array) -> Params:
    """The ridge units shift. The cubic, expanded again, sheds a constant and a linear part."""
    assert isinstance(model.network, Sum)
    entry, polynomial = params["entry"] * model.seen(params)[None], model.network.parts[1]
    assert isinstance(polynomial, Polynomial)
    (ridge, cubic), by = params["network"], entry @ moved
    units = ridge["units"] | {
        "shifts": ridge["units"]["shifts"] - by @ ridge["units"]["directions"]
    }

    def value(channels: Array) -> Array:
        return polynomial.apply(cubic, channels)

    slope, curvature = jax.jacfwd(value)(by), jax.jacfwd(jax.jacfwd(value))(by)
    weights = [
        curvature[:, *term] / (1 + (term[0] == term[1])) if len(term) == 2 else own
        for term, own in zip(polynomial.terms(len(by)), cubic["weights"].T, strict=True)
    ]
    out = params[FIXED]["gain"][:, None] * params["exit"]
    return params | {
        "bias": params["bias"] + out @ value(by),
        "linear": params["linear"] + out @ slope @ entry,
        "network": (
            ridge | {"units": units},
            cubic | {"weights": jnp.reshape(jnp.asarray(weights).T, cubic["weights"].shape)},
        ),
    }


def _along(each: Array, lags: Array) -> Array:
    """One value for each signal, repeated for each of its `lags`."""
    return jnp.tile(each, len(lags) // max(len(each), 1))
