"""What the processes of `jax.distributed` tell each other. All of them must make the same calls."""

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import ArrayLike, NDArray


def gather(values: ArrayLike) -> NDArray:
    """Every process's `values`, which have one shape, along a new first axis."""
    with jax.enable_x64():
        return multihost_utils.process_allgather(np.asarray(values))


def from_first(values: NDArray) -> NDArray:
    with jax.enable_x64():
        return np.array(multihost_utils.broadcast_one_to_all(values))


def is_first() -> bool:
    return jax.process_index() == 0
