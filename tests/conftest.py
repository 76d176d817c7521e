import gc
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

gc.set_threshold(100_000)  # JAX keeps millions of objects, and each full collection visits them


def pytest_configure(config):
    """Workers and the commands that they start share compiled programs, but not the user's."""
    if not hasattr(config, "workerinput"):
        folder = TemporaryDirectory(ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"
        jax.config.update("jax_compilation_cache_dir", folder.name)


@pytest.fixture
def x64():
    """Float64, with JAX's silent promotions turned into errors."""
    with (
        jax.enable_x64(),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        yield


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("JWNN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set JWNN_DATA to a folder with the public data sets")
    return folder


@pytest.fixture
def compiled():
    """The names of the programs that XLA compiles during a test."""
    names = []

    def listen(event, seconds, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(scope="session")
def wave():
    """300 noisy rows of a smooth function. Tests share this size, and so their programs."""
    rng = np.random.default_rng(0)

    def truth(X):
        return np.sin(3 * X[:, 0]) + X[:, 1] ** 2

    def error(fitted, truth=truth):
        return np.sqrt(np.mean((fitted.predict(unseen) - truth(unseen)) ** 2))

    X, unseen = rng.uniform(-1, 1, (300, 2)), rng.uniform(-0.95, 0.95, (1000, 2))
    noise = 0.1 * rng.standard_normal(300)
    for shared in (X, noise, y := truth(X) + noise):
        shared.flags.writeable = False
    return SimpleNamespace(X=X, y=y, noise=noise, unseen=unseen, truth=truth, error=error)
