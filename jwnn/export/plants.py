"""A plant's ensemble as members of the formula in docs/export.md."""

from operator import itemgetter
from typing import Any

import jax
import numpy as np
import scipy

from jwnn._support.shapes import Params
from jwnn.export.terms import Term, term
from jwnn.identification.ensemble import Ensemble, Group
from jwnn.models.base import FIXED
from jwnn.models.feedback.base import Feedback
from jwnn.models.feedback.narx import Narx
from jwnn.models.feedback.structural import Structural


def members(ensemble: Ensemble) -> dict[str, Any]:
    return {
        "memory": (ensemble.span - 1) * ensemble.inputs,
        "members": [
            _member(group, jax.tree.map(itemgetter(index), jax.device_get(group.params)))
            for group in ensemble.groups
            for index in range(group.members)
        ],
    }


def _member(group: Group, params: Params) -> Term:
    model = group.model
    parts = _structural(model, params) if isinstance(model, Structural) else _parts(model, params)
    return {
        "form": "narx" if isinstance(model, Narx) else "state-space",
        "order": model.order,
        "taps": group.taps[: model.drives],
        "model": {"type": "sum", "parts": parts},
    }


def _parts(model: Feedback, params: Params) -> list[Term]:
    fixed = params[FIXED]
    # With these folded into the matrices, a member reads its state and its inputs as they are.
    whitened = fixed.get("whitened", np.eye(model.order))
    regressors = scipy.linalg.block_diag(whitened, np.diag(fixed["switches"]))
    parts = [{"type": "linear", "bias": params["bias"], "slopes": params["linear"] @ regressors}]
    if model.network is not None:
        with jax.enable_x64():
            entry = params["entry"] * np.asarray(model.seen(params)) @ regressors
        exit = np.reshape(fixed["gain"], (-1, 1)) * params["exit"]
        inner = term(model.network, params["network"])
        parts.append({"type": "mapped", "entry": entry, "exit": exit, "inner": inner})
    return parts


def _structural(model: Structural, params: Params) -> list[Term]:
    each, rest = np.eye(model.outputs), (0, model.order)
    transition = np.kron(each, model.moved(np.eye(len(model.reading))))
    line = {
        "bias": np.pad(params["bias"], rest),
        "slopes": np.pad(transition, ((model.outputs, 0), (0, 0))),
    }
    signal = {
        "type": "linear",
        "bias": np.zeros(model.outputs),
        "slopes": np.kron(each, model.reading),
    }
    warp = {"weights": params["knee"], "shift": params["shift"], "gain": params["gain"]}
    y = {"type": "sinh", **warp, "limits": [-1e300, 1e300], "inner": signal}
    return [
        {"type": "linear", **line},
        {"type": "mapped", "exit": np.pad(each, (rest, (0, 0))), "inner": y},
    ]
