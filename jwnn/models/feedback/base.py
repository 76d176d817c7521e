"""What models with feedback share: their simulation, and its forward sensitivities."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample
from jwnn.models.base import FIXED, Model
from jwnn.models.network import dot
from jwnn.models.vector import Flat


class Segment(NamedTuple):
    """Consecutive samples, with time on the first axis."""

    drive: Array  # the inputs, newest first, at each lag
    measured: Array
    trust: Array  # 1 where the model may read `measured`, and 0 where it is on its own

    def first(self, steps: int) -> Segment:
        return Segment(*(part[:steps] for part in self))


class Feedback(Model, listed=False):
    """A linear system with a network in its loop. From the state and the drive, z, a step finds

        v = bias + linear·z + gain ∘ exit·network(entry·z)

    whose first entries are the output. A form says how v gives the next state. `apply` takes a
    `Segment` as one flat row, so a trainer that knows nothing of time minimises simulation error.
    """

    network: Model | None
    order: int = static()  # the length of the state
    drives: int = static()
    outputs: int = static()

    def start(self, params: Params, segment: Segment) -> Array:
        """The state before the first sample."""
        raise NotImplementedError

    def advance(self, state: Array, v: Array, measured: Array | int, trust: Array) -> Array:
        """The next state. This is linear, so it also advances derivatives, on a second axis."""
        raise NotImplementedError

    def sensitivities(self, params: Params, segment: Segment) -> tuple[Array, Array]:
        """The outputs, and their Jacobian (steps, outputs, parameters)."""
        raise NotImplementedError

    def regressors(self, params: Params, state: Array, drive: Array) -> Array:
        return jnp.concatenate([state, drive[: self.drives] * params[FIXED]["switches"]])

    def respond(self, params: Params, state: Array, drive: Array) -> Array:
        z = self.regressors(params, state, drive)
        v = params["bias"] + dot(params["linear"], z)
        if self.network is None:
            return v
        inner = self.network.apply(params["network"], dot(params["entry"], z * self.seen(params)))
        return v + params[FIXED]["gain"] * dot(params["exit"], inner)

    def seen(self, params: Params) -> Array:
        """1 for each regressor that the network reads: 0 for the inputs if they act linearly."""
        is_state = np.arange(self.order + self.drives) < self.order
        return jnp.where(is_state, 1, params[FIXED].get("driven", 1))

    def step(self, params: Params, state: Array, sample: Segment) -> tuple[Array, Array]:
        """The next state, and the output at this sample."""
        v = self.respond(params, state, sample.drive)
        return self.advance(state, v, sample.measured, sample.trust), v[: self.outputs]

    def simulate(self, params: Params, state: Array, segment: Segment) -> tuple[Array, Array]:
        """The state before each sample, and the output at it."""

        def step(state: Array, sample: Segment) -> tuple[Array, tuple[Array, Array]]:
            following, output = self.step(params, state, sample)
            return following, (state, output)

        return jax.lax.scan(step, state, segment)[1]

    def propagate(
        self, params: Params, state: Array, segment: Segment, extra: Array
    ) -> tuple[Array, Array]:
        """The outputs, and their derivatives by θ and then along each column of `extra`.

        Those columns are directions in which to move the start `state`.
        """
        flat = Flat(self, params)

        def step(carry: tuple[Array, Array], sample: Segment) -> tuple[Params, Params]:
            state, by_all = carry
            following, output = self.step(params, state, sample)
            direct, by_state = jax.jacrev(self.respond, (0, 1))(params, state, sample.drive)
            direct = jnp.pad(jax.vmap(flat.flatten)(direct), ((0, 0), (0, extra.shape[1])))
            # Spelt out, so that XLA fuses it.
            v = direct + sum(map(jnp.outer, by_state.T, by_all, strict=True))
            by_all = self.advance(by_all, v, 0, sample.trust[:, None])
            return (following, by_all), (output, v[: self.outputs])

        return jax.lax.scan(step, (state, jnp.pad(extra, ((0, 0), (flat.size, 0)))), segment)[1]

    def unpack(self, x: Sample) -> Segment:
        columns = x.reshape(-1, self.drives + 2 * self.outputs)
        return Segment(*jnp.split(columns, [self.drives, self.drives + self.outputs], axis=1))

    def apply(self, params: Params, x: Sample) -> Output:
        segment = self.unpack(x)
        return self.simulate(params, self.start(params, segment), segment)[1].ravel()

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        outputs, jacobian = self.sensitivities(params, self.unpack(x))
        flat = Flat(self, params)
        return outputs.ravel(), jax.vmap(flat.unflatten)(jacobian.reshape(-1, flat.size))

    def noise_channels(self, outputs: int) -> int:
        return self.outputs

    def physical_part(self, params: Params) -> Params:
        # No prior may pull on the linear system: a pole at 0.999 is not a pole at 0.99.
        return super().physical_part(params) | {"bias": True, "linear": True}

    def inputs_served(self, params: Params) -> Params:
        served = jax.tree.map(lambda array: np.full(array.shape, -1), params)
        if self.network is not None:
            served["entry"] = np.indices(params["entry"].shape)[1]
        return served
