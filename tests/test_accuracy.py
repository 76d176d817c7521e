"""The benchmark's own arithmetic, on made-up records, and its protocols on the public data."""

import json

import numpy as np
import pytest
import scipy.optimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from experiments.accuracy import measuring, ratios, records, tables
from experiments.accuracy.gaussian_process import negative_log_likelihood
from experiments.accuracy.records import Measurement
from experiments.accuracy.suite import Case
from experiments.accuracy.suites import SUITES


def found(name, **errors):
    return {who: Measurement({name: {"RMSE": error}}, 0.0) for who, error in errors.items()}


def test_ratios_are_of_means_over_splits_to_the_best_peer_on_each_table(tmp_path):
    a0, a1, b = (
        Case("tables", "a", False),
        Case("tables", "a", False, 1),
        Case("tables", "b", False),
    )
    ours = {a0: found("a", jwnn=1), a1: found("a", jwnn=3), b: found("b", jwnn=8)}
    for case, own in (
        (a0, found("a", p=1, q=5)),
        (a1, found("a", p=9, q=3)),
        (b, found("b", p=1, q=2)),
    ):
        records.append(tmp_path / "peers.jsonl", case, own)
    earlier = ours | {b: found("b", jwnn=2)}
    peers = records.read(tmp_path / "peers.jsonl")
    (group,) = ratios.groups(tables.TABLES, [a0, a1, b], ours, peers, earlier)
    assert (group.ratios, [line.best_peer for line in group.lines]) == ([0.5, 8], ["q", "p"])
    assert ratios.overview([group], "old").endswith("| 2 | 2.00 | 8.00 (b) | 2.000 |")


@pytest.mark.parametrize("answer", [lambda _: 1 / 0, lambda _: {"a": {"RMSE": np.nan}}])
def test_a_method_without_an_answer_is_scored_as_the_trivial_one_and_marked(answer):
    suite = tables.TABLES._replace(trivial=lambda _: {"a": {"RMSE": 7.0}})
    measured = measuring.measure(suite, answer, None)
    assert measured.figures == {"a": {"RMSE": 7.0}} and measured.failure


def test_the_kept_records_cover_both_forms_so_that_nothing_is_measured_again(tmp_path):
    cases = [case for suite in SUITES.values() for case in (*suite.full, *suite.quick)]
    released = [case for case in cases if case.name != "M3"]  # it would take an hour on those
    for path, wanted in (records.PEERS, cases), (records.kept("0.2.0"), released):
        assert set(wanted) == set(records.read(path))
        keys = [str(json.loads(line)[:2]) for line in path.read_text("utf-8").splitlines()]
        assert len(keys) == len(set(keys))


def test_the_peers_gaussian_process_has_the_likelihood_of_scikit_learns():
    rng = np.random.default_rng(0)
    X, y, logs = rng.normal(size=(30, 2)), rng.normal(size=30), rng.normal(size=4)
    *lengths, signal, noise = np.exp(logs)
    kernel = signal * kernels.Matern(lengths, nu=2.5) + kernels.WhiteKernel(noise)
    theirs = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y).log_marginal_likelihood()
    value, gradient = negative_log_likelihood(logs, X, y)
    assert -value - 15 * np.log(2 * np.pi) == pytest.approx(theirs)
    slopes = scipy.optimize.approx_fprime(logs, lambda at: negative_log_likelihood(at, X, y)[0])
    np.testing.assert_allclose(gradient, slopes, atol=1e-4)


def test_outliers_are_planted_in_a_tenth_of_the_training_targets_alone(data_folder):
    clean, dirty = (tables.split(data_folder, Case("tables", "nox", own)) for own in (False, True))
    assert (len(dirty.y), len(dirty.y_test)) == (1200, 1800)
    np.testing.assert_equal(dirty.y_test, clean.y_test)
    sizes = np.abs(dirty.y - clean.y) / clean.y.std()
    np.testing.assert_equal(sizes > 0, dirty.planted)
    assert (
        0.07 < dirty.planted.mean() < 0.13 and 2 <= sizes[dirty.planted].min() < sizes.max() <= 10
    )
