"""A whole predictor as plain numbers: its columns, its units and its terms."""

from functools import singledispatch
from typing import Any

import jax
import numpy as np

from jwnn._support.errors import InputError
from jwnn.data.columns import Categories, Columns
from jwnn.export.plants import members
from jwnn.export.terms import term
from jwnn.online.classifier import Classifier
from jwnn.online.fitted import Fitted
from jwnn.online.plants.plant import Plant

FORMAT = {"format": "jwnn-coefficients", "version": 1}


def coefficients(fitted: Any) -> dict[str, Any]:
    """Dicts, lists and numbers, ready for JSON. docs/export.md gives the formula that reads them.

    >>> import jwnn
    >>> x = np.linspace(0, 1, 50)
    >>> coefficients(jwnn.fit(x, 2 * x, "linear"))["model"]["type"]
    'linear'
    """
    return FORMAT | _plain(_describe(fitted))


@singledispatch
def _describe(fitted: Any) -> dict[str, Any]:
    raise not_a_predictor(fitted)


@_describe.register
def _regression(fitted: Fitted) -> dict[str, Any]:
    return {"kind": "regression"} | _inputs(fitted) | _targets(fitted) | _model(fitted)


@_describe.register
def _classifier(fitted: Classifier) -> dict[str, Any]:
    own = fitted.calibration
    calibration = {"shares": own.shares, "temperature": own.temperature, "doubt": own.label_noise}
    return (
        {"kind": "classifier", "classes": fitted.labels.values}
        | calibration
        | _inputs(fitted)
        | _model(fitted)
    )


@_describe.register
def _plant(plant: Plant) -> dict[str, Any]:
    rest = plant.rest()
    own = {"kind": "plant", "dt": plant.dt, "rest": rest}
    return own | _inputs(plant) | _targets(plant) | members(plant.ensemble)


def _inputs(fitted: Fitted | Classifier | Plant) -> dict[str, Any]:
    centre, spread = fitted.scaling.x_centre, fitted.scaling.x_spread
    inputs = {"inputs": _columns(fitted.inputs), "marked": fitted.inputs.marked}
    return inputs | {"x_centre": centre, "x_spread": spread}


def _targets(fitted: Fitted | Plant) -> dict[str, Any]:
    centre, spread = fitted.scaling.y_centre, fitted.scaling.y_spread
    return {"targets": fitted.targets.labels, "y_centre": centre, "y_spread": spread}


def _model(fitted: Fitted | Classifier) -> dict[str, Any]:
    return {"model": term(fitted.model, jax.device_get(fitted.params))}


def _columns(columns: Columns) -> list[dict[str, Any]]:
    return [
        {"name": column.label, "categories": column.levels}
        if isinstance(column, Categories)
        else {"name": column.label, "missing": column.codes}
        for column in columns.used
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    return np.asarray(value).tolist()


def not_a_predictor(value: Any) -> InputError:
    return InputError(
        f"A regression, a classifier or a plant can be exported, but not a {type(value).__name__}."
    )
