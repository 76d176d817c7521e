"""Whether the parts of a loaded model fit together. Nothing here compiles, so loading stays quick.

Each check raises some exception, which `load` turns into its one message.
"""

import dataclasses
import itertools
import math
import types
import typing
from typing import Any

import jax
import numpy as np

from jwnn.component import Component
from jwnn.jobs.intake.columns import Columns
from jwnn.jobs.streams.errors import Errors
from jwnn.jobs.streams.places import Places
from jwnn.jobs.streams.state import Learner, StreamState
from jwnn.jobs.uncertainty import Uncertainty
from jwnn.models.vector import Flat
from jwnn.scaling import Scaling
from jwnn.trainers import Recursive, tracking


def verify_fields(component: Component) -> None:
    """Each field holds the kind of thing that its annotation names.

    The user's own classes, and options such as `linear=0`, may be as lax as Python lets them.
    """
    if not type(component).__module__.startswith("jwnn."):
        return
    for field in dataclasses.fields(component):
        is_option = field.metadata.get("static") and field.default is not dataclasses.MISSING
        if not (is_option or _suits(getattr(component, field.name), field.type)):
            raise ValueError(f"{component.name}.{field.name} is of the wrong kind")
    if isinstance(component, Columns) and not set(component.labels) <= set(component.given):
        raise ValueError("it uses a column that it was not given")


def _suits(value: Any, annotation: Any) -> bool:
    origin, members = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(_suits(value, member) for member in members)
    if origin is tuple:
        each = itertools.repeat(members[0]) if members[-1] is ... else members
        return isinstance(value, tuple | list) and all(map(_suits, value, each))
    if origin is np.ndarray:
        return isinstance(value, np.ndarray)
    if origin is jax.Array:
        return (
            bool(value) if isinstance(value, tuple | list) else not isinstance(value, dict | None)
        )
    if origin in (int, bool, float):
        kinds = "biuf" if origin is float else "biu"
        return np.ndim(value) == 0 and np.asarray(value).dtype.kind in kinds
    is_ours = isinstance(origin, type) and issubclass(origin, Component)
    return isinstance(value, origin) if is_ours or origin in (str, types.NoneType) else True


def verify_numbers(tree: Any) -> None:
    """JAX can take every leaf."""
    for path, leaf in jax.tree.leaves_with_path(tree):
        dtype = np.asarray(leaf).dtype
        if not (dtype.isnative and dtype.kind in "biuf"):
            raise ValueError(f"{jax.tree_util.keystr(path)[1:]} does not hold real numbers")


def verify_shapes(name: str, found: Any, like: Any) -> None:
    """Two pytrees have the same structure and arrays of the same shapes."""

    def form(leaf: Any) -> tuple:
        return np.shape(leaf), np.result_type(leaf) == np.bool_

    if jax.tree.map(form, found) != jax.tree.map(form, like):
        raise ValueError(f"the arrays of its {name} have the wrong shapes")


def verify_scaling(scaling: Scaling, inputs: int, targets: int) -> None:
    verify_shapes("scaling", scaling, Scaling(*np.ones((2, inputs)), *np.ones((3, targets))))


def verify_uncertainty(uncertainty: Uncertainty, inputs: int, targets: int) -> None:
    X, y = np.zeros((2, inputs)), np.zeros((2, targets))
    outputs = 0
    for posterior in uncertainty.posteriors:
        with jax.enable_x64():
            outputs += jax.eval_shape(posterior.model.apply, posterior.params, X[0]).size
        size = Flat(posterior.model, posterior.params).size
        verify_shapes("covariance", posterior.covariance, np.broadcast_to(0, (size, size)))
    if outputs not in (0, targets):
        raise ValueError("its covariances and its targets differ in number")
    plain = Uncertainty(uncertainty.noises, (), uncertainty.landmarks, uncertainty.reach)
    for found in (plain.half_width(X, y, 0.5), plain.outlier_probability(X, y, y)):
        verify_shapes("noise", found, y)
    knots = np.ones((inputs + 1, uncertainty.noises[0].knots.shape[-1]))
    for noise in uncertainty.noises:
        verify_shapes("noise", (noise.level, noise.knots, noise.heights), (0.0, knots, knots))


def verify_stream(learner: Learner, targets: int) -> None:
    """Its state is shaped like that of a stream that begins with the same model."""
    model, params, trainer, scaling, state = learner
    inputs, size = len(scaling.x_centre), Flat(model, params).size
    tracked = tracking.start(
        np.broadcast_to(0, (size, size)), np.ones(size), np.ones((targets, size)), np.ones(targets)
    )
    units = max(len(state.places.ages), 1)
    places = Places(np.ones((inputs, units)), np.ones(units), 1.0, 1.0)
    knots = np.ones((targets, inputs + 1, max(state.errors.knots.shape[-1], 2)))
    errors = Errors.unknown(inputs, targets).replace(knots=knots, heights=knots)
    origin, watch = state.origin, state.tracking.watch
    verify_shapes("stream", state, StreamState.begin(tracked, places, errors, origin))
    if not np.isfinite([*state.errors.rows, *state.errors.outliers, *watch.alarms]).all():
        raise ValueError("its counts are not finite")
    if not isinstance(trainer, Recursive):
        raise ValueError("its stream lacks the recursive trainer")
    if origin and math.prod(origin.output_shape) != targets:
        raise ValueError("its stream began with another number of targets")
    if origin and origin.first_rows is not None:
        verify_shapes("first rows", origin.first_rows[:0], state.latest[:0])
