"""`run`: the one loop that drives any trainer over any model."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jwnn._support import compiling
from jwnn._support.component import Component
from jwnn._support.errors import InputError
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.models.base import Model
from jwnn.trainers.base import Rows, Trainer


class Status(IntEnum):
    OK = 0
    DIVERGED = 1  # the parameters or the state are no longer finite


class Result(NamedTuple):
    params: Params
    state: Any
    status: Array  # compares equal to a member of `Status`
    curve: Array | None  # the mean absolute residual that each step met, if asked for


def run(
    model: Model,
    trainer: Trainer,
    params: Params,
    X: ArrayLike,
    y: ArrayLike,
    state: Any = None,
    weights: ArrayLike | None = None,
    key: Array | None = None,
    curve: bool = False,
) -> Result:
    """Train from `params`, or go on from an earlier `state`, in the dtype of `X`.

    Pure: it works under `jit`, `vmap` and `grad`, and raises on shapes but never on values.
    Rows with a NaN or an infinity are left out. `weights` has one number for each row, or for
    each cell of `y`. `key` serves trainers that shuffle.

    >>> import jwnn
    >>> X, y = jwnn.datasets.noisy_ripple(1000)
    >>> model = jwnn.models.Elliptical(units=15)
    >>> result = run(model, jwnn.trainers.Recursive(), model.init(jax.random.key(0), X), X, y)
    >>> bool(result.status == Status.OK)
    True
    """
    X, y = _array(X), _array(y)
    weights = np.ones(np.shape(y)[:1], np.float32) if weights is None else _array(weights)
    _check_shapes(np.shape(X), np.shape(y), np.shape(weights))
    dtype = jax.dtypes.canonicalize_dtype(np.float32 if X.dtype == np.float32 else np.float64)
    model, trainer, params = cast_floats((model, trainer, params), dtype)
    data = cast_floats((X, y, weights), dtype)
    fuse = is_fusable(model, trainer)
    return _run(model, trainer, params, *data, state, key, curve=curve, fuse=fuse)


def is_fusable(model: Model, trainer: Trainer) -> bool:
    """Whether a program compiled from here can hold an epoch as one kernel."""
    declared = model.fusable and trainer.fusable and _is_vouched_for((model, trainer))
    return declared and compiling.can_fuse()


def _is_vouched_for(part: Any) -> bool:
    """XLA ends the process on code that it cannot fuse, so a user's class must ask for that."""
    if not isinstance(part, Component):
        return not isinstance(part, tuple) or all(map(_is_vouched_for, part))
    kind = type(part)
    known = kind.is_built_in() or vars(kind).get("fusable") is True
    return known and all(map(_is_vouched_for, vars(part).values()))


def traced_run(
    model: Model,
    trainer: Trainer,
    params: Params,
    X: Array,
    y: Array,
    weights: Array,
    state: Any,
    key: Array | None,
    curve: bool,
    fuse: bool,
) -> Result:
    """The body of `run`, on arrays of one dtype, for a job to build into a larger program."""
    rows = _finite_rows(X, y, weights)
    _check_model(model, params, rows)
    key = jax.random.key(0) if key is None else key
    state = trainer.init(model, params, rows) if state is None else state

    update = type(trainer).update
    update = compiling.as_one_kernel(update) if fuse else update

    def epoch(carry: tuple[Params, Any], index: Array) -> tuple[tuple[Params, Any], Array]:
        def train() -> tuple[tuple[Params, Any], Array]:
            ordered = rows.shuffled(jax.random.fold_in(key, index)) if trainer.shuffle else rows
            params, state, errors = update(trainer, model, *carry, ordered)
            return (params, state), errors

        converged = trainer.converged(carry[1])
        if converged is None:
            return train()
        # The first epoch always runs, since the rows may be new.
        rest = carry, jnp.full((), jnp.nan, X.dtype)
        return jax.lax.cond(converged & (index > 0), lambda: rest, train)

    epochs = jnp.arange(trainer.epochs, dtype=jnp.int32)
    (params, state), errors = jax.lax.scan(epoch, (params, state), epochs)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((params, state))])
    status = jnp.where(finite.all(), jnp.int32(Status.OK), jnp.int32(Status.DIVERGED))
    return Result(params, state, status, errors.ravel() if curve else None)


_run = compiling.jit(traced_run, static_argnames=("curve", "fuse"))


def _finite_rows(X: Array, y: Array, weights: Array) -> Rows:
    X, y, weights = (array.reshape(len(X), -1) for array in (X, y, weights))
    usable = jnp.isfinite(weights) & (weights > 0)
    whole = jnp.isfinite(X).all(1) & (jnp.isfinite(y) | ~usable).all(1) & usable.any(1)
    kept = whole[:, None] & jnp.broadcast_to(usable, y.shape)
    # A real row stands in for those left out, because a model may not be finite at x = 0.
    stand_in = jnp.nan_to_num(X[jnp.argmax(whole)], posinf=0, neginf=0)[None]
    X = jnp.where(whole[:, None], X, stand_in)
    return Rows(X, jnp.where(kept, y, 0), jnp.where(kept, weights, 0))


def _array(values: Any) -> Any:
    return values if isinstance(values, Array) else np.asarray(values)


def _check_shapes(X: tuple[int, ...], y: tuple[int, ...], weights: tuple[int, ...]) -> None:
    if len(X) not in (1, 2) or not y or X[0] != y[0] or 0 in X:
        raise InputError(
            f"X must be (rows, inputs) and y must have as many rows, at least one; "
            f"their shapes are {X} and {y}."
        )
    if weights not in (y, y[:1]):
        raise InputError(f"weights has shape {weights}, but y has shape {y}.")


def _check_model(model: Model, params: Params, rows: Rows) -> None:
    try:
        outputs = jax.eval_shape(model.apply, params, rows.X[0]).size
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The model's parameters do not suit rows of {rows.X.shape[1]} inputs: {error}"
        ) from error
    if outputs != rows.y.shape[1]:
        raise InputError(
            f"The model has {outputs} output(s), but y has {rows.y.shape[1]}. "
            "Pass y to model.init to set the outputs."
        )
