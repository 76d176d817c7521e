"""Any model under a sigmoid or a softmax, so that any trainer can teach it classes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import FIXED, Model, PerInput
from jwnn.models.by_rows import jacobian
from jwnn.models.network import as_samples


class Probabilities(Model, listed=False):
    """p = softmax(ln π + f(x)), where f is the model `scores` and π the classes' shares.

    Train it on one column of zeros and ones for each class. For two classes, one column will do,
    and p = sigmoid(logit π + f(x)). Squared error is then Brier's score, which is least at the
    true probabilities, and which a wrong label cannot raise without bound.
    """

    scores: Model

    def __post_init__(self) -> None:
        self._resolve(scores=Model)

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        y = jnp.asarray(np.full(len(X), 0.5) if y is None else y, as_samples(X).dtype)
        return self.around(self.scores.init(key, X, y), (jnp.nansum(y, 0) + 0.5) / (len(y) + 1))

    def around(self, scores: Params, shares: Output) -> Params:
        """The parameters that hold those of `scores`, and π."""
        offset = jnp.log(shares / (1 - shares) if shares.size == 1 else shares)
        return {"scores": scores, FIXED: {"offset": offset}}

    def apply(self, params: Params, x: Sample) -> Output:
        return _squash(params[FIXED]["offset"] + self.scores.apply(params["scores"], x))

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        scores, derivatives = self.scores.linearize(params["scores"], x)
        p = _squash(params[FIXED]["offset"] + scores)

        def chained(derivative: Array) -> Array:
            own = p.reshape(-1, 1)
            return _chained(own, derivative.reshape(p.size, -1), axis=0).reshape(derivative.shape)

        return p, {"scores": jax.tree.map(chained, derivatives)}

    def jacobian(self, params: Params, X: Samples) -> Params:
        p = jax.vmap(self.apply, (None, 0))(params, X).reshape(len(X), -1).T[None]
        derivatives = jacobian(self.scores, params["scores"], X)
        return {"scores": jax.tree.map(lambda d: _chained(p, d, axis=1), derivatives)}

    def inputs_served(self, params: Params) -> Params:
        served = jax.tree.map(lambda array: np.full(np.shape(array), -1), params)
        if isinstance(self.scores, PerInput):
            served["scores"] = self.scores.inputs_served(params["scores"])
        return served


def _chained(p: Array, derivative: Array, axis: int) -> Array:
    """The derivative of the probabilities from that of the scores. Classes lie along `axis`."""
    return p * (derivative - (p * derivative).sum(axis, keepdims=True))


def _squash(logits: Array) -> Array:
    return jax.nn.sigmoid(logits) if logits.size == 1 else jax.nn.softmax(logits)
