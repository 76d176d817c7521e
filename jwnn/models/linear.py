"""The linear model: the baseline beside which every network is judged."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import Model, output_shape
from jwnn.models.network import affine, as_samples


class Linear(Model):
    """f̂ = bias + linear·x."""

    fusable: ClassVar[bool] = True

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        X, outputs = as_samples(X), output_shape(y)
        return {
            "bias": jnp.zeros(outputs, X.dtype),
            "linear": jnp.zeros((*outputs, X.shape[1]), X.dtype),
        }

    def apply(self, params: Params, x: Sample) -> Output:
        return affine(params, x)

    def linear_part(self, params: Params) -> Params:
        return dict.fromkeys(params, True)
