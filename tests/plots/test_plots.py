import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose

import jwnn
from jwnn import plots

SPIKES = np.arange(7, 300, 20)


@pytest.fixture(scope="module")
def pump(wave):
    X = pd.DataFrame({"speed": wave.X[:, 0], "head $\\a$": wave.X[:, 1]})
    y = pd.Series(wave.y + 20 * np.isin(np.arange(300), SPIKES), name="flow")
    return jwnn.fit(X, y, trainer="recursive"), X, y


def labels(figure):
    figure.savefig(io.BytesIO(), dpi=20)  # a name that is taken for a formula fails here
    return [(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes]


def drawn(axes, label):
    return next(artist for artist in axes.get_children() if artist.get_label().startswith(label))


def test_the_overview_has_every_picture_under_the_users_names(pump):
    figure = plots.overview(*pump)
    titles = {axes.get_title().split(",")[0].split(";")[0] for axes in figure.axes}
    assert titles >= {"Fit", "Agreement", "Effect", "What matters", "Surface", "Learning"}
    head = r"head \$\a\$"
    assert {("speed", "flow"), (head, "flow"), ("speed", head)} <= set(labels(figure))


def test_outliers_are_marked_and_do_not_squash_the_picture(pump):
    fitted, X, _ = pump
    (axes,) = plots.agreement(*pump).axes
    assert_allclose(drawn(axes, "outliers above").get_offsets()[:, 0], fitted.predict(X)[SPIKES])
    assert axes.get_ylim()[1] < 5


def test_the_band_of_one_input_is_the_interval_and_a_wild_input_does_not_stretch_it(wave):
    x = np.append(wave.X[1:, 0], 1e6)
    fitted = jwnn.fit(x, wave.y, "linear", "recursive", validation=0)
    (axes,) = plots.fit(fitted, x, wave.y).axes
    across, up = drawn(axes, "95 %").get_paths()[0].vertices.T
    assert np.isclose(up, fitted.interval(across)).any(0).all()
    assert axes.get_xlim()[1] < 1.2


def test_effects_recover_the_terms_of_a_sum(pump):
    first, second = plots.effects(*pump).axes
    for axes, term in ((first, lambda x: np.sin(3 * x)), (second, np.square)):
        x, curve = axes.lines[0].get_data()
        assert np.std(curve - term(x)) < 0.08


def test_a_units_outline_is_its_ellipse(pump):
    fitted, X, y = pump
    unit = {"weights": np.ones(1), "centres": np.zeros((2, 1)), "shapes": np.array([[1.0], [0.5]])}
    model = jwnn.models.Elliptical(units=1, shape="diagonal")
    one = fitted.replace(model=model, params={"bias": np.zeros(()), "units": unit})
    axes = plots.units(one, X, y).axes[0]
    (outline,) = [c for c in axes.collections if isinstance(c, ContourSet) and not c.filled]
    A = ((fitted.scaling.standard_x(outline.get_paths()[0].vertices) * [1, 0.5]) ** 2).sum(1)
    assert_allclose((1 - A) * np.exp(-A), 0.5, atol=0.01)


def test_the_learning_curve_is_in_the_users_units(pump):
    steps, residuals = plots.learning(pump[0]).axes[0].lines[0].get_data()
    assert steps[-1] > 100
    assert 0.04 < residuals[-1] < min(0.15, residuals[0])


def test_losses_are_drawn_with_their_influence():
    values, pulls = plots.losses(jwnn.losses.Huber(2.0), "tukey").axes
    e, influence = pulls.lines[0].get_data()
    assert_allclose(influence, np.clip(e, -2, 2), atol=1e-5)
    assert [line.get_label() for line in values.lines] == ["huber, c = 2", "tukey, c = 4.68"]


def test_categories_and_a_second_target():
    table = jwnn.tables.read(Path(__file__).parents[2] / "docs/samples/pump.csv").frame
    X, y = table[["speed", "valve"]], table[["flow", "temperature"]]
    fitted = jwnn.fit(X, y, "linear", "recursive", validation=0)
    assert {("valve", "flow"), ("valve", "temperature")} <= set(
        labels(plots.overview(fitted, X, y))
    )
    valve = next(a for a in plots.effects(fitted, X, y).axes if a.get_xlabel() == "valve")
    assert [tick.get_text() for tick in valve.get_xticklabels()] == ["half", "open"]
    with pytest.raises(jwnn.InputError, match="Did you mean 'temperature'"):
        plots.fit(fitted, X, y, target="temprature")
    with pytest.raises(jwnn.InputError, match="two inputs that are numbers"):
        plots.units(fitted, X, y)


def test_a_default_fit_of_several_targets_is_drawn_with_its_gappy_rows():
    fitted = jwnn.load(Path(__file__).parents[1] / "models/format-2-every-term.npz")
    X = np.random.default_rng(0).random((50, 3))
    X[::2, 0] = X[1::2, 1] = np.nan
    y = fitted.predict(X)
    (points,) = jwnn.plots.agreement(fitted, X, y, "y2").axes[0].collections
    assert len(points.get_offsets()) == 50
    for target in ("y1", "y2"):
        assert "Surface" in jwnn.plots.units(fitted, X, y, target).axes[0].get_title()
