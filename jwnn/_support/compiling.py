"""`jit`, tuned for small models on a CPU.

Only the outermost `jit` can set compiler options, so inside a user's own `jit`, `vmap` or `grad`
the same code is compiled plainly, with the same results to rounding.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import find_top_trace

_LIBRARY_CALLS = "xla_cpu_experimental_ynn_fusion_type"
_OPTIONS = {
    # The library doubles the speed of products in float64, but its sums are slow on short axes.
    _LIBRARY_CALLS: "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
}


def jit(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    """A `function` that uses `as_one_kernel` must be told so by a static keyword, `fuse=True`."""
    plain = jax.jit(function, **settings)
    tuned = cache(lambda fuse: outermost(function, fuse, **settings))

    @wraps(function)
    def call(*arguments: Any, **static: Any) -> Any:
        chosen = plain if _is_transformed() else tuned(static.get("fuse", False))
        return chosen(*arguments, **static)

    return call


def outermost(function: Callable[..., Any], fuse: bool, **settings: Any) -> Any:
    """JAX's own `jit` with the tuning, for a function that no transformation will enclose."""
    no_library = {_LIBRARY_CALLS: ""} if fuse else {}  # its calls cannot be part of one kernel
    return jax.jit(function, compiler_options=_known_options() | no_library, **settings)


def can_fuse() -> bool:
    """Whether a `jit` from this module, called from here, may use `as_one_kernel`."""
    return not _is_transformed() and _LIBRARY_CALLS in _known_options()


def as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Emit `function` whole. Dispatching each small operation costs a third of a recursive step."""

    def fused(*arguments: Any) -> Any:
        result = jax.jit(function)(*arguments)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return fused


def _is_transformed() -> bool:
    """Whether the caller is inside a `jit`, a `vmap` or a `grad`."""
    return find_top_trace(()) is not _plain_evaluation()


@cache
def _plain_evaluation() -> Any:
    with jax.core.eval_context():
        return find_top_trace(())


@cache
def _known_options() -> dict[str, Any]:
    """XLA promises nothing about these options, so any that it has dropped is left out."""

    def known(options: dict[str, Any]) -> bool:
        try:
            jax.jit(lambda: (), compiler_options=options).lower().compile()
        except jax.errors.JaxRuntimeError:
            return False
        return True

    if jax.default_backend() != "cpu":
        return {}
    if known(_OPTIONS):
        return _OPTIONS
    return {name: value for name, value in _OPTIONS.items() if known({name: value})}
