"""Many trained networks as one model: an average of sums of units is itself a sum of units."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.models import Linear, Model, Network, Sum
from jwnn.regression.ensemble import Ensemble


def merge(ensembles: Sequence[Ensemble], output_shape: tuple[int, ...]) -> tuple[Model, Params]:
    """One model whose outputs are those of `ensembles`: a linear part, and one for each family."""
    affine: dict[str, NDArray] = {}
    families: dict[Network, list[Params]] = {}
    fine_levels = []
    for ensemble, selector in zip(ensembles, np.eye(len(ensembles)), strict=True):
        selector = selector.reshape(output_shape)
        for share, trained in ensemble.members:
            for name in ("bias", "linear"):
                term = np.multiply.outer(share * selector, trained.params[name])
                affine[name] = affine.get(name, 0) + term
            if isinstance(trained.model, Network) and share:
                family = trained.model.replace(units=1, linear=False)
                units = _routed(trained.params["units"], share * selector)
                families.setdefault(family, []).append(units)
        fine_levels += [(model, _routed(params, selector)) for model, params in ensemble.levels]

    parts: list[tuple[Model, Params]] = [(Linear(), affine)]
    for family, members in families.items():
        units = {name: np.concatenate([own[name] for own in members], -1) for name in members[0]}
        network = family.replace(units=units["weights"].shape[-1])
        parts.append((network, {"bias": np.zeros(output_shape), "units": units}))
    models, params = zip(*parts, *fine_levels, strict=True)
    return (Sum(models), params) if len(models) > 1 else parts[0]


def _routed(units: Params, gains: NDArray) -> Params:
    """Units of one output, sent to each output with the given gain."""
    return units | {"weights": np.multiply.outer(gains, units["weights"])}
