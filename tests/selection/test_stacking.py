from typing import NamedTuple

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jwnn.data.summary import described
from jwnn.models import Linear, Radial, Ridge
from jwnn.models.predicting import predict
from jwnn.selection.merging import Term, merge
from jwnn.selection.stacking import mean_loss, shares, stack


class Squares(NamedTuple):
    """The truth is zero."""

    weights: np.ndarray = np.ones(400)

    def losses(self, predicted):
        return predicted**2


def distance(chosen):
    return abs(np.mean(chosen)) + 0.01


def test_errors_that_cancel_are_combined_in_the_right_proportion():
    assert sorted(stack([5.0, -2.0, 1.0], distance)) == [-2, -2, 1, 1, 1, 1]


def test_picking_stops_where_it_gains_too_little():
    assert stack([1.0, -1.2, 7.0], distance, least_gain=0.5) == [1.0, -1.2]
    assert stack([1.0, 1.2, 7.0], distance, least_gain=0.03) == [1.0]


def test_the_ranked_start_leaves_out_what_has_twice_the_best_error():
    assert stack([1.5, 9.0, 1.0, 1.9, 2.5], distance, size=4, ranked=4) == [1.0, 1.5, 1.9]


def test_the_simplest_stands_alone_against_a_gain_that_chance_could_give():
    simple = np.append([9.0, 9.0, 9.0], np.ones(397))
    lucky = np.append([0.0, 12.0, 9.0], np.ones(397))
    assert mean_loss(Squares(), (simple + lucky) / 2) < 0.96 * mean_loss(Squares(), simple)
    assert shares([simple, lucky], Squares()).tolist() == [1, 0]
    assert shares([simple, 0.9 * simple], Squares()).tolist() == [0, 1]


@given(st.integers(0, 999), st.integers(1, 5))
def test_shares_sum_to_one_and_never_lose_to_the_simplest(seed, count):
    rng = np.random.default_rng(seed)
    predictions = rng.normal(size=(count, 400)) * rng.uniform(0.5, 2, (count, 1))
    found = shares(list(predictions), Squares())
    assert found.min() >= 0 and found.sum() == pytest.approx(1)
    assert mean_loss(Squares(), found @ predictions) <= mean_loss(Squares(), predictions[0])


@pytest.mark.parametrize("outputs", [(), (3,)])
def test_a_merged_model_is_the_weighted_sum_of_its_terms(outputs):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9, 3)), np.zeros((9, 2))

    def term(model, *columns):
        shapes = jax.eval_shape(model.init, jax.random.key(0), X[:, columns], y)
        params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), shapes)
        return Term(model, params, np.array(columns))

    terms = [term(Linear(), 1), term(Ridge(units=2, linear=True), 0, 1, 2)]
    terms += [term(Radial(units=count, linear=True), 0, 2) for count in (2, 3)]
    pairs = list(zip(terms, rng.normal(size=(4, *outputs, 2)), strict=True))
    model, params = merge((one.mixed(gains) for one, gains in pairs), width=3)
    assert described(model) == "linear + 2 ridge units + 5 radial units"
    expected = sum(predict(*one[:2], X[:, one.columns]) @ gains.T for one, gains in pairs)
    np.testing.assert_allclose(predict(model, params, X), expected.reshape(9, -1), atol=1e-12)
