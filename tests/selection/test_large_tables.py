"""Tables with more rows than the search sees, and than kernels and trees can learn."""

import numpy as np
import pytest

import jwnn

pytestmark = pytest.mark.long
rng = np.random.default_rng(0)
X, UNSEEN = rng.uniform(-1, 1, (80_000, 3)), rng.uniform(-1, 1, (4000, 3))


def truth(X):
    return 2 * np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2]


def test_ten_times_the_rows_at_least_halve_the_error():
    y = truth(X) + np.random.default_rng(1).standard_normal(len(X))
    small, large = (
        jwnn.metrics.rmse(truth(UNSEEN), jwnn.fit(X[:rows], y[:rows]).predict(UNSEEN))
        for rows in (8000, 80_000)
    )
    assert large < small / 2


def test_a_classifier_gains_from_rows_that_the_search_does_not_see():
    def chance(X):
        return 1 / (1 + np.exp(-truth(X)))

    labels = np.random.default_rng(1).random(len(X)) < chance(X)
    small, large = (
        jwnn.metrics.rmse(chance(UNSEEN), found.probabilities(UNSEEN)[:, 1])
        for found in (jwnn.classify(X[:rows], labels[:rows]) for rows in (8000, 80_000))
    )
    assert large < 2 / 3 * small  # the search's 10,000 rows alone would give nine tenths
