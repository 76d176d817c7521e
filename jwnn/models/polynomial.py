"""A low-order polynomial: unlike a wavelet, it goes on growing beyond the data."""

import math
from itertools import combinations_with_replacement

import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import FIXED, Model, output_shape
from jwnn.models.network import as_samples, dot


class Polynomial(Model, listed=False):
    """f̂ = Σ cᵢ sᵢ mᵢ(x), over the monomials m of degree 2 to `degree`, with fixed switches s."""

    degree: int = static(default=3)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        X = as_samples(X)
        switches = jnp.ones(len(self.terms(X.shape[1])), X.dtype)
        return {"weights": jnp.zeros((*output_shape(y), len(switches)), X.dtype), FIXED: switches}

    def apply(self, params: Params, x: Sample) -> Output:
        monomials = [math.prod(x[index] for index in term) for term in self.terms(len(x))]
        return dot(params["weights"], params[FIXED] * jnp.asarray(monomials, x.dtype))

    def terms(self, inputs: int) -> list[tuple[int, ...]]:
        """The inputs that each monomial multiplies. One more input only adds terms at the end."""
        degrees = range(2, self.degree + 1)
        terms = (term for d in degrees for term in combinations_with_replacement(range(inputs), d))
        return sorted(terms, key=max)
