"""Signal that looks like dirt, with and without real outliers."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import jwnn

ROWS = 1000
long = pytest.mark.long
clean_and_dirty = pytest.mark.parametrize("dirty", [False, True], ids=["clean", "dirty"])


def missed(reason):
    return pytest.mark.xfail(reason=reason, strict=True)


def smooth(X):
    return np.sin(3 * X[:, 0]) + X[:, 1]


def drawn(target, dirty, seed=0):
    """`target(X, rng)` gives measurements and their means."""
    rng = np.random.default_rng(seed)
    X, new = rng.random((ROWS, 4)), rng.random((4000, 4))
    (true, _), (new_y, new_mean) = target(X, rng), target(new, rng)
    y, planted = spoilt(true, dirty, rng)
    fitted = jwnn.fit(X, y)
    lower, upper = fitted.interval(new)
    covered = (lower <= new_y) & (new_y <= upper)
    flagged, predicted = fitted.outlier_probability(X, y) > 0.5, fitted.predict(new)
    return SimpleNamespace(**locals())


def spoilt(y, dirty, rng):
    planted = rng.random(len(y)) < 0.1 * dirty
    shifts = rng.choice([-1, 1], len(y)) * rng.uniform(2, 10, len(y)) * y.std()
    return y + planted * shifts, planted


def assert_learnt(regime, dirty, seed=0):
    def target(X, rng):
        mean = smooth(X) + regime(X)
        return mean + 0.1 * rng.standard_normal(len(X)), mean

    case = drawn(target, dirty, seed)
    errors, height = np.abs(case.predicted - case.new_mean), np.abs(regime(case.new))
    inside = height > 1
    # Between the last row on one side of an edge and the first on the other, nothing is known.
    assert np.mean(errors[inside] < 0.1 * height[inside]) > 0.75
    assert np.median(errors[~inside]) < 0.04
    assert case.flagged[(np.abs(regime(case.X)) > 1) & ~case.planted].mean() < 0.1
    assert case.covered.mean() > 0.92
    assert (case.flagged != case.planted).sum() <= 10


REGIMES = {
    "ramp": lambda X: 200 * np.maximum(X[:, 2] - 0.95, 0),
    "step": lambda X: 10.0 * (X[:, 2] > 0.97),
    "corner": lambda X: 10.0 * (X[:, 2] > 0.8) * (X[:, 3] > 0.8),
    "resonance": lambda X: 8 / (1 + ((X[:, 2] - 0.6) / 0.01) ** 2),
}


@long
def test_a_step_among_outliers_is_learnt():
    assert_learnt(REGIMES["step"], dirty=True, seed=1)


@long
@clean_and_dirty
@pytest.mark.parametrize("name", REGIMES)
def test_a_small_regime_is_learnt_and_not_flagged(name, dirty):
    assert_learnt(REGIMES[name], dirty)


@long
@pytest.mark.parametrize("seed", range(100, 112))
def test_regimes_of_any_shape_place_and_size(seed):
    rng = np.random.default_rng(seed)
    (a, b, *_), share, middle = rng.permutation(4), rng.uniform(0.04, 0.1), rng.uniform(0.3, 0.7, 2)
    height = rng.choice([-1, 1]) * rng.uniform(3, 20)
    shapes = [
        lambda X: X[:, a] < share,
        lambda X: np.abs(X[:, a] - middle[0]) < share / 2,
        lambda X: np.hypot(X[:, a] - middle[0], X[:, b] - middle[1]) < np.sqrt(share / np.pi),
        lambda X: X[:, a] + X[:, b] < np.sqrt(2 * share),
        lambda X: np.maximum(1 - X[:, a] / share, 0),
        lambda X: np.exp(-(((X[:, a] - middle[0]) * 3 / share) ** 2)),
    ]
    assert_learnt(lambda X: height * shapes[seed % 6](X), dirty=seed >= 106, seed=seed)


def claims(X, rng):
    size = 10 * np.exp(X[:, 0])
    return (rng.random(len(X)) < 0.2) * rng.gamma(2, size), 0.4 * size


def log_normal(X, rng):
    return np.exp(smooth(X) + 0.8 * rng.standard_normal(len(X))), np.exp(smooth(X) + 0.32)


def zero_or_one(X, rng):
    chance = 0.1 + 0.4 * X[:, 0]
    return 1.0 * (rng.random(len(X)) < chance), chance


@long
@pytest.mark.parametrize(
    ("target", "dirty"), [(claims, False), *product([log_normal, zero_or_one], [False, True])]
)
def test_a_skewed_target_keeps_its_total_and_its_bounds(target, dirty):
    case = drawn(target, dirty)
    assert case.fitted.predict(case.X).sum() == pytest.approx(case.true.sum(), rel=0.1)
    cleaned = case.fitted.clean(case.X, case.y)["y_clean"]
    assert cleaned.sum() == pytest.approx(case.true.sum(), rel=0.1 if dirty else 0.03)
    assert case.lower.min() >= 0
    assert case.upper.max() <= (1 if target is zero_or_one else np.inf)
    assert case.covered.mean() > 0.92


@long
@missed("the predicted total is 15 % too high")
def test_mostly_zeros_among_outliers_keep_their_total_on_average():
    # Outliers above zero look like large amounts, so each table's total is uncertain by a tenth.
    cases = [drawn(claims, dirty=True, seed=seed) for seed in range(6)]
    for total in (
        lambda case: case.fitted.predict(case.X).sum(),
        lambda case: case.fitted.clean(case.X, case.y)["y_clean"].sum(),
    ):
        ratios = [total(case) / case.true.sum() for case in cases]
        assert np.mean(ratios) == pytest.approx(1, abs=0.1)
    assert min(case.lower.min() for case in cases) >= 0


def split(path, seed):
    table = pd.read_csv(path).sample(frac=1, random_state=seed)
    count = min(int(0.7 * len(table)), 1200)
    X, y = table.drop(columns="y"), table["y"].to_numpy()
    return X[:count], y[:count], X[count:], y[count:]


@long
@clean_and_dirty
def test_a_target_at_its_ceiling_in_most_rows(data_folder, dirty):
    X, y, new, new_y = split(data_folder / "tables/visibility.csv", 0)
    fitted = jwnn.fit(X, spoilt(y, dirty, np.random.default_rng(0))[0])
    assert jwnn.metrics.rmse(new_y, fitted.predict(new)) < 0.65 * new_y.std()
    assert fitted.interval(new)[1].max() == 10


@long
def test_one_row_far_beyond_the_data(data_folder):
    table = pd.read_csv(data_folder / "tables/machine.csv")
    X, y = table.drop(columns="y"), table["y"]
    far = ((X - X.median()) / X.std()).abs().max(axis=1).nlargest(5).index
    predicted = jwnn.fit(X.drop(far), y.drop(far)).predict(X.loc[far])
    assert np.abs(predicted - y[far]).max() < 1.5 * y.std()


def test_a_trend_goes_on_only_where_edge_rows_bear_it_out(wave):
    fitted = jwnn.fit(wave.X, 3 * wave.X[:, 0] + wave.noise / 10)
    beyond, far = fitted.predict([[2, 0], [0, 1e4]])
    assert (beyond, far) == pytest.approx((6, 0), abs=0.1)


@long
@clean_and_dirty
def test_specimens_that_are_read_five_times(dirty):
    rng = np.random.default_rng(0)
    X = rng.random((1200, 4))
    y = smooth(X) + 0.5 * rng.standard_normal(1200)
    read = rng.permutation(np.repeat(np.arange(200), 5))
    fitted = jwnn.fit(X[read], spoilt(y[read] + 0.03 * rng.standard_normal(1000), dirty, rng)[0])
    error = jwnn.metrics.rmse(y[200:], fitted.predict(X[200:]))
    assert fitted.summary.held_out_error[0] == pytest.approx(error, rel=0.2)
    lower, upper = fitted.interval(X[200:])
    assert np.mean((lower <= y[200:]) & (y[200:] <= upper)) > 0.9


@pytest.mark.parametrize("dirty", [False, pytest.param(True, marks=long)])
@pytest.mark.long
def test_rows_with_gaps_are_used_and_predicted_with_wider_intervals(dirty):
    rng = np.random.default_rng(0)
    whole, kind = rng.random((3000, 4)), rng.choice(["a", "b"], 3000)
    y = smooth(whole) + (kind == "a") + 0.1 * rng.standard_normal(3000)
    X = pd.DataFrame(np.where(rng.random((3000, 4)) < [0.3, 0.1, 0.1, 0], np.nan, whole))
    X = X.assign(kind=kind)
    fitted = jwnn.fit(X[:500], spoilt(y[:500], dirty, rng)[0])
    assert (fitted.summary.rows_used, fitted.summary.rows_skipped) == (500, 0)

    new, y, gaps = X[500:], y[500:], X[500:][[0, 1]].isna().any(axis=1).to_numpy()
    errors, (lower, upper) = y - fitted.predict(new), fitted.interval(new)
    assert errors[~gaps].std() < 0.125
    assert errors[gaps].std() < 0.4
    for rows in (gaps, ~gaps):
        assert np.mean((lower <= y)[rows] & (y <= upper)[rows]) == pytest.approx(0.95, abs=0.04)
    assert np.median((upper - lower)[gaps]) > 2 * np.median((upper - lower)[~gaps])

    unseen = pd.DataFrame(np.full((3, 4), 0.5)).assign(kind=["a", "b", "c"])
    (a, b, c), widths = fitted.predict(unseen), np.diff(fitted.interval(unseen), axis=0)[0]
    assert b < c < a
    assert widths[2] > 3 * widths[0]
    assert fitted.cautions(unseen)[0].startswith("1 row(s) lack an input or have an unseen")
