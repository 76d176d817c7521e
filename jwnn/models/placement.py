"""Where units start: spread over the data, and wide enough to overlap."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.shapes import Sample, Samples


def draw_rows(key: Array, X: Samples, count: int) -> Samples:
    """`count` rows at even steps from a random start: all different if there are enough.

    Rows with a missing value are replaced by the first whole one.
    """
    # Drawn in float32 whatever X is, so that a key means the same start in either precision.
    steps = (jnp.arange(count, dtype="f4") + jax.random.uniform(key, dtype="f4")) / count
    whole = jnp.isfinite(X).all(axis=1)
    chosen = jnp.minimum((steps * len(X)).astype(jnp.int32), len(X) - 1)
    return X[jnp.where(whole[chosen], chosen, jnp.argmax(whole).astype(jnp.int32))]


def spread(X: Samples) -> Sample:
    """Each input's standard deviation, or 1 where it does not vary."""
    whole = jnp.isfinite(X)
    deviation = jnp.std(jnp.where(whole, X, 0), axis=0, where=whole)
    return jnp.where(deviation > 1e-6 * jnp.max(jnp.where(whole, abs(X), 0), axis=0), deviation, 1)


def k_means(X: Samples, centres: Samples, steps: int, weights: Array | None = None) -> Samples:
    """Lloyd's steps from `centres`. A centre that wins no row stays where it is."""
    weights = jnp.ones(len(X), X.dtype) if weights is None else weights

    def step(centres: Samples, _: None) -> tuple[Samples, None]:
        nearest = ((X[:, None] - centres[None]) ** 2).sum(-1).argmin(axis=1)
        members = jax.nn.one_hot(nearest, len(centres), dtype=X.dtype) * weights[:, None]
        mass = members.sum(0)[:, None]
        return jnp.where(mass > 0, members.T @ X / jnp.where(mass > 0, mass, 1), centres), None

    return jax.lax.scan(step, centres, length=steps)[0]


def cover(key: Array, X: Samples, units: int) -> tuple[Samples, Sample]:
    """Centres by k-means on a sample of `X`, and a width for each input at which they overlap."""
    inputs, scale = X.shape[1], spread(X)
    sample = draw_rows(key, X, 32 * units) / scale[None]
    centres = k_means(sample, draw_rows(key, X, units) / scale[None], steps=6)
    return centres * scale[None], 2.4 * inputs**0.5 * units ** (-1 / (inputs + 0.5)) * scale


def draw_normal(key: Array, shape: tuple[int, ...], like: Array) -> Array:
    # Drawn flat, because XLA takes seconds to compile the generator for several axes.
    numbers = jax.random.normal(jax.random.fold_in(key, 1), (math.prod(shape),), "f4")
    return jax.lax.optimization_barrier(numbers).reshape(shape).astype(like.dtype)
