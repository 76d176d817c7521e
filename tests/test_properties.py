"""What must hold for any data. One stream, one plain fit and one plant share their programs."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import jwnn
from experiments import plants

U, OUTPUT, _ = plants.linear(np.random.default_rng(0), 600)
LINEAR = {"lags": 2, "input_lags": 3, "delay": 0, "units": 0}
UNITS = st.sampled_from([1e-6, -3.0, 1e6])
# Measurements stop far short of the largest float, but loggers use it to mark a fault.
WILD = st.sampled_from([0, 1e-300, 50, -1e9, 1e30, -1e155, 1e300, np.finfo(float).max])
ROWS = arrays(float, (40, 3), elements=st.floats(-1, 1) | WILD)
CUTS = st.lists(st.integers(0, 300), max_size=4).map(sorted)
few = settings(max_examples=6)


@pytest.fixture(scope="module")
def fitted(wave):
    return jwnn.fit(wave.X, wave.y, trainer="recursive")


@pytest.fixture(scope="module")
def learner(wave):
    return jwnn.stream(2).update(np.tile(wave.X, (4, 1)), np.tile(wave.y, 4))


@pytest.fixture(scope="module")
def plant():
    return jwnn.identify(U, OUTPUT, **LINEAR)


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    return lambda live: jwnn.save(live, path) or jwnn.load(path)


@few
@given(x_unit=UNITS.map(abs), y_unit=UNITS, offset=st.floats(-1e6, 1e6))
def test_a_stream_does_not_depend_on_units_or_offsets(wave, x_unit, y_unit, offset):
    moved = jwnn.stream(2).update((wave.X + offset) * x_unit, (wave.y + offset) * y_unit)
    predicted = moved.predict((wave.unseen + offset) * x_unit) / y_unit - offset
    assert_allclose(
        predicted, jwnn.stream(2).update(wave.X, wave.y).predict(wave.unseen), atol=1e-3
    )


@pytest.mark.long
@few
@given(x_unit=UNITS.map(abs), y_unit=UNITS, offset=st.floats(-1e9, 1e9))
def test_the_default_fit_does_not_depend_on_units_or_offsets(wave, x_unit, y_unit, offset):
    moved = jwnn.fit((wave.X + offset) * x_unit, (wave.y + offset) * y_unit)
    predicted = moved.predict((wave.unseen + offset) * x_unit) / y_unit - offset
    assert jwnn.metrics.rmse(wave.truth(wave.unseen), predicted) < 0.04


@pytest.mark.long
@few
@given(u_unit=UNITS, y_unit=UNITS, offset=st.floats(-1e6, 1e6))
def test_a_plant_does_not_depend_on_units_or_offsets(plant, u_unit, y_unit, offset):
    u, y = (U + offset) * u_unit, (OUTPUT + offset) * y_unit
    simulated = jwnn.identify(u, y, **LINEAR).simulate(u, y[:50]) / y_unit - offset
    assert_allclose(simulated, plant.simulate(U, OUTPUT[:50]), atol=1e-3)


@few
@given(cuts=CUTS, shift=st.floats(-9, 9), from_nothing=st.booleans())
def test_chunked_and_saved_on_the_way_equals_whole(
    wave, learner, reloaded, cuts, shift, from_nothing
):
    after, y = jwnn.stream(2) if from_nothing else learner, wave.y + shift * (np.arange(300) > 99)
    whole = after.update(wave.X, y)
    for rows in np.split(np.arange(300), cuts):
        after = reloaded(after.update(wave.X[rows], y[rows]))
    np.testing.assert_equal(after.tabulate(wave.X), whole.tabulate(wave.X))
    assert after.summary == whole.summary


@pytest.mark.long
@given(cuts=CUTS, gain=st.floats(-3, 3), gaps=st.lists(st.integers(0, 299), max_size=5))
def test_a_plant_chunked_and_saved_on_the_way_equals_whole(plant, reloaded, cuts, gain, gaps):
    u, y, after = U[:300].copy(), gain * OUTPUT[:300], plant
    u[gaps[::2]] = y[gaps[1::2]] = np.nan
    for rows in np.split(np.arange(300), cuts):
        after = reloaded(after.update(u[rows], y[rows]))
    assert_array_equal(after.simulate(U, level=0.9), plant.update(u, y).simulate(U, level=0.9))


@settings(max_examples=12)
@given(rows=ROWS, repeats=st.sampled_from([1, 30]), from_nothing=st.booleans())
@example(
    rows=np.resize([0, 1e-300, 0.3, 1e-300, 0, -0.8, 0.5], (40, 3)), repeats=30, from_nothing=True
)
def test_any_finite_rows_leave_a_stream_finite_and_its_covariance_positive(
    wave, learner, rows, repeats, from_nothing
):
    rows = np.tile(rows, (repeats, 1))
    after = (jwnn.stream(2) if from_nothing else learner).update(rows[:, :2], rows[:, 2])
    covariance = np.asarray(after.state.covariance)
    assert_allclose(covariance, covariance.T, atol=1e-12 * covariance.max())
    trained = covariance.diagonal() > 0  # spare units have no variance yet
    assert np.linalg.eigvalsh(covariance[np.ix_(trained, trained)]).min() > 0
    assert np.isfinite(after.predict(wave.X)).all()
    assert not np.isnan(after.interval(wave.X)).any()


@given(rows=ROWS)
def test_no_finite_input_gives_a_silent_nan_in_a_prediction(fitted, learner, rows):
    X, y = rows[:, :2], rows[:, 2]
    for model in (fitted, learner):
        answers = model.predict(X), *model.interval(X), model.outlier_probability(X, y)
        assert not np.isnan(answers).any()


@given(rows=ROWS)
def test_any_finite_table_gives_a_finite_fit_or_a_message(wave, rows):
    table = np.vstack([rows, np.column_stack([wave.X, wave.y])[40:]])
    try:
        fitted = jwnn.fit(table[:, :2], table[:, 2], trainer="recursive")
    except jwnn.InputError:
        return
    assert np.isfinite([fitted.predict(wave.X), *fitted.interval(wave.X)]).all()
