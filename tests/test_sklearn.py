import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jwnn
from jwnn.sklearn import WaveletClassifier, WaveletRegressor


def exemptions(estimator):
    reason = "Starts and held-out rows are drawn by row, so a repeated row changes the draw."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [WaveletRegressor("linear", trainer="recursive", validation=0)],
    expected_failed_checks=exemptions,
)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.long
@parametrize_with_checks(
    [
        WaveletRegressor(),
        WaveletClassifier(),
        WaveletClassifier("linear", trainer="recursive", validation=0),
    ],
    expected_failed_checks=exemptions,
)
def test_conventions_of_the_defaults_and_the_classifier(estimator, check):
    check(estimator)


def test_the_regressor_is_fit_with_flat_parameters(wave):
    weights = np.arange(300) % 3
    estimator = WaveletRegressor(trainer="recursive", loss="huber", c=2, random_state=3)
    loss = jwnn.losses.Huber(c=2)
    fitted = jwnn.fit(wave.X, wave.y, trainer="recursive", loss=loss, weights=weights, seed=3)
    assert_array_equal(
        estimator.fit(wave.X, wave.y, weights).predict(wave.X), fitted.predict(wave.X)
    )


def test_columns_in_another_order_are_matched_by_name_and_a_missing_one_is_named(wave):
    X = pd.DataFrame(wave.X, columns=["speed", "head"])
    estimator = WaveletRegressor(trainer="recursive").fit(X, wave.y)
    assert_array_equal(estimator.predict(X[["head", "speed"]]), estimator.predict(X))
    with pytest.raises(ValueError, match="missing:\n- speed"):
        estimator.predict(X[["head"]])


def test_the_deviation_is_that_of_the_noise(wave):
    estimator = WaveletRegressor(trainer="recursive").fit(wave.X, wave.y)
    mean, deviation = estimator.predict(wave.unseen, return_std=True)
    assert mean.shape == deviation.shape
    assert np.median(deviation) == pytest.approx(np.hypot(0.1, wave.error(estimator)), rel=0.35)


@pytest.mark.long
def test_partial_fit_is_the_same_in_batches_of_any_size_and_goes_on_from_fit(wave):
    whole, parts = WaveletRegressor().partial_fit(wave.X, wave.y), WaveletRegressor()
    for rows in np.split(np.arange(300), [1, 8, 100]):
        parts.partial_fit(wave.X[rows], wave.y[rows])
    assert_allclose(parts.predict(wave.X), whole.predict(wave.X), atol=1e-8)
    assert wave.error(parts) < 0.15
    moved = WaveletRegressor(trainer="recursive").fit(wave.X, wave.y)
    moved.partial_fit(np.tile(wave.X, (3, 1)), np.tile(wave.y + 1, 3))
    assert wave.error(moved, lambda X: wave.truth(X) + 1) < 0.2


def test_partial_fit_learns_classes_and_categories_that_the_first_row_lacks(wave):
    side = pd.Categorical(np.where(wave.X[:, 0] > 0, "right", "left"))
    X, labels = pd.DataFrame({"side": side, "x": wave.X[:, 1]}), np.where(side == "left", "a", "b")
    estimator = WaveletClassifier("linear")
    with pytest.raises(ValueError, match="classes must be passed"):
        estimator.partial_fit(X, labels)
    with pytest.raises(jwnn.InputError, match="'side' holds text"):
        estimator.partial_fit(X.astype({"side": str}), labels, ["a", "b"])
    estimator.partial_fit(X[:1], labels[:1], ["a", "b"]).partial_fit(X[1:], labels[1:])
    assert estimator.score(X, labels) == 1


@pytest.mark.long
@pytest.mark.parametrize("kind", [WaveletRegressor, WaveletClassifier])
def test_a_pipeline_is_searched_in_two_processes_and_pickled(kind, wave):
    y = wave.y if kind is WaveletRegressor else wave.y > 0.3
    step = ("model", kind("linear", trainer="recursive", loss="huber", validation=0))
    pipeline = Pipeline([("scale", StandardScaler()), step])
    search = GridSearchCV(pipeline, {"model__c": [1, 2]}, cv=2, n_jobs=2, error_score="raise")
    copy = pickle.loads(pickle.dumps(search.fit(wave.X, y)))
    assert search.best_score_ > 0.55
    assert_array_equal(copy.predict(wave.X), search.predict(wave.X))


@pytest.mark.parametrize("model", ["linear", pytest.param(None, marks=pytest.mark.long)])
@pytest.mark.parametrize("kind", [WaveletRegressor, WaveletClassifier])
def test_cross_validation_on_a_frame_with_gaps(kind, model, wave):
    lots = np.random.default_rng(0).random((300, 3))
    X = pd.DataFrame(np.where(lots[:, :2] < 0.1, np.nan, wave.X), columns=["speed", "head"])
    X["site"] = np.select([lots[:, 2] < 0.1, lots[:, 2] < 0.5], [None, "north"], "south")
    X.loc[0, "site"] = "seen once"
    y = wave.X[:, 0] + wave.noise
    scores = cross_val_score(
        kind(model), X, y if kind is WaveletRegressor else y > 0, cv=2, error_score="raise"
    )
    assert scores.min() > 0.75
