"""The command's cache of compiled programs."""

import json
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from jwnn.cli import cache, main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The command's own cache, in a folder of the test's own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    shared = jax.config.jax_compilation_cache_dir
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    jax.config.update("jax_compilation_cache_dir", None)
    yield tmp_path / "cache" / "jwnn" / "programs"
    jax.config.update("jax_enable_compilation_cache", True)
    jax.config.update("jax_compilation_cache_dir", shared)
    reset_cache()


def compute(shift=1.0):
    """Under the cache, a program that this process has not kept."""
    with cache.compiled_programs():
        return float(jax.jit(lambda x: x + shift)(np.float32(1)))


def table(name, rows):
    x = np.random.default_rng(rows).uniform(-1, 1, rows)
    pd.DataFrame({"x": x, "y": np.sin(3 * x)}).to_csv(name, index=False)
    return name


@pytest.mark.long
def test_a_fit_of_another_file_of_about_the_same_size_compiles_nothing(folder):
    program = """
import json, sys, jax, jwnn.cli
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event.split("/")[-1]))
assert jwnn.cli.main(["fit", sys.argv[1], "--target", "y", "--units", "2"]) == 0
print(json.dumps([events.count("cache_misses"), events.count("cache_hits")]))
"""

    def misses_and_hits(rows):
        command = [sys.executable, "-c", program, table(f"{rows}.csv", rows)]
        done = subprocess.run(command, capture_output=True, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    first, _ = misses_and_hits(1000)
    misses, hits = misses_and_hits(1300)
    assert first > 0 and misses == 0 and hits > 0


def test_the_folder_is_private_and_the_settings_are_put_back(folder):
    before = dict(jax.config.values)
    assert compute() == 2
    assert list(folder.glob("*-cache")) and folder.stat().st_mode & 0o077 == 0
    assert jax.config.values == before


def test_the_cache_is_bounded(folder, monkeypatch):
    compute(0.0)
    one = sum(entry.stat().st_size for entry in folder.glob("*-cache"))
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * one)
    for shift in range(1, 12):
        compute(float(shift))
    assert one < sum(entry.stat().st_size for entry in folder.glob("*-cache")) <= 3 * one


@pytest.mark.filterwarnings("error")
def test_a_damaged_cache_fails_nothing_and_is_mended(folder):
    compute()
    for entry in folder.glob("*-cache"):
        entry.write_bytes(entry.read_bytes()[:40])
    assert compute() == compute() == 2
    assert min(entry.stat().st_size for entry in folder.glob("*-cache")) > 40


@pytest.mark.filterwarnings("error")
def test_a_cache_that_cannot_be_made_fails_nothing(folder, capsys):
    folder.parents[1].write_text("a file in the way")
    assert compute() == 2
    assert main(["density", table("x.csv", 50), "--target", "x"]) == 0
    assert "cache" not in capsys.readouterr().err
    assert folder.parents[1].read_text() == "a file in the way"


def test_nothing_is_written_when_the_cache_is_off(folder):
    jax.config.update("jax_enable_compilation_cache", False)
    assert compute() == 2
    assert not folder.parents[1].exists()
