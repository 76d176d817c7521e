"""Files written by earlier releases keep opening, and predict what they did then."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from archives import STORED

import jwnn

EXPECTED = json.loads((STORED / "expected.json").read_text("utf-8"))
LEARNERS = json.loads((STORED / "learners.json").read_text("utf-8"))
TABLES = EXPECTED["outputs"]
EVERY_TERM = STORED / "format-2-every-term.npz"  # a default fit of three targets, on gaps


def files(names):
    """Each model is kept in every format, and the expected figures stand under its first name."""
    kinds = [name.removeprefix("format-1-") for name in names]
    return pytest.mark.parametrize(
        ("file", "name"),
        [(f"format-{k}-{own}", f"format-1-{own}") for k in (1, 2) for own in kinds],
    )


def test_no_stored_file_is_left_untested():
    tested = {file for file, _ in files([*TABLES, *LEARNERS]).args[1]}
    assert tested | {EVERY_TERM.name} == {path.name for path in STORED.glob("*.npz")}


@files(TABLES)
def test_stored_model_opens_whole(file, name):
    stored = jwnn.load(STORED / file)
    found = stored.tabulate(pd.DataFrame(EXPECTED["inputs"]))
    assert list(found) == list(TABLES[name])
    for column, expected in TABLES[name].items():
        if isinstance(expected[0], str):
            assert found[column].tolist() == expected
        else:
            np.testing.assert_allclose(found[column], expected, rtol=1e-9, atol=1e-9)
    assert stored.summary.rows_used == 80


@pytest.mark.long  # each kind compiles a step of its own
@files(name for name in TABLES if "density" not in name)
def test_stored_model_goes_on_learning(file, name):
    stored, rng = jwnn.load(STORED / file), np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(0.5, 3, 900), "kind": rng.choice(["a", "b"], 900)})
    if isinstance(stored, jwnn.Classifier):
        y, figure = np.where(stored.predict(X) == "low", "high", "low"), "log_loss"
    else:
        y, figure = 3 - X["age"].to_numpy() + rng.normal(0, 0.05, 900), "rmse"
    after = stored.update(X, y)
    assert after.score(X, y)[figure][0] < 0.2 * stored.score(X, y)[figure][0]
    assert after.summary.rows_used == stored.summary.rows_used + 900


def test_a_stored_fit_with_regions_bounds_and_gaps_opens_whole():
    stored, expected = (
        jwnn.load(EVERY_TERM),
        json.loads(EVERY_TERM.with_suffix(".json").read_text()),
    )
    X, y = np.array(expected["X"], float), expected["y"]
    found = stored.predict(X), *stored.interval(X), stored.outlier_probability(X, y)
    for own, name in zip(found, ("predicted", "lower", "upper", "outlier"), strict=True):
        np.testing.assert_allclose(own, expected[name], rtol=1e-7, atol=1e-7)


@pytest.mark.long
def test_a_stored_fit_with_regions_bounds_and_gaps_goes_on_learning():
    stored, rng = jwnn.load(EVERY_TERM), np.random.default_rng(0)
    X = rng.random((900, 3))
    y = X + rng.normal(0, 0.05, X.shape)
    before, after = (np.array(one.score(X, y)["rmse"]) for one in (stored, stored.update(X, y)))
    assert (after < 0.3 * before).all()


def curve(seed, rows):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, rows)
    return x, np.sin(3 * x) + rng.normal(0, 0.05, rows)


def labels(x):
    return np.where(np.abs(x) < 0.5, "in", "out")


def tank(seed, rows):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, rows // 5), 5)
    return u, scipy.signal.lfilter([0.4], [1, -0.6], np.tanh(2 * u)) + rng.normal(0, 0.02, rows)


def swing(seed, rows):
    return np.sin(np.arange(rows) / 3) + np.random.default_rng(seed).normal(0, 0.02, rows)


def answers(stored):
    """What a model says, with its interval, before it learns anything more."""
    x, y = np.array([-0.8, 0.1, 0.4, 0.7]), np.sin(np.arange(80) / 3)
    if isinstance(stored, jwnn.Classifier):
        return stored.probabilities(x)
    if isinstance(stored, jwnn.Fitted):
        return stored.predict(x), *stored.interval(x)
    if not isinstance(stored, jwnn.Plant):
        return stored.observe(x[:1], y[:1])[1][:3]
    if stored.inputs.used:
        return stored.simulate(x, level=0.95)
    return stored.forecast(y, 4, level=0.95)


@files(LEARNERS)
def test_stored_learner_says_what_it_did(file, name):
    found = np.ravel(answers(jwnn.load(STORED / file)))
    np.testing.assert_allclose(found, LEARNERS[name], rtol=1e-9, atol=1e-9, equal_nan=False)


@pytest.mark.long  # each kind compiles a step of its own
@files(LEARNERS)
def test_stored_learner_goes_on_learning(file, name):
    """The world has changed since the file was written, so a model that stood still would fail."""
    stored = jwnn.load(STORED / file)
    x, y = curve(7, 900) if isinstance(stored, jwnn.Fitted | jwnn.Classifier) else tank(7, 900)
    if isinstance(stored, jwnn.Classifier):
        y = labels(1 - np.abs(x))
        after = stored.update(x, y)
        assert np.mean(after.predict(x) == y) > 0.9
    else:
        x, y = (x, 1 - y) if stored.inputs.used else (None, swing(7, 1800)[::2])
        after, seen = stored.observe(x, y)
        assert jwnn.metrics.rmse(y[-200:], seen.prediction[-200:]) < 0.15
    assert after.summary.rows_used == stored.summary.rows_used + 900
