"""The sum of several models."""

import jax
import numpy as np
from jax import Array

from jwnn._support.errors import InputError
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import LinearInWeights, Model, PerInput
from jwnn.models.by_rows import jacobian


class Sum(Model, listed=False):
    """f̂ = Σ partᵢ(x), written `first + second`. Its parameters are a tuple, one for each part."""

    parts: tuple[Model, ...]

    def __post_init__(self) -> None:
        if not (self.parts and all(isinstance(part, Model) for part in self.parts)):
            raise InputError(f"Only models can be added, but the parts are {self.parts!r}.")

    @property
    def fusable(self) -> bool:  # type: ignore[override]
        return all(part.fusable for part in self.parts)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        keys = jax.random.split(key, len(self.parts))
        return tuple(part.init(key, X, y) for part, key in zip(self.parts, keys, strict=True))

    def apply(self, params: Params, x: Sample) -> Output:
        first, *rest = (part.apply(own, x) for part, own in zip(self.parts, params, strict=True))
        return sum(rest, first)

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        pairs = zip(self.parts, params, strict=True)
        return self.apply(params, x), tuple(part.linearize(own, x)[1] for part, own in pairs)

    def jacobian(self, params: Params, X: Samples) -> Params:
        return tuple(jacobian(part, own, X) for part, own in zip(self.parts, params, strict=True))

    def linear_part(self, params: Params) -> Params:
        return tuple(
            part.linear_part(own)
            if isinstance(part, LinearInWeights)
            else jax.tree.map(lambda _: False, own)
            for part, own in zip(self.parts, params, strict=True)
        )

    def physical_part(self, params: Params) -> Params:
        return tuple(part.physical_part(own) for part, own in zip(self.parts, params, strict=True))

    def inputs_served(self, params: Params) -> Params:
        return tuple(
            part.inputs_served(own)
            if isinstance(part, PerInput)
            else jax.tree.map(lambda array: np.full(np.shape(array), -1), own)
            for part, own in zip(self.parts, params, strict=True)
        )
