"""The model and the trainer that a job uses for what the user left unsaid."""

import math
from functools import singledispatch
from typing import Any

from jwnn.errors import InputError, unknown
from jwnn.jobs.intake.data import Data
from jwnn.jobs.physical import EXACT, is_physical
from jwnn.losses import Loss
from jwnn.models import DoubleNeuron, Elliptical, Function, Model, Network, Neuron, Sum, Tensor
from jwnn.priors import Evidence
from jwnn.trainers import LevenbergMarquardt, Trainer

_MOST_PARAMETERS = 600


def choose_model(choice: Model | str | None, units: int | None, data: Data) -> Model:
    """A model is taken as it is given; one that is only named is sized to suit the data."""
    model = Model.of(choice or "elliptical")
    if not isinstance(choice, Model):
        model = sized(model, data)
    if units is not None and not hasattr(model, "units"):
        raise InputError(f"The {model.name} model has no number of units to set.")
    return model if units is None else model.replace(units=units)


def choose_trainer(choice: Trainer | str | None, loss: Loss | str | None, model: Model) -> Trainer:
    if choice is None or choice == "batch":
        trainer = batch_trainer(model)
    elif isinstance(choice, str) and choice not in Trainer.names():
        raise unknown("trainer", choice, ["batch", *Trainer.names()])
    else:
        trainer = Trainer.of(choice)
    if loss is not None and not hasattr(trainer, "loss"):
        raise InputError(f"The {trainer.name} trainer has no loss to set.")
    return trainer if loss is None else trainer.replace(loss=Loss.of(loss))


@singledispatch
def sized(model: Model, data: Data) -> Model:
    """`model` with a structure that suits `data`."""
    return model


@sized.register
def _sized_network(model: Network, data: Data) -> Network:
    return model.replace(linear=True, units=_affordable(model.units, data.X.shape[1] + 2))


@sized.register
def _sized_elliptical(model: Elliptical, data: Data) -> Elliptical:
    inputs = data.X.shape[1]
    rank = None if inputs <= 4 else 2  # a triangular shape grows with the square of the inputs
    return model.replace(linear=True, rank=rank, units=_affordable(model.units, 3 * inputs + 1))


@sized.register
def _sized_tensor(model: Tensor, data: Data) -> Tensor:
    return model.replace(linear=True, units=_affordable(model.units, 2 * data.X.shape[1] + 1))


@sized.register
def _sized_neuron(model: Neuron, data: Data) -> Neuron:
    return model.replace(**_synapse_size(data))


@sized.register
def _sized_double_neuron(model: DoubleNeuron, data: Data) -> DoubleNeuron:
    return model.replace(**_synapse_size(data), output_units=8, output_width=1.0)


@singledispatch
def batch_trainer(model: Model) -> Trainer:
    return LevenbergMarquardt()


@batch_trainer.register
def _double_neuron_trainer(model: DoubleNeuron) -> Trainer:
    # A tight start keeps the output synapse from reaching out to the outliers.
    return LevenbergMarquardt(prior=Evidence(prior_variance=0.03, most_variance=1.0))


@batch_trainer.register
def _function_trainer(model: Function | Sum) -> Trainer:
    return EXACT if is_physical(model) else LevenbergMarquardt()


def _synapse_size(data: Data) -> dict[str, Any]:
    """Generous, because the prior learns for each input which levels it needs."""
    synapses = data.X.shape[1] * data.y.shape[1]
    wavelets = min(62, max(4, _MOST_PARAMETERS // (2 * synapses)))
    return {"units": wavelets + 2, "levels": round(math.log2(wavelets / 2 + 1)), "linear": True}


def _affordable(units: int, parameters_per_unit: int) -> int:
    return min(units, max(3, _MOST_PARAMETERS // parameters_per_unit))
