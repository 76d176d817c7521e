import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jwnn
from jwnn import export, models
from jwnn.data.columns import Numbers
from jwnn.export.terms import term
from jwnn.models.fine import Fine
from jwnn.models.frozen import Frozen
from jwnn.models.links import Gated, Sinh
from jwnn.models.polynomial import Polynomial
from jwnn.models.tree import Tree
from jwnn.models.views import Bounded, Ranked, Selected, Warped

DOCS = Path(__file__).parents[2] / "docs"
STORED = Path(__file__).parents[1] / "models"


def manuals_formula():
    """The manual's own NumPy code, which knows nothing of jwnn."""
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "export.md").read_text("utf-8"), re.DOTALL)
    namespace = {}
    exec("\n".join(block for block in blocks if "def " in block), namespace)
    return SimpleNamespace(**namespace)


FORMULA = manuals_formula()


@pytest.fixture(scope="module")
def pump():
    """Two targets, a category, an offset that float32 cannot hold, and a code for missing."""
    table = jwnn.tables.read(DOCS / "samples/pump.csv").frame
    X = table[["speed", "valve", "temperature"]].assign(speed=table.speed + 1e9)
    X.loc[:9, "temperature"] = -9999
    fitted = jwnn.fit(X, table[["flow"]].assign(twice=2 * table.flow), units=3, validation=0)
    X.loc[10, "valve"], X.loc[11, "speed"] = "shut", np.nan
    return fitted, X[:30]


def by_formula(fitted, X):
    document = json.loads(json.dumps(export.coefficients(fitted)))
    return np.array([FORMULA.predict(document, row) for row in X.to_dict("records")])


def by_program(fitted, X):
    with jax.enable_x64():
        return export.program(fitted).call(fitted.inputs.encode(X))


def rows_for(fitted):
    rng = np.random.default_rng(0)
    pairs = np.c_[fitted.scaling.x_centre, fitted.scaling.x_spread]
    units = dict(zip(fitted.inputs.features, pairs, strict=True))
    return pd.DataFrame(
        {
            c.label: rng.normal(*units[c.label], 9)
            if isinstance(c, Numbers)
            else rng.choice(c.levels, 9)
            for c in fitted.inputs.used
        }
    )


def outputs(fitted, X):
    return fitted.probabilities(X) if isinstance(fitted, jwnn.Classifier) else fitted.predict(X)


def assert_both_forms_agree(fitted, X):
    expected = outputs(fitted, X)
    assert_allclose(by_formula(fitted, X), expected.reshape(len(X), -1), rtol=1e-8)
    assert_allclose(by_program(fitted, X), expected, rtol=1e-8)


STRUCTURES = [
    *(models.Model.named(name) for name in models.Model.names()),
    models.Elliptical(units=3, order=1, linear=True),
    models.Elliptical(units=3, shape="diagonal"),
    models.Radial(units=3, isotropic=True, kernel="morlet"),
    models.DoubleNeuron(units=6, linear=True),
    Polynomial(),
    Frozen(models.Linear()),
    models.Linear() + models.Elliptical(units=3, rank=2) + Fine(units=5),
]


@pytest.mark.parametrize("outputs", [(), (2,)])
@pytest.mark.parametrize("model", STRUCTURES, ids=lambda model: model.name)
def test_the_formula_gives_what_each_model_gives(model, outputs):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 3)), np.zeros((12, *outputs))

    def drawn(path, array):
        is_table = "fixed" in str(path) and model.name == "multiresolution"
        return rng.integers(3, size=array.shape) * 1.0 if is_table else rng.normal(size=array.shape)

    with jax.enable_x64():
        shapes = jax.eval_shape(model.init, jax.random.key(0), X, y)
        params = jax.tree.map_with_path(drawn, shapes)
        if model.name == "multiresolution":
            params["fixed"] |= {"low": X.min(0), "span": np.ptp(X, axis=0)}
        expected = jax.jit(jax.vmap(model.apply, (None, 0)))(params, X)
    found = [FORMULA.evaluate(term(model, params), x) for x in X]
    assert_allclose(found, np.reshape(expected, (12, -1)), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("outputs", [(), (2,)])
def test_the_formula_gives_what_the_default_fits_own_terms_give(outputs):
    rng = np.random.default_rng(0)

    def drawn(*shape, names=None):
        return {name: drawn(*shape) for name in names.split()} if names else rng.normal(size=shape)

    def trees(*outputs):
        edges = drawn(3, 4, names="shifts sharpness") | {
            "inputs": rng.integers(5, size=(3, 4)) * 1.0
        }
        return {"weights": drawn(*outputs, 8, 4), "fixed": edges}

    line, weights = {"bias": drawn(), "linear": drawn(2)}, {"weights": drawn(*outputs)}
    selected, inner = Selected(models.Linear(), (4, 0)).around(line)
    unwarp = drawn(names="shift") | {"gain": np.array(2.0), "limits": np.array([-1.0, 2.0])}
    model = Tree(4) + Sinh(selected) + Gated(selected, Tree(4))
    params = (trees(*outputs), weights | {"inner": inner, "fixed": unwarp})
    params = params, weights | {"inner": inner, "gate": trees()}
    model, params = Ranked(model, (2,)).around(
        params, drawn(1, 6, names="shifts dilations amplitudes")
    )
    model, params = Warped(model, (1,)).around(params, drawn(1, names="origin knee gain shift"))
    limits = np.multiply.outer([-1.0, np.inf], np.ones(outputs))
    edges = {
        "low": -np.ones(3),
        "high": np.ones(3),
        "margins": rng.random((2, 3)),
        "limits": limits,
    }
    model, params = Bounded(model).around(params, edges)

    X = 2 * drawn(30, 3)
    with jax.enable_x64():
        expected = jax.jit(jax.vmap(model.apply, (None, 0)))(params, X)
    found = [FORMULA.evaluate(term(model, params), x) for x in X]
    assert_allclose(found, np.reshape(expected, (30, -1)), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", jwnn.wavelets.Wavelet.names())
def test_the_formula_knows_each_wavelet(name):
    model, t = models.Ridge(units=1, wavelet=name), np.linspace(-6, 6, 97)
    units = {"weights": np.ones(1), "directions": np.ones((1, 1)), "shifts": np.zeros(1)}
    described = term(model, {"bias": 0.0, "units": units})["wavelet"]
    with jax.enable_x64():
        assert_allclose(FORMULA.wavelet(described)(t), jax.jit(model.wavelet)(t), atol=1e-9)


@pytest.mark.parametrize(
    "kind", ["default", "classifier", "multiresolution", "double-neuron", "growth"]
)
def test_both_forms_of_a_stored_model_predict_as_it_does(kind):
    fitted = jwnn.load(STORED / f"format-1-{kind}.npz")
    assert_both_forms_agree(fitted, rows_for(fitted))


@pytest.mark.parametrize("kind", ["default", "classifier"])
@pytest.mark.long
def test_both_forms_follow_an_update(kind):
    before = jwnn.load(STORED / f"format-1-{kind}.npz")
    X = rows_for(before)
    after = before.update(X, before.predict(X)[::-1])
    assert not np.allclose(outputs(after, X), outputs(before, X))
    assert_both_forms_agree(after, X)


def test_a_default_fit_with_every_term_is_the_same_in_both_forms():
    fitted = jwnn.load(STORED / "format-2-every-term.npz")
    X = pd.DataFrame(
        np.random.default_rng(0).uniform(-0.2, 1.2, (40, 3)), columns=["x1", "x2", "x3"]
    )
    X.loc[:3, "x2"] = np.nan
    for found in (by_formula(fitted, X), by_program(fitted, X)):
        assert_allclose(found, fitted.predict(X), atol=1e-7)


def test_rows_with_gaps_get_the_same_prediction_in_either_form(pump):
    fitted, X = pump
    expected = fitted.predict(X)
    assert np.isfinite(expected).all()
    assert fitted.cautions(X)[0].startswith("12 row(s) lack")
    assert_allclose(by_formula(fitted, X), expected)
    with jax.enable_x64():
        raw = fitted.inputs.without_codes().encode(X)
        assert_allclose(export.program(fitted).call(raw), expected)


def test_a_saved_program_runs_without_jwnn_on_any_number_of_rows_and_has_a_gradient(pump, tmp_path):
    fitted, X = pump
    export.save(fitted, tmp_path / "pump.jax")
    np.save(tmp_path / "X.npy", rows := fitted.inputs.encode(X[12:]))
    script = """
import sys, jax, numpy as np
sys.modules["jwnn"] = None
jax.config.update("jax_enable_x64", True)
call, X = jax.export.deserialize(open("pump.jax", "rb").read()).call, np.load("X.npy")
np.savez("out", all=call(X), one=call(X[:1]), slope=jax.grad(lambda X: call(X)[0, 0])(X[:1]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    found = np.load(tmp_path / "out.npz")
    assert_allclose(found["all"], fitted.predict(X[12:]))
    assert_allclose(found["one"], found["all"][:1])
    with jax.enable_x64():
        assert_allclose(found["slope"][0], jax.jit(jax.jacrev(fitted.function))(rows[0])[0])


def test_float32_needs_no_setting_and_is_refused_where_it_would_lose_an_input(pump):
    fitted = jwnn.load(STORED / "format-1-growth.npz")
    X = np.float32(fitted.scaling.x_centre[None])
    assert_allclose(export.program(fitted, float32=True).call(X), fitted.predict(X), atol=1e-4)
    with pytest.raises(jwnn.InputError, match="too large for float32"):
        export.program(pump[0], float32=True)


def test_a_users_code_goes_into_a_program_but_not_into_coefficients():
    fitted = jwnn.load(STORED / "format-1-growth.npz")
    own = fitted.replace(model=models.Function(lambda p, x: p * jnp.sin(x[0]), 1.0), params=2.0)
    X = np.ones((2, len(fitted.inputs.features)))
    assert_allclose(by_program(own, X), own.predict(X))
    with pytest.raises(jwnn.InputError, match=r"function model is code.*\.jax"):
        export.coefficients(own)


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("density", "a.json", "not a Density"),
        ("density", "a.jax", "not a Density"),
        ("growth", "a.csv", "must end in"),
        ("growth", "mine.json", "not overwritten"),
    ],
)
def test_refusals_change_no_file(kind, name, message, tmp_path):
    (tmp_path / "mine.json").write_text("[1]")
    with pytest.raises(jwnn.InputError, match=message):
        export.save(jwnn.load(STORED / f"format-1-{kind}.npz"), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[1]"]
