import json
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_export import DOCS, FORMULA

import jwnn
from jwnn import export
from jwnn.data.columns import Columns, Numbers
from jwnn.data.scaling import Scaling
from jwnn.identification.ensemble import Ensemble, Group
from jwnn.identification.realisation import System
from jwnn.identification.structures import Signals, Structure, starting


def columns(names):
    return Columns(tuple(map(Numbers, names)), tuple(names), True)


def random_plant(inputs):
    """Two outputs, and members of both forms with delays and every kind of term."""
    rng, signals = np.random.default_rng(0), Signals(inputs, 2, warmup=8)

    def group(form, order, delays):
        structure = Structure(form, order, 2, channels=2, units=3, polynomial=True, delays=delays)
        model = structure.model(signals)
        values, whitened = (2, np.eye(model.order)) if form == "narx" else (2 + order, None)
        blank = System(
            np.zeros((values, model.order + model.drives)), *np.zeros((2, values)), whitened
        )
        like = starting(structure, blank, rng)
        params = jax.tree.map(lambda array: rng.normal(0, 0.3, (3, *array.shape)), like)
        return Group(model, params, delays)

    groups = group("narx", 2, (0, 2)[:inputs]), group("state-space", 3, (1, 0)[:inputs])
    x_units, y_units = rng.uniform(1, 2, (2, inputs)), rng.uniform(1, 2, (3, 2))
    return jwnn.Plant(
        inputs=columns("uv"[:inputs]),
        targets=columns("yz"),
        scaling=Scaling(*x_units, *y_units),
        ensemble=Ensemble(groups, signals.warmup),
        summary=SimpleNamespace(dt=0.5),
        gate=np.ones(2),
        output_shape=(2,),
        forecast_errors=None,
        input_range=None,
        output_range=None,
    )


def assert_both_forms_give(expected, plant, state, u):
    document = json.loads(json.dumps(export.coefficients(plant)))
    own, both = np.asarray(state), np.stack([state, state])
    with jax.enable_x64():
        call = jax.export.deserialize(export.program(plant).serialize(vjp_order=1)).call
        for row, y in zip(u, expected, strict=True):
            named = dict(zip(plant.inputs.labels, row, strict=True))
            own, by_formula = FORMULA.step(document, own, named)
            both, by_program = call(both, np.stack([row, row]))
            assert_allclose(by_formula, y, rtol=1e-8)
            assert_allclose(np.asarray(by_program)[1], y, rtol=1e-8)


@pytest.mark.parametrize("inputs", [2, 0])
def test_both_forms_step_as_the_plant_does(inputs, monkeypatch):
    plant, rng = random_plant(inputs), np.random.default_rng(1)
    state, u = rng.normal(0, 0.3, 3 * inputs + 21), rng.uniform(1, 2, (8, inputs))
    monkeypatch.setattr(jwnn.Plant, "rest", lambda _: state)  # slow to compile
    with jax.enable_x64():
        expected = jax.lax.scan(plant.step, state, u)[1]
    assert_both_forms_give(expected, plant, state, u)


@pytest.mark.long
def test_an_identified_plant_simulates_from_rest_without_jwnn():
    tank = pd.read_csv(DOCS / "samples/tank.csv")
    plant, u = jwnn.identify(tank[["voltage"]], tank.level), tank[["voltage"]].to_numpy()[:50]
    rest = np.array(export.coefficients(plant)["rest"])
    held = np.vstack([plant.scaling.x_centre, u])
    assert_both_forms_give(plant.simulate(held), plant, rest, held)


def test_a_structural_series_steps_as_it_forecasts():
    month, rng = np.arange(72), np.random.default_rng(0)
    y = np.exp(month[:, None] / [30, 1e3] + np.sin(np.pi * month / 2)[:, None] / 4)
    y *= rng.lognormal(0, 0.02, y.shape)
    plant = jwnn.identify(None, y, season=4)
    assert_both_forms_give(plant.forecast(y, 9), plant, plant.start(None, y), np.zeros((9, 0)))
