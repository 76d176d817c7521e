"""The multiresolution network: scaling functions and wavelets at fixed places on dyadic grids."""

import math
from collections.abc import Iterator
from itertools import combinations, islice, product
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.component import static
from jwnn._support.errors import InputError
from jwnn._support.shapes import Number, Output, Params, Sample, Samples, Targets, UserUnits
from jwnn.models.base import FIXED, Model, output_shape
from jwnn.models.network import affine, as_samples, dot
from jwnn.wavelets.base import Wavelet
from jwnn.wavelets.dyadic import BSpline, Dyadic

IGNORED, SCALING, WAVELET = range(3)  # the kinds of factor that a node can have for an input
_GRID_NODES = 64
_MOST_LEVELS = 20


class Multiresolution(Model):
    """f̂ = bias + linear·x + Σ wₙ Πᵢ g(2ʲuᵢ − k), where each factor g is φ, ψ or 1.

    u is x mapped to [0, 1) over the range of the data, and held at the ends beyond it. Only the
    weights are trained: each node's `kinds`, `levels` j and `shifts` k are fixed. Level 0 has
    scaling nodes, and every level has wavelet nodes, with at least one factor ψ.

    `fit` grows the nodes from coarse to fine where the data call for them, and prunes them. It
    stops at `units` nodes, after `levels` levels, or at a robust RMSE of `target_error`, in the
    units of y. A node reads at most `interactions` inputs. With `fine_scaling`, it may also
    take scaling nodes from finer levels, which fit a peak with fewer nodes than wavelets do; the
    classic network has `fine_scaling=False`.

    `init` cannot look at values, so it lays out whole levels, as many as fit in `units` (or 64).
    """

    units: int | None = static(default=None)
    wavelet: Dyadic = BSpline(order=4)
    fine_scaling: bool = static(default=True)
    levels: int = static(default=14)
    interactions: int = static(default=3)
    target_error: Number | None = None

    def __post_init__(self) -> None:
        self._require_count("levels", "interactions", *(() if self.units is None else ("units",)))
        self._require_positive("target_error")
        self._resolve(wavelet=Wavelet)
        if self.levels > _MOST_LEVELS:
            raise InputError(f"levels must be at most {_MOST_LEVELS}, but it is {self.levels}.")
        if not isinstance(self.wavelet, Dyadic):
            raise InputError(
                f"The {self.wavelet.name} wavelet has no scaling function, which a "
                "multiresolution network needs. Use b-spline, haar or daubechies."
            )

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        X, most = as_samples(X), self.units or _GRID_NODES
        nodes: list[NDArray] = []
        for layer in self._layers(X.shape[1]):
            room = most - len(nodes)
            found = list(islice(layer, room + 1))
            if len(found) > room:
                nodes = nodes or found[:room]
                break
            nodes += found
        params = self.with_nodes(np.array(nodes), *box(X), output_shape(y))
        return jax.tree.map(jnp.asarray, params)

    def with_nodes(self, nodes: NDArray, low: Any, span: Any, outputs: tuple[int, ...]) -> Params:
        """Parameters with zero weights. `nodes` is (nodes, inputs, 3): kind, level and shift."""
        kinds, levels, shifts = nodes.T.astype(low.dtype)
        return {
            "bias": np.zeros(outputs, low.dtype),
            "linear": np.zeros((*outputs, len(low)), low.dtype),
            "weights": np.zeros((*outputs, len(nodes)), low.dtype),
            FIXED: {"low": low, "span": span, "kinds": kinds, "levels": levels, "shifts": shifts},
        }

    def basis(self, params: Params, x: Sample) -> Array:
        """The value of each node."""
        table = params[FIXED]
        u = in_box(jnp.asarray(x), table["low"], table["span"])
        t = u[:, None] * jnp.round(jnp.exp2(table["levels"])) - table["shifts"]
        others = jnp.where(table["kinds"] == SCALING, self.wavelet.scaling(t), 1)
        return jnp.where(table["kinds"] == WAVELET, self.wavelet(t), others).prod(0)

    def apply(self, params: Params, x: Sample) -> Output:
        return affine(params, x) + dot(params["weights"], self.basis(params, x))

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        basis, outputs = self.basis(params, x), jnp.shape(params["bias"])
        own = jnp.eye(math.prod(outputs), dtype=basis.dtype).reshape(outputs * 2)
        return affine(params, x) + dot(params["weights"], basis), {
            "bias": own,
            "linear": jnp.outer(own, x).reshape(*own.shape, -1),
            "weights": jnp.outer(own, basis).reshape(*own.shape, -1),
        }

    def linear_part(self, params: Params) -> Params:
        return dict.fromkeys(params, True) | {FIXED: jax.tree.map(lambda _: False, params[FIXED])}

    def rescaled(self, scaling: UserUnits) -> Self:
        if self.target_error is None:
            return self
        return self.replace(target_error=self.target_error / scaling.y_spread)

    def _layers(self, inputs: int) -> Iterator[Iterator[NDArray]]:
        """The full grid from coarse to fine: tensor products up to two inputs, and sums beyond."""
        together = min(inputs, self.interactions) if inputs <= 2 else 1
        scaling, wavelet = self.wavelet.pair()

        def layer(level: int, wavelets: bool) -> Iterator[NDArray]:
            factors = [(SCALING, level, k) for k in range(1 - scaling.length, 2**level)]
            # One wavelet centred in each cell. The others that reach the box add nothing new.
            factors += [(WAVELET, level, k - wavelet.length // 2) for k in range(2**level)]
            for chosen in product(factors, repeat=together):
                if any(kind == WAVELET for kind, _, _ in chosen) == wavelets:
                    for subset in combinations(range(inputs), together):
                        node = np.zeros((inputs, 3), int)
                        node[list(subset)] = chosen
                        yield node

        yield layer(0, wavelets=False)
        yield from (layer(level, wavelets=True) for level in range(self.levels))


def box(X: Any) -> tuple[Any, Any]:
    """Each input's least value, and its range or 1. `X` is a NumPy or a JAX array."""
    xp, whole = X.__array_namespace__(), abs(X) < np.inf
    low, high = xp.where(whole, X, np.inf).min(0), xp.where(whole, X, -np.inf).max(0)
    return low, xp.where(high > low, high - low, 1)


def in_box(x: Any, low: Any, span: Any) -> Any:
    """`x` mapped to [0, 1): the last cell of a grid must hold the largest value too."""
    xp = x.__array_namespace__()
    return xp.clip((x - low) / span, 0, 1 - xp.finfo(low.dtype).eps * 16)
