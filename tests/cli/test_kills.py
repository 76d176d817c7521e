"""A process that is killed at any moment leaves a whole model on disk."""

import multiprocessing
import os
import random
import sys
import time

import numpy as np
import pandas as pd
import pytest

import jwnn
from jwnn.cli import main

pytestmark = [pytest.mark.long, pytest.mark.skipif(os.name == "nt", reason="needs fork")]
KILLS = 100
X, Y = jwnn.datasets.noisy_ripple(1500)


def save_for_ever(path):
    fitted = jwnn.load(path)
    while True:
        fitted = fitted.replace(
            summary=fitted.summary.replace(rows_used=fitted.summary.rows_used + 1)
        )
        jwnn.save(fitted, path)


def update_for_ever(path):
    """Small chunks of a long file, with a checkpoint after each."""
    import jwnn.tables.chunks  # noqa: F401

    chunking = sys.modules["jwnn.tables.chunks"]
    chunking.WHOLE_BYTES, chunking.CHUNK_BYTES = 0, 400
    main(["update", str(path), str(path.with_name("rows.csv")), "--checkpoint=0", "--json"])


@pytest.mark.parametrize("work", [save_for_ever, update_for_ever], ids=["save", "checkpoints"])
def test_100_kills_at_random_moments_leave_a_model_that_loads(work, tmp_path):
    # Without its imports, each process would take seconds to begin saving.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jwnn.storage", "jwnn.tables", "pytest"])
    path, rng = tmp_path / "model.npz", random.Random(0)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
    pd.concat([table] * 20).to_csv(tmp_path / "rows.csv", index=False)
    jwnn.save(jwnn.stream(["a", "b"], "y").update(table, table), path)

    rows = len(table)
    for _ in range(KILLS):
        written, deadline = path.stat().st_mtime_ns, time.monotonic() + 120
        (process := context.Process(target=work, args=(path,))).start()
        try:
            while path.stat().st_mtime_ns == written:
                assert process.is_alive() and time.monotonic() < deadline
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.05))
        finally:
            process.kill()
            process.join()
        assert process.exitcode == -9
        loaded = jwnn.load(path)
        assert loaded.summary.rows_used > rows
        assert np.isfinite(loaded.predict(table[:9])).all()
        rows = loaded.summary.rows_used
    assert list(tmp_path.glob(".jwnn-*.tmp")), "no kill fell inside a write"
