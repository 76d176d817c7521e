"""Starting from nothing. A stream keeps its first rows, and each time their number has grown by
√2 it finds its units of measure again, places its units again and relearns those rows."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.data.scaling import Scaling, find_scaling
from jwnn.data.screening import missing_codes, wild_values
from jwnn.models import Model, Probabilities
from jwnn.models.base import FIXED
from jwnn.models.placement import cover
from jwnn.models.vector import Flat
from jwnn.online import tracking
from jwnn.online.errors import Innovations
from jwnn.online.rows import Batch
from jwnn.online.tables.growing import movable_units
from jwnn.online.tables.places import Places
from jwnn.online.tables.state import Learner, Origin, StreamState
from jwnn.trainers import Recursive

FIRST_ROWS = 1024
# What the loss's c is divided by in each pass, so that outliers on one side cannot hold the fit.
_STRICTNESS = (3.0, 3.0, 2.0, 1.5)
_SAMPLE = 256
_ANCHORS = 16


def next_milestone(rows: int) -> int:
    steps = range(2 * int(math.log2(FIRST_ROWS)) + 1)
    return next(size for step in steps if (size := round(2 ** (step / 2))) > rows)


def untrained(origin: Origin) -> Learner:
    """A learner whose units and scaling suit the first rows. Call in float64."""
    assert origin.first_rows is not None
    targets = math.prod(origin.output_shape)
    X, y = origin.first_rows.X, origin.first_rows.y
    X = X[_ordinary(X)]
    scaling = _scaling(X, y, isinstance(origin.model, Probabilities))
    model, trainer = scaling.convert((origin.model, origin.trainer))
    params, places = placed(model, scaling.standard_x(X), origin.output_shape, origin.seed)
    places = places.with_room() if origin.may_widen else places
    prior = prior_variances(model, params, trainer)
    noise = np.broadcast_to(trainer.scale.value, targets).astype(float)
    tracked = tracking.start(np.diag(prior), prior, levels(model, params, targets), noise)
    state = StreamState.begin(tracked, places, Innovations.unknown(X.shape[1], targets), origin)
    return Learner(model, params, trainer, scaling, state)


def rehearsals(origin: Origin) -> list[tuple[float, Batch]]:
    """The first rows several times over in new orders, with their weight shared out."""
    assert origin.first_rows is not None
    rows, rng = origin.first_rows, np.random.default_rng(origin.seed)
    rows = rows.replace(weights=rows.weights / len(_STRICTNESS))
    return [(strictness, rows[rng.permutation(len(rows))]) for strictness in _STRICTNESS]


def placed(model: Model, X: NDArray, output_shape: tuple, seed: int) -> tuple[Params, Places]:
    """Starting parameters and anchors for rows like `X`, in standard units."""
    rng = np.random.default_rng(seed)
    # Too few rows do not show where inputs lie; a normal cloud stands in for the rest.
    filler = rng.standard_normal((max(0, 32 - len(X)), X.shape[1]))
    sample = np.resize(rng.permutation(np.vstack([X, filler])), (_SAMPLE, X.shape[1]))
    y = np.full((_SAMPLE, *output_shape), 0.5)
    arguments = cast_floats(model, np.float64), np.uint32(seed), sample, y
    params, (anchors, widths) = jax.device_get(
        _init(*arguments, anchors=movable_units(model) or _ANCHORS)
    )
    return params, Places.covering(np.vstack([X, filler]), anchors, widths.mean())


def prior_variances(model: Model, params: Params, trainer: Recursive) -> NDArray:
    """A user's own parameters have units, so each may move by about its own size."""
    flat = Flat(model, params)
    sizes = np.asarray(flat.flatten(params), float) ** 2
    return np.where(flat.physical() & (sizes > 0), sizes, 1) * trainer.prior_variance


def levels(model: Model, params: Params, targets: int) -> NDArray:
    """For each target, the step of θ that raises it by one, or zeros if there is no bias."""
    found = [path for path, _ in jax.tree.leaves_with_path(params) if _is_bias(path)]
    found = [] if isinstance(model, Probabilities) else found[-1:]
    flat = Flat(model, params)
    marks = jax.tree.map_with_path(lambda path, a: np.full(np.shape(a), path in found), params)
    entries = np.flatnonzero(np.asarray(flat.flatten(marks)) & ~flat.physical())
    steps = np.zeros((targets, flat.size))
    if len(entries) == targets:
        steps[np.arange(targets), entries] = 1
    return steps


def _is_bias(path: tuple) -> bool:
    names = [getattr(key, "key", None) for key in path]
    return names[-1:] == ["bias"] and FIXED not in names


def _ordinary(X: NDArray) -> NDArray:
    odd = [np.isin(column, missing_codes(column)) | wild_values(column) for column in X.T]
    return ~np.any(odd, 0) if len(X) > 10 and not np.any(odd, 0).all() else np.ones(len(X), bool)


def _scaling(X: NDArray, y: NDArray, is_labels: bool) -> Scaling:
    if not len(X):
        X, y = (np.outer([-1, 1], np.ones(table.shape[1])) for table in (X, y))
    columns = [column[np.isfinite(column)] for column in y.T]
    found = [
        find_scaling(X, np.resize(own, (len(own) if len(own) > 2 else 4, 1))) for own in columns
    ]
    units = {
        name: np.concatenate([getattr(own, name) for own in found])
        for name in ("y_centre", "y_spread", "noise_floor")
    }
    if is_labels:
        units = dict(zip(units, np.outer([0, 1, 0.3], np.ones(len(columns))), strict=True))
    return found[0].replace(**units)


def _traced_init(model: Model, seed: Any, X: Any, y: Any, anchors: int) -> Any:
    key = jax.random.key(seed)
    return model.init(key, X, y), cover(key, jnp.asarray(X), anchors)


_init = compiling.jit(_traced_init, static_argnames="anchors")
