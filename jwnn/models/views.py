"""Models that see the inputs in another way. `view` takes rows of NumPy or JAX alike."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample, Samples
from jwnn.models.base import FIXED, Model
from jwnn.models.by_rows import jacobian


class Viewing(Model, listed=False):
    """f̂ = inner(view(x)). A job fits the view, whose numbers are `FIXED`."""

    inner: Model

    def view(self, fixed: Params, X: Any) -> Any:
        """The inputs are on the last axis."""
        raise NotImplementedError

    def around(self, inner: Params, fixed: Params = None) -> tuple[Model, Params]:
        return self, {"inner": inner, FIXED: fixed or {}}

    def apply(self, params: Params, x: Sample) -> Output:
        return self.inner.apply(params["inner"], self.view(params[FIXED], jnp.atleast_1d(x)))


class Selected(Viewing, listed=False):
    """Only the `columns`."""

    columns: tuple[int, ...] = static()

    def view(self, fixed: Params, X: Any) -> Any:
        return X[..., np.array(self.columns)]


class Warped(Viewing, listed=False):
    """x followed by gain·asinh((x − origin)/knee) − shift for each of `columns`.

    Ages, frequencies and concentrations crowd at one end of their range, where their effect
    changes fastest. A network resolves that far better on such a scale.
    """

    columns: tuple[int, ...] = static()

    def view(self, fixed: Params, X: Any) -> Any:
        xp, warp = X.__array_namespace__(), {name: own.ravel() for name, own in fixed.items()}
        warped = xp.asinh((X[..., np.array(self.columns, int)] - warp["origin"]) / warp["knee"])
        return xp.concat([X, warp["gain"] * warped - warp["shift"]], axis=-1)

    def jacobian(self, params: Params, X: Samples) -> Params:
        widened = jax.vmap(self.view, (None, 0))(params[FIXED], X)
        return {"inner": jacobian(self.inner, params["inner"], widened)}


class Ranked(Viewing, listed=False):
    """x followed by a smooth rank, Σ amplitude·tanh((x − shift)/dilation), of each of `columns`."""

    columns: tuple[int, ...] = static()

    def view(self, fixed: Params, X: Any) -> Any:
        xp, own = X.__array_namespace__(), X[..., np.array(self.columns, int), None]
        steps = xp.tanh((own - fixed["shifts"]) / fixed["dilations"])
        return xp.concat([X, (fixed["amplitudes"] * steps).sum(-1)], axis=-1)


class Bounded(Viewing, listed=False):
    """Beyond `low` and `high`, each input saturates within its `margins` below and above them.

    The outputs stay between their `limits`.
    """

    def view(self, fixed: Params, X: Any) -> Any:
        xp = X.__array_namespace__()
        inside = xp.where(
            fixed["low"] > X, fixed["low"], xp.where(fixed["high"] < X, fixed["high"], X)
        )
        margin = xp.where(inside > X, fixed["margins"][0], fixed["margins"][1])
        return inside + margin * xp.tanh((X - inside) / margin)

    def apply(self, params: Params, x: Sample) -> Output:
        return jnp.clip(super().apply(params, x), *params[FIXED]["limits"])
