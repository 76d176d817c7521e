"""Keeping compiled programs from one command to the next, in the user's own cache folder."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

MOST_BYTES = 200_000_000  # beyond this, JAX drops the programs that were used longest ago


@contextmanager
def compiled_programs() -> Iterator[None]:
    """JAX's persistent cache, unless the user has turned it off or given it a folder."""
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache
    from platformdirs import user_cache_path

    before = dict(jax.config.values)
    if before["jax_compilation_cache_dir"] or not before["jax_enable_compilation_cache"]:
        yield
        return
    folder = user_cache_path("jwnn", appauthor=False) / "programs"
    with suppress(OSError):  # JAX tries again, and then does without
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private, since it holds code
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_compilation_cache_max_size": MOST_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }

    def use(values: dict[str, Any]) -> None:
        for name in settings:
            jax.config.update(name, values[name])
        reset_cache()

    use(settings)
    try:
        with _emptied_after_trouble(folder):
            yield
    finally:
        use(before)


@contextmanager
def _emptied_after_trouble(folder: Path) -> Iterator[None]:
    """JAX warns of a cache that it cannot use and compiles anew, but it never mends an entry."""
    troubles, show = [], warnings.showwarning

    def sort(message: Any, *rest: Any) -> None:
        if "persistent compilation cache" in str(message):
            troubles.append(message)
        else:
            show(message, *rest)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", ".*persistent compilation cache")
        warnings.showwarning = sort  # type: ignore[assignment]
        try:
            yield
        finally:
            if troubles:
                shutil.rmtree(folder, ignore_errors=True)
