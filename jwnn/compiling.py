"""`jit`, tuned for small models on a CPU.

Only the outermost `jit` can set compiler options, so inside a user's own `jit`, `vmap` or `grad`
the same code is compiled plainly, with the same results to rounding.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

_NO_LIBRARY_CALLS = "xla_cpu_experimental_ynn_fusion_type"
_OPTIONS = {
    _NO_LIBRARY_CALLS: "",  # they are slow on short axes, and cannot be part of one kernel
    "xla_cpu_use_fusion_emitters": False,  # the older emitters compile a third faster
    "xla_cpu_prefer_vector_width": 512,
}


def jit(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    plain = jax.jit(function, **settings)
    tuned = cache(lambda: jax.jit(function, compiler_options=_known_options(), **settings))

    @wraps(function)
    def call(*arguments: Any, **static: Any) -> Any:
        return (tuned() if _is_whole_cpu_program(arguments) else plain)(*arguments, **static)

    return call


def can_fuse(arguments: Any) -> bool:
    """Whether a `jit` from this module, called with `arguments`, may use `as_one_kernel`."""
    return _is_whole_cpu_program(arguments) and _NO_LIBRARY_CALLS in _known_options()


def as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Emit `function` whole. Dispatching each small operation costs a third of a recursive step."""

    def fused(*arguments: Any) -> Any:
        result = jax.jit(function)(*arguments)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return fused


def _is_whole_cpu_program(arguments: Any) -> bool:
    leaves = jax.tree.leaves((arguments, jax.device_put(np.float32(0))))  # traced under any jit
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    return not traced and jax.default_backend() == "cpu"


@cache
def _known_options() -> dict[str, Any]:
    """XLA promises nothing about these options, so any that it has dropped is left out."""

    def known(name: str) -> bool:
        try:
            jax.jit(lambda: (), compiler_options={name: _OPTIONS[name]}).lower().compile()
        except jax.errors.JaxRuntimeError:
            return False
        return True

    return {name: value for name, value in _OPTIONS.items() if known(name)}
