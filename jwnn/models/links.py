"""Models that bend or switch what another one gives."""

from typing import Any

import jax
import jax.numpy as jnp

from jwnn._support.shapes import Output, Params, Sample
from jwnn.models.base import FIXED, Model


class Sinh(Model, listed=False):
    """f̂ = weights·sinh((inner + shift)/gain), for an `inner` that has learnt a warped target.

    Far beyond its `limits`, where no target was seen, `inner` is held rather than amplified.
    """

    inner: Model

    @staticmethod
    def unwarped(fixed: Params, warped: Any) -> Any:
        xp = warped.__array_namespace__()
        return xp.sinh((xp.clip(warped, *fixed["limits"]) + fixed["shift"]) / fixed["gain"])

    def apply(self, params: Params, x: Sample) -> Output:
        warped = jnp.asarray(self.inner.apply(params["inner"], x))
        return params["weights"] * self.unwarped(params[FIXED], warped)


class Gated(Model, listed=False):
    """f̂ = weights·sigmoid(gate)·inner: `inner` counts only where `gate` is positive."""

    inner: Model
    gate: Model

    def apply(self, params: Params, x: Sample) -> Output:
        opening = jax.nn.sigmoid(self.gate.apply(params["gate"], x))
        return params["weights"] * opening * self.inner.apply(params["inner"], x)
