"""Many trained networks as one model: an average of sums of units is itself a sum of units."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.models import Linear, Model, Network, Sum
from jwnn.models.fine import Fine


class Term(NamedTuple):
    gains: Any  # one number; or, for a model of one output, its gain in each of several
    model: Model  # a linear one, a network with a linear term, or a fine level
    params: Params


def merge(terms: Iterable[Term], output_shape: tuple[int, ...]) -> tuple[Model, Params]:
    """Σ gains·model, as a linear part, one network for each family, and the fine levels."""
    affine: dict[str, NDArray] = {}
    families: dict[Network, list[Params]] = {}
    fine_levels = []
    for gains, model, params in terms:
        if isinstance(model, Fine):
            fine_levels.append((model, _times(gains, params)))
            continue
        for name in ("bias", "linear"):
            affine[name] = affine.get(name, 0) + np.multiply.outer(gains, params[name])
        if isinstance(model, Network) and np.any(gains):
            family = model.replace(units=1, linear=False)
            families.setdefault(family, []).append(_times(gains, params["units"]))

    parts: list[tuple[Model, Params]] = [(Linear(), affine)]
    for family, members in families.items():
        units = {name: np.concatenate([own[name] for own in members], -1) for name in members[0]}
        network = family.replace(units=units["weights"].shape[-1])
        parts.append((network, {"bias": np.zeros(output_shape), "units": units}))
    models, all_params = zip(*parts, *fine_levels, strict=True)
    return (Sum(models), all_params) if len(models) > 1 else parts[0]


def _times(gains: Any, units: Params) -> Params:
    return units | {"weights": np.multiply.outer(gains, units["weights"])}
