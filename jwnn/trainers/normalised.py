"""Gradient rules that learn sample by sample: Bodyanskiy et al.'s (10), (11), (14) and (15)."""

from numbers import Real
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jwnn._support.errors import InputError
from jwnn._support.shapes import Jacobian, Number, Params, PerOutput, Scalar, Vector
from jwnn.losses import Loss, Squared
from jwnn.models.base import Model
from jwnn.models.synapses import Synaptic
from jwnn.models.vector import Flat
from jwnn.priors import membership
from jwnn.scales import Learnt, Scale
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute


class GradientState(State):
    energy: Vector  # γ of each parameter's synapse
    noise: PerOutput
    seen: PerOutput  # the total weight of the samples so far


class GradientRule(Trainer, listed=False):
    """For each sample, θ ← θ + η Jᵀ ω(e/σ)e. A rule defines the step sizes η."""

    loss: Loss = Squared()
    scale: Scale = Learnt()

    fusable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._require_count("epochs")
        self._resolve(loss=Loss, scale=Scale)

    def step_sizes(
        self, flat: Flat, theta: Vector, energy: Vector, jacobian: Jacobian, sample: Rows
    ) -> tuple[Number, Vector]:
        """η for this sample, and the energy after it."""
        raise NotImplementedError

    def init(self, model: Model, params: Params, rows: Rows) -> GradientState:
        noise = self.scale.start(rows.y)
        energy = jnp.zeros(Flat(model, params).size, noise.dtype)
        return GradientState(energy, noise, jnp.zeros_like(noise))

    def update(
        self, model: Model, params: Params, state: GradientState, rows: Rows
    ) -> tuple[Params, GradientState, Array]:
        flat = Flat(model, params)

        def learn(
            carry: tuple[Vector, GradientState], sample: Rows
        ) -> tuple[tuple[Vector, GradientState], Scalar]:
            theta, state = carry
            prediction, jacobian = flat.linearize(theta, sample.X)
            residual = sample.y - prediction
            influence = sample.weights * self.loss.weight(residual / state.noise) * residual
            sizes, energy = self.step_sizes(flat, theta, state.energy, jacobian, sample)
            theta = theta + sizes * (influence[:, None] * jacobian).sum(0)
            noise = self.scale.follow(state.noise, residual, sample.weights, state.seen)
            state = GradientState(energy, noise, state.seen + sample.weights)
            return (theta, state), mean_absolute(residual, sample.weights)

        (theta, state), errors = jax.lax.scan(learn, (flat.flatten(params), state), rows)
        return flat.unflatten(theta), state, errors


class ConstantStep(GradientRule):
    """w ← w + η e ∂f̂/∂w, with η = `learning_rate`: the baseline (10) and (14).

    It is stable while η|∂f̂/∂w|² stays below 2. A robust `loss` puts ω(e/σ)e in place of e.
    """

    learning_rate: Number = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("learning_rate")

    def step_sizes(
        self, flat: Flat, theta: Vector, energy: Vector, jacobian: Jacobian, sample: Rows
    ) -> tuple[Number, Vector]:
        return self.learning_rate, energy


class Normalised(GradientRule):
    """For each synapse, with its functions φ, its weights w and α = `forgetting`, (11) and (15):

        γ ← αγ + |φ|²,    w ← w + e (∂f̂/∂w) / γ

    The divisor is never below `floor`·|∂f̂/∂θ|², taken over all weights. At 1, the synapses
    together cannot correct more than the whole error; 0 gives the rules as published. In a model
    without synapses, each array of parameters is one, and its gradient is φ. A robust `loss` puts
    ω(e/σ)e in place of e.
    """

    forgetting: Number = 0.99
    floor: Number = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, most in (("forgetting", 1), ("floor", np.inf)):
            value = getattr(self, name)
            if isinstance(value, str) or (
                isinstance(value, Real) and not 0 <= float(value) <= most
            ):
                raise InputError(f"{name} must be from 0 to {most}, but it is {value!r}.")

    def step_sizes(
        self, flat: Flat, theta: Vector, energy: Vector, jacobian: Jacobian, sample: Rows
    ) -> tuple[Number, Vector]:
        params, weight = flat.unflatten(theta), sample.weights.max()
        if isinstance(flat.model, Synaptic):
            labels = flat.model.synapses(params)
            squares = flat.flatten(flat.model.activations(params, sample.X)) ** 2
        else:
            labels, squares = _number_arrays(params), (jacobian**2).sum(0)
        with jax.ensure_compile_time_eval():
            members = membership(np.asarray(flat.flatten(labels)))
        totals = jnp.where(members, squares[None], 0).sum(1)[members.argmax(0)]
        energy = jnp.where(weight > 0, self.forgetting * energy + weight * totals, energy)
        least = self.floor * (sample.weights * (jacobian**2).sum(1)).max()
        divisor = jnp.maximum(energy, least)
        return 1 / jnp.where(divisor > 0, divisor, 1), energy


def _number_arrays(params: Params) -> Params:
    arrays, structure = jax.tree.flatten(params)
    labels = (np.full(array.shape, index) for index, array in enumerate(arrays))
    return jax.tree.unflatten(structure, labels)
