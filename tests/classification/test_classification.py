import json

import jax
import numpy as np
import pandas as pd
import pytest

import jwnn
from jwnn.classification.calibration import Calibration, measures
from jwnn.classification.labels import MISSING, UNSEEN, Labels
from jwnn.cli import main
from jwnn.models import Model, Ridge
from jwnn.models.probabilities import Probabilities
from jwnn.models.vector import Flat


def points(rows=250, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 2))


def inside(X):
    return np.where((X**2).sum(1) < 1.4, "in", "out")


def sector(X):
    return np.digitize(np.arctan2(X[:, 1], X[:, 0]), [-1, 1]) * 10


@pytest.fixture(scope="module")
def circle():
    X = points()
    labels = inside(X)
    labels[::10] = np.where(labels[::10] == "in", "out", "in")
    return jwnn.classify(X, labels)


def test_default_learns_a_curved_boundary_despite_wrong_labels(circle):
    X = points(2000, 1)
    assert np.mean(circle.predict(X) == inside(X)) > 0.92
    # One label in ten is wrong, so no prediction may be certain.
    assert 0.8 < circle.probabilities(X).max() < 0.97
    assert circle.classes.tolist() == ["in", "out"]


def test_function_equals_probabilities(circle):
    X = points(5)
    found = jax.jit(jax.vmap(circle.function))(X)
    np.testing.assert_allclose(found, circle.probabilities(X), atol=1e-4)
    np.testing.assert_allclose(found.sum(1), 1, atol=1e-6)


def test_missing_inputs_and_unseen_labels(circle):
    X = [[0, 0], [np.nan, 0], [3, 0], [3, 0]]
    assert circle.predict(X).tolist() == ["in", "in", "out", "out"]
    assert circle.cautions(X)
    figures = circle.score(X, ["in", "in", "other", None])
    assert (figures["rows"], figures["accuracy"]) == (3, [2 / 3])


def test_saved_classifier_is_the_same(circle, tmp_path):
    jwnn.save(circle, tmp_path / "model.npz")
    loaded = jwnn.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.probabilities(points()), circle.probabilities(points()))
    assert str(loaded) == str(circle)


def test_rows_sorted_by_label_are_held_out_fairly():
    X = points()
    X = X[np.argsort(np.arctan2(X[:, 1], X[:, 0]))]
    classifier = jwnn.classify(X, sector(X), "linear")
    assert dict(classifier.summary.held_out)["accuracy"] > 0.8
    assert classifier.predict(X).dtype == sector(X).dtype


def test_rare_class_is_found_and_not_overstated():
    X, new = points(), points(5000, 1)
    classifier = jwnn.classify(X, X[:, 0] > 1.8, "linear")
    assert classifier.score(new, new[:, 0] > 1.8)["mean_recall"][0] > 0.85
    assert classifier.probabilities(new)[:, 1].mean() == pytest.approx(0.036, abs=0.015)


@pytest.mark.parametrize(("model", "trainer"), [("multiresolution", None), ("radial", "recursive")])
def test_other_models_and_trainers(model, trainer):
    X, new = points(600), points(1000, 1)
    classifier = jwnn.classify(
        X, inside(X), model, trainer, validation=(new[:200], inside(new[:200]))
    )
    assert classifier.score(new[200:], inside(new[200:]))["accuracy"][0] > 0.9


def test_calibration_recovers_temperature_and_doubt():
    rng = np.random.default_rng(0)
    scores, truth = 10 * rng.normal(size=(4000, 3)), Calibration(np.ones(3) / 3, 3.0, 0.2)
    classes = (truth(scores).cumsum(1) < rng.random((4000, 1))).sum(1)
    plain = Calibration(truth.shares)
    fitted = plain.fitted(scores, classes, np.ones(4000))
    assert (fitted.temperature, fitted.label_noise) == pytest.approx((3, 0.2), rel=0.2)
    assert measures(fitted(scores), classes)["calibration"] < 0.025
    assert measures(plain(scores), classes)["calibration"] > 0.15


@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
def test_chain_rule_equals_automatic_differentiation(x64, outputs):
    model, X = Probabilities(Ridge(units=3, linear=True)), points(20)
    params = jax.jit(model.init)(jax.random.key(0), X, np.full((20, *outputs), 0.3))
    flat = Flat(model, params)
    params = flat.unflatten(np.random.default_rng(0).normal(size=flat.size))
    fast, plain = (jax.jit(kind.linearize)(model, params, X[0])[1] for kind in (type(model), Model))
    np.testing.assert_allclose(flat.flatten(fast), flat.flatten(plain), atol=1e-12)


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ([10, 2, None] * 3, (2, 10)),
        (np.array([0.5, -1, np.nan] * 3), (-1.0, 0.5)),
        (["b", "a", np.nan] * 3, ("a", "b")),
        (pd.Series([True, False, None] * 3, dtype="boolean"), (False, True)),
        (pd.Series(["b", "a", None] * 3, dtype="category"), ("a", "b")),
    ],
)
def test_labels_come_back_as_given(given, values):
    known = Labels.learn(given)
    assert repr(known.values) == repr(values)
    assert known.indices(given)[:3].tolist() == [1, 0, MISSING]
    assert known.indices([77]).tolist() == [UNSEEN]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a"] * 250, "two classes"),
        (np.linspace(0, 1, 250), "too many"),
        (np.zeros((250, 2)), "one column"),
        ([0, 1] * 10, "must match"),
    ],
)
def test_bad_labels_are_refused(labels, cause):
    with pytest.raises(jwnn.InputError, match=cause):
        jwnn.classify(points(), labels)


def test_commands(tmp_path, capsys):
    X = points()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "state": np.where(X[:, 0] > 0, "01", "02")})
    frame.loc[3, "state"] = None
    data, model, picture = (str(tmp_path / name) for name in ("data.csv", "m.npz", "m.png"))
    frame.to_csv(data, index=False)

    def command(*words):
        assert not main(list(words))
        return capsys.readouterr().out

    options = ["--classify", "--model", "linear", "-o", model, "--plot", picture, "--json"]
    summary = json.loads(command("fit", data, "--target", "state", *options))
    assert (summary["rows_used"], summary["rows_skipped"]) == (249, 1)
    assert (tmp_path / "m.png").stat().st_size > 10_000
    assert "accuracy" in command("show", model)
    assert json.loads(command("score", model, data, "--json"))["accuracy"][0] > 0.97
    header, *lines = command("predict", model, data).splitlines()
    assert header == "state_pred,state_p_01,state_p_02"
    assert len(lines) == 250
    assert {line[:2] for line in lines} == {"01", "02"}
