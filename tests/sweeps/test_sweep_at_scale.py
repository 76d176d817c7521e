"""Batching, the memory budget, checkpoints, and several devices and processes."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import optax
import pytest

import jwnn
from jwnn.datasets import noisy_ripple
from jwnn.models import Elliptical, Linear
from jwnn.sweeps import batches, shortcut
from jwnn.trainers import Optax

X, Y = noisy_ripple(600)
OVER = {"c": [1, 2, 3], "seed": range(7)}
CALL = f"""
import json, os, sys, jax, jwnn
def sweep(**options):
    X, y = jwnn.datasets.noisy_ripple(600)
    return jwnn.sweep(X, y, jwnn.models.Elliptical(units=5), over={OVER}, validation=0.2, **options)
"""


def sweep(y=Y, over=OVER, **options):
    return jwnn.sweep(X, y, Elliptical(units=5), over=over, validation=0.2, **options)


def errors(table):
    return {(row["c"], row["seed"]): row["error"] for row in table}


def python(program, *arguments, **environment):
    command = [sys.executable, "-c", CALL + program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)


def printed(process):
    try:
        return json.loads(process.communicate(timeout=200)[0].splitlines()[-1])
    finally:
        process.kill()


@pytest.fixture(scope="module")
def table():
    return sweep()


@pytest.fixture
def batched(monkeypatch):
    """The number of runs, the layout and the bytes of each batch that is run."""
    seen, plain = [], batches.held_out_residuals

    def spy(runs, fold, layout):
        seen.append((len(runs), layout, batches.bytes_needed(runs[0], fold, layout)))
        return plain(runs, fold, layout)

    monkeypatch.setattr(batches, "held_out_residuals", spy)
    return seen


def test_a_cpu_runs_one_after_another(batched, table):
    assert sweep() == table
    assert not any(layout.vmap for _, layout, _ in batched)
    assert ways(table) == {("exact", "float64")}


def test_vmap_in_chunks_keeps_to_the_budget_and_gives_the_same_errors(batched, table, monkeypatch):
    monkeypatch.setattr("jwnn.sweeps.budget.cores", lambda: 1)
    assert errors(sweep(batching="vmap", memory=3e5)) == pytest.approx(errors(table), rel=1e-6)
    assert len(batched) > 1
    assert all(layout.vmap and layout.slots > 1 and size <= 3e5 for _, layout, size in batched)


def test_more_runs_take_no_more_memory_and_no_new_program(batched, table, compiled):
    assert len(sweep(over=OVER | {"seed": range(70)})) == 210
    assert len({size for *_, size in batched}) == 1
    assert not compiled


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": 1000}, r"A single run needs memory=\d"),
        ({"memory": "2GB"}, "memory must be a positive number"),
        ({"batching": "pmap"}, "Unknown batching 'pmap'"),
        ({"checkpoint": "no/such/folder/runs.npz"}, "Cannot write"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(jwnn.InputError, match=message):
        sweep(**options)


@pytest.mark.long
def test_a_killed_sweep_goes_on_without_repeating_its_runs(tmp_path, table, batched):
    path = tmp_path / "runs.npz"
    program = """
import jwnn.sweeps.checkpoint
jwnn.sweeps.checkpoint._LEAST_PAUSE = 0
def kill(done, total):
    if done > 10:
        os.kill(os.getpid(), 9)
    __import__("time").sleep(0.3)
sweep(checkpoint=sys.argv[1], progress=kill)
"""
    with python(program, path) as process:
        assert process.wait(200) == -signal.SIGKILL
    assert sweep(checkpoint=path) == table
    assert 0 < sum(runs for runs, *_ in batched) < len(table)
    batched.clear()
    assert sweep(checkpoint=path) == table
    assert not batched


def test_an_interrupted_sweep_keeps_every_run_that_it_reported(tmp_path, table, batched):
    def interrupt(done, total):
        reported.append(done)
        raise KeyboardInterrupt

    reported = []
    with pytest.raises(KeyboardInterrupt):
        sweep(checkpoint=tmp_path / "runs.npz", progress=interrupt)
    batched.clear()
    assert sweep(checkpoint=tmp_path / "runs.npz") == table
    assert sum(runs for runs, *_ in batched) == len(table) - reported[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.append(Y[:-1], 0)}, "other data"),
        ({"weights": np.arange(600) % 2 + 1}, "other data"),
        ({"over": OVER | {"c": [1, 2, 3.0001]}}, "other settings"),
        ({"over": OVER | {"seed": range(1, 8)}}, "other settings"),
        ({"trainer": jwnn.trainers.Recursive(prior_variance=0.7)}, "other settings"),
        ({"trainer": jwnn.trainers.Recursive(loss="cauchy")}, "other settings"),
    ],
)
def test_a_checkpoint_of_another_sweep_is_refused_and_kept(tmp_path, change, message):
    path = tmp_path / "runs.npz"
    sweep(checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(jwnn.InputError, match=message):
        sweep(checkpoint=path, **change)
    assert path.read_bytes() == before


def test_a_checkpoint_knows_a_users_optimiser_by_what_it_computes(tmp_path):
    def with_rate(rate):
        trainer = Optax(epochs=1, optimiser=optax.sgd(rate))
        over = {"seed": [0]}
        return jwnn.sweep(X, Y, Linear(), trainer, over=over, checkpoint=tmp_path / "runs.npz")

    assert with_rate(0.01) == with_rate(0.01)
    with pytest.raises(jwnn.InputError, match="other settings"):
        with_rate(0.02)


def test_a_foreign_file_is_not_taken_for_a_checkpoint(tmp_path):
    (path := tmp_path / "data.csv").write_text("x,y\n1,2\n")
    with pytest.raises(jwnn.InputError, match="not the checkpoint of a sweep"):
        sweep(checkpoint=path)
    assert path.read_text() == "x,y\n1,2\n"


def test_runs_are_sharded_over_several_devices(table):
    program = """
from jwnn.sweeps import batches
plain, shards = batches._program(True), set()
def spy(*arguments):
    found = plain(*arguments)
    shards.add(len({shard.index[0].start for shard in found.addressable_shards}))
    return found
spy.lower, batches._program = plain.lower, lambda fuse: spy
print(json.dumps([sweep(), list(shards)]))
"""
    found, shards = printed(python(program, JAX_NUM_CPU_DEVICES="3"))
    assert (found, shards) == (table, [3])


@pytest.mark.long
def test_two_processes_share_the_runs_and_give_the_table_of_one(tmp_path, table):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    program = """
address, index = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(
    address, 2, index, cluster_detection_method="deactivate", coordinator_bind_address=address
)
from jwnn.sweeps import batches
plain, own = batches.held_out_residuals, []
batches.held_out_residuals = lambda runs, *rest: own.extend(runs) or plain(runs, *rest)
tables = [sweep(checkpoint=sys.argv[3]) for _ in range(2)]
try:
    sweep(weights=[1 + index] + [1] * 599)
except jwnn.InputError as error:
    print(json.dumps([tables, len(own), str(error)]))
"""
    # The second has a folder of its own, as another machine would.
    processes = [python(program, address, k, tmp_path / f"{k}.npz") for k in range(2)]
    tables, counts, refusals = zip(*map(printed, processes), strict=True)
    assert tables == ([table, table],) * 2
    assert sum(counts) == len(table) and min(counts) > 5
    assert all("their data differ" in refusal for refusal in refusals)
    assert [path.name for path in tmp_path.iterdir()] == ["0.npz"]


@pytest.fixture
def any_size_is_large(monkeypatch):
    for name, value in {"_FEWEST_RUNS": 10, "_FEWEST_SECONDS": 0, "_TRIAL_RUNS": 6}.items():
        monkeypatch.setattr(shortcut, name, value)


def ways(table):
    return {(row["steps"], row["precision"]) for row in table}


@pytest.mark.long
def test_a_large_sweep_takes_the_shortcut_and_says_so(any_size_is_large):
    X, y = noisy_ripple(5000)
    quick, exact = (
        jwnn.sweep(X, y, Elliptical(units=5), over=OVER, exact=exact) for exact in (False, True)
    )
    assert (ways(quick), ways(exact)) == ({("blocks of 16", "float32")}, {("exact", "float64")})
    assert errors(quick) == pytest.approx(errors(exact), rel=0.03)
    assert errors(quick) != errors(exact)
    assert quick.best.trainer.block == 1


def test_the_shortcut_is_not_taken_where_it_would_change_the_errors(any_size_is_large):
    X, _ = noisy_ripple(5000)
    table = jwnn.sweep(X, jwnn.datasets.ripple(X), Elliptical(units=5), over=OVER)
    assert ways(table) == {("exact", "float64")}


def test_a_sweep_over_the_block_is_left_as_it_is(any_size_is_large, monkeypatch):
    monkeypatch.setattr(shortcut, "_TOLERANCE", 1e9)
    assert ways(sweep(over=OVER | {"block": [1]})) == {("exact", "float64")}


def test_a_run_that_overflows_in_the_shortcut_alone_is_repeated(any_size_is_large, monkeypatch):
    monkeypatch.setattr(shortcut, "trial_runs", lambda family: family[:6])
    X, y = noisy_ripple(5000)
    over = {"prior_variance": [0.75, 1e39], "seed": range(6)}
    table = jwnn.sweep(X, y, Elliptical(units=5), over=over)
    assert ways(row for row in table if row["prior_variance"] > 1) == {("exact", "float64")}
    assert ways(row for row in table if row["prior_variance"] < 1) == {("blocks of 16", "float32")}
