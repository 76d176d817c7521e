"""A synapse: a weighted sum of fixed functions of one variable, the first of them constant.

A bank of synapses is a dict. `constants`, and `linear` if it is there, are shaped
(*outputs, synapses). `weights` has an array for each level, with one more axis for its wavelets.
"""

from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jwnn._support.shapes import Number, Output, Params, Sample
from jwnn.models.base import FIXED
from jwnn.wavelets import Wavelet


@runtime_checkable
class Synaptic(Protocol):
    """A model whose weights fall into synapses. Both answers may leave out what is `FIXED`."""

    def synapses(self, params: Params) -> Params:
        """A pytree like `params` of NumPy arrays: a label shared by the weights of a synapse."""

    def activations(self, params: Params, x: Sample) -> Params:
        """A pytree like `params`: the value of the function that each weight multiplies."""


def level_sizes(wavelets: int, levels: int) -> list[int]:
    """The wavelets in each level, coarsest first: each has about twice as many as the last."""
    ends = np.round(wavelets * (2.0 ** np.arange(levels + 1) - 1) / (2.0**levels - 1))
    return [int(size) for size in np.diff(ends) if size]


def empty_bank(
    wavelet: Wavelet,
    middle: Array,
    reach: Array,
    outputs: tuple[int, ...],
    sizes: list[int],
    width: Number,
) -> Params:
    """Zero weights. Each level covers `middle` ± `reach` in steps, dilated to `width` steps."""
    steps = np.repeat([2 / size for size in sizes], sizes)[None]
    offsets = steps * (np.concatenate([np.arange(size) for size in sizes]) + 0.5) - 1
    dilations = width * reach[:, None] * steps.astype(middle.dtype)
    centres = middle[:, None] + reach[:, None] * offsets.astype(middle.dtype)
    grid, values = wavelet_samples(wavelet, middle.dtype)
    lean = jnp.average(grid, weights=values**2)  # a dyadic wavelet lies to the right of zero
    shape = (*outputs, len(middle))
    return {
        "constants": jnp.zeros(shape, middle.dtype),
        "weights": tuple(jnp.zeros((*shape, size), middle.dtype) for size in sizes),
        FIXED: {"shifts": centres - lean * dilations, "dilations": dilations},
    }


def wavelet_samples(wavelet: Wavelet, dtype: DTypeLike) -> tuple[Array, Array]:
    """A grid that is wide enough for any of our wavelets, and the values on it."""
    grid = (jnp.arange(-640, 640, dtype=dtype) + 0.5) / 32
    return grid, wavelet(grid)


def trained(bank: Params) -> Params:
    return {name: array for name, array in bank.items() if name != FIXED}


def randomised(key: Array, bank: Params, bound: float) -> Params:
    """The bank with every weight uniform in ±`bound`."""
    arrays, structure = jax.tree.flatten(trained(bank))
    drawn = (
        jax.random.uniform(key, array.shape, "f4", -bound, bound).astype(array.dtype)
        for key, array in zip(jax.random.split(key, len(arrays)), arrays, strict=True)
    )
    return bank | jax.tree.unflatten(structure, drawn)


def wavelets_at(wavelet: Wavelet, bank: Params, x: Array) -> Array:
    """The wavelets of all levels at `x`, along a new last axis."""
    shape = (*x.shape, bank[FIXED]["shifts"].shape[-1])
    fixed = jax.tree.map(lambda array: jnp.broadcast_to(array, shape), bank[FIXED])
    return wavelet((x[..., None] - fixed["shifts"]) / fixed["dilations"])


def activate(wavelet: Wavelet, bank: Params, x: Array) -> Params:
    """What each weight multiplies, when `x` holds the input of each synapse on its last axis."""
    ends = np.cumsum([level.shape[-1] for level in bank["weights"]])
    levels = tuple(jnp.split(wavelets_at(wavelet, bank, x), ends[:-1], axis=-1))
    values = {"constants": jnp.ones_like(x), "linear": x, "weights": levels}
    return jax.tree.map(
        lambda weights, value: jnp.broadcast_to(value, weights.shape),
        trained(bank),
        {name: values[name] for name in trained(bank)},
    )


def respond(bank: Params, activations: Params) -> Output:
    """The sum of all synapses."""
    outputs = bank["constants"].shape[:-1]
    terms = jax.tree.leaves(jax.tree.map(jnp.multiply, trained(bank), activations))
    return jnp.concatenate([term.reshape(*outputs, -1) for term in terms], axis=-1).sum(-1)


def labelled(bank: Params, labels: np.ndarray) -> Params:
    """For each weight, its synapse's entry in `labels`."""
    levels = tuple(np.broadcast_to(labels[..., None], level.shape) for level in bank["weights"])
    return dict.fromkeys(trained(bank), labels) | {"weights": levels}


def derivatives(activations: Params, slope: Output) -> Params:
    """∂y/∂w, where each output has its own weights and `slope` is ∂y/∂(their sum)."""
    diagonal = jnp.diag(slope.ravel()).reshape(slope.shape * 2)

    def block(value: Array) -> Array:
        spread = diagonal.reshape(diagonal.shape + (1,) * (value.ndim - slope.ndim))
        return spread * jnp.broadcast_to(value, slope.shape + value.shape)

    return jax.tree.map(block, activations)
