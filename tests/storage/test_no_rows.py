"""No training row can be read from a saved or an exported model."""

import json

import jax
import numpy as np
import pytest
import scipy

import jwnn
from experiments import plants

RNG = np.random.default_rng(0)
X = np.c_[RNG.uniform(10, 20, (300, 2)), RNG.integers(30, size=300)]
Y = np.sin(X[:, 0]) * np.cos(X[:, 1] / 2) + 0.3 * RNG.standard_normal(30)[X[:, 2].astype(int)]


def arrays_of(value):
    if isinstance(value, dict):
        return [array for member in value.values() for array in arrays_of(member)]
    if isinstance(value, list) and any(isinstance(member, dict) for member in value):
        return [array for member in value for array in arrays_of(member)]
    return [np.array(value)] if isinstance(value, list) else []


def recovered(arrays, scaling):
    """The rows that some vector holds, in standard units or the user's, along either axis."""
    rows = scipy.spatial.KDTree(scaling.standard_x(X))
    tables = [one for array in arrays if array.ndim == 2 for one in (array, array.T)]
    tables = [table[:, :3] for table in tables if 3 <= table.shape[1] <= 6 and len(table)]
    tables = [np.nan_to_num(table, posinf=1e9, neginf=1e9) for table in tables]
    places = np.vstack([*tables, *map(scaling.standard_x, tables)])
    distances, nearest = rows.query(places, p=np.inf)
    return set(nearest[distances < 1e-3].tolist())


@pytest.mark.parametrize("job", ["fit", pytest.param("classify", marks=pytest.mark.long)])
def test_no_row_is_in_a_model_file_or_an_export(job, tmp_path):
    fitted = jwnn.fit(X, Y) if job == "fit" else jwnn.classify(X, Y > 0)
    assert "fine" in fitted.summary.model
    jwnn.save(fitted, tmp_path / "model.npz")
    jwnn.export.save(fitted, tmp_path / "model.json")
    with np.load(tmp_path / "model.npz") as archive:
        arrays = [archive[name] for name in archive if name != "header"]
    arrays += arrays_of(json.loads((tmp_path / "model.json").read_text("utf-8")))
    assert not recovered(arrays, fitted.scaling)
    assert recovered([*arrays, X[7:9].T], fitted.scaling) == {7, 8}

    program = jwnn.export.program(fitted).serialize()
    for table in (X, fitted.scaling.standard_x(X)):
        assert sum(value.tobytes() in program for value in table[:, 0]) < 30  # quantiles and ends
    assert jax.export.deserialize(program).in_avals[0].shape[1] == 3


def readings_in(learner, path, columns):
    """How many values of `columns` its file holds, in the user's units or in standard ones."""
    jwnn.save(learner, path)
    with np.load(path) as archive:
        held = np.concatenate([archive[name] for name in archive if name != "header"], axis=None)
    held = scipy.spatial.KDTree(held[np.abs(held) < 1e9, None])
    scaling = learner.scaling
    standard = np.hstack([scaling.standard_x(columns[:, :-1]), scaling.standard_y(columns[:, -1:])])
    values = np.concatenate([columns, standard], axis=None)
    return int((held.query(values[:, None])[0] < 1e-11).sum())


def test_a_streams_file_holds_only_the_last_reading(tmp_path):
    columns = np.c_[X[:, :2], Y]
    assert readings_in(jwnn.stream(2).update(X[:9, :2], Y[:9]), tmp_path / "m.npz", columns) > 20
    assert readings_in(jwnn.stream(2).update(X[:, :2], Y), tmp_path / "m.npz", columns) <= 2


def test_a_plants_file_holds_only_its_state_and_its_ranges(tmp_path):
    u, y, _ = plants.linear(np.random.default_rng(0), 600)
    u += 0.01 * RNG.standard_normal(600)
    plant = jwnn.identify(u[:300], y[:300], lags=2, input_lags=3, delay=0, units=0)
    sample = plant.sample[:, 0] * plant.scaling.x_spread + plant.scaling.x_centre
    assert abs(np.corrcoef(sample, u[:300])[0, 1]) < 0.3
    assert readings_in(plant, tmp_path / "m.npz", np.c_[u, y]) <= 4
    assert readings_in(plant.update(u[300:], y[300:]), tmp_path / "m.npz", np.c_[u, y]) <= 12
