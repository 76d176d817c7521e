import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jwnn
from jwnn.cli import main
from jwnn.densities.mixtures import KernelMixture
from jwnn.densities.polygons import Polygon
from jwnn.densities.skews import Skew
from jwnn.wavelets import Gaussian

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=1000)
SIMPSON = stats.triang(0.5, 1, 3)


def assert_true_density(fitted):
    shares = np.linspace(0.001, 0.999, 2001)
    x = fitted.quantile(shares)
    np.testing.assert_allclose(fitted.cdf(x), shares, atol=1e-6)
    np.testing.assert_allclose(fitted.cdf([-np.inf, np.inf]), [0, 1], atol=1e-12)
    knots = fitted.centre + fitted.spread * fitted.polygon.knots
    assert fitted.pdf(knots).min() >= 0
    assert np.trapezoid(fitted.pdf(knots), knots) == pytest.approx(1, abs=1e-3)


def test_a_polygon_has_the_exact_cdf_and_quantiles_of_a_triangle():
    x, shares = np.linspace(0, 5, 41), np.linspace(0, 1, 11)
    polygon = Polygon.through(x, 7 * (1.5 - abs(x - 2.5)))
    np.testing.assert_allclose(polygon.pdf(x), SIMPSON.pdf(x), atol=1e-12)
    np.testing.assert_allclose(polygon.cdf(x + 0.01), SIMPSON.cdf(x + 0.01), atol=1e-12)
    np.testing.assert_allclose(polygon.quantile(shares), SIMPSON.ppf(shares), atol=1e-7)


def test_a_skewed_mixture_agrees_with_its_counts_and_its_jacobian():
    mixture = KernelMixture(Gaussian(), np.array([[1, 0.5, 0.0], [0, -1, 0]]), skew=Skew(0.6))
    x = np.linspace(-3, 3, 2001)
    counts = mixture.unit_counts(x).sum(0)
    np.testing.assert_allclose(counts / 0.003, mixture.height(x[1:] - 0.0015), atol=1e-5)
    np.testing.assert_allclose(mixture.skew.inverse(mixture.skew(x)), x, atol=1e-12)
    for nudge, row in zip(1e-6 * np.eye(6), mixture.jacobian(x), strict=True):
        nudged = mixture._replace(units=mixture.units + nudge.reshape(2, 3))
        np.testing.assert_allclose((nudged.unit_counts(x).sum(0) - counts) / 1e-6, row, atol=1e-7)


@pytest.mark.parametrize("size", [1000, 100_000])
@pytest.mark.parametrize(
    "parts",
    [[stats.norm()], [stats.uniform(1, 3)], [SIMPSON], [stats.norm(-2, 0.5), stats.norm(1, 1)]],
    ids=["normal", "uniform", "simpson", "two peaks"],
)
def test_the_default_beats_gaussian_kde(parts, size):
    rng = np.random.default_rng(1)
    x = np.concatenate([part.rvs(size // len(parts), random_state=rng) for part in parts])
    grid = np.linspace(x.min() - 0.5, x.max() + 0.5, 200)
    truth, fitted = np.mean([part.pdf(grid) for part in parts], axis=0), jwnn.density(x)
    errors = [((law.pdf(grid) - truth) ** 2).sum() for law in (fitted, stats.gaussian_kde(x))]
    assert errors[0] < errors[1]
    assert fitted.summary.units == len(parts)
    assert_true_density(fitted)


def test_draws_follow_the_cdf_and_results_keep_their_shape():
    fitted = jwnn.density(np.exp(NORMAL))
    assert stats.kstest(fitted.sample(20_000, seed=0), fitted.cdf).statistic < 0.012
    np.testing.assert_array_equal(fitted.sample((2, 3), seed=1), fitted.sample((2, 3), seed=1))
    for method in (fitted.pdf, fitted.cdf, fitted.quantile):
        assert np.shape(method(0.5)) == ()
        assert np.isnan(method([[0.5, np.nan]])).tolist() == [[False, True]]
    with pytest.raises(jwnn.InputError, match="from 0 to 1"):
        fitted.quantile(95)
    with pytest.raises(jwnn.InputError, match="size"):
        fitted.sample(-1)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-100), (-5e12, 1e12)])
def test_units_and_offsets_change_nothing(offset, unit):
    plain, moved = jwnn.density(NORMAL), jwnn.density(offset + unit * NORMAL)
    x = np.linspace(-3, 3, 13)
    np.testing.assert_allclose(unit * moved.pdf(offset + unit * x), plain.pdf(x), atol=1e-3)


@pytest.mark.parametrize(
    ("samples", "law"),
    [
        (np.append(NORMAL, [np.nan, np.inf, 1e9, -1e300]), stats.norm()),
        (np.append(NORMAL, [-999] * 100), stats.norm()),
        (np.round(RNG.normal(size=20_000)), stats.norm()),
        (RNG.standard_cauchy(2000), stats.cauchy()),
        (RNG.exponential(size=2000), stats.expon()),
    ],
    ids=["outliers", "missing code", "rounded", "heavy tails", "edge"],
)
def test_awkward_samples_give_their_law(samples, law):
    fitted, x = jwnn.density(samples), law.ppf(np.linspace(0.05, 0.95, 19))
    np.testing.assert_allclose(fitted.pdf(x), law.pdf(x), rtol=0.2)
    assert_true_density(fitted)


def test_a_tiny_sample_gives_one_broad_unit_and_a_repeated_value_keeps_its_share():
    tiny = jwnn.density([1, 2, 2.5, 4, 7])
    assert tiny.summary.units == 1
    assert 0.05 < tiny.pdf(3) < 0.3
    fitted = jwnn.density(np.append(NORMAL, np.full(1000, 0.25)))
    assert np.diff(fitted.cdf([0.249, 0.251])) == pytest.approx(0.5, abs=0.01)
    assert "exactly 0.25" in fitted.summary.notes[0]


def test_old_faithful_has_two_peaks(data_folder):
    fitted = jwnn.density(pd.read_csv(data_folder / "density" / "faithful.csv")["waiting"])
    grid = np.arange(40, 100)
    peaks = grid[1:-1][np.diff(np.sign(np.diff(fitted.pdf(grid)))) < 0]
    np.testing.assert_allclose(peaks, [54, 80], atol=2)


@pytest.mark.long
@pytest.mark.parametrize("method", ["k-means", "backpropagation"])
def test_the_histogram_fit_is_a_true_density_and_stops_at_its_target(method):
    x = np.append(SIMPSON.rvs(100_000, random_state=0), 1e6)
    fitted = jwnn.density(x, method, kernel="quartic", units=8, target_error=0.015)
    grid = np.linspace(1, 4, 100)
    assert fitted.summary.histogram_error <= 0.015
    assert jwnn.metrics.rmse(SIMPSON.pdf(grid), fitted.pdf(grid)) < 0.015
    assert_true_density(fitted)
    loose = jwnn.density(x, method, kernel="quartic", units=8, target_error=0.2)
    assert loose.summary.histogram_error > fitted.summary.histogram_error


@pytest.mark.parametrize(
    ("samples", "settings", "message"),
    [
        ([3.0] * 50, {}, "Every sample is 3"),
        ([1, 2, np.nan, 4, 5], {}, "at least 5 samples, but 4"),
        ([], {}, "at least 5"),
        (np.eye(9), {}, "one variable"),
        (list("abababab"), {}, "holds text"),
        (NORMAL, {"method": "kmeans"}, "Did you mean 'k-means'"),
        (NORMAL, {"kernel": "morlet"}, "Unknown kernel"),
        (NORMAL, {"units": 0}, "units must"),
        (NORMAL, {"bins": 20}, "belong to"),
        (NORMAL, {"method": "k-means", "bins": 8}, "more bins"),
        (NORMAL, {"method": "backpropagation", "learning_rate": 50}, "diverged"),
    ],
)
def test_bad_input_is_refused(samples, settings, message):
    with pytest.raises(jwnn.InputError, match=message):
        jwnn.density(samples, **settings)


def test_the_commands_fit_show_predict_and_score(tmp_path, capsys):
    data, model, picture = (str(tmp_path / name) for name in ("x.csv", "x.npz", "x.png"))
    pd.DataFrame({"id": range(1001), "mass": np.append(NORMAL, np.nan)}).to_csv(data, index=False)

    def report(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    fitted = report("density", data, "--target", "mass", "-o", model, "--plot", picture)
    assert (fitted["target"], fitted["rows_used"], fitted["rows_skipped"]) == (["mass"], 1000, 1)
    assert (tmp_path / "x.png").stat().st_size > 10_000
    assert report("show", model) == fitted
    assert report("score", model, data)["log_density"] == pytest.approx([-1.42], abs=0.05)
    assert main(["predict", model, data, "-o", str(tmp_path / "out.csv")]) == 0
    written = pd.read_csv(tmp_path / "out.csv", skip_blank_lines=False)["mass_pdf"]
    np.testing.assert_allclose(written[:1000], jwnn.density(NORMAL).pdf(NORMAL), rtol=1e-5)
    assert np.isnan(written[1000])
