"""Many runs in one compiled program, sharded over this host's devices."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from jwnn._support import compiling
from jwnn._support.shapes import Params, PerCell
from jwnn._support.trees import cast_floats
from jwnn.data.dataset import Data
from jwnn.loop import Status, is_fusable, traced_run
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.selection.runs import filled_rows, padded_size
from jwnn.trainers.base import Rows, Trainer
from jwnn.trainers.normal_equations import residuals

_BY_RUN, _SHARED = PartitionSpec("runs"), PartitionSpec()


class Started(NamedTuple):
    model: Model
    trainer: Trainer
    params: Params
    seed: Any


class Fold(NamedTuple):
    training: Rows
    held_out: Rows


class Layout(NamedTuple):
    """The shape of a batch."""

    slots: int  # for runs, on each device
    vmap: bool  # side by side, which suits an accelerator; otherwise one after another


def place_folds(data: Data, quick: bool) -> list[Fold]:
    """Each fold on every device, with one size for all so that they share a program.

    A sweep that takes the shortcut is too long to gain from sharing it with other tables.
    """
    dtype, padded = (np.float32, int) if quick else (np.float64, padded_size)

    def same_size(by_fold: list[NDArray]) -> list[Rows]:
        filled = [filled_rows(data, rows, padded(max(map(len, by_fold)))) for rows in by_fold]
        return [Rows._make([X, y, weights[:, None]]) for X, y, weights in filled]

    folds = range(data.fold_count)
    sides = (same_size([rows(fold) for fold in folds]) for rows in (data.training, data.held_out))
    everywhere = NamedSharding(_mesh(), _SHARED)
    return jax.device_put(cast_floats(list(map(Fold, *sides, strict=True)), dtype), everywhere)


def held_out_residuals(runs: Sequence[Started], fold: Fold, layout: Layout) -> NDArray:
    """(runs, rows, targets), with NaN for a run that diverged. The runs must fit in `layout`."""
    kinds: dict[Any, list[int]] = {}  # a model whose size follows the data has several
    for index, run in enumerate(runs):
        leaves, structure = jax.tree.flatten(run)
        kinds.setdefault((structure, *(leaf.shape for leaf in leaves)), []).append(index)
    found = np.empty((len(runs), *fold.held_out.y.shape))
    for members in kinds.values():
        places, program, arguments = _batch([runs[index] for index in members], fold, layout)
        found[members] = np.asarray(program(*arguments))[places]
    return found


def bytes_needed(run: Started, fold: Fold, layout: Layout) -> int:
    """What XLA will hold on each device for a batch of such runs, beside the shared data."""
    _, program, arguments = _batch([run], fold, layout)
    needs = program.lower(*arguments).compile().memory_analysis()
    own = layout.slots * sum(leaf.nbytes for leaf in jax.tree.leaves(run))
    return own + needs.temp_size_in_bytes + needs.output_size_in_bytes


def one_run(run: Started, fold: Fold, fuse: bool = False) -> PerCell:
    """The held-out residuals of one run, or NaN."""
    X, y, weights = fold.training
    key = jax.random.key(run.seed) if run.trainer.shuffle else None
    result = traced_run(run.model, run.trainer, run.params, X, y, weights, None, key, False, fuse)
    flat = Flat(run.model, result.params)
    missed = residuals(flat, flat.flatten(result.params), fold.held_out)
    return jnp.where(result.status == Status.OK, missed, jnp.nan)


def _batch(runs: list[Started], fold: Fold, layout: Layout) -> tuple[NDArray, Any, tuple]:
    """The slot of each run, the program and its arguments. The devices are dealt runs in turn."""
    devices, order = _mesh().size, np.arange(len(runs))
    places = order % devices * layout.slots + order // devices
    holds = np.zeros(devices * layout.slots, int)  # empty slots repeat the first run
    holds[places] = order
    wanted = np.isin(np.arange(len(holds)), places)
    stacked = jax.tree.map(lambda *leaves: np.array(leaves)[holds], *runs)
    with np.errstate(over="ignore"):  # such a run diverges, and is repeated in float64
        stacked = cast_floats(stacked, fold.training.X.dtype)._replace(seed=stacked.seed)
    fuse = not layout.vmap and is_fusable(stacked.model, stacked.trainer)
    return places, _program(fuse), (stacked, wanted, fold, layout.vmap, fuse)


@cache
def _program(fuse: bool) -> Any:
    return compiling.outermost(_many_runs, fuse, static_argnums=(3, 4))


def _many_runs(runs: Started, wanted: Array, fold: Fold, vmap: bool, fuse: bool) -> Array:
    def on_one_device(runs: Started, wanted: Array, fold: Fold) -> Array:
        one = partial(one_run, fold=fold, fuse=fuse)
        if vmap:
            return jax.vmap(one)(runs)
        return jax.lax.map(
            lambda slot: jax.lax.cond(slot[0], one, lambda _: fold.held_out.y, slot[1]),
            (wanted, runs),
        )

    specs: dict[str, Any] = {"in_specs": (_BY_RUN, _BY_RUN, _SHARED), "out_specs": _BY_RUN}
    return jax.shard_map(on_one_device, mesh=_mesh(), check_vma=False, **specs)(runs, wanted, fold)


@cache
def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("runs",))
