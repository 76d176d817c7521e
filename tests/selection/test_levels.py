import jax
import numpy as np
import pytest

from jwnn.models.predicting import predict
from jwnn.regression.default_fit import TRAINER
from jwnn.selection.folds import prepare
from jwnn.selection.levels import evidence
from jwnn.selection.levels.base import Problem
from jwnn.selection.levels.kernels import Kernel
from jwnn.selection.levels.trees import Trees
from jwnn.selection.links import Link, Logistic, Warping
from jwnn.selection.merging import merge
from jwnn.selection.view import View, fit_warp

RNG = np.random.default_rng(0)
LAYOUT = evidence.Layout(
    np.array([0, 1, 1]), np.array([0, 1, 1, 1]), np.array([0, 0, 1, 2]), np.ones(3)
)
ROWS = evidence.Rows(
    *(RNG.normal(size=(25, width)) for width in (3, 4, 2)), RNG.uniform(0.5, 2, 25)
)
LOGS = LAYOUT.start() + 0.5 * RNG.normal(size=sum(LAYOUT.sizes))


def gram(covariance, rows):
    return (
        1
        + rows.basis * covariance.variances @ rows.basis.T
        + covariance.local(rows.local, rows.local)
    )


def test_the_evidence_and_its_gradient():
    def cost(logs):
        own, slopes = evidence.negative_log_evidence(LAYOUT.covariance(logs), ROWS)
        penalty, gradient = LAYOUT.penalty(logs)
        return own + penalty, gradient + LAYOUT.gathered(slopes)

    covariance = LAYOUT.covariance(LOGS)
    whole = gram(covariance, ROWS) + np.diag(covariance.noise / ROWS.weights)
    expected = np.vdot(ROWS.y, np.linalg.solve(whole, ROWS.y)) / 2 + np.linalg.slogdet(whole)[1]
    assert evidence.negative_log_evidence(covariance, ROWS)[0] == pytest.approx(expected)
    steps = 1e-5 * np.eye(len(LOGS))
    slopes = [(cost(LOGS + step)[0] - cost(LOGS - step)[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(cost(LOGS)[1], slopes, atol=1e-5)


def test_a_left_out_prediction_is_that_of_the_other_weighted_rows():
    covariance, rows = (
        LAYOUT.covariance(LOGS),
        ROWS._replace(weights=ROWS.weights * (np.arange(25) > 3)),
    )
    whole, (predicted, variances) = gram(covariance, rows), evidence.left_out(covariance, rows)
    for row in (0, 10):
        others = np.setdiff1d(np.arange(4, 25), row)
        matrix = whole[np.ix_(others, others)] + np.diag(covariance.noise / rows.weights[others])
        gains = np.linalg.solve(matrix, whole[row, others])
        np.testing.assert_allclose(predicted[row], gains @ rows.y[others], atol=1e-6)
        expected = whole[row, row] - gains @ whole[row, others] + covariance.noise
        assert variances[row] == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module")
def problem(wave):
    data = prepare(np.c_[wave.X[:, 0], np.exp(3 * wave.X[:, 1])], np.c_[wave.y])
    view = View.of(data)
    assert (view.warped, view.ranked) == ((1,), (0, 1))
    return Problem.through(view, data, TRAINER)


@pytest.mark.parametrize(
    ("learner", "link"),
    [
        (Kernel(ranked=True, local=False), lambda y: Link()),
        (Kernel(ranked=False, local=True), lambda y: Warping(fit_warp(y), (-9, 9))),
        (Kernel(ranked=True, local=True), lambda y: Link()),
        (Trees(64), lambda y: Logistic(y.min(), y.max(), 0.5)),
    ],
)
def test_a_members_terms_are_the_function_that_it_learnt(problem, learner, link):
    data, link = problem.data, link(problem.data.y[:, 0])
    with jax.enable_x64():
        member = learner.fit(link.posed(problem), data.training(0), 0, [])
    X, y = data.X[data.held_out(0)], data.y[data.held_out(0)]
    link = link.fitted(member.predict(X), y, np.ones(len(y)))
    expected, width = link(member.predict(X)), X.shape[1]
    assert np.std(y - expected) < 0.3
    model, params = problem.view.around(*merge(link.terms(member.terms(), 1, width), width))
    np.testing.assert_allclose(predict(model, params, X[:, :2]), expected, atol=1e-7)


def test_trees_sharpen_a_kernel_and_share_its_units_in_the_merged_model(problem):
    data, kernel = problem.data, Kernel(ranked=True, local=False)
    rows, held, width = data.training(0), data.held_out(0), data.X.shape[1]
    y = data.y + 3.0 * (data.X[:, :1] > 0) * (data.X[:, 1:2] > 0)
    smooth = kernel.fit(corner := problem.with_targets(y), rows, 0, [])
    sharp = Trees(128, after=kernel).fit(corner, rows, 0, [smooth])
    smooth_error, sharp_error = (
        np.abs(y[held] - one.predict(data.X[held])).mean() for one in (smooth, sharp)
    )
    assert sharp_error < 0.6 * smooth_error

    model, params = merge([*smooth.terms(), *sharp.terms()], width)
    alone = merge(sharp.terms(), width)[0]
    assert model == alone
    both = smooth.predict(data.X) + sharp.predict(data.X)
    np.testing.assert_allclose(predict(model, params, data.X), both, atol=1e-7)


def test_trees_go_on_from_a_smaller_forest_as_if_without_a_stop(problem):
    rows = problem.data.training(0)
    first = Trees(32).fit(problem, rows, 0, [])
    whole, continued = (Trees(64).fit(problem, rows, 0, earlier) for earlier in ([], [first]))
    np.testing.assert_allclose(continued.predict(problem.data.X), whole.predict(problem.data.X))
    np.testing.assert_allclose(whole.fitted, whole.predict(problem.data.X[rows]), atol=1e-4)
