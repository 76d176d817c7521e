"""No training row can be read from a saved or an exported model."""

import json

import jax
import numpy as np
import pytest
import scipy

import jwnn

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
