"""A digest of all that decides a sweep's table, the same in any process."""

import hashlib
import itertools
import re
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jwnn._support.errors import InputError
from jwnn._support.trees import cast_floats
from jwnn.sweeps import hosts
from jwnn.sweeps.batches import one_run
from jwnn.sweeps.scoring import Scorer


def agreed_fingerprint(scorer: Scorer, exact: bool, path: object) -> NDArray:
    """Two digests, of the data and of the settings, on which all hosts agree.

    They take a moment, so they are zero if there is neither a file nor a host to compare with.
    """
    if path is None and jax.process_count() == 1:
        return np.zeros((2, 32), np.uint8)
    digests = _fingerprint(scorer, exact)
    same = (hosts.gather(digests) == digests).all((0, 2))
    if not same.all():
        cause = "settings" if same[0] else "data"
        raise InputError(f"Every process must run the same sweep, but their {cause} differ.")
    return digests


def _fingerprint(scorer: Scorer, exact: bool) -> NDArray:
    grid, data = scorer.grid, scorer.grid.data
    rows = data.X, data.y, data.weights, data.split.folds, data.trainable, data.scaling
    settings: list[Any] = [exact, list(grid.axes), grid.shape]
    settings += [grid[number] for number in itertools.chain(*grid.along_axes())]
    with jax.enable_x64():
        for family in grid.families():
            # A user's function or optimiser has no lasting name, but what it computes has a text.
            run = scorer.started(family[0])
            run = cast_floats(run, np.float64)._replace(seed=run.seed)
            traced = jax.make_jaxpr(one_run)(run, jax.device_get(scorer.folds(False)[0]))
            settings += [re.sub(r" at 0x\w+", "", str(traced)), traced.consts, grid[family[0]]]
    return np.array([_digest(rows), _digest(settings)])


def _digest(tree: Any) -> NDArray:
    digest = hashlib.sha256()
    for leaf in map(np.asarray, jax.tree.leaves(tree)):
        digest.update(f"{leaf.shape}{leaf.dtype}".encode() + leaf.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
