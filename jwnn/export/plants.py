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
from jwnn.models.feedback.narx import Narx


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
    model, fixed = group.model, params[FIXED]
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
    return {
        "form": "narx" if isinstance(model, Narx) else "state-space",
        "order": model.order,
        "taps": group.taps[: model.drives],
        "model": {"type": "sum", "parts": parts},
    }
