"""Each model as a term of the formula in docs/export.md, with outputs and units as first axes."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jwnn import models, wavelets
from jwnn._support.errors import InputError
from jwnn._support.shapes import Params
from jwnn.models.base import FIXED, Model
from jwnn.models.fine import Fine
from jwnn.models.frozen import Frozen
from jwnn.models.links import Gated, Sinh
from jwnn.models.polynomial import Polynomial
from jwnn.models.saturating import Saturating
from jwnn.models.tree import Tree
from jwnn.models.views import Bounded, Ranked, Selected, Warped
from jwnn.wavelets.dyadic import Dyadic, Pieces

Term = dict[str, Any]
_HUGE = 1e30  # stands for no limit, since JSON has no infinity


def term(model: Model, params: Params) -> Term:
    # By exact type: a user's subclass may compute something else from the same arrays.
    if type(model) not in _TERMS:
        raise _has_no_formula(f"The {model.name} model")
    return _TERMS[type(model)](model, params)


def _sum(model: models.Sum, params: Params) -> Term:
    return _added(*map(term, model.parts, params, strict=True))


def _warped(model: Warped, params: Params) -> Term:
    warp = {name: np.ravel(values) for name, values in params[FIXED].items()}
    return {"type": "warped", "columns": model.columns, **warp, **_inner(model, params)}


def _ranked(model: Ranked, params: Params) -> Term:
    return {"type": "ranked", "columns": model.columns, **params[FIXED], **_inner(model, params)}


def _selected(model: Selected, params: Params) -> Term:
    return {"type": "selected", "columns": model.columns, **_inner(model, params)}


def _bounded(model: Bounded, params: Params) -> Term:
    limits = np.clip(params[FIXED]["limits"], -_HUGE, _HUGE).reshape(2, -1)
    return {"type": "bounded", **params[FIXED], "limits": limits, **_inner(model, params)}


def _sinh(model: Sinh, params: Params) -> Term:
    weights = np.ravel(params["weights"])
    return {"type": "sinh", "weights": weights, **params[FIXED], **_inner(model, params)}


def _gated(model: Gated, params: Params) -> Term:
    weights, gate = np.ravel(params["weights"]), term(model.gate, params["gate"])
    return {"type": "gated", "weights": weights, "gate": gate, **_inner(model, params)}


def _inner(model: Any, params: Params) -> Term:
    return {"inner": term(model.inner, params["inner"])}


def _tree(_: Tree, params: Params) -> Term:
    edges = _by_unit(params[FIXED], "inputs", "shifts", "sharpness")
    weights = _by_output(params["weights"], 2).mT
    return {"type": "trees", "weights": weights, **edges, "inputs": edges["inputs"].astype(int)}


def _frozen(model: Frozen, params: Params) -> Term:
    gains = np.diag(np.ravel(params["gain"]))
    return {"type": "mapped", "exit": gains, "inner": term(model.inner, params[FIXED])}


def _polynomial(model: Polynomial, params: Params) -> Term:
    if not params[FIXED].size:
        return _added()
    weights = _by_output(params["weights"]) * params[FIXED]
    inputs = next(n for n in count(1) if len(model.terms(n)) >= weights.shape[1])
    powers = [np.bincount(factors, minlength=inputs) for factors in model.terms(inputs)]
    return {"type": "polynomial", "weights": weights, "powers": np.array(powers)}


def _linear(_: Model, params: Params) -> Term:
    slopes = {"slopes": _by_output(params["linear"])} if "linear" in params else {}
    return {"type": "linear", "bias": np.ravel(params["bias"]), **slopes}


def _network(model: Model, params: Params, kind: str, **own: Any) -> Term:
    units = {"type": kind, "weights": _by_output(params["units"]["weights"]), **own}
    has_affine = "linear" in params or np.any(params["bias"])
    return _added(_linear(model, params), units) if has_affine else units


def _elliptical(model: models.Elliptical, params: Params) -> Term:
    units = params["units"]
    centres, stored = units["centres"].T, np.moveaxis(units["shapes"], -1, 0)
    inputs = centres.shape[1]
    if model.rank:
        shapes = stored
    else:
        shapes = np.zeros((len(centres), inputs, inputs))
        shapes[:, (np.eye if model.shape == "diagonal" else np.tri)(inputs) > 0] = stored
    slopes = {"slopes": _by_output(units["slopes"], 2).mT} if model.order else {}
    return _network(model, params, "elliptical", centres=centres, shapes=shapes, **slopes)


def _ridge(model: models.Ridge, params: Params) -> Term:
    own = _by_unit(params["units"], "directions", "shifts")
    return _network(model, params, "ridge", wavelet=_wavelet(model.wavelet), **own)


def _saturating(model: Saturating, params: Params) -> Term:
    saturates, parts = params["units"][FIXED] > 0, [_linear(model, params)]
    for wavelet, chosen in ((_wavelet(model.wavelet), ~saturates), ({"name": "tanh"}, saturates)):
        if chosen.any():
            units = {name: array[..., chosen] for name, array in params["units"].items()}
            own = _by_unit(units, "directions", "shifts") | {
                "weights": _by_output(units["weights"])
            }
            parts.append({"type": "ridge", "wavelet": wavelet, **own})
    return _added(*parts)


def _radial(model: models.Radial, params: Params) -> Term:
    own = _by_unit(params["units"], "centres", "inverse_widths")
    own["inverse_widths"] = np.broadcast_to(own["inverse_widths"], own["centres"].shape)
    return _network(model, params, "radial", wavelet=_wavelet(model.kernel), **own)


def _tensor(model: models.Tensor, params: Params) -> Term:
    own = _by_unit(params["units"], "stretches", "shifts") | {"gains": params["units"][FIXED]}
    return _network(model, params, "tensor", wavelet=_wavelet(model.wavelet), **own)


def _fine(_: Fine, params: Params) -> Term:
    own = params[FIXED] | _by_unit(params[FIXED], "centres")
    return {"type": "fine", "weights": _by_output(params["weights"]), **own}


def _neuron(model: models.Neuron | models.DoubleNeuron, bank: Params) -> Term:
    affine = bank | {"bias": bank["constants"].sum(-1)}
    return _added(_linear(model, affine), {"type": "synapses", **_synapses(model, bank)})


def _double_neuron(model: models.DoubleNeuron, params: Params) -> Term:
    outer = _synapses(model, params["outer"])
    return {
        "type": "bent",
        "inner": _neuron(model, params["inner"]),
        "bias": np.ravel(params["outer"]["constants"]),
        "slope": float(model.linear),
        "wavelet": outer["wavelet"],
        "weights": outer["weights"][:, 0],
        "shifts": outer["shifts"][0],
        "dilations": outer["dilations"][0],
    }


def _synapses(model: models.Neuron | models.DoubleNeuron, bank: Params) -> Term:
    weights = _by_output(np.concatenate(bank["weights"], -1), 2)
    return {"wavelet": _wavelet(model.wavelet), "weights": weights, **bank[FIXED]}


def _multiresolution(model: models.Multiresolution, params: Params) -> Term:
    table = params[FIXED]
    places = _by_unit(table, "kinds", "levels", "shifts")
    nodes = {
        "type": "multiresolution",
        "wavelet": _wavelet(model.wavelet),
        "scaling": _pieces(model.wavelet.pair()[0]),
        "low": table["low"],
        "span": table["span"],
        "weights": _by_output(params["weights"]),
        **{name: values.astype(int) for name, values in places.items()},
    }
    return _added(_linear(model, params), nodes)


_TERMS: dict[type, Callable[[Any, Params], Term]] = {
    models.Sum: _sum,
    Warped: _warped,
    Ranked: _ranked,
    Selected: _selected,
    Bounded: _bounded,
    Sinh: _sinh,
    Gated: _gated,
    Tree: _tree,
    Frozen: _frozen,
    Polynomial: _polynomial,
    models.Linear: _linear,
    models.Elliptical: _elliptical,
    models.Ridge: _ridge,
    Saturating: _saturating,
    models.Radial: _radial,
    models.Tensor: _tensor,
    Fine: _fine,
    models.Neuron: _neuron,
    models.DoubleNeuron: _double_neuron,
    models.Multiresolution: _multiresolution,
}


def _wavelet(wavelet: wavelets.Wavelet) -> Term:
    if type(wavelet) is not getattr(wavelets, type(wavelet).__name__, None):
        raise _has_no_formula(f"The {wavelet.name} wavelet")
    return _pieces(wavelet.pair()[1]) if isinstance(wavelet, Dyadic) else {"name": wavelet.name}


def _pieces(pieces: Pieces) -> Term:
    return {"name": "pieces", "per_unit": pieces.per_unit, "polynomials": pieces.table.T}


def _added(*terms: Term) -> Term:
    return {"type": "sum", "parts": [part for one in terms for part in one.get("parts", [one])]}


def _by_output(array: NDArray, own_axes: int = 1) -> NDArray:
    return np.reshape(array, (-1, *np.shape(array)[-own_axes:]))


def _by_unit(arrays: Params, *names: str) -> dict[str, NDArray]:
    return {name: arrays[name].T for name in names}


def _has_no_formula(what: str) -> InputError:
    return InputError(
        f"{what} is code, which coefficients cannot hold. Export it as a JAX program (.jax)."
    )
