"""Compiling a sample-by-sample scan into one CPU kernel.

XLA's CPU back end dispatches each small operation of a scan by itself, which costs a third of
the recursive step. An attribute makes it emit the whole scan as one function, provided that no
operation is handed to an outside library. That takes a compiler option, and only the outermost
`jit` can set one, so fusion is for programs that are not part of a user's own.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

COMPILER_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_prefer_vector_width": 512}


def as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For use inside a `jit` with `COMPILER_OPTIONS`."""

    def fused(*arguments: Any) -> Any:
        result = jax.jit(function)(*arguments)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return fused


def possible(arguments: Any) -> bool:
    """Whether a call with these arguments would be a whole program, on a CPU."""
    leaves = jax.tree.leaves((arguments, jax.device_put(np.float32(0))))  # traced under any jit
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return False
    return jax.default_backend() == "cpu" and _options_exist()


@cache
def _options_exist() -> bool:
    try:
        jax.jit(lambda: 0, compiler_options=COMPILER_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:  # XLA promises nothing about its experimental options
        return False
    return True
