"""The state-space form: a hidden state, whose start is estimated from the warm-up."""

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Params
from jwnn.models.feedback.base import Feedback, Segment

_STEPS = 6  # of Gauss–Newton on the start state

_Estimate = tuple[Array, Array, Array]  # the state, each measurement's weight, and the gain


class StateSpace(Feedback, listed=False):
    """v = (y, next state). Measurements are read in the first `warmup` samples only."""

    warmup: int = static()

    def advance(self, state: Array, v: Array, measured: Array | int, trust: Array) -> Array:
        return v[self.outputs :]

    def start(self, params: Params, segment: Segment) -> Array:
        return self._estimate(params, segment.first(self.warmup))[0]

    def sensitivities(self, params: Params, segment: Segment) -> tuple[Array, Array]:
        state, _, gain = self._estimate(params, segment.first(self.warmup))
        everywhere = jnp.eye(self.order, dtype=state.dtype)
        outputs, both = self.propagate(params, state, segment, everywhere)
        by_theta, by_start = both[..., : -self.order], both[..., -self.order :]
        # The start state moves with θ so as to go on fitting the warm-up: variable projection.
        moved = gain @ by_theta[: self.warmup].reshape(gain.shape[1], -1)
        return outputs, by_theta - by_start @ moved

    def _estimate(self, params: Params, warmup: Segment) -> _Estimate:
        """The state that best explains `warmup` under Cauchy's loss and a standard normal prior.

        The noise is taken from the errors, so the steps are damped while those are large.
        """
        identity = jnp.eye(self.order, dtype=warmup.measured.dtype)

        def outputs(state: Array) -> tuple[Array, Array]:
            return (self.simulate(params, state, warmup)[1],) * 2

        def improve(estimate: _Estimate, _: None) -> tuple[_Estimate, None]:
            state, weights, _gain = estimate
            jacobian, predicted = jax.jacfwd(outputs, has_aux=True)(state)
            errors = warmup.measured - predicted
            variance = ((weights * errors**2).sum(0) / (weights.sum(0) + 1e-9))[None] + 1e-14
            weights = warmup.trust / (1 + errors**2 / (4 * variance))
            jacobian = jacobian.reshape(-1, self.order)
            weighted = jacobian.T * (weights / variance).reshape(1, -1)
            covariance = jnp.linalg.inv(weighted @ jacobian + identity)
            state += covariance @ (weighted @ errors.ravel() - state)
            return (state, weights, covariance @ weighted), None

        zeros = jnp.zeros((self.order, warmup.trust.size), identity.dtype)
        return jax.lax.scan(improve, (zeros[:, 0], warmup.trust, zeros), length=_STEPS)[0]
