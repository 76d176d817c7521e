"""A trained model that is kept as it is, so that a small one can learn on top of it."""

import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import FIXED, Model, output_shape


class Frozen(Model, listed=False):
    """f̂ = gain·inner(x). Only the `gain`, one for each output, is trained."""

    inner: Model

    @property
    def fusable(self) -> bool:  # type: ignore[override]
        return self.inner.fusable

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        return {"gain": jnp.ones(output_shape(y)), FIXED: self.inner.init(key, X, y)}

    def apply(self, params: Params, x: Sample) -> Output:
        return params["gain"] * self._inner(params, x)

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        inner = self._inner(params, x)
        return params["gain"] * inner, {"gain": jnp.diag(inner.ravel()).reshape(inner.shape * 2)}

    def _inner(self, params: Params, x: Sample) -> Output:
        return self.inner.apply(params[FIXED], x).reshape(jnp.shape(params["gain"]))
