"""Files written by earlier releases keep opening, and predict what they did then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.signal

import jwnn

FOLDER = Path(__file__).parents[1] / "models"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))
LEARNERS = json.loads((FOLDER / "learners.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED["outputs"])
def test_stored_model_opens_whole(name):
    stored = jwnn.load(FOLDER / name)
    found = stored.tabulate(pd.DataFrame(EXPECTED["inputs"]))
    assert list(found) == list(EXPECTED["outputs"][name])
    for column, expected in EXPECTED["outputs"][name].items():
        if isinstance(expected[0], str):
            assert found[column].tolist() == expected
        else:
            np.testing.assert_allclose(found[column], expected, rtol=1e-6, atol=1e-9)
    assert stored.summary.rows_used == 80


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


@pytest.mark.parametrize("name", LEARNERS)
def test_stored_learner_says_what_it_did(name):
    found = np.ravel(answers(jwnn.load(FOLDER / name)))
    np.testing.assert_allclose(found, LEARNERS[name], rtol=1e-6, atol=1e-9, equal_nan=False)


@pytest.mark.long  # each kind compiles a step of its own
@pytest.mark.parametrize("name", LEARNERS)
def test_stored_learner_goes_on_learning(name):
    """The world has changed since the file was written, so a model that stood still would fail."""
    stored = jwnn.load(FOLDER / name)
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
