"""A learner that knows nothing yet: its model, its scaling, its units' places and its prior."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params
from jwnn._support.trees import cast_floats
from jwnn.data.scaling import Scaling, find_scaling, target_units
from jwnn.models import Model, Neuron, Probabilities, Ridge, Sum
from jwnn.models.base import FIXED, Growable
from jwnn.models.placement import cover
from jwnn.models.vector import Flat
from jwnn.online.adaptation import Adaptation
from jwnn.online.errors import Innovations
from jwnn.online.tables.places import Places
from jwnn.online.tables.state import Learner, Origin, StreamState
from jwnn.online.tracking import Tracking
from jwnn.trainers import Recursive
from jwnn.wavelets import Gaussian

FIRST_VALUES = 16  # from which a stream finds its scaling
SAMPLE = 256
_ANCHORS = 32
_PARAMETERS = 300  # of each part of the default model, unless there are very many inputs
_WAVELETS, _RIDGES = 7, 20


def default_model(inputs: int, regions: int = 1) -> Model:
    """One pass learns an additive part exactly, since it is linear. Ridges add what that misses."""
    room = regions * _PARAMETERS
    wavelets = int(np.clip(room // inputs - 2, 1, regions * _WAVELETS))
    additive = Neuron(wavelets + 2, levels=1, linear=True, wavelet=Gaussian(), width=0.7)
    ridges = int(np.clip(room // (inputs + 2), 3, regions * _RIDGES))
    return Sum((additive, Ridge(units=ridges, width=regions**-0.25)))


def untrained(origin: Origin) -> Learner:
    """With the scaling of the origin's first values. Call in float64."""
    assert origin.first_values is not None
    X, y = np.hsplit(origin.first_values, [-math.prod(origin.output_shape)])
    scaling = _scaling(X, y, isinstance(origin.model, Probabilities))
    cloud = np.clip(np.random.default_rng(origin.seed).standard_normal((SAMPLE, X.shape[1])), -2, 2)
    return begun(origin, scaling, cloud)


def begun(origin: Origin, scaling: Scaling, sample: NDArray) -> Learner:
    """For inputs like those of `sample`, in standard units."""
    targets = math.prod(origin.output_shape)
    model, trainer = scaling.convert((origin.model, origin.trainer))
    params, places = placed(model, sample, origin.output_shape, origin.seed)
    prior = prior_variances(model, params, trainer, sample.shape[1])
    noise = np.broadcast_to(trainer.scale.value, targets).astype(float)
    tracked = Tracking(
        np.diag(prior), prior, Adaptation.begin(levels(model, params, targets), noise)
    )
    state = StreamState(tracked, places, Innovations.unknown(sample.shape[1], targets))
    return Learner(model, params, trainer, scaling, state.replace(origin=origin))


def placed(model: Model, X: NDArray, output_shape: tuple, seed: int) -> tuple[Params, Places]:
    """Starting parameters and anchors for rows like `X`, in standard units."""
    sample = np.resize(np.random.default_rng(seed).permutation(X), (SAMPLE, X.shape[1]))
    y = np.full((SAMPLE, *output_shape), 0.5)
    params, anchors = jax.device_get(
        _init(cast_floats(model, np.float64), np.uint32(seed), sample, y)
    )
    return params, Places.covering(X, anchors)


def prior_variances(model: Model, params: Params, trainer: Recursive, inputs: int) -> NDArray:
    """A user's own parameters have units, so each may move by about its own size."""

    def share(path: tuple, array: Any) -> NDArray:
        return np.full(np.shape(array), _share(_names(path), isinstance(model, Growable), inputs))

    flat = Flat(model, params)
    sizes = np.asarray(flat.flatten(params), float) ** 2
    shares = np.asarray(flat.flatten(jax.tree.map_with_path(share, params)))
    return np.where(flat.physical(), np.where(sizes > 0, sizes, 1), shares) * trainer.prior_variance


def levels(model: Model, params: Params, targets: int) -> NDArray:
    """For each target, the step of θ that raises it by one, or zeros if there is no bias."""
    paths = (path for path, _ in jax.tree.leaves_with_path(params))
    found = [path for path in paths if _names(path)[-1] == "bias" and FIXED not in _names(path)]
    found = [] if isinstance(model, Probabilities) else found[-1:]
    flat = Flat(model, params)
    marks = jax.tree.map_with_path(lambda path, a: np.full(np.shape(a), path in found), params)
    entries = np.flatnonzero(np.asarray(flat.flatten(marks)) & ~flat.physical())
    steps = np.zeros((targets, flat.size))
    if len(entries) == targets:
        steps[np.arange(targets), entries] = 1
    return steps


def _share(names: list[Any], is_local: bool, inputs: int) -> float:
    """Of the trainer's prior variance. A weight that acts on few rows must be free to move, while
    ridges add up, and no unit may leap from its place in its first steps."""
    if "weights" in names and (is_local or "units" not in names):
        return 0.4 if is_local else min(0.4, 2 / inputs)
    return 0.07 if is_local or "units" in names else 0.15


def _names(path: tuple) -> list[Any]:
    return [None, *(getattr(key, "key", None) for key in path)]


def _scaling(X: NDArray, y: NDArray, is_labels: bool) -> Scaling:
    if not len(X):
        X, y = (np.outer([-1, 1], np.ones(table.shape[1])) for table in (X, y))
    X, y = (np.apply_along_axis(_without_wild_values, 0, table) for table in (X, y))
    columns = [column[np.isfinite(column)] for column in y.T]
    units = target_units(np.resize(own, len(own) if len(own) > 2 else 4) for own in columns)
    units = np.outer([0, 1, 0.3], np.ones(len(columns))) if is_labels else units
    inputs = find_scaling(X, np.zeros((4, 1)))
    return Scaling(inputs.x_centre, inputs.x_spread, *units)


def _without_wild_values(column: NDArray) -> NDArray:
    """Those far from most others, unless these are only a few levels."""
    present = column[np.isfinite(column)]
    if len(np.unique(present)) < FIRST_VALUES / 2:
        return column
    sizes = np.abs(column - np.median(present))
    return np.where(sizes / 30 > np.nanquantile(sizes, 0.65, method="lower"), np.nan, column)


@compiling.jit
def _init(model: Model, seed: Any, X: Any, y: Any) -> Any:
    key = jax.random.key(seed)
    return model.init(key, X, y), cover(key, jnp.asarray(X), _ANCHORS)[0]
