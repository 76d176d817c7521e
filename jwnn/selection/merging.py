"""Many trained terms as one model: an average of sums of units is itself a sum of units."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.shapes import Params
from jwnn.models import Linear, Model, Network, Sum
from jwnn.models.views import Selected

_BY_OUTPUT = "weights", "bias", "linear", "constants"


class Term(NamedTuple):
    """Its outputs are proportional to the arrays in `_BY_OUTPUT`, whose first axis they are."""

    model: Model
    params: Params
    columns: NDArray | None = None  # that it reads, if not all

    @classmethod
    def constant(cls, bias: NDArray) -> Term:
        return cls(Linear(), {"bias": bias, "linear": np.zeros((len(bias), 0))}, np.zeros(0, int))

    def mixed(self, gains: NDArray) -> Term:
        """With `gains` @ outputs as its outputs."""

        def changed(params: Params) -> Params:
            own = {name: params[name] for name in _BY_OUTPUT if name in params}
            own = jax.tree.map(lambda array: np.tensordot(gains, array, 1), own)
            return params | own | ({"units": changed(params["units"])} if "units" in params else {})

        return self._replace(params=changed(self.params))


def merge(terms: Iterable[Term], width: int) -> tuple[Model, Params]:
    """Their sum over `width` columns: one linear part, and one network of each family."""
    bias, slopes = 0, 0
    families: dict[Any, list[Params]] = {}
    for model, params, own in terms:
        columns = tuple(range(width) if own is None else own.tolist())
        if "linear" in params:
            bias += params["bias"]
            slopes += params["linear"] @ np.eye(width)[list(columns)]
        if isinstance(model, Network):
            family = model.replace(units=1, linear=False)
            families.setdefault((family, columns, None), []).append(params)
        elif not isinstance(model, Linear):
            families.setdefault((model, columns, _shape(params)), []).append(params)

    parts: list[tuple[Model, Params]] = []
    if np.ndim(slopes):
        parts.append((Linear(), {"bias": bias, "linear": slopes}))
    for (family, columns, _), members in families.items():
        model, params = _joined(family, members)
        whole = columns == tuple(range(width))
        parts.append((model, params) if whole else Selected(model, columns).around(params))
    models, all_params = zip(*parts, strict=True)
    return (Sum(models), all_params) if len(models) > 1 else parts[0]


def _joined(family: Model, members: list[Params]) -> tuple[Model, Params]:
    if isinstance(family, Network):
        units = jax.tree.map(
            lambda *own: np.concatenate(own, -1), *(one["units"] for one in members)
        )
        network = family.replace(units=units["weights"].shape[-1])
        return network, {"bias": 0 * members[0]["bias"], "units": units}
    gains = [{name: one[name] for name in _BY_OUTPUT if name in one} for one in members]
    return family, members[0] | jax.tree.map(lambda *own: sum(own), *gains)


def _shape(params: Params) -> bytes:
    """Equal for terms that differ only in their gains, and so can share their units."""
    rest = {name: own for name, own in params.items() if name not in _BY_OUTPUT}
    return b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(rest))
